"""Writing cells in each format with that format's own tools, and running them for real."""

import runpy
import sys
from contextlib import contextmanager
from pathlib import Path

import jupytext
import nbformat
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def text_notebook(cells, form):
    """As Jupytext saves it, with prose before each cell. `form` is md:myst or py:percent."""
    book = nbformat.v4.new_notebook(metadata={"kernelspec": KERNEL})
    for cell in cells:
        book.cells.append(nbformat.v4.new_markdown_cell("Café prose,  \n%timeit is no magic here"))
        book.cells.append(nbformat.v4.new_code_cell(cell))
    return jupytext.writes(book, form)


def cells_in(path):
    return [cell.source for cell in jupytext.read(path).cells if cell.cell_type == "code"]


def marimo_notebook(*cells, setup=None):
    from marimo._ast.cell import CellConfig
    from marimo._ast.codegen import generate_filecontents

    names = ["setup"] * bool(setup) + ["_"] * len(cells)
    cells = [setup, *cells] if setup else list(cells)
    return generate_filecontents(cells, names, [CellConfig() for _ in cells])


def run_marimo(path):
    """What each cell shows, and the notebook's variables. It raises if a cell does."""
    return runpy.run_path(str(path))["app"].run()


@contextmanager
def ipython():
    main, hook = sys.modules["__main__"], sys.excepthook
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(Path.cwd()))
    try:
        yield shell
    finally:
        shell.cleanup()
        InteractiveShell.clear_instance()
        sys.modules["__main__"], sys.excepthook = main, hook


def run_in_ipython(cells):
    """The value that each cell shows, as text. It raises if a cell does."""
    with ipython() as shell:
        results = [shell.run_cell(cell, store_history=True) for cell in cells]
    for result in results:
        result.raise_error()
    return [repr(result.result) for result in results]
