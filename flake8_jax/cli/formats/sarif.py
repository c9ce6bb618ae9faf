"""The `sarif` format: SARIF 2.1.0, with each rule's page and the fixes."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from flake8_jax import __version__
from flake8_jax.catalog import NAMES
from flake8_jax.cli.formats.machine import dump, message_with_cell
from flake8_jax.cli.report import Offer, Report
from flake8_jax.finding import Range
from flake8_jax.frontend import pages

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def as_sarif(reports: Sequence[Report]) -> str:
    driver = {"name": "flake8-jax", "version": __version__, "rules": list(map(_rule, NAMES))}
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "results": list(map(_result, reports)),
    }
    return dump({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(code: str) -> dict[str, object]:
    summary = {"text": pages.summary(code)}
    return {
        "id": code,
        "name": NAMES[code],
        "shortDescription": summary,
        "fullDescription": summary,
        "help": {"text": pages.page(code), "markdown": pages.page(code)},
    }


def _result(report: Report) -> dict[str, object]:
    in_notebook = report.location.cell is not None
    artifact = {"uri": _uri(report.path)}
    region = {"startLine": report.file_line} if in_notebook else _region(report.location.range)
    result: dict[str, object] = {
        "ruleId": report.code,
        "ruleIndex": list(NAMES).index(report.code),
        "level": "warning",
        "message": _message(message_with_cell(report)),
        "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region}}],
    }
    # A notebook's edits count within a cell, and would corrupt the JSON if applied to the file.
    if report.fix and not in_notebook:
        result["fixes"] = [_fix(report.fix, artifact)]
    return result


def _fix(fix: Offer, artifact: dict[str, str]) -> dict[str, object]:
    replacements = [
        {"deletedRegion": _region(location.range), "insertedContent": {"text": text}}
        for location, text in fix.changes
    ]
    return {
        "description": _message(fix.title if fix.safe else f"{fix.title} (unsafe)"),
        "artifactChanges": [{"artifactLocation": artifact, "replacements": replacements}],
        "properties": {"safe": fix.safe},
    }


def _message(text: str) -> dict[str, str]:
    # Single braces would be read as a placeholder.
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _region(span: Range) -> dict[str, int]:
    return {
        "startLine": span.start.line,
        "startColumn": span.start.column + 1,
        "endLine": span.end.line,
        "endColumn": span.end.column + 1,
    }


def _uri(path: str) -> str:
    """Relative to the current folder where possible, as code scanning expects."""
    absolute = Path(os.path.abspath(path))
    if not absolute.is_relative_to(Path.cwd()):
        return absolute.as_uri()
    return quote(os.fsencode(absolute.relative_to(Path.cwd()).as_posix()))
