"""JAX003: a `# noqa` for a JAX code that silences nothing.

A code is in use if any mode would report it on its line, whatever is selected, or if its line
calls code in another file that has the mistake. Here a file's tests count among its importers.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from flake8_jax import engine
from flake8_jax.catalog import ROWS
from flake8_jax.finding import Edit, Finding, Fix, Position, Range
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source import comments
from flake8_jax.source.comments import JoinedLines
from flake8_jax.source.splice import Lines

CODE = "JAX003"

_NAMES_OUR_CODE = re.compile(r"# (?i:noqa):.*\bJAX[0-9]")
_OURS = re.compile(r"JAX[0-9]+")


def check(
    text: str, path: Path | None, settings: Settings, project: Project, found: Sequence[Finding]
) -> list[Finding]:
    """`found` is what the run itself finds in `text`, before noqa and selection."""
    if not _NAMES_OUR_CODE.search(text):
        return []
    widest = replace(settings, strict=True, disable_noqa=True, codes=None)
    places = [(finding.code, finding.range) for finding in found]
    for mode in dict.fromkeys([replace(widest, strict=settings.strict), widest]):
        with engine.surveying(text, path, mode, project, tests=True) as survey:
            places += survey.places_that_silence()
        if survey.importers.warning():
            return []  # an importer that was not analysed may need any of them
    if any(code in ("JAX001", "JAX002") for code, _ in places):
        return []  # and so may code that was not checked
    rows = comments.rows(text)
    reported = defaultdict(set)
    for code, place in places:
        reported[rows.get(place.start.line)].add(code)

    lines = Lines(text)
    findings = []
    for row in dict.fromkeys(rows.values()):
        noqa = row.noqa(lines)
        if not noqa or not row.is_in_comment(lines.position(noqa.start())):
            continue
        listed = comments.listed_codes(noqa)
        unused = [
            code
            for code in listed
            if _OURS.fullmatch(code[0])
            and not any(each.startswith(code[0]) for each in (*reported[row], CODE))
        ]
        if unused and not any(CODE.startswith(code[0]) for code in listed):
            findings.append(_finding(lines, row, noqa, listed, unused))
    return findings


def _finding(
    lines: Lines,
    row: JoinedLines,
    noqa: re.Match[str],
    listed: list[re.Match[str]],
    unused: list[re.Match[str]],
) -> Finding:
    names = ", ".join(dict.fromkeys(code[0] for code in unused))
    if kept := [code[0] for code in listed if code not in unused]:
        separator = lines.text[listed[0].end() : listed[1].start()]
        edit = Edit(_range(lines, listed[0].start(), listed[-1].end()), separator.join(kept))
    else:
        edit = _removal(lines, row, noqa.start(), listed[-1].end())
    exists = any(code.startswith(each[0]) for each in unused for code in ROWS)
    cause = "is not reported on this line" if exists else "is no rule's code"
    return Finding(
        CODE,
        ROWS[CODE].level,
        _range(lines, noqa.start(), listed[-1].end()),
        f"{names} {cause}, so the noqa for it silences nothing and could hide a later mistake. "
        "Remove it",
        fix=Fix(f"Remove the noqa for {names}", (edit,)),
    )


def _removal(lines: Lines, row: JoinedLines, start: int, end: int) -> Edit:
    """Whatever else the comment says stays."""
    line_start = lines.offset(Position(row.last, 0))
    line_end = line_start + len(lines.line(row.last))
    if rest := lines.text[end:line_end].lstrip(" \t,;:-").rstrip():
        return Edit(_range(lines, start, line_end), rest if rest[0] == "#" else f"# {rest}")
    before = lines.text[line_start:start].rstrip()
    if not before and row.first == row.last:
        line_end += 1
    return Edit(_range(lines, line_start + len(before), min(line_end, len(lines.text))), "")


def _range(lines: Lines, start: int, end: int) -> Range:
    return Range(lines.position(start), lines.position(end))
