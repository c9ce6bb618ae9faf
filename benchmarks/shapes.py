"""Programs that grow along one dimension at a time, for the scaling benchmark."""

from collections.abc import Callable
from pathlib import Path

HEADER = "import time\n\nimport jax\nimport jax.numpy as jnp\n\n"


def repeated(count: int, text: str) -> str:
    return "".join(text.format(i=i, previous=i - 1) for i in range(1, count + 1))


def file_length(count: int) -> str:
    function = "@jax.jit\ndef f{i}(x, y):\n    z = jnp.sin(x) + y[0]\n    return z * {i}\n\n"
    return HEADER + repeated(count, function)


def findings(count: int) -> str:
    pair = "    a{i} = jax.random.normal(key)\n    t = time.time()\n    jnp.sin(x)\n"
    return f"{HEADER}def f(key, x):\n" + repeated(count, pair + "    print(time.time() - t)\n")


def rebindings(count: int) -> str:
    step = "key, sub = jax.random.split(key)\nx = x + jax.random.normal(sub)\n"
    return f"{HEADER}key = jax.random.key(0)\nx = 0.0\n" + repeated(count, step)


def call_depth(count: int) -> str:
    helper = "def f{i}(key, x):\n    return f{previous}(key, x + 1) * 2\n\n"
    first = "def f0(key, x):\n    return x + jax.random.normal(key)\n\n"
    return HEADER + first + repeated(count, helper) + f"top = jax.jit(f{count})\n"


def branches(count: int) -> str:
    branch = "    if mode == {i}:\n        y{i} = x + jax.random.normal(key)\n"
    return f"{HEADER}def f(key, x, mode):\n" + repeated(count, branch)


def _one_file(build: Callable[[int], str]) -> Callable[[Path, int], None]:
    def write(folder: Path, count: int) -> None:
        (folder / "program.py").write_text(build(count))

    return write


def modules(folder: Path, count: int) -> None:
    """A chain: each module imports the one before it."""
    own = "@jax.jit\ndef step(key, x):\n    return {call} + jax.random.normal(key)\n"
    (folder / "m0.py").write_text(HEADER + own.format(call="x"))
    for i in range(1, count):
        call = f"m{i - 1}.step(jax.random.fold_in(key, 1), x)"
        (folder / f"m{i}.py").write_text(f"import m{i - 1}\n{HEADER}{own.format(call=call)}")


def distant_jax(folder: Path, count: int) -> None:
    """A chain in which only the first module mentions JAX."""
    (folder / "m0.py").write_text(HEADER)
    for i in range(1, count):
        (folder / f"m{i}.py").write_text(f"import m{i - 1}\n" + repeated(20, "a{i} = {i}\n"))


# How to write each shape into a folder, and its smaller size.
SHAPES: dict[str, tuple[Callable[[Path, int], None], int]] = {
    "file length": (_one_file(file_length), 400),
    "findings in a file": (_one_file(findings), 200),
    "rebindings of one name": (_one_file(rebindings), 500),
    "call depth": (_one_file(call_depth), 300),
    "branches in a function": (_one_file(branches), 300),
    "modules": (modules, 100),
    "modules between a file and JAX": (distant_jax, 300),
}
