"""The closing lines: what was done, what is left, and what to run next."""

import argparse
from collections.abc import Sequence

from flake8_jax.cli.job import Outcome
from flake8_jax.cli.terminal import Paint, plural


def summarize(outcomes: Sequence[Outcome], args: argparse.Namespace, paint: Paint) -> str:
    if not outcomes:
        return "No Python files or notebooks to check."
    rewrites = [outcome.rewrite for outcome in outcomes if outcome.rewrite]
    reports = [report for outcome in outcomes for report in outcome.reports]
    if not rewrites and not reports:
        return paint(f"No findings in {plural(len(outcomes), 'file')}.", "green")

    if rewrites:
        done, planned = ("Silenced", "Would silence") if args.add_noqa else ("Fixed", "Would fix")
        count = plural(sum(rewrite.count for rewrite in rewrites), "finding")
        left = f"{len(reports):,} left" if reports else "none left"
        result = f"{planned if args.diff else done} {count} in {plural(len(rewrites), 'file')}"
        sentences = [paint(f"{result}; {left}.", "bold")]
    else:
        files = plural(sum(bool(outcome.reports) for outcome in outcomes), "file")
        sentences = [paint(f"{plural(len(reports), 'finding')} in {files}.", "bold")]

    offers = [report.fix.safe for report in reports if report.fix]
    if safe := offers.count(True):
        sentences.append(f"{plural(safe, 'safe fix')} with {paint('--fix', 'green')}.")
    if unsafe := offers.count(False):
        flags = paint("--fix --unsafe-fixes", "yellow")
        sentences.append(f"{plural(unsafe, 'unsafe fix')} with {flags}.")
    return " ".join(sentences)
