"""Positions and edits in text that keeps its own newlines: LF, CRLF, CR or a mixture."""

import re
from bisect import bisect_right
from collections.abc import Iterable

from flake8_jax.finding import Edit, Position

# Not `str.splitlines`, which also breaks at form feeds and U+2028.
_NEWLINE = re.compile(r"\r\n|\r|\n")


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


class Lines:
    """An index of a text's lines. Positions past the end are moved back to it."""

    def __init__(self, text: str) -> None:
        self.text = text
        newlines = list(_NEWLINE.finditer(text))
        self._starts = [0, *(newline.end() for newline in newlines)]
        self._ends = [*(newline.start() for newline in newlines), len(text)]

    def __len__(self) -> int:
        return len(self._starts)

    def line(self, number: int) -> str:
        """The line without its newline."""
        if not 1 <= number <= len(self):
            return ""
        return self.text[self._starts[number - 1] : self._ends[number - 1]]

    def offset(self, position: Position) -> int:
        if position.line > len(self):
            return len(self.text)
        index = max(position.line - 1, 0)
        return min(self._starts[index] + position.column, self._ends[index])

    def position(self, offset: int) -> Position:
        line = bisect_right(self._starts, offset)
        return Position(line, offset - self._starts[line - 1])

    def native(self, edit: Edit) -> str:
        """The edit's text with the newline of the line it starts on."""
        # The last line has no newline, so it borrows the one before.
        line = min(edit.range.start.line, len(self) - 1)
        if line < 1:
            return edit.text
        return edit.text.replace("\n", self.text[self._ends[line - 1] : self._starts[line]])

    def splice(self, edits: Iterable[Edit]) -> str:
        """Apply edits that do not overlap. Insertions at one place keep their order."""
        parts = []
        done = 0
        for edit in sorted(edits, key=lambda edit: edit.range):
            parts += [self.text[done : self.offset(edit.range.start)], self.native(edit)]
            done = self.offset(edit.range.end)
        return "".join([*parts, self.text[done:]])
