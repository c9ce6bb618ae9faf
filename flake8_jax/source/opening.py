"""Tells the formats apart. The reader of a format is imported only when a file needs it."""

import re
from pathlib import Path, PurePath

from flake8_jax.source import encoding
from flake8_jax.source.document import Document, Script

_MYST_SUFFIXES = (".md", ".myst", ".mystnb", ".mnb")
_CODE_CELL = re.compile(rb"(?:^|[\r\n]) {0,3}(?:```+|~~~+)[ \t]*\{code-cell\}")


def open_document(name: str, content: bytes | str) -> Document:
    """The script or notebook in a file. Raises `UnreadableError`."""
    if PurePath(name).suffix.lower() == ".ipynb":
        from flake8_jax.source.notebooks.notebook import Notebook

        return Notebook(encoding.text_of(content, "utf-8"))
    if name.lower().endswith(_MYST_SUFFIXES):
        return Script("")
    return Script(encoding.text_of(content))


def is_notebook(path: str) -> bool:
    """Whether a file that is not named like a script has cells to check."""
    if not path.lower().endswith(_MYST_SUFFIXES):
        return path.lower().endswith(".ipynb")
    try:
        return Path(path).is_file() and _has_code_cell(Path(path).read_bytes())
    except OSError:
        return False


def _has_code_cell(data: bytes) -> bool:
    # Without its NUL bytes, a notebook in UTF-16 is known too, and its author can be told.
    return bool(_CODE_CELL.search(data.replace(b"\0", b"")))
