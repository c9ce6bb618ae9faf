"""`flake8-jax check`: find the files, run the job, write the changes, print what is left."""

import argparse
import os
import sys
from contextlib import closing
from typing import TextIO

from flake8_jax.cli import workers
from flake8_jax.cli.discovery import Discovery
from flake8_jax.cli.formats import forges, machine, sarif, text
from flake8_jax.cli.formats.summary import summarize
from flake8_jax.cli.job import Action, Job, Offers, Outcome
from flake8_jax.cli.report import ShownFinding, in_order
from flake8_jax.cli.setting_up import read_selection, warn_excluded, warn_of_unmatched_patterns
from flake8_jax.cli.terminal import Paint, Progress, complain
from flake8_jax.frontend.selection import Selection
from flake8_jax.project.project import Project
from flake8_jax.source.encoding import UnwritableError

_CLEAN, _FINDINGS, _ERROR = 0, 1, 2


def check(args: argparse.Namespace) -> int:
    selection = _load_selection(args)
    if selection is None:
        return _ERROR
    job = _plan(args, selection)
    # When stdout carries the fixed text, the findings move to stderr.
    filtering = args.paths == ["-"] and job.action is not Action.REPORT and not args.diff
    if args.paths == ["-"]:
        outcomes, unreachable = _check_stdin(job, echo=filtering), list[OSError]()
    else:
        outcomes, unreachable = _check_paths(job, args)

    _print(outcomes, args, sys.stderr if filtering else sys.stdout)
    for error in unreachable:
        complain(f"error: {error.filename}: {error.strerror}")
    if args.add_noqa:
        from flake8_jax.cli import ruff

        for hint in ruff.hints(outcome.path for outcome in outcomes if outcome.rewrite):
            complain(f"warning: {hint}")
    # That nothing was checked is said in every format: silence would read as a clean result.
    if _has_summary(args) if outcomes else not unreachable:
        print(summarize(outcomes, args, Paint(sys.stderr, args.color)), file=sys.stderr)

    if unreachable or any(outcome.errors for outcome in outcomes):
        return _ERROR
    unfinished = any(outcome.reports or (args.diff and outcome.rewrite) for outcome in outcomes)
    return _FINDINGS if unfinished and not args.exit_zero else _CLEAN


def _load_selection(args: argparse.Namespace) -> Selection | None:
    selection = read_selection(args)
    if selection is None:
        return None
    if selection.has_unread_config and (args.fix or args.diff or args.add_noqa):
        complain(
            "error: nothing was changed, because a config that cannot be read may protect some "
            "files. Mend it, or pass --config or --isolated"
        )
        return None
    if not selection.selects_any:
        complain(
            "error: no JAX code is selected, so nothing would be checked. Add JAX to `select` "
            "(or take it out of `ignore`) in the flake8 configuration, or pass --select=JAX"
        )
        return None
    return selection


def _plan(args: argparse.Namespace, selection: Selection) -> Job:
    if args.add_noqa:
        action = Action.ADD_NOQA
    else:
        action = Action.FIX if args.fix or args.diff else Action.REPORT
    if action is Action.FIX or args.statistics or _format(args) in ("full", "json", "sarif"):
        offers = Offers.SHOWN
    else:
        # Built even where they are not shown, so that every format can use the same cache.
        offers = Offers.NONE if args.add_noqa else Offers.COUNTED
    return Job(selection, Project(), action, args.unsafe_fixes, offers, protected={})


def _format(args: argparse.Namespace) -> str:
    return args.output_format or ("full" if sys.stdout.isatty() else "concise")


def _has_summary(args: argparse.Namespace) -> bool:
    return not args.quiet and _format(args) in ("full", "concise")


def _check_stdin(job: Job, *, echo: bool) -> list[Outcome]:
    data = sys.stdin.buffer.read()
    name = job.selection.stdin_name
    outcomes = []
    if name != "stdin" and job.selection.excludes(name):
        warn_excluded(name)
    else:
        outcomes.append(job.run(name, data))
    if echo:
        # An editor replaces its buffer with this, so it is written even if nothing changed.
        sys.stdout.buffer.write(next((o.rewrite.new for o in outcomes if o.rewrite), data))
    return outcomes


def _check_paths(job: Job, args: argparse.Namespace) -> tuple[list[Outcome], list[OSError]]:
    found = Discovery(args.paths, job.selection)
    for path in found.excluded:
        warn_excluded(path)
    warn_of_unmatched_patterns(job.selection, job.project, found.files)
    if job.action is not Action.REPORT:
        job = job._replace(protected=found.protected())
    job = job._replace(covered=frozenset(map(os.path.abspath, found.files)))
    outcomes = _check_files(job, found.files, args)
    if not args.diff and any(outcome.rewrite for outcome in outcomes):
        _write(job, outcomes, args)
    return outcomes, found.errors


def _check_files(job: Job, paths: list[str], args: argparse.Namespace) -> list[Outcome]:
    outcomes = []
    with (
        Progress(len(paths), quiet=args.quiet) as progress,
        closing(workers.run(job, paths)) as run,
    ):
        for outcome in run:
            outcomes.append(outcome)
            progress.advance()
    return sorted(outcomes, key=lambda outcome: outcome.path)


def _write(job: Job, outcomes: list[Outcome], args: argparse.Namespace) -> None:
    """Write only after every file is checked, so that no result depends on their order."""
    from flake8_jax.cli.writer import replace_content

    stale = {}
    for outcome in outcomes:
        if outcome.rewrite:
            try:
                replace_content(outcome.path, outcome.rewrite.old, outcome.rewrite.new)
            except UnwritableError as error:
                outcome.errors.append(f"not changed: {error}")
                outcome.rewrite = None
                stale[outcome.path] = outcome
    if len(outcomes) > 1 and any(outcome.rewrite for outcome in outcomes):
        # A change in one module may have cured a finding in another that imports it.
        stale |= {outcome.path: outcome for outcome in outcomes if outcome.reports}
    job.project.refresh()
    for fresh in _check_files(job._replace(action=Action.REPORT), list(stale), args):
        stale[fresh.path].reports = fresh.reports


def _print(outcomes: list[Outcome], args: argparse.Namespace, stream: TextIO) -> None:
    paint = Paint(stream, args.color)
    if args.diff:
        from flake8_jax.cli.formats.diff import print_diff

        for outcome in outcomes:
            if outcome.rewrite:
                print_diff(outcome.path, outcome.rewrite, paint)
    else:
        reports = in_order(report for outcome in outcomes for report in outcome.reports)
        stream.write(_render(reports, args, paint))
    stream.flush()
    for limit in dict.fromkeys(outcome.limit for outcome in outcomes if outcome.limit):
        complain(f"warning: {limit}")
    for outcome in outcomes:
        for warning in outcome.warnings:
            complain(f"warning: {outcome.path}: {warning}")
        for error in outcome.errors:
            complain(f"error: {outcome.path}: {error}")


def _render(reports: list[ShownFinding], args: argparse.Namespace, paint: Paint) -> str:
    match _format(args):
        case "json":
            return machine.json_statistics(reports) if args.statistics else machine.as_json(reports)
        case "github":
            return "".join(map(forges.github_annotation, reports))
        case "gitlab":
            return forges.as_gitlab(reports)
        case "sarif":
            return sarif.as_sarif(reports)
        case _ if args.statistics:
            return text.statistics(reports, paint)
        case "full":
            return "".join(text.full(report, paint) for report in reports)
        case _:
            return "".join(text.concise(report, paint) for report in reports)
