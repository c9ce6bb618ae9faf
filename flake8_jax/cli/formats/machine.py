"""The `json` format. Lines and columns count from 1, in characters."""

import json
from collections import Counter
from collections.abc import Sequence

from flake8_jax.catalog import NAMES
from flake8_jax.cli.report import Offer, Place, ShownFinding
from flake8_jax.cli.terminal import LOG_COMMAND
from flake8_jax.source.document import Location


def as_json(reports: Sequence[ShownFinding]) -> str:
    return dump(
        [
            {
                "code": report.code,
                "name": NAMES[report.code],
                "level": report.level,
                **_place(report.place, report.message),
                "related": [_place(*related) for related in report.related],
                "fix": report.fix and _fix(report.fix),
                "no_fix": report.no_fix or None,
            }
            for report in reports
        ]
    )


def json_statistics(reports: Sequence[ShownFinding]) -> str:
    counts = Counter(sorted(report.code for report in reports)).most_common()
    return dump([{"code": code, "name": NAMES[code], "count": count} for code, count in counts])


def dump(value: object) -> str:
    # All ASCII, so that no control code or undecodable file name is written as it is.
    return LOG_COMMAND.sub(r"\\u0023", json.dumps(value, indent=2, ensure_ascii=True)) + "\n"


def _place(place: Place, message: str) -> dict[str, object]:
    return {"message": message, "filename": place.path, **location_fields(place.location)}


def location_fields(location: Location) -> dict[str, object]:
    start, end = location.range
    return {
        "cell": location.cell,
        "location": {"row": start.line, "column": start.column + 1},
        "end_location": {"row": end.line, "column": end.column + 1},
    }


def _fix(fix: Offer) -> dict[str, object]:
    return {
        "message": fix.description,
        "applicability": "safe" if fix.safe else "unsafe",
        "may_change": fix.may_change or None,
        "edits": [{"content": text, **location_fields(location)} for location, text in fix.changes],
    }
