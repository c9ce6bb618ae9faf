"""One mistake, found at the right place wherever JAX is written, and fixed in each file."""

import sys

import pytest
from frontend_samples import notebook, places, run
from lsprotocol import types
from real_editor import Editor, NotebookEditor, client_fixture
from real_notebooks import (
    cells_in,
    kernel,
    marimo_notebook,
    run_in_ipython,
    run_marimo,
    text_notebook,
)

client = client_fixture()

CELLS = [
    "import jax\nimport jax.numpy as jnp",
    "scale = jax.jit(lambda x, shape: x.reshape(shape), static_argnums=1)",
    "x = jnp.ones(4)\ny = scale(x, [2, 2])",
]
MISTAKE, MENDED = "[2, 2]", "(2, 2)"
FILES = {
    "script.py": "\n".join(CELLS) + "\n",
    "myst.md": text_notebook(CELLS, "md:myst"),
    "percent.py": text_notebook([*CELLS, "%time x.size"], "py:percent"),
    "reactive.py": marimo_notebook(*CELLS),
    "jupyter.ipynb": notebook(*CELLS),
}


def position(text):
    """Of the mistake, counted from 1."""
    before = text[: text.index(MISTAKE)].split("\n")
    return len(before), len(before[-1]) + 1


def place_in(name):
    if name.endswith(".ipynb"):
        return "{}:cell 3:{}:{}: JAX103".format(name, *position(CELLS[2]))
    return "{}:{}:{}: JAX103".format(name, *position(FILES[name]))


@pytest.mark.parametrize("name", FILES)
def test_in_a_file(name, cli, write):
    path = write(name, FILES[name])

    def execute():
        if name == "reactive.py":
            return run_marimo(path)
        return run_in_ipython([path.read_text()] if name == "script.py" else cells_in(path))

    with pytest.raises(ValueError, match="Non-hashable static"):
        execute()
    assert places(cli("check").out) == [place_in(name)]
    assert cli("check", "--fix").status == 0
    assert path.read_text() == FILES[name].replace(MISTAKE, MENDED)
    execute()


def test_in_flake8(write):
    names = sorted(write(name, FILES[name]).name for name in FILES if name.endswith(".py"))
    done = run(sys.executable, "-m", "flake8", "-j1", "--select=JAX")
    assert places(done.stdout) == list(map(place_in, names))


def test_in_a_kernel():
    with kernel() as run_cell:
        shown = [run_cell(cell) for cell in ["%load_ext flake8_jax", *CELLS]]
    assert shown[:3] == [""] * 3
    assert shown[3].startswith("cell 4:{}:{}: JAX103".format(*position(CELLS[2])))


@pytest.mark.asyncio
async def test_in_the_editor(client, folder):
    def start_of(text):
        return types.Position(*(number - 1 for number in position(text)))

    book = NotebookEditor(client, folder / "jupyter.ipynb")
    await book.start(folder)
    assert await book.open(*CELLS) == {2: ["JAX103"]}
    assert client.diagnostics[book.uris[2]][0].range.start == start_of(CELLS[2])
    fix, *_ = await book.actions(2, line=1)
    assert book.applied(fix) == {2: CELLS[2].replace(MISTAKE, MENDED)}

    for name, text in FILES.items():
        if not name.endswith(".ipynb"):
            editor = Editor(client, folder / name)
            assert await editor.type(text) == ["JAX103"]
            assert editor.diagnostics[0].range.start == start_of(text)
            fix, *_ = await editor.actions(start_of(text).line)
            assert editor.applied(fix, text) == text.replace(MISTAKE, MENDED)
