"""Lines of a file or a cell, without what stands in front of their code."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple, Self

from flake8_jax.finding import Edit, NoFixError, Position, Range
from flake8_jax.source.splice import Lines


class ExcerptLine(NamedTuple):
    text: str
    # How many characters were taken out of it: indentation, a prompt, or the `# ` of a magic.
    cut: int = 0


class Excerpt:
    """`rows` start at line `first` of their home. A new line there needs `margin` in front."""

    def __init__(self, rows: Iterable[ExcerptLine], first: int = 1, margin: str = "") -> None:
        self.rows = list(rows)
        self.first = first
        self.margin = margin
        self.text = "".join(f"{row.text}\n" for row in self.rows)

    @classmethod
    def of(cls, home: Lines, first: int, last: int) -> Self:
        return cls((ExcerptLine(home.line(number)) for number in range(first, last + 1)), first)

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.text)

    def after(self, offset: int) -> Self:
        """The rows from the one that starts at an offset."""
        skipped = self.text.count("\n", 0, offset)
        return type(self)(self.rows[skipped:], self.first + skipped, self.margin)

    def without(self, margin: str, width: Callable[[str], int]) -> Self:
        """With `width(text)` characters cut from the front of each row."""
        rows = (ExcerptLine(text[width(text) :], cut + width(text)) for text, cut in self.rows)
        return type(self)(rows, self.first, self.margin + margin)

    def dedented(self) -> Self:
        code = next((text for text, _ in self.rows if text.strip()[:1] not in ("", "#")), "")
        indent = code[: len(code) - len(code.lstrip(" \t"))]
        if not indent:
            return self
        return self.without(indent, lambda text: len(indent) * text.startswith(indent))

    def position(self, offset: int) -> Position:
        """Where an offset into `text` lies in the home."""
        line, column = self.lines.position(offset)
        cut = self.rows[line - 1].cut if line <= len(self.rows) else 0
        return Position(self.first + line - 1, column + cut)

    def edit(self, start: int, end: int, text: str) -> Edit:
        """The edit of the home that replaces `self.text[start:end]`."""
        opening, closing = self.lines.position(start), self.lines.position(end)
        ends_a_line = text.endswith("\n") or (not text and opening.column == 0)
        stops_at_margin = closing.column == 0 and ends_a_line
        starts_at_margin = opening.column == 0 and (stops_at_margin or self._is_bare(opening.line))
        if "\n" in text or opening.line != closing.line:
            is_at_end = self.text[start : start + 1] == "\n"
            self._check_margins(opening.line + is_at_end, closing.line - stops_at_margin)
        lines, is_last_blank = text.split("\n"), self.text[end : end + 1] == "\n"
        for index in range(0 if starts_at_margin else 1, len(lines)):
            is_continued = index == len(lines) - 1 and not stops_at_margin and not is_last_blank
            if lines[index] or is_continued:
                lines[index] = self.margin + lines[index]
        first, last = self.position(start), self.position(end)
        span = Range(
            Position(first.line, 0) if starts_at_margin else first,
            Position(last.line, 0) if stops_at_margin else last,
        )
        return Edit(span, "\n".join(lines))

    def _is_bare(self, line: int) -> bool:
        """A blank line often has no margin."""
        return self.rows[line - 1 : line] == [ExcerptLine("")]

    def _check_margins(self, first: int, last: int) -> None:
        """Rewritten lines all get one margin, which would change a row that has another."""
        if any(text and cut != len(self.margin) for text, cut in self.rows[first - 1 : last]):
            raise NoFixError(
                "it would move a magic, or a string that is not indented with its cell"
            )
