"""Small programs with one known finding each, and helpers that the front ends' tests share."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import indent

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "flake8_jax"]

CLEAN = "import jax.numpy as jnp\n\nx = jnp.zeros(3)\n"

# JAX504 at 4:1, with an unsafe fix.
DISCARDED = CLEAN + "x.at[0].set(1)\nprint(x)\n"
DISCARDED_FIXED = CLEAN + "x = x.at[0].set(1)\nprint(x)\n"

# JAX301 on line 8, with a safe fix that adds an import.
UNSYNCED = """\
import time
import jax.numpy as jnp


def measure():
    start = time.perf_counter()
    y = jnp.ones((9, 9)) @ jnp.ones((9, 9))
    return time.perf_counter() - start, y
"""

# JAX501 on line 6, with no fix. It rests on the jit on line 4.
BRANCH = """\
import jax


@jax.jit
def f(x):
    if x > 0:
        return x
    return -x
"""

# JAX501 in HELPER, but only because JITS_HELPER traces it.
HELPER = "def clip(x):\n    if x > 0:\n        return x\n    return 0\n"
JITS_HELPER = "import jax\nfrom helper import clip\n\n\n@jax.jit\ndef f(x):\n    return clip(x)\n"

# JAX401 on line 5. The message cites line 4.
REUSED = """\
import jax

key = jax.random.key(0)
a = jax.random.normal(key, (3,))
b = jax.random.uniform(key, (3,))
"""

# JAX103 on line 3 of CALLER, but only while `n` is static in LIBRARY.
LIBRARY = """\
from functools import partial
import jax


@partial(jax.jit, static_argnames="n")
def scale(x, n):
    return x * n[0]
"""
CALLER = "from library import scale\n\nscale(1.0, [2])\n"


def places(output):
    """The `path:line:column: CODE` of each line of concise output."""
    return re.findall(r"^(?:\./)?(.*?:\d+:\d+: JAX\d{3})", output, re.MULTILINE)


def codes(output):
    return [place[-6:] for place in places(output)]


def notebook(*cells, **dump_options):
    """A notebook as Jupyter writes it. A cell is its source, or a whole cell."""
    content = {
        "cells": [code_cell(cell) if isinstance(cell, str) else cell for cell in cells],
        "metadata": {"kernelspec": {"display_name": "Py", "language": "python", "name": "python3"}},
        "nbformat": 4,
        "nbformat_minor": 4,
    }
    return json.dumps(content, **{"indent": 1, "ensure_ascii": False, **dump_options}) + "\n"


def code_cell(source, **fields):
    cell = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    return cell | {"source": source.splitlines(keepends=True)} | fields


def sources(notebook_text):
    return ["".join(cell["source"]) for cell in json.loads(notebook_text)["cells"]]


def myst(*cells):
    """A notebook in MyST Markdown, as jupytext writes it."""
    head = "---\nkernelspec:\n  display_name: Py\n  language: python\n  name: python3\n---\n"
    return head + "".join(f"\nProse.\n\n```{{code-cell}} ipython3\n{cell}```\n" for cell in cells)


def percent(*cells):
    """A script with cells. Its magics are given commented out, as jupytext writes them."""
    return "\n".join(f"# %%\n{cell}" for cell in cells)


def marimo(*cells):
    """A cell is the names that it reads, its code, and the names that it defines."""
    functions = (
        f"@app.cell\ndef _({reads}):\n{indent(code, '    ')}    return {defines}".rstrip()
        + "\n\n\n"
        for reads, code, defines in cells
    )
    head = "import marimo\n\napp = marimo.App()\n\n\n"
    return head + "".join(functions) + 'if __name__ == "__main__":\n    app.run()\n'


# JAX301 in each kind of file that has cells, where only a reader of the format can see it.
_SETUP = "import jax.numpy as jnp\nx = jnp.ones((9, 9))\n"
_TIMED = "start = time.time()\ny = jnp.dot(x, x)\nprint(time.time() - start)\n"
NOTEBOOKS = {
    "book.ipynb": notebook(_SETUP, "%timeit jnp.dot(x, x)"),
    "cells.py": percent(_SETUP, "# %timeit jnp.dot(x, x)\n"),
    "page.md": myst(_SETUP, "%timeit jnp.dot(x, x)\n"),
    "reactive.py": marimo(
        ("", f"import time\n{_SETUP}", "jnp, time, x"), ("jnp, time, x", _TIMED, "")
    ),
}


def recipe(page, language, containing):
    """The one code block of a manual page that holds some text."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    (block,) = (block for block in blocks if containing in block)
    return block


def run(*command, **options):
    options = {"capture_output": True, "encoding": "utf-8", "timeout": 600, **options}
    return subprocess.run(list(map(str, command)), check=False, **options)


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def commit_all(folder):
    """Make `folder` a git repository, and return the commit that holds its files."""
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    succeed(*git, "init", "--quiet")
    succeed(*git, "add", ".")
    succeed(*git, "-c", "commit.gpgsign=false", "commit", "--quiet", "--message", "Add files")
    return succeed(*git, "rev-parse", "HEAD").stdout.strip()


def copy_project(target):
    target.mkdir()
    for name in ("flake8_jax", "docs"):
        shutil.copytree(ROOT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "MANIFEST.in", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, target)


def with_commands_on_path():
    """The environment of someone who has activated this Python's virtual environment."""
    return os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
