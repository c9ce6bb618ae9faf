"""Runs the analysis and the rules over the units that matter, and places their findings."""

from collections.abc import Iterator

from flake8_jax import notices
from flake8_jax.analysis.facts import Facts
from flake8_jax.finding import Finding, Fix
from flake8_jax.rules import registry
from flake8_jax.rules.base import Report
from flake8_jax.settings import Settings
from flake8_jax.source import limits, piece
from flake8_jax.source.outline import Outline, Unit
from flake8_jax.source.piece import Site


def inspect(module: Outline, units: set[Unit], settings: Settings, fixes: bool) -> set[Finding]:
    facts = Facts(module, units, settings)
    rules, failures = registry.run(facts)
    failures += [("the analysis", unit, error) for unit, error in facts.failures]
    findings = set(_skipped(units))
    for rule in rules:
        for report in rule.reports.values():
            fix = None
            try:
                fix = _fix(report) if fixes else None
            except Exception as error:
                failures.append((f"the fix for {rule.code}", report.site.unit, error))
            findings.add(Finding(rule.code, report.site.range, report.message, fix))
    for what, unit, cause in failures:
        findings.add(notices.failure(what, unit.first if unit.module is module else 1, cause))
    facts.program.release()
    piece.release(module)
    return findings


def _fix(report: Report) -> Fix | None:
    """A fix is offered only if it is right for every way in which the code is reached."""
    if report.site.is_quoted:
        return None
    built = {build() if build else None for build in report.fixes}
    return built.pop() if len(built) == 1 else None


def _skipped(units: set[Unit]) -> Iterator[Finding]:
    late = [unit.first for unit in units if unit.first > limits.MAX_LINES]
    if late:
        yield notices.skipped(min(late), 0, limits.TOO_LONG)
    for unit in units:
        for stand_in, reason in piece.piece_of(unit).skipped:
            yield notices.skipped(*Site(stand_in, unit).range.start, reason)
