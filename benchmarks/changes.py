"""Which findings and fixes came and went in the pinned projects since the lists in findings/.

A line starts with + for a new finding, - for one that is gone, and ~ for one whose fix changed. It
ends with the finding's verdict, if labels/verdicts.tsv has one. Exits with 1 if anything changed.
"""

import argparse
import hashlib
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import projects
import tables
from projects import Finding, Place

HERE = Path(__file__).parent


class Entry(NamedTuple):
    """What is kept of a finding. Messages and edits quote the project's code, so they are not."""

    repo: str
    path: str
    line: str
    code: str
    fix: str  # "none", or its applicability and a hash of its edits

    @property
    def key(self) -> tuple[str, str, int, int, str]:
        """Equal for two entries that differ only in their fix, and in the order of the source."""
        place = Place(self.path, self.line)
        return self.repo, self.path, place.cell, place.row, self.code


def entry_of(repo: str, finding: Finding) -> Entry:
    fix = "none"
    if finding.fix:
        edits = json.dumps(finding.fix["edits"], sort_keys=True).encode()
        fix = f"{finding.fix['applicability']} {hashlib.sha256(edits).hexdigest()[:8]}"
    return Entry(repo, finding.place.path, finding.place.line, finding.code, fix)


def differences(before: list[Entry], after: list[Entry]) -> Iterator[tuple[str, Entry, str]]:
    """The sign, the entry, and what became of its fix, for each change."""
    went, came = defaultdict(list), defaultdict(list)
    for entry in (Counter(before) - Counter(after)).elements():
        went[entry.key].append(entry)
    for entry in (Counter(after) - Counter(before)).elements():
        came[entry.key].append(entry)
    for key in sorted({*went, *came}):
        for old, new in zip_longest(went[key], came[key]):
            if old and new:
                yield "~", new, f"{old.fix} -> {new.fix}"
            elif new:
                yield "+", new, new.fix
            else:
                yield "-", old, old.fix


def read_verdicts() -> dict[tuple[str, ...], str]:
    return {
        (row["repo"], row["path"], row["line"], row["code"]): f"{row['verdict']}: {row['reason']}"
        for row in tables.read(HERE / "labels/verdicts.tsv")
    }


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    projects.add_options(parser)
    parser.add_argument(
        "--select",
        type=lambda text: tuple(text.split(",")),
        default=("JAX",),
        metavar="CODES",
        help="only these codes or prefixes, comma-separated",
    )
    parser.add_argument("--strict", action="store_true", help="check with --jax-strict")
    parser.add_argument(
        "--update", action="store_true", help="write what was checked to the list, and exit with 0"
    )
    parser.add_argument("-j", "--jobs", default="auto", metavar="N", help="passed on to the linter")
    options = parser.parse_args()
    if not any(projects.is_chosen(each.repo, options) for each in projects.pinned()):
        parser.error(f"no project of {projects.PINS.name} matches --projects")
    return options


def main() -> int:
    options = parse_options()
    codes = (*options.select, "JAX002")  # a crash must show, whichever rule is being worked on
    flags = [f"--jobs={options.jobs}", f"--select={','.join(codes)}"]
    if options.strict:
        flags.append("--jax-strict")
    path = HERE / "findings" / ("strict.tsv" if options.strict else "default.tsv")
    listed = Counter(Entry(**row) for row in tables.read(path))
    verdicts = read_verdicts()
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    for project in projects.pinned():
        if not projects.is_chosen(project.repo, options):
            continue
        findings = projects.check(projects.check_out(project, options.clones), *flags)
        before = [
            e for e in listed.elements() if e.repo == project.repo and e.code.startswith(codes)
        ]
        after = [entry_of(project.repo, finding) for finding in findings]
        messages = {entry: each.message for entry, each in zip(after, findings, strict=True)}
        for sign, entry, fix in differences(before, after):
            counts[entry.code][sign] += 1
            place = f"{entry.repo} {entry.path}:{entry.line}"
            notes = f"(fix: {fix})", messages.get(entry), verdicts.get(entry[:4])
            print(f"{sign} {place} {entry.code}", " | ".join(filter(None, notes)), flush=True)
        listed = listed - Counter(before) + Counter(after)

    for code, count in [*sorted(counts.items()), ("all", sum(counts.values(), Counter[str]()))]:
        print(f"{code}: {count['+']} came, {count['-']} went, {count['~']} changed their fix")
    if options.update:
        entries = sorted(listed.elements(), key=lambda entry: (entry.key, entry.fix))
        tables.write(path, Entry._fields, entries)
    return int(bool(counts) and not options.update)


if __name__ == "__main__":
    sys.exit(main())
