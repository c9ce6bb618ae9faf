"""A notebook as one module, with the way back from the module to its cells."""

import codecs
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Self

from flake8_jax.finding import Edit, Finding, Position, Range, Severity
from flake8_jax.library.names import MENTIONS_JAX
from flake8_jax.source.document import Change, Location
from flake8_jax.source.encoding import UnwritableError
from flake8_jax.source.notebooks import ipynb
from flake8_jax.source.notebooks.magics import Fragment, Origin, translate
from flake8_jax.source.parsing import syntax_error
from flake8_jax.source.splice import Lines, with_lf

# Quoted code is matched too, so that a `line 3` inside it is left alone.
_CITED_LINE = re.compile(r"`[^`]*`|\bline (\d+)")
_FINAL_CALL = re.compile(r"^[\w.]+\(.*\)(?=\n?\Z)", re.MULTILINE)
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class _Cell:
    def __init__(self, number: int, source: str) -> None:
        self.number = number
        self.source = source
        # A cell's last line has no newline, but the engine's edits count on one.
        self.lines = Lines(with_lf(source) + "\n")
        self.fragments = translate(self.lines.text)
        self.error = syntax_error("".join(fragment.text for fragment in self.fragments))
        if self.error:
            self.fragments = self._commented_out(self.error.lineno or 1)

    def _commented_out(self, bad_line: int) -> list[Fragment]:
        """Only the line in error, as a comment: somewhere to report, and to find a noqa."""
        offset = 0
        for fragment in self.fragments:
            lines = fragment.text.split("\n")
            offset = fragment.start
            if fragment.origin is Origin.CODE:
                offset += len("\n".join(lines[:bad_line]))
            if bad_line <= len(lines):
                break
            bad_line -= len(lines) - 1
        number = min(self.lines.position(offset).line, len(self.lines) - 1)
        start = self.lines.offset(Position(number, 0))
        text = _NOT_TEXT.sub("?", self.lines.line(number))
        end = start + len(text)
        return [
            Fragment("# ", start, end, Origin.GENERATED),
            Fragment(text, start, end, Origin.INLINE),
            Fragment("\n", start, end, Origin.GENERATED),
        ]

    def range(self, start: int, end: int) -> Range:
        return Range(self.lines.position(start), self.lines.position(end))

    def edited(self, edits: Sequence[Edit]) -> str:
        newline = "\r\n" if "\r\n" in self.source else "\n"
        return Lines(self.source + newline).splice(edits).removesuffix(newline)


class _Part(NamedTuple):
    cell: _Cell
    fragment: Fragment


class Notebook:
    def __init__(self, text: str) -> None:
        self._text = text
        sources = ipynb.python_cells(text)
        self._cells = {number: _Cell(number, source) for number, source in sources.items()}
        self.sources: Mapping[int | None, str] = {n: source for n, source in sources.items()}
        self._parts: list[_Part] = []
        for cell in self._cells.values():
            # With a line between cells, an insertion at the end of one is not in the next.
            end = len(cell.lines.text) - 1
            gap = Fragment("\n", end, end, Origin.GENERATED)
            self._parts += [_Part(cell, fragment) for fragment in (*cell.fragments, gap)]
        self.code = "".join(fragment.text for _, fragment in self._parts)
        self._lines = Lines(self.code)
        self._starts = [0, *accumulate(len(fragment.text) for _, fragment in self._parts)][:-1]

    @cached_property
    def _layout(self) -> ipynb.Layout:
        return ipynb.Layout(self._text)

    @property
    def skipped(self) -> Sequence[Finding]:
        if not any(MENTIONS_JAX.search(cell.source) for cell in self._cells.values()):
            return []
        return [
            Finding(
                "JAX001",
                Severity.WARNING,
                Range(
                    self._lines.position(start), self._lines.position(start + len(fragment.text))
                ),
                f"this cell was not checked, because it does not parse: {cell.error.msg}",
            )
            for start, (cell, fragment) in zip(self._starts, self._parts, strict=True)
            if cell.error and fragment is cell.fragments[0]
        ]

    def locate(self, span: Range) -> Location:
        start, end = map(self._lines.offset, span)
        first = bisect_right(self._starts, start) - 1
        last = max(bisect_left(self._starts, end) - 1, first)
        cell, opening = self._parts[first]
        last_cell, closing = self._parts[last]
        start = opening.start + (start - self._starts[first]) * (
            opening.origin is not Origin.GENERATED
        )
        if last_cell is not cell:
            end = len(cell.lines.text) - 1
        elif closing.origin is Origin.GENERATED:
            end = closing.end
        else:
            end += closing.start - self._starts[last]
        return Location(cell.range(start, max(start, end)), cell.number)

    def lines_at(self, location: Location) -> Lines:
        assert location.cell is not None
        return self._cells[location.cell].lines

    def file_line(self, location: Location) -> int:
        assert location.cell is not None
        return self._layout.line_of(location.cell, location.range.start.line)

    def reword(self, message: str) -> str:
        def cite(match: re.Match[str]) -> str:
            if not match[1]:
                return match[0]
            position = Position(int(match[1]), 0)
            location = self.locate(Range(position, position))
            return f"cell {location.cell}, line {location.range.start.line}"

        return _CITED_LINE.sub(cite, message)

    def changes(self, edits: Sequence[Edit]) -> list[Change] | None:
        changes = [change for edit in edits if (change := self._change(edit))]
        return changes if len(changes) == len(edits) else None

    def obstacle(self, edits: Sequence[Edit]) -> str:
        return "it would rewrite a magic, or span cells" if self.changes(edits) is None else ""

    def _change(self, edit: Edit) -> Change | None:
        start, end = map(self._lines.offset, edit.range)
        text = edit.text
        touching = range(
            max(bisect_left(self._starts, start) - 1, 0), bisect_right(self._starts, start)
        )
        for index in touching:
            cell, fragment = self._parts[index]
            shift = fragment.start - self._starts[index]
            if fragment.origin is Origin.GENERATED or end + shift > fragment.end:
                continue
            if fragment.origin is not Origin.CODE and "\n" in text:
                continue
            if fragment.origin is Origin.BELOW:
                text = f"\n{text.lstrip()}"
            elif start == end and "\n" in text and not cell.lines.text[end + shift :].strip():
                # A cell shows the value of its last line, unless that ends in a semicolon.
                text = _FINAL_CALL.sub(r"\g<0>;", text)
            return Change(Location(cell.range(start + shift, end + shift), cell.number), text)
        return None

    def edited(self, edits: Sequence[Edit]) -> Self:
        by_cell = defaultdict(list)
        for (span, number), text in self.changes(edits) or ():
            assert number is not None
            by_cell[number].append(Edit(span, text))
        sources = {number: self._cells[number].edited(by_cell[number]) for number in by_cell}
        return type(self)(self._layout.with_sources(sources))

    def can_replace(self, old: Self) -> bool:
        return all(old._cells[number].error for number, cell in self._cells.items() if cell.error)

    def encode(self, original: bytes) -> bytes:
        try:
            return self._text.encode("utf-8-sig" if original[:3] == codecs.BOM_UTF8 else "utf-8")
        except UnicodeEncodeError:
            raise UnwritableError("a changed line cannot be written in utf-8") from None
