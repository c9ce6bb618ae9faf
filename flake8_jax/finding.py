"""What the engine returns: plain data that every front end can use."""

from dataclasses import dataclass
from typing import NamedTuple


class Position(NamedTuple):
    """Lines count from 1 and columns from 0, in characters."""

    line: int
    column: int


class Range(NamedTuple):
    """The text from `start` up to, but not including, `end`."""

    start: Position
    end: Position


class Edit(NamedTuple):
    """Replace a range with `text`, whose newlines are LF. An empty range inserts."""

    range: Range
    text: str


@dataclass(frozen=True)
class Fix:
    """Edits that apply together or not at all. They never overlap each other."""

    title: str
    safe: bool
    edits: tuple[Edit, ...]


@dataclass(frozen=True)
class Finding:
    code: str
    range: Range
    message: str
    fix: Fix | None = None
