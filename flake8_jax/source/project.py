"""The project's own modules, read as text and kept for their importers. Nothing is imported."""

import contextlib
import re
import tokenize
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from flake8_jax.source import limits, locating, outlining, parsing
from flake8_jax.source.outline import Outline

_MAX_PARSED_CHARACTERS = 600_000  # as trees, about fifty bytes each
_MAX_KEPT_CHARACTERS = 20_000_000  # with their outlines, about ten bytes each
# Deliberately loose: it only decides whether a file deserves a real look.
_IMPORT = re.compile(
    r"(?:\bfrom[ \t]+(\.*)[ \t]*([\w.]*)[\s\\]+)?import\b[ \t]*(\([^)]*\)|(?:\\\n|[^\n;])*)"
)
_DOTTED = re.compile(r"[^\W\d][\w.]*")

_texts: dict[Path, tuple[tuple[int, int] | None, str | None]] = {}
_outlines: dict[Path, Outline | None] = {}
_parsed: deque[Outline] = deque()  # imported modules, which may well be checked next
_characters_read = 0
_reaches: dict[tuple[Path, re.Pattern[str]], bool] = {}


def refresh() -> None:
    """Forget what has changed on disk."""
    for path, (stamp, _) in list(_texts.items()):
        if stamp != _stamp(path):
            del _texts[path]
            _outlines.pop(path, None)
    _reaches.clear()
    locating.forget()


def outline_of(path: Path) -> Outline | None:
    """None for a module that is missing, broken or too large."""
    if path not in _outlines:
        text = _read(path)
        _outlines[path] = None
        with contextlib.suppress(*parsing.REFUSALS):
            if text is not None:
                _outlines[path] = outline = outlining.outline(text, path)
                _parsed.append(outline)
    return _outlines[path]


def known_outline(path: Path | None, text: str) -> Outline | None:
    """The outline already made of this very text, if any."""
    outline = _outlines.get(path) if path else None
    return outline if outline and outline.text == text else None


def remember(outline: Outline) -> None:
    """Let importers share a checked file's outline, unless its text is an unsaved buffer."""
    if outline.path and _read(outline.path) == outline.text:
        _outlines[outline.path] = outline


def release(checked: Outline) -> None:
    """Call as a check ends. Python's trees are large, and a unit can be parsed again alone."""
    checked.forget_words()
    checked.tree = None
    size = sum(len(outline.text) for outline in _parsed if outline.tree)
    while _parsed and (size > _MAX_PARSED_CHARACTERS or not _parsed[0].tree):
        oldest = _parsed.popleft()
        size -= len(oldest.text) if oldest.tree else 0
        oldest.tree = None


def is_full() -> bool:
    """Whether so much has been read that it is time to `forget` it."""
    return _characters_read > _MAX_KEPT_CHARACTERS


def forget() -> None:
    global _characters_read
    _characters_read = 0
    _texts.clear()
    _outlines.clear()


def reaches(pattern: re.Pattern[str], text: str, path: Path | None) -> bool:
    """Whether `pattern` occurs in the text, or in a module that it imports, however indirectly."""
    if pattern.search(text):
        return True
    queue = list(dict.fromkeys(_imported_files(text, path))) if path else []
    seen = set(queue)
    for module in queue:
        known = _reaches.get((module, pattern))
        if known is False:
            continue
        source = _read(module) or ""
        if known or pattern.search(source):
            _reaches[module, pattern] = True
            return True
        for other in _imported_files(source, module):
            if other not in seen:
                seen.add(other)
                queue.append(other)
    _reaches.update({(module, pattern): False for module in seen})
    return False


def _imported_files(text: str, importer: Path) -> Iterator[Path]:
    lines = [match.start() for match in re.finditer("import", text)]
    for start in lines:
        match = _IMPORT.search(text, max(text.rfind("\n", 0, start), start - 200, 0), start + 5000)
        if not match:
            continue
        dots, module, names = match.groups()
        for name in _DOTTED.findall(names) or [""]:
            parts = [part for part in f"{module or ''}.{name}".split(".") if part]
            for length in range(0 if dots else 1, len(parts) + 1):
                found = locating.locate(importer, ".".join(parts[:length]), len(dots or ""))
                if found is None:
                    break
                if found.suffix == ".py":
                    yield found


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
        return (status.st_size, status.st_mtime_ns) if path.is_file() else None
    except (OSError, ValueError):
        return None


def _read(path: Path) -> str | None:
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
