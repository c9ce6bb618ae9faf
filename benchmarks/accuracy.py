"""Precision and recall on public projects, pooled, by the tables in labels/.

verdicts    the share of a default run's findings that are worth acting on
census      bugs that maintainers fixed, drawn at random: how many are found in the commit before
fixed_bugs  the same for bugs that were chosen because a rule is meant for them
traced      functions that real runs traced: how many the linter knows to be traced

It prints each finding that has no verdict yet, and each thing that it missed.
"""

import argparse
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import planting
import projects
import tables
from projects import Finding, Place, Project
from tables import Row

LABELS = Path(__file__).with_name("labels")
# How many lines a finding may be from a bug's line, since a mistake and its fix span several.
SLACK = {"census": 5, "fixed_bugs": 20}
COUNTED = ("worth", "harmless", "false")
UNCOUNTED_CODES = ("JAX0", "JAX101")  # notices, and a style that a project keeps or drops whole


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})" if whole else "0 of 0"


def labelled(table: str, options: argparse.Namespace) -> Iterator[tuple[Project, Path, list[Row]]]:
    """Each chosen project of a table, with its folder and its rows."""
    grouped = defaultdict(list)
    for row in tables.read(LABELS / f"{table}.tsv"):
        if projects.is_chosen(row["repo"], options):
            grouped[Project(row["repo"], row["commit"])].append(row)
    for project, rows in grouped.items():
        yield project, projects.check_out(project, options.clones), rows


def place_of(row: Row) -> Place:
    return Place(row["path"], row["line"])


def rows_about(finding: Finding, rows: list[Row]) -> list[Row]:
    """The rows of its code at its place, or else at a related one: a finding may have moved."""
    same_code = [row for row in rows if row["code"] == finding.code]
    in_place = [row for row in same_code if place_of(row) == finding.place]
    return in_place or [row for row in same_code if place_of(row) in finding.related]


def report_verdicts(options: argparse.Namespace) -> None:
    by_code: defaultdict[str, Counter[str]] = defaultdict(Counter)
    worth_rows = kept = 0
    for project, folder, rows in labelled("verdicts", options):
        reported: list[Row] = []
        for finding in projects.check(folder, f"--jobs={options.jobs}"):
            about = rows_about(finding, rows)
            reported += about
            if finding.code.startswith(UNCOUNTED_CODES):
                by_code[finding.code]["uncounted"] += 1
            elif about:
                by_code[finding.code][about[0]["verdict"]] += 1
            else:
                by_code[finding.code]["unread"] += 1
                print("to read:", *project, *finding.place, finding.code, finding.message, sep="\t")
        for row in rows:
            if row["verdict"] == "worth":
                worth_rows += 1
                kept += row in reported
                if row not in reported:
                    print("no longer reported:", project.repo, place_of(row), row["code"])
    print_precision(by_code)
    print("findings labelled worth acting on that are still reported:", share(kept, worth_rows))


def print_precision(by_code: dict[str, Counter[str]]) -> None:
    pooled = sum(by_code.values(), Counter[str]())
    columns = (*COUNTED, "unread", "uncounted")
    print("code", *columns, sep="\t")
    for code, counts in [*sorted(by_code.items()), ("all", pooled)]:
        print(code, *(counts[column] for column in columns), sep="\t")
    others = pooled - by_code.get("JAX901", Counter())
    for title, counts in (("worth acting on", pooled), ("the same without JAX901", others)):
        worth, read = counts["worth"], sum(counts[column] for column in COUNTED)
        at_least = share(worth, read + counts["unread"])
        print(f"{title}: {share(worth, read)} that were read, at least {at_least} in all")


def finds_bug(finding: Finding, row: Row, slack: int) -> bool:
    """Any rule of the bug's family counts, but for JAX101, which reports a style and no mistake."""
    if finding.code[:4] != row["code"][:4] or finding.code == "JAX101":
        return False
    bug = place_of(row)
    return any(
        (place.path, place.cell) == (bug.path, bug.cell) and abs(place.row - bug.row) <= slack
        for place in (finding.place, *finding.related)
    )


def report_bugs(table: str, options: argparse.Namespace) -> None:
    found = total = 0
    for project, folder, rows in labelled(table, options):
        paths = sorted({row["path"] for row in rows})
        findings = projects.check(folder, f"--jobs={options.jobs}", *paths)
        for row in rows:
            total += 1
            if any(finds_bug(finding, row, SLACK[table]) for finding in findings):
                found += 1
            else:
                print("missed:", project.repo, project.commit[:10], place_of(row), row["code"])
    print(f"{table}, bugs found:", share(found, total))


def report_traced(options: argparse.Namespace) -> None:
    """A function counts as seen if JAX501 reports a branch on a tracer that is planted in it."""
    seen = total = 0
    for project, folder, rows in labelled("traced", options):
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copytree(folder, Path(scratch, "project"))
            planted = planting.plant_branches(copy, rows)
            findings = projects.check(copy, f"--jobs={options.jobs}", "--select=JAX501")
        reported = {place for finding in findings for place in (finding.place, *finding.related)}
        for place, row in planted.items():
            total += 1
            if place in reported:
                seen += 1
            else:
                print("not seen:", project.repo, place_of(row), row["function"])
    print("traced functions seen:", share(seen, total))


def main() -> None:
    names = ("verdicts", *SLACK, "traced")
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--table", action="append", choices=names, help="default: all of them")
    parser.add_argument("-j", "--jobs", default="auto", metavar="N", help="passed on to the linter")
    projects.add_options(parser)
    options = parser.parse_args()
    for table in options.table or names:
        if table == "verdicts":
            report_verdicts(options)
        elif table == "traced":
            report_traced(options)
        else:
            report_bugs(table, options)


if __name__ == "__main__":
    main()
