"""Where a `# noqa` comment counts, and the codes in it, for whatever edits one."""

import io
import re
import tokenize
import warnings
from typing import NamedTuple

from flake8.defaults import NOQA_INLINE_REGEXP

from flake8_jax.finding import Position
from flake8_jax.source.splice import Lines

_NOQA: re.Pattern[str] = NOQA_INLINE_REGEXP
# Whole words only: flake8 also reads the `B2` of `B2B` as a code.
_CODE = re.compile(r"\b[A-Za-z]+[0-9]+(?![\w-]|\.\w)")


class JoinedLines(NamedTuple):
    """Lines that share one comment, because a backslash or a string joins them."""

    first: int
    last: int
    comment_column: int | None

    def end(self, lines: Lines) -> int:
        """The offset after the last thing that is written on them."""
        return lines.offset(Position(self.last, 0)) + len(lines.line(self.last).rstrip())

    def noqa(self, lines: Lines) -> re.Match[str] | None:
        """flake8 reads only the first, even if it is in a string."""
        start = lines.offset(Position(self.first, 0))
        return _NOQA.search(lines.text, start, self.end(lines))

    def is_in_comment(self, position: Position) -> bool:
        return self.comment_column is not None and position >= (self.last, self.comment_column)


def listed_codes(noqa: re.Match[str]) -> list[re.Match[str]]:
    if not noqa["codes"]:
        return []
    start, end = noqa.span("codes")
    # Two characters more show whether the last one goes on as a word.
    return [code for code in _CODE.finditer(noqa.string, start, end + 2) if code.start() < end]


def rows(code: str) -> dict[int, JoinedLines]:
    """The row of each line. Empty if the code cannot be tokenized."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tokens = list(tokenize.generate_tokens(io.StringIO(code).readline))
    except (tokenize.TokenError, SyntaxError):
        return {}
    found: dict[int, JoinedLines] = {}
    first, comment_column = 1, None
    for token in tokens:
        line, column = token.start
        if token.type == tokenize.COMMENT:
            comment_column = column
        elif token.type in (tokenize.NL, tokenize.NEWLINE):
            found.update(
                dict.fromkeys(range(first, line + 1), JoinedLines(first, line, comment_column))
            )
            first, comment_column = line + 1, None
    return found
