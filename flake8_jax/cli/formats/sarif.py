"""The `sarif` format: SARIF 2.1.0, with each rule's page and the fixes."""

import os
import re
from collections.abc import Sequence
from urllib.parse import quote

from flake8_jax.catalog import NAMES, ROWS
from flake8_jax.cli.formats.forges import with_cell
from flake8_jax.cli.formats.machine import dump
from flake8_jax.cli.report import Offer, Place, ShownFinding
from flake8_jax.cli.repository import path_from_root
from flake8_jax.finding import Range
from flake8_jax.frontend import pages
from flake8_jax.version import __version__

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def as_sarif(reports: Sequence[ShownFinding]) -> str:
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
        "defaultConfiguration": {"level": ROWS[code].level},
        "help": {"text": pages.page(code), "markdown": pages.page(code)},
    }


def _result(report: ShownFinding) -> dict[str, object]:
    result: dict[str, object] = {
        "ruleId": report.code,
        "ruleIndex": list(NAMES).index(report.code),
        "level": report.level,
        "message": _message(with_cell(report.message, report.place)),
        "locations": [_location(report.place)],
    }
    if report.related:
        result["relatedLocations"] = [
            {"id": number, **_location(place), "message": _message(with_cell(message, place))}
            for number, (place, message) in enumerate(report.related, 1)
        ]
    # A notebook's edits count within a cell, and would corrupt the JSON if applied to the file.
    if report.fix and report.place.location.cell is None:
        result["fixes"] = [_fix(report.fix, _artifact(report.place))]
    return result


def _location(place: Place) -> dict[str, object]:
    physical = {"artifactLocation": _artifact(place), "region": _region(place.in_file)}
    return {"physicalLocation": physical}


def _fix(fix: Offer, artifact: dict[str, str]) -> dict[str, object]:
    replacements = [
        {"deletedRegion": _region(location.range), "insertedContent": {"text": text}}
        for location, text in fix.changes
    ]
    caution = "" if fix.safe else f" (unsafe: may change {fix.may_change})"
    return {
        "description": _message(fix.title + caution),
        "artifactChanges": [{"artifactLocation": artifact, "replacements": replacements}],
        "properties": {"safe": fix.safe},
    }


def _message(text: str) -> dict[str, str]:
    if "](" in text:  # quoted code such as `layers[0](x)` would be read as a link
        text = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    # Single braces would be read as a placeholder.
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _region(span: Range) -> dict[str, int]:
    return {
        "startLine": span.start.line,
        "startColumn": span.start.column + 1,
        "endLine": span.end.line,
        "endColumn": span.end.column + 1,
    }


def _artifact(place: Place) -> dict[str, str]:
    path = path_from_root(place.path)
    return {"uri": path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))}
