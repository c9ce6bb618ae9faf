"""Writing cells in each format with that format's own tools, and running them for real."""

import os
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


@contextmanager
def kernel():
    """A function that runs a cell in a real Jupyter kernel, and returns what shows under it."""
    from jupyter_client.manager import KernelManager

    home = {name: str(Path.cwd()) for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR")}
    manager = KernelManager()
    manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel", "-f", "{connection_file}"]
    manager.start_kernel(env=os.environ | home)
    client = manager.client()

    def run(source, cell_id=None):
        content = {"code": source, "silent": False, "store_history": True, "allow_stdin": False}
        request = client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        client.shell_channel.send(request)
        shown = []
        while True:
            message = client.get_iopub_msg(timeout=300)
            content = message["content"]
            if message["parent_header"].get("msg_id") != request["msg_id"]:
                continue
            if content.get("execution_state") == "idle":
                return "".join(shown)
            result = content.get("data", {}).get("text/plain", "")
            shown.append(content.get("text") or content.get("ename") or result)

    try:
        client.start_channels()
        client.wait_for_ready(timeout=300)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
