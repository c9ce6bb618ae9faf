"""What the engine returns: plain data that every front end can use."""

import enum
from dataclasses import dataclass
from pathlib import Path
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
    edits: tuple[Edit, ...]
    # What an unsafe fix may change, as a noun phrase: "the random numbers that are drawn".
    may_change: str = ""
    # Each name that it brings in, with the first line of its function; 0 for a global.
    coined: tuple[tuple[str, int], ...] = ()
    path: Path | None = None  # of the file that it was built for

    @property
    def safe(self) -> bool:
        return not self.may_change


class NoFixError(Exception):
    """A fix cannot be offered. The message says why, as a clause."""


class Severity(enum.StrEnum):
    """A finding's level."""

    ERROR = "error"  # it raises, or the result is surely wrong
    WARNING = "warning"  # silent harm is likely
    NOTE = "note"  # a style with a cost


class Related(NamedTuple):
    """Another place that a finding rests on."""

    path: Path | None  # None for the checked file
    range: Range
    message: str


@dataclass(frozen=True)
class Finding:
    code: str
    level: Severity
    range: Range
    message: str
    related: tuple[Related, ...] = ()
    # When fixes are asked for, a finding has one, or else a clause that says why it has none.
    fix: Fix | None = None
    no_fix: str = ""
    is_from_an_importer: bool = False  # the file's own analysis does not have it
    # On a finding at a call, if checking the file that holds the mistake would show it there.
    elsewhere: "Elsewhere | None" = None


class Elsewhere(NamedTuple):
    path: Path
    finding: Finding  # as that file has it
