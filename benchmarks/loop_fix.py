"""Compile time of a 64-pass split-and-sample loop, before and after the fix for JAX201.

Run it as `python benchmarks/loop_fix.py`. It needs jax.
"""

import statistics
import time
from typing import Any

import jax
import jax.numpy as jnp

from flake8_jax.engine import check
from flake8_jax.fixes.edit.apply import settle
from flake8_jax.settings import Settings
from flake8_jax.source.document import Script

RUNS = 3
PROGRAM = """\
import jax
import jax.numpy as jnp


@jax.jit
def wander(key, x):
    for _ in range(64):
        key, step_key = jax.random.split(key)
        x = jnp.tanh(x + jax.random.normal(step_key, x.shape))
    return x
"""


def fixed(text: str) -> str:
    settled = settle(
        Script(text), lambda s: check(s.code, None, Settings(), fixes=True), unsafe=True
    )
    if not settled.applied:
        raise SystemExit("the loop was not fixed")
    return settled.document.code


def compile_and_run(text: str) -> tuple[float, jax.Array]:
    """CPU seconds to trace and compile with empty caches, and the result."""
    names: dict[str, Any] = {}
    exec(text, names)
    arguments = jax.random.key(0), jnp.zeros(8)
    jax.clear_caches()  # type: ignore[no-untyped-call]
    start = time.process_time()
    compiled = names["wander"].lower(*arguments).compile()
    return time.process_time() - start, compiled(*arguments)


def main() -> None:
    print(f"jax {jax.__version__} on {jax.default_backend()}, median of {RUNS} runs")
    results = []
    for label, text in (("before", PROGRAM), ("after", fixed(PROGRAM))):
        runs = [compile_and_run(text) for _ in range(RUNS)]
        print(f"{label}: {statistics.median(seconds for seconds, _ in runs):.2f} s of CPU time")
        results.append(runs[0][1])
    print(f"largest difference in the result: {jnp.abs(results[0] - results[1]).max():.1e}")


if __name__ == "__main__":
    main()
