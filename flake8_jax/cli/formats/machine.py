"""The `json` and `github` formats. Lines and columns count from 1, in characters."""

import json
import os
from collections import Counter
from collections.abc import Sequence

from flake8_jax.catalog import NAMES
from flake8_jax.cli.report import Offer, Report
from flake8_jax.cli.terminal import printable
from flake8_jax.source.document import Location

_GITHUB_DATA = {ord(char): f"%{ord(char):02X}" for char in "%\r\n"}
_GITHUB_PROPERTY = _GITHUB_DATA | {ord(char): f"%{ord(char):02X}" for char in ":,"}


def as_json(reports: Sequence[Report]) -> str:
    return dump(
        [
            {
                "code": report.code,
                "name": NAMES[report.code],
                "message": report.message,
                "filename": report.path,
                **_location(report.location),
                "fix": report.fix and _fix(report.fix),
            }
            for report in reports
        ]
    )


def json_statistics(reports: Sequence[Report]) -> str:
    counts = Counter(sorted(report.code for report in reports)).most_common()
    return dump([{"code": code, "name": NAMES[code], "count": count} for code, count in counts])


def dump(value: object) -> str:
    # All ASCII, so that no control code or undecodable file name is written as it is.
    return json.dumps(value, indent=2, ensure_ascii=True) + "\n"


def _location(location: Location) -> dict[str, object]:
    start, end = location.range
    return {
        "cell": location.cell,
        "location": {"row": start.line, "column": start.column + 1},
        "end_location": {"row": end.line, "column": end.column + 1},
    }


def _fix(fix: Offer) -> dict[str, object]:
    return {
        "message": fix.title,
        "applicability": "safe" if fix.safe else "unsafe",
        "edits": [{"content": text, **_location(location)} for location, text in fix.changes],
    }


def message_with_cell(report: Report) -> str:
    """For formats whose readers know a notebook only as a JSON file."""
    (start, _), cell = report.location
    return f"cell {cell}, line {start.line}: {report.message}" if cell else report.message


def github_annotation(report: Report) -> str:
    (start, end), cell = report.location
    properties: dict[str, object] = {
        "title": f"{report.code} {NAMES[report.code]}",
        "file": os.path.normpath(report.path).replace(os.sep, "/"),
        "line": report.file_line,
    }
    if cell is None:
        properties["endLine"] = end.line
        # GitHub refuses columns on an annotation of several lines.
        if start.line == end.line:
            properties |= {"col": start.column + 1, "endColumn": end.column + 1}
    fields = ",".join(f"{k}={str(v).translate(_GITHUB_PROPERTY)}" for k, v in properties.items())
    message = message_with_cell(report).translate(_GITHUB_DATA)
    return printable(f"::error {fields}::{message}") + "\n"
