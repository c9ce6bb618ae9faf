"""An open file or cell, and its positions in the protocol's units.

Not pygls's own copy and conversions, whose lines also break at form feeds and U+2028.
"""

from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import Self

from lsprotocol import types
from pygls.workspace import PositionCodec

from flake8_jax.finding import Position, Range
from flake8_jax.source.splice import Lines

_BOM = "\ufeff"
# Some line numbers of a text, and those of the lines that took their place.
_Block = tuple[range, range]


@dataclass(frozen=True)
class Text:
    uri: str
    content: str
    codec: PositionCodec
    version: int | None = None
    language: str = "python"
    # What the editor shows now, if that does not parse and this earlier version stands in for it.
    successor: "Text | None" = None

    @cached_property
    def lines(self) -> Lines:
        """Without a byte-order mark, as the engine counts them."""
        return Lines(self.content.removeprefix(_BOM))

    def changed(self, change: types.TextDocumentContentChangeEvent, version: int) -> Self:
        content = change.text
        if isinstance(change, types.TextDocumentContentChangePartial):
            lines = Lines(self.content)
            start, end = (self._offset(lines, at) for at in (change.range.start, change.range.end))
            content = self.content[:start] + change.text + self.content[end:]
        return replace(self, content=content, version=version)

    def _offset(self, lines: Lines, position: types.Position) -> int:
        column = units = 0
        for char in lines.line(position.line + 1):
            if units >= position.character:
                break
            units += self.codec.client_num_units(char)
            column += 1
        return lines.offset(Position(position.line + 1, column))

    def range(self, span: Range) -> types.Range:
        """Where the editor shows this part of the text."""
        if self.successor:
            start, end = (Position(self._line_now(line), column) for line, column in span)
            return self.successor.range(Range(start, max(start, end)))
        return types.Range(self._position(span.start), self._position(span.end))

    def is_deleted(self, line: int) -> bool:
        return bool(self.successor) and not self._block_of(line)[1]

    def _line_now(self, line: int) -> int:
        old, new = self._block_of(line)
        return max(new.start, min(new.start + line - old.start, new.stop - 1))

    def _block_of(self, line: int) -> _Block:
        return next((block for block in self._blocks if line in block[0]), self._blocks[-1])

    @cached_property
    def _blocks(self) -> list[_Block]:
        old, new = (
            [text.lines.line(number + 1) for number in range(len(text.lines))]
            for text in (self, self.successor or self)
        )
        return [
            (range(first + 1, last + 1), range(new_first + 1, new_last + 1))
            for _, first, last, new_first, new_last in SequenceMatcher(None, old, new).get_opcodes()
        ]

    def _position(self, position: Position) -> types.Position:
        line, column = self.lines.position(self.lines.offset(position))
        bom = _BOM if line == 1 and self.content.startswith(_BOM) else ""
        before = bom + self.lines.line(line)[:column]
        return types.Position(line - 1, self.codec.client_num_units(before))

    def edit_to(self, content: str) -> types.TextEdit:
        """One edit over the changed lines, so that the cursor and marks outside them stay put."""
        old, new = self.lines, Lines(content)
        limit = min(len(old), len(new)) - 1
        head = next((n for n in range(limit) if old.line(n + 1) != new.line(n + 1)), limit)
        tail = 0
        while tail < limit - head and old.line(len(old) - tail) == new.line(len(new) - tail):
            tail += 1
        start = Position(head + 1, 0)
        old_end, new_end = (text.offset(Position(len(text) - tail + 1, 0)) for text in (old, new))
        span = Range(start, old.position(old_end))
        return types.TextEdit(self.range(span), new.text[new.offset(start) : new_end])
