"""The closing lines: what was done, what is left, and what to run next."""

import argparse
from collections.abc import Sequence

from flake8_jax.cli.job import Outcome
from flake8_jax.cli.report import in_order
from flake8_jax.cli.terminal import Paint, plural


def summarize(outcomes: Sequence[Outcome], args: argparse.Namespace, paint: Paint) -> str:
    if not outcomes:
        return "No Python files or notebooks to check."
    rewrites = [outcome.rewrite for outcome in outcomes if outcome.rewrite]
    reports = in_order(report for outcome in outcomes for report in outcome.reports)
    unchanged = "Nothing to change. " if args.diff else ""
    traced = plural(sum(outcome.traced for outcome in outcomes), "function")
    sight = [] if rewrites or args.diff or args.add_noqa else [f"Checked {traced} as traced."]
    if not rewrites and not reports:
        clean = paint(f"{unchanged}No findings in {plural(len(outcomes), 'file')}.", "green")
        return " ".join([clean, *sight])

    if rewrites:
        done, planned = ("Silenced", "Would silence") if args.add_noqa else ("Fixed", "Would fix")
        count = plural(sum(rewrite.findings for rewrite in rewrites), "finding")
        left = f"{len(reports):,} left" if reports else "none left"
        result = f"{planned if args.diff else done} {count} in {plural(len(rewrites), 'file')}"
        sentences = [paint(f"{result}; {left}.", "bold")]
    else:
        files = plural(len({report.place.path for report in reports}), "file")
        sentences = [paint(f"{unchanged}{plural(len(reports), 'finding')} in {files}.", "bold")]

    offers = [report.fix.safe for report in reports if report.fix]
    # In a file with very many findings, the later fixes were not built just to be counted.
    more = "" if all(report.fix or report.no_fix for report in reports) else "At least "
    if safe := offers.count(True):
        sentences.append(f"{more}{plural(safe, 'safe fix')} with {paint('--fix', 'green')}.")
    if unsafe := offers.count(False):
        flags = paint("--fix --unsafe-fixes", "yellow")
        sentences.append(f"{more}{plural(unsafe, 'unsafe fix')} with {flags}.")
    if args.diff and not rewrites and not offers and not args.add_noqa:
        sentences.append("None has a fix; without --diff, --output-format=full says why.")
    return " ".join([*sentences, *sight])
