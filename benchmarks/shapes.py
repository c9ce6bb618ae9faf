"""Programs that grow along one dimension at a time, for the scaling benchmark."""

import json
from collections.abc import Callable
from typing import NamedTuple

Files = dict[str, str]

HEADER = "import time\nfrom functools import partial\n\nimport jax\nimport jax.numpy as jnp\n\n"
_FIX = ("--fix", "--unsafe-fixes")
_JITTED = "f = jax.jit(lambda x: x * 2)\nx = jnp.ones(3)\n"
_INIT = "    def __init__(self):\n        self.a = 1\n"
_METHOD = (
    "    @partial(jax.jit, static_argnums=0)\n    def m{i}(self, x):\n        return x * self.a\n"
)
_CLASS = "class C{i}:\n" + _INIT + "    def grow(self):\n        self.a += 1\n" + _METHOD
_FUNCTION = "@jax.jit\ndef f{i}(x, y):\n    z = jnp.sin(x) + y[0]\n    return z * {i}\n"
_STEP = "key, sub = jax.random.split(key)\nx = x + jax.random.normal(sub)\n"
_BRANCH = "    if mode == {i}:\n        y{i} = x + jax.random.normal(key)\n"
_TIMING = "t{i} = time.time()\ny{i} = f(x)\nprint(time.time() - t{i})\n"
_OLD_NAMES = "def f{i}(x: jnp.DeviceArray):\n    return jax.tree_map(abs, jnp.clip(x, a_min=0))\n"
_LAMBDA = """\
@partial(jax.jit, static_argnums=1)
def f{i}(x, step):
    return step(x)
def g{i}(x):
    for _ in range(100):
        x = f{i}(x, lambda v: v + {i})
    return x
"""


class Shape(NamedTuple):
    build: Callable[[int], Files]
    size: int  # the smaller one
    flags: tuple[str, ...] = ()


def repeated(count: int, text: str) -> str:
    return "".join(text.format(i=i, previous=i - 1) for i in range(1, count + 1))


def _file(part: str, before: str = "", after: str = "") -> Callable[[int], Files]:
    return lambda count: {"main.py": HEADER + before + repeated(count, part) + after}


def _files(count: int) -> Files:
    return {f"m{i}.py": HEADER + _CLASS.format(i=i) for i in range(count)}


def _imports(count: int) -> Files:
    """A chain: each module calls the one before it. It starts again before it is too deep."""
    own = "@jax.jit\ndef step(key, x):\n    return {} + jax.random.normal(key)\n"
    calls = [
        f"m{i - 1}.step(jax.random.fold_in(key, 1), x)" if i % 40 else "x" for i in range(count)
    ]
    imports = ["", *[f"import m{i}\n" for i in range(count)]]
    return {f"m{i}.py": imports[i] + HEADER + own.format(calls[i]) for i in range(count)}


def _distant_jax(count: int) -> Files:
    """A chain in which only the first module mentions JAX."""
    body = repeated(20, "a{i} = {i}\n")
    return {f"m{i}.py": f"import m{i - 1}\n{body}" if i else HEADER for i in range(count)}


def _cells(count: int) -> Files:
    sources = [HEADER + _JITTED, *[f"%timeit f(x + {i})" for i in range(count)]]
    blank: dict[str, object]
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [{**blank, "source": source} for source in sources]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return {"main.ipynb": json.dumps(notebook, indent=1)}


SHAPES = {
    "functions": Shape(_file(_FUNCTION), 1000),
    "methods": Shape(_file(_METHOD, "class Wide:\n" + _INIT), 600),
    "classes": Shape(_file(_CLASS), 300),
    "subclasses": Shape(_file("class C{i}(C{previous}):\n" + _METHOD, "class C0:\n" + _INIT), 100),
    "assignments": Shape(
        _file("    x[{i}] = y\n", "@jax.jit\ndef f(y):\n    x = jnp.zeros(3)\n", "    return x\n"),
        4000,
    ),
    "rebindings": Shape(_file(_STEP, "key = jax.random.key(0)\nx = 0.0\n"), 600),
    "branches": Shape(_file(_BRANCH, "def f(key, x, mode):\n"), 600),
    "draws": Shape(_file("    a{i} = jax.random.normal(key)\n", "def f(key):\n"), 1000),
    "timings": Shape(_file(_TIMING, _JITTED), 300),
    "lambdas": Shape(_file(_LAMBDA), 80, _FIX),
    "removed-names": Shape(_file(_OLD_NAMES), 300, _FIX),
    "cells": Shape(_cells, 250),
    "files": Shape(_files, 150),
    "imports": Shape(_imports, 120),
    "distant-jax": Shape(_distant_jax, 200),
}
