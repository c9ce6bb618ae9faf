"""The delay that `%load_ext flake8_jax` adds to a cell, early and late in a session.

    python benchmarks/kernel.py [NOTEBOOK...]

Each notebook's code cells are given to the extension in order, over and over, as if a user ran
them again. Without a notebook, a generated session is used, in which all cells are new and share
their variables. No cell is run: the figure is the CPU time of the extension's two hooks.
"""

import io
import itertools
import json
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr
from pathlib import Path
from types import SimpleNamespace

from flake8_jax.live.extension import Checker

EARLY, LATE = slice(0, 20), slice(200, 220)

SET_UP = """\
import jax
import jax.numpy as jnp

key = jax.random.key(0)
params = {"w": jnp.ones((8, 8)), "b": jnp.zeros(8)}
"""
EXPERIMENT = """\
rate_{n} = 0.1 / {n}
---
def loss_{n}(params, x):
    hidden = jnp.tanh(x @ params["w"] + params["b"])
    return jnp.mean(hidden**2)

@jax.jit
def step_{n}(params, x):
    grads = jax.grad(loss_{n})(params, x)
    return jax.tree.map(lambda p, g: p - rate_{n} * g, params, grads)
---
for _ in range(100):
    key, subkey = jax.random.split(key)
    x = jax.random.normal(subkey, (32, 8))
    params = step_{n}(params, x)
---
print(loss_{n}(params, x))
"""


def generated() -> Iterator[tuple[int, str]]:
    """Cells without end, each with its id."""
    rounds = (EXPERIMENT.format(n=n).split("---\n") for n in itertools.count(1))
    return enumerate(itertools.chain([SET_UP], itertools.chain.from_iterable(rounds)))


def repeated(path: Path) -> Iterator[tuple[int, str]]:
    cells = json.loads(path.read_bytes())["cells"]
    sources = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    return itertools.cycle(enumerate(filter(str.strip, sources)))


def delays(cells: Iterator[tuple[int, str]]) -> list[float]:
    """Milliseconds for each cell of a new session."""
    shell = SimpleNamespace(history_manager=SimpleNamespace(input_hist_raw=[]), user_ns={})
    checker = Checker(shell)
    found = []
    for cell_id, source in itertools.islice(cells, LATE.stop):
        info = SimpleNamespace(raw_cell=source, store_history=True, cell_id=f"cell-{cell_id}")
        start = time.process_time()
        checker.before_cell(info)
        checker.after_cell(SimpleNamespace(info=info, success=True, error_in_exec=None))
        found.append(1000 * (time.process_time() - start))
    return found


def measure(name: str, cells: Iterator[tuple[int, str]], folder: Path) -> None:
    with chdir(folder), redirect_stderr(io.StringIO()) as shown:
        times = delays(cells)
    if "flake8-jax raised" in shown.getvalue():
        sys.exit(f"{name}: the extension failed on a cell")
    early, late = (statistics.median(times[part]) for part in (EARLY, LATE))
    print(f"{name}: {early:.0f} ms early, {late:.0f} ms after 200 cells, {max(times):.0f} at most")


def main() -> None:
    for path in map(Path, sys.argv[1:]):
        measure(str(path), repeated(path), path.parent)
    if not sys.argv[1:]:
        measure("generated", generated(), Path.cwd())


if __name__ == "__main__":
    main()
