"""`--diff`: a patch, exact to the byte unless a person is reading it."""

import difflib
import io
import os
import sys
from collections.abc import Iterator

from flake8_jax.cli.job import Rewrite
from flake8_jax.cli.terminal import Paint, printable

_STYLES = {"+": ("green",), "-": ("red",), "@": ("cyan",)}


def print_diff(path: str, rewrite: Rewrite, paint: Paint) -> None:
    name = _quoted(os.path.normpath(path))
    lines = (
        _cell_patches(name, rewrite) if rewrite.cells else _patch(name, rewrite.old, rewrite.new)
    )
    if not (paint.enabled or sys.stdout.isatty()):
        sys.stdout.buffer.writelines(lines)
        return
    for line in lines:
        text = printable(line.decode(errors="backslashreplace").rstrip("\r\n").expandtabs(4))
        print(paint(text, *_STYLES.get(text[:1], ())))


def _cell_patches(name: bytes, rewrite: Rewrite) -> Iterator[bytes]:
    """A notebook's JSON is not for reading, and a line of it can hold a whole picture."""
    for number, sources in rewrite.cells.items():
        old, new = (f"{source}\n".encode(errors="backslashreplace") for source in sources)
        yield from _patch(b"%s:cell %d" % (name, number), old, new)


def _patch(name: bytes, old: bytes, new: bytes) -> Iterator[bytes]:
    before, after = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    for line in difflib.diff_bytes(difflib.unified_diff, before, after, name, name):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(path: str) -> bytes:
    """The name as git and patch read it: in C's quotes, unless it is plain."""
    name = os.fsencode(path.replace(os.sep, "/"))
    if path.isprintable() and not any(char in name for char in b' "\\'):
        return name
    escaped = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in name)
    return f'"{"".join(escaped)}"'.encode()
