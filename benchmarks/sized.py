"""Time and peak memory of `flake8-jax check` on very deep and very large files.

    python benchmarks/sized.py

Each file ends with one mistake. Exits with 1 if it is missed, or a run passes 20 s or 2 GB.
"""

import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import running
from shapes import repeated

MOST_SECONDS = 20
MOST_MEGABYTES = 2000
HEADER = "import jax\nimport jax.numpy as jnp\na = 1\ng = print\n"
MISTAKE = "jnp.zeros(3).at[0].set(1)\n"
ROW = "    [" + "0.1234567, " * 8 + "],\n"


FILES: dict[str, Callable[[], str]] = {
    "1,000 terms": lambda: "y = a" + " + a" * 1000 + "\n",
    "10,000 alternatives": lambda: "y = a" + " or a" * 10_000 + "\n",
    "300 chained methods": lambda: "y = a" + ".m()" * 300 + "\n",
    "500 elif branches": lambda: "if a: pass\n" + repeated(500, "elif a == {i}: y = {i}\n"),
    "10,000 adjacent strings": lambda: "y = (\n" + "    'text'\n" * 10_000 + ")\n",
    "150 nested brackets": lambda: "y = " + "[" * 150 + "a" + "]" * 150 + "\n",
    "150 nested parentheses": lambda: "y = " + "(" * 150 + "a" + ")" * 150 + "\n",
    "150 nested calls": lambda: "y = " + "g(" * 150 + "a" + ")" * 150 + "\n",
    "50,000 jitted lines": lambda: repeated(
        10_000, "@jax.jit\ndef f{i}(x, y):\n    z = jnp.sin(x) + y[{i}]\n    return z * 2\n\n"
    ),
    "5,000 rebindings": lambda: "a = g(a)\n" * 5000,
    "5 MB of data": lambda: "y = [\n" + ROW * (5_000_000 // len(ROW)) + "]\n",
    "500 kB on one line": lambda: "y = [" + "0.1234567, " * 45_000 + "]\n",
    "a 5 MB string": lambda: "y = '" + "x" * 5_000_000 + "'\n",
}


def main() -> int:
    running.compile_package()
    has_failed = False
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.py")
        for name, build in FILES.items():
            path.write_text(HEADER + build() + MISTAKE)
            command: running.Command = [*running.CHECK, "--output-format=concise", path]
            seconds, megabytes, output = running.cold(command)
            codes = re.findall(r": (JAX\d+)", output)
            print(f"{name}: {seconds:.1f} s, {megabytes:.0f} MB, {' '.join(codes)}")
            is_too_costly = seconds > MOST_SECONDS or megabytes > MOST_MEGABYTES
            has_failed |= is_too_costly or codes not in (["JAX504"], ["JAX001", "JAX504"])
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
