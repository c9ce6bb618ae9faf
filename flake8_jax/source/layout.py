"""What Python's syntax tree leaves out, read from the text: parentheses and comments."""

import ast
import contextlib
import io
import re
import tokenize
from collections.abc import Callable
from functools import cached_property
from operator import attrgetter

from flake8_jax.finding import Position, Range
from flake8_jax.source.outline import Unit

_CODE = re.compile(r"[^\s\\]")


# A node's first line and column, and its last. Python counts columns in bytes.
Span = tuple[int, int, int, int]
span_of: Callable[[ast.AST], Span] = attrgetter(
    "lineno", "col_offset", "end_lineno", "end_col_offset"
)


def range_of(span: Span, line: Callable[[int], str]) -> Range:
    def position(number: int, offset: int) -> Position:
        return Position(number, len(line(number).encode()[:offset].decode(errors="ignore")))

    return Range(position(*span[:2]), position(*span[2:]))


class Layout:
    """Positions given to it lie between tokens."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._line = unit.module.line

    def text(self, where: Range) -> str:
        start, end = where
        lines = [self._line(number) for number in range(start.line, end.line + 1)]
        lines[-1] = lines[-1][: end.column]
        return "\n".join(lines)[start.column :]

    def before(self, at: Position) -> tuple[str, Position]:
        """The last character of code before a position, and where it starts."""
        for line in reversed(range(self._unit.first, at.line + 1)):
            text = self._line(line)[: at.column] if line == at.line else self._code(line)
            if code := text.rstrip(" \t\f\\"):
                return code[-1], Position(line, len(code) - 1)
        return "", at

    def after(self, at: Position) -> tuple[str, Position]:
        """The first character of code after a position, and where it ends."""
        for line in range(at.line, self._unit.last + 1):
            found = _CODE.search(self._line(line), at.column if line == at.line else 0)
            if found and found[0] != "#":
                return found[0], Position(line, found.end())
        return "", at

    def enclosed(self, inner: Range) -> Range | None:
        """The range with the pair of parentheses that is right around it, if there is one."""
        closing, end = self.after(inner.end)
        opening, start = self.before(inner.start) if closing == ")" else ("", inner.start)
        return Range(start, end) if opening == "(" else None

    def inside(self, outer: Range) -> Range:
        """What lies between a range's first and last characters, which are brackets."""
        start = self.after(outer.start._replace(column=outer.start.column + 1))[1]
        end = self.before(outer.end._replace(column=outer.end.column - 1))[1]
        return Range(start._replace(column=start.column - 1), end._replace(column=end.column + 1))

    def comments_in(self, where: Range) -> list[str]:
        lines = range(where.start.line, where.end.line + 1)
        starts = [self._comments.get(line) for line in lines if "#" in self._line(line)]
        inside = [at for at in starts if at and where.start <= at < where.end]
        return [self._line(at.line)[at.column :] for at in inside]

    def _code(self, line: int) -> str:
        text = self._line(line)
        comment = self._comments.get(line) if "#" in text else None
        return text[: comment.column] if comment else text

    @cached_property
    def _comments(self) -> dict[int, Position]:
        """Where the comment starts, on each line that has one."""
        found = {}
        # A unit's last line may end in a backslash.
        with contextlib.suppress(tokenize.TokenError):
            for token in tokenize.generate_tokens(io.StringIO(self._unit.text).readline):
                if token.type == tokenize.COMMENT:
                    line = token.start[0] + self._unit.first - 1
                    found[line] = Position(line, len(self._line(line)) - len(token.string))
        return found
