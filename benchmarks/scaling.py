"""How time and memory grow when a program is ten times larger.

    python benchmarks/scaling.py

Each size runs in a fresh process, and the cost of starting one is left out.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

from shapes import HEADER, SHAPES

from flake8_jax import engine
from flake8_jax.settings import Settings

ROUNDS = 7


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure_here(folder: Path) -> tuple[float, float]:
    engine.check(f"{HEADER}jax.jit(abs)(1)\n", None, Settings())
    memory, start = peak_megabytes(), time.process_time()
    for path in sorted(folder.glob("*.py")):
        codes = {finding.code for finding in engine.check(path.read_text(), path, Settings())}
        assert not codes & {"JAX001", "JAX002"}, "the program was not analysed"
    return time.process_time() - start, peak_megabytes() - memory


def measure(shape: str, sizes: list[int]) -> list[tuple[float, float]]:
    """The mean time and memory at each size. Sizes alternate, since a machine's speed drifts."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(size)) for size in sizes]
        for folder, size in zip(folders, sizes, strict=True):
            folder.mkdir()
            SHAPES[shape][0](folder, size)
        rounds = [[measure_apart(folder) for folder in folders] for _ in range(ROUNDS)]
    return [
        (mean(r[0] for r in runs), mean(r[1] for r in runs)) for runs in zip(*rounds, strict=True)
    ]


def measure_apart(folder: Path) -> list[float]:
    return list(json.loads(subprocess.check_output([sys.executable, __file__, folder])))


def main() -> None:
    for shape, (_, size) in SHAPES.items():
        small, large = measure(shape, [size, 10 * size])
        print(
            f"{shape}, {size} to {10 * size}: "
            f"time {small[0]:.2f} to {large[0]:.2f} s ({large[0] / small[0]:.1f}x), "
            f"memory {small[1]:.0f} to {large[1]:.0f} MB ({large[1] / max(small[1], 1):.1f}x)"
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure_here(Path(sys.argv[1]))))
    else:
        main()
