"""Edits that silence findings with `# noqa` comments, placed where flake8 looks for them."""

import io
import tokenize
import warnings
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from flake8_jax.finding import Edit, Finding, Position, Range
from flake8_jax.frontend.selection import NOQA
from flake8_jax.source.splice import Lines


class _Row(NamedTuple):
    """Lines that share one comment, because a backslash or a string joins them."""

    first: int
    last: int
    comment_column: int | None


def silence(code: str, findings: Iterable[Finding]) -> list[Edit]:
    """One edit for each line that has findings and can take a comment."""
    rows = _rows(code)
    codes = defaultdict(set)
    for finding in findings:
        if row := rows.get(finding.range.start.line):
            codes[row].add(finding.code)
    lines = Lines(code)
    return [edit for row in codes if (edit := _comment(lines, row, ", ".join(sorted(codes[row]))))]


def _comment(lines: Lines, row: _Row, codes: str) -> Edit | None:
    start = lines.offset(Position(row.first, 0))
    end = lines.offset(Position(row.last, 0)) + len(lines.line(row.last).rstrip())
    existing = NOQA.search(lines.text, start, end)
    if not existing:
        return _insert(lines.position(end), f"  # noqa: {codes}")
    # flake8 reads only the first noqa, even in a string, and a string is not ours to change.
    if row.comment_column is None or not existing["codes"]:
        return None
    if lines.position(existing.start()) < (row.last, row.comment_column):
        return None
    after_codes = existing.start("codes") + len(existing["codes"].rstrip(", \t"))
    return _insert(lines.position(after_codes), f", {codes}")


def _insert(position: Position, text: str) -> Edit:
    return Edit(Range(position, position), text)


def _rows(code: str) -> dict[int, _Row]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tokens = list(tokenize.generate_tokens(io.StringIO(code).readline))
    except (tokenize.TokenError, SyntaxError):
        return {}
    rows: dict[int, _Row] = {}
    first, comment_column = 1, None
    for token in tokens:
        line, column = token.start
        if token.type == tokenize.COMMENT:
            comment_column = column
        elif token.type in (tokenize.NL, tokenize.NEWLINE):
            rows.update(dict.fromkeys(range(first, line + 1), _Row(first, line, comment_column)))
            first, comment_column = line + 1, None
    return rows
