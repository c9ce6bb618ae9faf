"""Cells as one module, whichever format holds them."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import accumulate
from typing import Self

from flake8_jax import notices
from flake8_jax.finding import Edit, Finding, NoFixError, Position, Range, Severity
from flake8_jax.library.names import MENTIONS_JAX
from flake8_jax.source import encoding
from flake8_jax.source.document import Change, Location, Script
from flake8_jax.source.encoding import UnwritableError
from flake8_jax.source.notebooks.cell import Cell, Splice
from flake8_jax.source.notebooks.variables import variables
from flake8_jax.source.splice import Lines

# A percent script's marker, so that rules know where a cell ends. The blank line parts it from
# the comments that introduce the next statement.
_CELL_END = "# %%\n\n"
# Quoted code is matched too, so that a `line 3` inside it is left alone. So is all that follows
# "its line", which speaks of another file.
_CITED_LINE = re.compile(r"`[^`]*`|\bits line \d.*|\bline (\d+)")

_NamesByCell = Mapping[int | None, Set[str]]


class Notebook(ABC):
    """A `Document` of cells, in the order in which they run."""

    sources: Mapping[int | None, str]

    def __init__(self, cells: Iterable[Cell], bound_by_run: _NamesByCell | None = None) -> None:
        """Unless `bound_by_run` tells what a cell's `%run` bound, it may have bound anything."""
        self.cells = list(cells)
        for index, cell in enumerate(self.cells):
            if cell.uses_run:
                earlier = {name for each in self.cells[:index] for name in each.variables.assigned}
                cell.forget_at_run((bound_by_run or {}).get(cell.number, earlier))
        parts = [cell.code + _CELL_END for cell in self.cells]
        self.code = "".join(parts)
        self._lines = Lines(self.code)
        self._starts = [0, *accumulate(map(len, parts))][:-1]
        self._indexed: dict[int | None, Lines] = {}

    @abstractmethod
    def _with(self, edits: Mapping[int | None, list[Edit]]) -> Self:
        """After these edits of each of its `sources`."""

    @property
    def skipped(self) -> Sequence[Finding]:
        if not any(MENTIONS_JAX.search(cell.excerpt.text) for cell in self.cells):
            return []
        return [
            notices.notice(
                f"this cell was not checked, because it does not parse: {cell.error.msg}",
                at=Range(self._lines.position(start), self._lines.position(start + len("# "))),
            )
            for start, cell in zip(self._starts, self.cells, strict=True)
            if cell.error
        ]

    def expects(self, finding: Finding) -> bool:
        if finding.level is not Severity.ERROR or not self.cells:
            return False
        return self._find(finding.range)[0].is_meant_to_raise

    def _find(self, span: Range) -> tuple[Cell, int, int]:
        """The cell in which a range starts, and the range as offsets into that cell's code."""
        start, end = map(self._lines.offset, span)
        index = bisect_right(self._starts, start) - 1
        return self.cells[index], start - self._starts[index], end - self._starts[index]

    def locate(self, span: Range) -> Location:
        if not self.cells:
            return Location(span)
        cell, start, end = self._find(span)
        return Location(cell.range(start, end), cell.number)

    def lines_at(self, location: Location) -> Lines:
        return self._source_lines(location.cell)

    def _source_lines(self, cell: int | None) -> Lines:
        if cell not in self._indexed:
            self._indexed[cell] = Lines(self.sources.get(cell, ""))
        return self._indexed[cell]

    def file_line(self, location: Location) -> int:
        return location.range.start.line

    def reword(self, message: str) -> str:
        def cite(match: re.Match[str]) -> str:
            if not match[1]:
                return match[0]
            position = Position(int(match[1]), 0)
            span, cell = self.locate(Range(position, position))
            return f"{'' if cell is None else f'cell {cell}, '}line {span.start.line}"

        return _CITED_LINE.sub(cite, message)

    def changes(self, edits: Sequence[Edit]) -> list[Change] | None:
        try:
            by_source = self._by_source(edits)
        except NoFixError:
            return None
        return [
            Change(Location(edit.range, number), self._source_lines(number).native(edit))
            for number, own in by_source.items()
            for edit in own
        ]

    def obstacle(self, edits: Sequence[Edit]) -> str:
        try:
            self._by_source(edits)
        except NoFixError as error:
            return str(error)
        return ""

    def edited(self, edits: Sequence[Edit]) -> Self:
        """Itself, if the edits cannot be made together."""
        try:
            return self._with(self._by_source(edits))
        except NoFixError:
            return self

    def _by_source(self, edits: Sequence[Edit]) -> Mapping[int | None, list[Edit]]:
        splices = defaultdict(list)
        for edit in edits:
            cell, start, end = self._find(edit.range)
            splices[cell].append(Splice(start, end, edit.text))
        return self._placed(splices)

    def _placed(self, splices: Mapping[Cell, list[Splice]]) -> dict[int | None, list[Edit]]:
        placed: dict[int | None, list[Edit]] = defaultdict(list)
        for cell, own in splices.items():
            if cell.may_not_run and len(splices) > 1 and _adds_import(cell, own):
                raise NoFixError("its import would go into a cell that is tagged skip-execution")
            home = self._source_lines(cell.number)
            placed[cell.number] += (_within(home, edit) for edit in cell.edits(own))
        return placed

    def can_replace(self, old: Self) -> bool:
        return len(self.cells) == len(old.cells) and self._errors() <= old._errors()

    def _errors(self) -> set[int]:
        return {index for index, cell in enumerate(self.cells) if cell.error}

    def encode(self, original: bytes) -> bytes:
        raise UnwritableError("it is not a file")


def _adds_import(cell: Cell, splices: list[Splice]) -> bool:
    return bool(variables(cell.spliced(splices)).imported - cell.variables.imported)


def _within(home: Lines, edit: Edit) -> Edit:
    """A cell's last line has no newline, but the engine's edits count on one."""
    (start, end), text = edit
    if end.line <= len(home):
        return edit
    first, last = home.offset(start), len(home.text)
    if start.line > len(home):
        text = f"\n{text}"
    elif not text and start.column == 0 and start.line > 1:
        first = home.offset(Position(start.line - 1, last))
    return Edit(Range(home.position(first), home.position(last)), text.removesuffix("\n"))


class CellList(Notebook):
    """Each cell is a text of its own, as in Jupyter."""

    def __init__(
        self,
        sources: Mapping[int, str],
        tags: Mapping[int, str] | None = None,
        bound_by_run: _NamesByCell | None = None,
    ) -> None:
        self._tags = tags or {}
        cells = (Cell.of_source(sources[n], n, self._tags.get(n, "")) for n in sources)
        super().__init__(cells, bound_by_run)
        self.sources = dict(sources.items())

    def _with(self, edits: Mapping[int | None, list[Edit]]) -> Self:
        kept = {cell: source for cell, source in self.sources.items() if cell}
        return type(self)(kept | self._changed_sources(edits), self._tags)

    def _changed_sources(self, edits: Mapping[int | None, list[Edit]]) -> dict[int, str]:
        return {cell: self._source_lines(cell).splice(own) for cell, own in edits.items() if cell}


class TextNotebook(Notebook):
    """The cells are stretches of one text file, and are reported at that file's lines."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.sources = {None: text}
        self.file_lines = Lines(text)
        super().__init__(self._read_cells())

    @abstractmethod
    def _read_cells(self) -> Iterable[Cell]: ...

    def _with(self, edits: Mapping[int | None, list[Edit]]) -> Self:
        return type(self)(self.file_lines.splice(edits.get(None, ())))


class PythonNotebook(TextNotebook):
    """A notebook that Python can also run as a script."""

    def can_replace(self, old: Self) -> bool:
        script, old_script = Script(self.text), Script(old.text)
        still_compiles = script.can_replace(old_script) or not old_script.can_replace(old_script)
        return still_compiles and super().can_replace(old)

    def encode(self, original: bytes) -> bytes:
        return encoding.encode(self.text, original)
