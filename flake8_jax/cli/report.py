"""A finding as the output formats need it: placed in its file, with its source lines."""

from dataclasses import dataclass

from flake8_jax.catalog import ROWS
from flake8_jax.finding import Finding, Position, Range
from flake8_jax.source.document import Change, Document, Location

_EXCERPT_LINES = 3
_TOP = Range(Position(1, 0), Position(1, 0))


@dataclass(frozen=True)
class Offer:
    """A fix that has not been applied."""

    title: str
    safe: bool
    changes: tuple[Change, ...]


@dataclass(frozen=True)
class Report:
    path: str
    code: str
    message: str
    location: Location
    # In a notebook, the line of the JSON; elsewhere, the location's own line.
    file_line: int
    # The first few lines of the location.
    excerpt: tuple[str, ...] = ()
    fix: Offer | None = None


def place(finding: Finding, document: Document, path: str) -> Report:
    location = document.locate(finding.range)
    start, end = location.range
    lines = document.lines_at(location)
    numbers = range(start.line, end.line + 1)[:_EXCERPT_LINES]
    offer = None
    if finding.fix and (changes := document.changes(finding.fix.edits)):
        offer = Offer(finding.fix.title, finding.fix.safe, tuple(changes))
    return Report(
        path,
        finding.code,
        document.reword(finding.message),
        location,
        document.file_line(location),
        tuple(map(lines.line, numbers)),
        offer,
    )


def whole_file(code: str, message: str) -> Finding:
    return Finding(code, ROWS[code].level, _TOP, message)
