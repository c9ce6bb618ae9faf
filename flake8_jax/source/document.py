"""What front ends check and edit: a script, or a notebook that passes for one."""

import ast
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol, Self

from flake8_jax.finding import Edit, Finding, Range
from flake8_jax.source.encoding import encode
from flake8_jax.source.parsing import syntax_error
from flake8_jax.source.splice import Lines, with_lf


class Location(NamedTuple):
    """A range as its author sees it: in the file, or in a notebook's cell."""

    range: Range
    cell: int | None = None


class Change(NamedTuple):
    """An edit as its author sees it, with the file's own newlines."""

    location: Location
    text: str


class Document(Protocol):
    """Every range and edit passed in refers to `code`."""

    @property
    def code(self) -> str:
        """The module that the engine checks."""

    @property
    def skipped(self) -> Sequence[Finding]:
        """A JAX001 for each part that `code` had to leave out."""

    @property
    def sources(self) -> Mapping[int | None, str]:
        """What its author edits: each numbered cell, or else the whole text, under None."""

    def expects(self, finding: Finding) -> bool:
        """Whether it is an error in a cell whose author has said that it raises."""

    def locate(self, span: Range) -> Location: ...

    def lines_at(self, location: Location) -> Lines:
        """The text that a location counts its lines in."""

    def file_line(self, location: Location) -> int:
        """The line of the file on disk where a location starts."""

    def reword(self, message: str) -> str:
        """The message, citing lines as their author numbers them."""

    def changes(self, edits: Sequence[Edit]) -> list[Change] | None:
        """None if the edits cannot be made in this format."""

    def obstacle(self, edits: Sequence[Edit]) -> str:
        """Why they cannot be made, as a clause. Empty if they can."""

    def edited(self, edits: Sequence[Edit]) -> Self: ...

    def can_replace(self, old: Self) -> bool:
        """Whether this edited version of `old` is valid Python."""

    def encode(self, original: bytes) -> bytes:
        """The file's new content, given what it was read from."""


class Script:
    skipped: Sequence[Finding] = ()

    def __init__(self, text: str) -> None:
        self.text = text
        self.code = with_lf(text)
        self.sources: Mapping[int | None, str] = {None: text}

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.text)

    def expects(self, finding: Finding) -> bool:
        return False

    def locate(self, span: Range) -> Location:
        return Location(span)

    def lines_at(self, location: Location) -> Lines:
        return self.lines

    def file_line(self, location: Location) -> int:
        return location.range.start.line

    def reword(self, message: str) -> str:
        return message

    def changes(self, edits: Sequence[Edit]) -> list[Change]:
        return [Change(Location(edit.range), self.lines.native(edit)) for edit in edits]

    def obstacle(self, edits: Sequence[Edit]) -> str:
        return ""

    def edited(self, edits: Sequence[Edit]) -> Self:
        return type(self)(self.lines.splice(edits))

    def can_replace(self, old: Self) -> bool:
        return syntax_error(self.code, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT) is None

    def encode(self, original: bytes) -> bytes:
        return encode(self.text, original)
