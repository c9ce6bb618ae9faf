"""How the command's time and memory grow when its input is four times as large.

    python benchmarks/scaling.py [SHAPE...]

The cost of starting is left out, so linear growth gives 4. Exits with 1 if any ratio reaches 6.
"""

import sys
import tempfile
from pathlib import Path

import running
from shapes import HEADER, SHAPES, Files

FACTOR = 4
WORST_RATIO = 6


def measure(files: Files, flags: tuple[str, ...] = ()) -> running.Cost:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {"pyproject.toml": "", **files}.items():
            Path(folder, name).write_text(text)
        cost = running.cold([*running.CHECK, *flags, folder])
    assert "JAX00" not in cost.output, "the program was not analysed"
    return cost


def main(names: list[str]) -> int:
    running.compile_package()
    start = min(measure({"main.py": HEADER}) for _ in range(3))
    ratios = []
    for name in names:
        build, size, flags = SHAPES[name]
        small, large = (measure(build(count), flags) for count in (size, FACTOR * size))
        ratios.append((large.seconds - start.seconds) / (small.seconds - start.seconds))
        print(
            f"{name}, {size} to {FACTOR * size}: {small.seconds:.1f} to {large.seconds:.1f} s "
            f"({ratios[-1]:.1f}x), {small.megabytes:.0f} to {large.megabytes:.0f} MB",
            flush=True,
        )
    return int(max(ratios) >= WORST_RATIO)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(SHAPES)))
