"""A finding as the output formats need it: placed in its file, with its source lines."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from flake8_jax.finding import Finding, Position, Range, Related, Severity
from flake8_jax.plugin.citing import message_with_paths, path_beside
from flake8_jax.source.document import Change, Document, Location, Script
from flake8_jax.source.splice import Lines

_EXCERPT_LINES = 3


class Place(NamedTuple):
    path: str
    location: Location
    # In a notebook's JSON, the line that holds the start; elsewhere, the location's own range.
    in_file: Range
    # The first few lines of the location.
    excerpt: tuple[str, ...] = ()


class RelatedPlace(NamedTuple):
    place: Place
    message: str


class Offer(NamedTuple):
    """A fix that has not been applied."""

    title: str
    may_change: str
    changes: tuple[Change, ...]

    @property
    def safe(self) -> bool:
        return not self.may_change

    @property
    def description(self) -> str:
        return self.title if self.safe else f"{self.title} (may change {self.may_change})"


class ShownFinding(NamedTuple):
    code: str
    level: Severity
    message: str
    place: Place
    related: tuple[RelatedPlace, ...] = ()
    fix: Offer | None = None
    no_fix: str = ""
    is_outside_the_run: bool = False  # it lies in a file that the run does not cover


def in_order(reports: Iterable[ShownFinding]) -> list[ShownFinding]:
    """By file and place. A mistake that several files bring about in another is listed once."""
    kept, seen = [], set()
    for report in sorted(reports, key=lambda each: each.is_outside_the_run):
        mistake = (os.path.abspath(report.place.path), report.place.location, report.code)
        if not report.is_outside_the_run or mistake not in seen:
            seen.add(mistake)
            kept.append(report)
    return sorted(kept, key=_position)


def _position(report: ShownFinding) -> tuple[str, int, Position]:
    place = report.place
    return place.path, place.location.cell or 0, place.location.range.start


def whole_file(path: str, notice: Finding) -> ShownFinding:
    """For a file that has no document."""
    place = Place(path, Location(notice.range), notice.range)
    return ShownFinding(notice.code, notice.level, notice.message, place, no_fix=notice.no_fix)


class Placer:
    """Turns the findings of one file into reports."""

    def __init__(
        self, path: str, document: Document, data: bytes, text_of: Callable[[str], str | None]
    ) -> None:
        self._path = path
        self._document = document
        self._data = data
        self._text_of = text_of
        self._other_files: dict[Path, Lines] = {}

    def report(self, finding: Finding) -> ShownFinding:
        fix, offer = finding.fix, None
        if fix and (changes := self._document.changes(fix.edits)):
            offer = Offer(self._document.reword(fix.title), fix.may_change, tuple(changes))
        return ShownFinding(
            finding.code,
            finding.level,
            self._document.reword(message_with_paths(finding, self._path)),
            self._place(finding.range),
            tuple(map(self._related, finding.related)),
            offer,
            self._document.reword(finding.no_fix),
        )

    def other_file(self, path: Path) -> "Placer":
        """For the findings of a module that this file imports."""
        return Placer(
            path_beside(self._path, path),
            Script(self._text_of(str(path)) or ""),
            b"",
            self._text_of,
        )

    def _place(self, span: Range) -> Place:
        location = self._document.locate(span)
        in_file = location.range
        if location.cell is not None:
            number = self._document.file_line(location)
            line = self._file_lines.line(number)
            indent = len(line) - len(line.lstrip())
            in_file = Range(Position(number, indent), Position(number, len(line)))
        excerpt = _excerpt(self._document.lines_at(location), location.range)
        return Place(self._path, location, in_file, excerpt)

    def _related(self, related: Related) -> RelatedPlace:
        path, span, message = related
        if path is None:
            return RelatedPlace(self._place(span), self._document.reword(message))
        if path not in self._other_files:
            self._other_files[path] = Lines(self._text_of(str(path)) or "")
        excerpt = _excerpt(self._other_files[path], span)
        place = Place(path_beside(self._path, path), Location(span), span, excerpt)
        return RelatedPlace(place, message)

    @cached_property
    def _file_lines(self) -> Lines:
        return Lines(self._data.decode("utf-8-sig", errors="replace"))


def _excerpt(lines: Lines, span: Range) -> tuple[str, ...]:
    return tuple(map(lines.line, range(span.start.line, span.end.line + 1)[:_EXCERPT_LINES]))
