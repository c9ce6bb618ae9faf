"""Tells the formats apart. The reader of a format is imported only when a file needs it."""

import re
from pathlib import Path

from flake8_jax import limits
from flake8_jax.source.document import Document, Script
from flake8_jax.source.encoding import UnreadableError, text_of
from flake8_jax.source.parsing import syntax_error

_MARKDOWN = (".md", ".myst", ".mystnb", ".mnb")
_CODE_CELL = re.compile(r"(?:```|~~~)[ \t]*\{code-cell\}")
_PERCENT_MARKER = re.compile(r"#[ \t]*%%+\s")
_MARIMO_APP = re.compile(r"^app *= *marimo\.App\(", re.MULTILINE)
# How a notebook begins, for one that comes without a name.
_JSON_START = re.compile(r'\s*\{\s*"(?:cells|metadata|nbformat|nbformat_minor)"\s*:')
_FRONT_MATTER_START = re.compile(r"---+\s")


def open_document(name: str, content: bytes | str) -> Document:
    """The script or notebook in a file. Raises `UnreadableError`."""
    name = name.lower()
    if name.endswith(".ipynb"):
        return _open_ipynb(text_of(content, "utf-8"))
    if name.endswith(_MARKDOWN):
        return _open_myst(text_of(content, "utf-8") if _has_code_cell(content) else "")
    text = text_of(content)
    if not name.endswith(".py"):
        if _JSON_START.match(text):
            return _open_ipynb(text)
        if _FRONT_MATTER_START.match(text) and _has_code_cell(text):
            return _open_myst(text)
    script = Script(text)
    if limits.size_fault(script.code):
        return script  # the engine refuses it, and looking for cells would parse it
    if "marimo.App(" in text and _MARIMO_APP.search(script.code) and not syntax_error(script.code):
        from flake8_jax.source.notebooks.marimo import Marimo

        return Marimo(text)
    if "%%" in text and _PERCENT_MARKER.search(text):
        from flake8_jax.source.notebooks.percent import open_percent

        return open_percent(text)
    return script


def is_notebook(path: str) -> bool:
    """Whether a file that is not named like a script has cells to check."""
    if not path.lower().endswith(_MARKDOWN):
        return path.lower().endswith(".ipynb")
    try:
        return Path(path).is_file() and _has_code_cell(Path(path).read_bytes())
    except OSError:
        return False


def _open_ipynb(text: str) -> Document:
    from flake8_jax.source.notebooks.ipynb import Ipynb

    return Ipynb(text)


def _open_myst(text: str) -> Document:
    from flake8_jax.source.notebooks.myst import Myst

    if fault := limits.size_fault(text):
        raise UnreadableError(fault)
    return Myst(text)


def _has_code_cell(content: bytes | str) -> bool:
    """In any encoding, so that the author of a notebook in UTF-16 can be told."""
    text = content if isinstance(content, str) else content.replace(b"\0", b"").decode("latin-1")
    return "{code-cell}" in text and bool(_CODE_CELL.search(text))
