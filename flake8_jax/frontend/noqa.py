"""Edits that silence findings with `# noqa` comments, placed where flake8 looks for them."""

from collections import defaultdict
from collections.abc import Iterable

from flake8_jax.finding import Edit, Finding, Position, Range
from flake8_jax.source import comments
from flake8_jax.source.comments import JoinedLines
from flake8_jax.source.splice import Lines


def silence(code: str, findings: Iterable[Finding]) -> list[Edit]:
    """One edit for each line that has findings and can take a comment."""
    rows = comments.rows(code)
    codes = defaultdict(set)
    for finding in findings:
        if row := rows.get(finding.range.start.line):
            codes[row].add(finding.code)
    lines = Lines(code)
    return [edit for row in codes if (edit := _comment(lines, row, ", ".join(sorted(codes[row]))))]


def _comment(lines: Lines, row: JoinedLines, codes: str) -> Edit | None:
    existing = row.noqa(lines)
    if not existing:
        return _insert(lines.position(row.end(lines)), f"  # noqa: {codes}")
    # A string is not ours to change.
    if not existing["codes"] or not row.is_in_comment(lines.position(existing.start())):
        return None
    if listed := comments.listed_codes(existing):
        return _insert(lines.position(listed[-1].end()), f", {codes}")
    return _insert(lines.position(existing.start("codes")), f"{codes}, ")


def _insert(position: Position, text: str) -> Edit:
    return Edit(Range(position, position), text)
