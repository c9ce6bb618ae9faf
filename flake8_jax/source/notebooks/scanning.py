"""Just enough of Python's lexer to find IPython's syntax, on which the real one gives up."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment>\#.*) | (?P<open>[(\[{]) | (?P<close>[)\]}]) | (?P<newline>\n) | \\\n
    | (?P<assignment> =[ \t]*(?=%|!(?!=)) ) | (?P<help> \?(?=[ \t]*\n) )
    | '''(?:\\[\s\S]|[^\\])*?''' | \"\"\"(?:\\[\s\S]|[^\\])*?\"\"\"
    | '(?:\\[\s\S]|[^\\'\n])*' | "(?:\\[\s\S]|[^\\"\n])*"
    """,
    re.VERBOSE,
)
_ESCAPE = re.compile(r"[ \t]*(?=[%!?/,;])")
_CONTINUED_LINE = re.compile(r"(?:\\\n(?!\Z)|.)*")


class LogicalLine(NamedTuple):
    """`end` is the offset of its last newline."""

    start: int
    end: int
    # Where IPython's syntax begins, if it has any: at the `%` of `t = %time f(x)`.
    escape: int | None = None


def logical_lines(text: str) -> Iterator[LogicalLine]:
    """Inside brackets or a string, `%` is Python's. Inside a magic, brackets mean nothing."""
    start = 0
    while start < len(text):
        line = _logical_line(text, start)
        yield line
        start = line.end + 1


def _logical_line(text: str, start: int) -> LogicalLine:
    if escape := _ESCAPE.match(text, start):
        return _escaped(text, start, escape.end())
    depth = 0
    for token in _TOKEN.finditer(text, start):
        kind = token.lastgroup
        depth += (kind == "open") - (kind == "close")
        if depth > 0:
            continue
        if kind == "newline":
            return LogicalLine(start, token.start())
        if kind == "assignment":
            return _escaped(text, start, token.end())
        if kind == "help":
            return _escaped(text, start, token.start())
    return LogicalLine(start, len(text) - 1)


def _escaped(text: str, start: int, escape: int) -> LogicalLine:
    rest = _CONTINUED_LINE.match(text, escape)
    assert rest
    return LogicalLine(start, rest.end(), escape)


def comments(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text, start, end) if token.lastgroup == "comment")


def takes_a_comment(text: str, newline: int) -> bool:
    """Whether a newline is neither inside a string nor after a backslash."""
    return any(token.span() == (newline, newline + 1) for token in _TOKEN.finditer(text))
