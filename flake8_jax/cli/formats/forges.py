"""The `github` and `gitlab` formats. Their paths start at the repository's root."""

import hashlib
from collections import Counter
from collections.abc import Sequence

from flake8_jax.catalog import NAMES
from flake8_jax.cli.formats.machine import dump
from flake8_jax.cli.report import Place, ShownFinding
from flake8_jax.cli.repository import path_from_root
from flake8_jax.cli.terminal import printable
from flake8_jax.finding import Severity

_GITHUB_DATA = {ord(char): f"%{ord(char):02X}" for char in "%\r\n"}
_GITHUB_PROPERTY = _GITHUB_DATA | {ord(char): f"%{ord(char):02X}" for char in ":,"}
_GITHUB_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.NOTE: "notice"}
_GITLAB_LEVELS = {Severity.ERROR: "major", Severity.WARNING: "minor", Severity.NOTE: "info"}


def with_cell(message: str, place: Place) -> str:
    """A forge knows a notebook only as a JSON file."""
    (start, _), cell = place.location
    return f"cell {cell}, line {start.line}: {message}" if cell else message


def github_annotation(report: ShownFinding) -> str:
    start, end = report.place.in_file
    properties: dict[str, object] = {
        "title": f"{report.code} {NAMES[report.code]}",
        "file": path_from_root(report.place.path).as_posix(),
        "line": start.line,
    }
    if report.place.location.cell is None:
        properties["endLine"] = end.line
        # GitHub refuses columns on an annotation of several lines.
        if start.line == end.line:
            properties |= {"col": start.column + 1, "endColumn": end.column + 1}
    fields = ",".join(f"{k}={str(v).translate(_GITHUB_PROPERTY)}" for k, v in properties.items())
    message = with_cell(report.message, report.place).translate(_GITHUB_DATA)
    return printable(f"::{_GITHUB_LEVELS[report.level]} {fields}::{message}") + "\n"


def as_gitlab(reports: Sequence[ShownFinding]) -> str:
    """A Code Quality report."""
    issues = []
    seen = Counter[tuple[str, str, str]]()
    for report in reports:
        path = path_from_root(report.place.path).as_posix()
        start, end = report.place.in_file
        # Neither the line's number nor the message, which cites numbers: both change with a move.
        identity = path, report.code, " ".join("".join(report.place.excerpt[:1]).split())
        seen[identity] += 1
        issues.append(
            {
                "description": f"{report.code} {with_cell(report.message, report.place)}",
                "check_name": report.code,
                "fingerprint": hashlib.sha256(
                    dump([*identity, seen[identity]]).encode()
                ).hexdigest(),
                "severity": _GITLAB_LEVELS[report.level],
                "location": {"path": path, "lines": {"begin": start.line, "end": end.line}},
            }
        )
    return dump(issues)
