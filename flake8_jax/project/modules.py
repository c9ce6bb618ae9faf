"""The project's own modules, read as text and kept for their importers. Nothing is imported."""

import contextlib
import tokenize
from pathlib import Path

from flake8_jax import limits
from flake8_jax.source import outlining, parsing
from flake8_jax.source.outline import Outline

_MAX_PARSED_CHARACTERS = 600_000  # as trees, about fifty bytes each
_MAX_KEPT_CHARACTERS = 10_000_000  # with their outlines, about ten bytes each

_texts: dict[Path, tuple[tuple[int, int] | None, str | None]] = {}
_outlines: dict[Path, Outline | None] = {}
_parsed: dict[Outline, int] = {}  # imported modules that have their trees, with their sizes
_characters_read = 0


def refresh() -> None:
    """Forget what has changed on disk."""
    for path, (stamp, _) in list(_texts.items()):
        if stamp != _stamp(path):
            del _texts[path]
            _outlines.pop(path, None)


def outline_of(path: Path) -> Outline | None:
    """None for a module that is missing, broken or too large."""
    if path not in _outlines:
        text = text_of(path)
        _outlines[path] = None
        with contextlib.suppress(*parsing.REFUSALS):
            if text is not None:
                _outlines[path] = outline = outlining.outline(text, path)
                _keep_tree(outline)
    return _outlines[path]


def known_outline(path: Path | None, text: str) -> Outline | None:
    """The outline already made of this very text, if any."""
    outline = _outlines.get(path) if path else None
    return outline if outline and outline.text == text else None


def remember(outline: Outline) -> None:
    """Let importers share a checked file's outline, unless its text is an unsaved buffer."""
    if outline.path and text_of(outline.path) == outline.text:
        _outlines[outline.path] = outline


def slim(outline: Outline) -> None:
    """Drop what is large and can be worked out again, a unit at a time."""
    outline.forget_words()
    outline.tree = None
    _parsed.pop(outline, None)


def _keep_tree(outline: Outline) -> None:
    _parsed[outline] = len(outline.text)
    while sum(_parsed.values()) > _MAX_PARSED_CHARACTERS:
        slim(next(iter(_parsed)))


def is_full() -> bool:
    """Whether so much has been read that it is time to `forget` it."""
    return _characters_read > _MAX_KEPT_CHARACTERS


def forget() -> None:
    global _characters_read
    _characters_read = 0
    _texts.clear()
    _outlines.clear()


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
        return (status.st_size, status.st_mtime_ns) if path.is_file() else None
    except (OSError, ValueError):
        return None


def text_of(path: Path) -> str | None:
    """None for a file that is missing, undecodable or too large."""
    global _characters_read
    if path not in _texts:
        stamp, text = _stamp(path), None
        if stamp and stamp[0] <= limits.MAX_IMPORTED_BYTES:
            try:
                with tokenize.open(path) as file:
                    text = file.read()
            except (OSError, SyntaxError, ValueError, LookupError):
                pass
        _texts[path] = (stamp, text)
        _characters_read += len(text or "")
    return _texts[path][1]
