"""Runs the analysis and the rules over a module, and turns their reports into findings."""

from collections.abc import Iterator

from flake8_jax import limits, notices
from flake8_jax.finding import Finding, Fix, NoFixError, Related
from flake8_jax.project.project import Project
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.trails import Stop
from flake8_jax.rules import registry
from flake8_jax.rules.base import Report
from flake8_jax.settings import Settings
from flake8_jax.source import piece
from flake8_jax.source.outline import Outline, Unit
from flake8_jax.source.piece import Site


def inspect(
    module: Outline, units: set[Unit], settings: Settings, project: Project, fixes: bool
) -> set[Finding]:
    facts = Facts(module, units, settings, project)
    rules, failures = registry.run(facts)
    failures += [("the analysis", unit, error) for unit, error in facts.failures]
    findings = set(_skipped(units))
    for rule in rules:
        seen = set()
        for report in rule.reports.values():
            fix, no_fix = None, ""
            try:
                fix = _fix(report) if fixes else None
            except NoFixError as error:
                no_fix = str(error)
            except Exception as error:
                failures.append((f"the fix for {rule.code}", report.site.unit, error))
            site, message, stops = report.site, report.message, report.related
            if report.entry:
                message = f"in {rule.line(site)}, {message}"
                site, stops = report.entry.site, [Stop(site, "the mistake is here"), *stops]
            related = tuple(_related(stop, module) for stop in stops if stop.site != site)
            if site not in seen:
                seen.add(site)
                findings.add(
                    Finding(rule.code, report.level, site.range, message, related, fix, no_fix)
                )
    for what, unit, cause in failures:
        findings.add(notices.failure(what, unit.first if unit.module is module else 1, cause))
    facts.release()
    piece.release(module)
    return findings


def _related(stop: Stop, checked: Outline) -> Related:
    module = stop.site.unit.module
    return Related(None if module is checked else module.path, stop.site.range, stop.message)


def _fix(report: Report) -> Fix:
    """A fix is offered only if it is right for every way in which the code is reached."""
    if report.entry:
        raise NoFixError("the code to change is in another file")
    if report.site.is_quoted:
        raise NoFixError("the code to change is inside a string")
    built = set()
    for build in report.fixes:
        fix = None if isinstance(build, str) else build()
        if fix is None:
            raise NoFixError(build if isinstance(build, str) else "no rewrite is known to fit")
        built.add(fix)
    if len(built) > 1:
        raise NoFixError("its callers would each need a different change")
    return built.pop()


def _skipped(units: set[Unit]) -> Iterator[Finding]:
    late = [unit.first for unit in units if unit.first > limits.MAX_LINES]
    if late:
        yield notices.skipped(min(late), 0, limits.TOO_LONG)
    for unit in units:
        for stand_in, reason in piece.piece_of(unit).skipped:
            yield notices.skipped(*Site(stand_in, unit).range.start, reason)
