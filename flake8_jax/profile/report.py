"""A profile as text or JSON, with what the linter says about the same lines."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

from flake8_jax import limits
from flake8_jax.catalog import NAMES
from flake8_jax.profile.entry import Entry, Line, Profile

_UNITS = {"recompile": "compiles", "unrolled-loop": "passes", "eager-loop": "samples"}


def dear_entries(profile: Profile) -> list[Entry]:
    """The entries that the text shows in full."""
    least = max(limits.MIN_SHOWN_SECONDS, limits.MIN_SHOWN_SHARE * profile.seconds)
    return [entry for entry in profile.entries if entry.seconds >= least]


def add_findings(entries: list[Entry], folder: str) -> None:
    """Give each entry the linter's finding for its cause, if there is one.

    The linter runs in a process of its own, which the program's modules and settings cannot reach.
    """
    entries = [entry for entry in entries if entry.kind != "eager-loop"]
    files = {line.filename for entry in entries for line in (entry.line, *entry.related)}
    if not (paths := sorted(filter(os.path.isfile, files))):
        return
    codes = ",".join(sorted({code for entry in entries for code in entry.rules}))
    options = ["--output-format=json", "--jax-strict", "--jobs=1", f"--select={codes}"]
    command = [sys.executable, "-P", "-m", "flake8_jax", "check", *options, "--", *paths]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    findings = json.loads(done.stdout or "[]")
    for entry in entries:
        matches = (each for each in findings if _explains(each, entry))
        entry.finding = next(matches, None)


def _explains(finding: dict[str, Any], entry: Entry) -> bool:
    return finding["code"] in entry.rules and any(
        place["filename"] == filename
        and place["location"]["row"] <= row <= place["end_location"]["row"]
        for place in (finding, *finding["related"])
        for filename, row in (entry.line, *entry.related)
    )


def as_json(profile: Profile, name: Callable[[str], str]) -> str:
    """`name` turns a path into the name to show for it."""
    rows = [
        {
            "kind": entry.kind,
            "filename": name(entry.line.filename),
            "row": entry.line.row,
            "count": entry.count,
            "seconds": round(entry.seconds, 3),
            "cause": entry.cause,
            "remedy": entry.remedy,
            "rule": _rule(entry),
            "finding": entry.finding,
        }
        for entry in profile.entries
    ]
    return json.dumps(rows, indent=2)


def as_text(profile: Profile, name: Callable[[str], str]) -> Iterator[str]:
    """The lines of the entries. `name` turns a path into the name to show for it."""

    def place(line: Line) -> str:
        return f"{name(line.filename)}:{line.row}"

    shown = dear_entries(profile)
    for entry in shown:
        count = f"{entry.count:,} {_UNITS[entry.kind]}"
        yield f"{place(entry.line)}: {entry.kind}, {count}, {entry.seconds:.2f} s"
        yield f"  cause:  {entry.cause}"
        yield f"  remedy: {entry.remedy}"
        yield f"  see:    flake8-jax rule {_rule(entry)} ({NAMES[_rule(entry)]})"
        if finding := entry.finding:
            where = place(Line(finding["filename"], finding["location"]["row"]))
            fix = f", and its fix is {finding['fix']['applicability']}" if finding["fix"] else ""
            yield f"  linter: `check --jax-strict` reports {finding['code']} at {where}{fix}"
        yield ""
    if rest := profile.entries[len(shown) :]:
        cost = sum(entry.seconds for entry in rest)
        more = f"{len(rest)} cheap {'entry' if len(rest) == 1 else 'entries'}"
        yield f"{more} not shown ({cost:.2f} s), led by {rest[0].kind} at {place(rest[0].line)}"


def summary(profile: Profile) -> str:
    compiles = f"{profile.compiles:,} compile{'' if profile.compiles == 1 else 's'}"
    share = min(profile.compile_seconds / profile.seconds, 1)
    verdict = "" if profile.entries else " No recompile, unrolled loop or eager loop was found."
    return (
        f"{compiles} took {profile.compile_seconds:.2f} s, "
        f"{share:.0%} of the {profile.seconds:.2f} s run.{verdict}"
    )


def _rule(entry: Entry) -> str:
    return entry.finding["code"] if entry.finding else entry.rules[0]
