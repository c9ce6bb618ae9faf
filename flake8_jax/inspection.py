"""Runs the analysis and the rules over a module, and turns their reports into findings."""

import bisect
import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from flake8_jax import limits, notices
from flake8_jax.finding import Edit, Finding, Fix, NoFixError, Related
from flake8_jax.library import timing
from flake8_jax.project.project import Project
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.trails import Stop
from flake8_jax.rules import registry
from flake8_jax.rules.base import Report, Rule
from flake8_jax.settings import Settings
from flake8_jax.source import piece
from flake8_jax.source.outline import Kind, Outline, Unit
from flake8_jax.source.piece import Site


def inspect(module: Outline, settings: Settings, project: Project, fixes: bool) -> set[Finding]:
    units = _units_to_check(module, settings)
    facts = Facts(module, units, settings, project)
    rules, failures = registry.run(facts)
    failures += [("the analysis", unit, error) for unit, error in facts.failures]
    findings = set(_skipped(facts, units))
    groups = [(rule, group) for rule in rules for group in _merged(facts, rule)]
    wanted = itertools.count()
    for rule, group in sorted(groups, key=lambda each: _place(each[1][0]).range):
        finding = _finding(rule, group)
        is_wanted = fixes and not _is_silenced(settings, rule.code, _place(group[0]))
        if is_wanted and (settings.most_fixes is None or next(wanted) < settings.most_fixes):
            try:
                finding = replace(finding, fix=_fix_for_all(group))
            except NoFixError as error:
                finding = replace(finding, no_fix=str(error))
            except Exception as error:
                failures.append((f"the fix for {rule.code}", group[0].site.unit, error))
        findings.add(finding)
    for what, unit, cause in failures:
        findings.add(notices.failure(what, unit.first if unit.module is module else 1, cause))
    facts.release()
    return findings


def _units_to_check(module: Outline, settings: Settings) -> set[Unit]:
    """In a file of tests, most code cannot hold a mistake that a default run reports there."""
    units = {unit for unit in module.all_units() if unit.kind is not Kind.IMPORT}
    if settings.strict or not module.is_test:
        return units
    if any(timing.HINTS.search(" ".join(unit.words)) for unit in module.all_units()):
        return units
    updating = {unit for unit in units if "at" in unit.words}
    return updating | {unit.owner for unit in updating if unit.owner}


def _place(report: Report) -> Site:
    return report.entry.site if report.entry else report.site


def _is_silenced(settings: Settings, code: str, site: Site) -> bool:
    return not settings.disable_noqa and site.unit.module.noqa.silences(site.range.start.line, code)


def _merged(facts: Facts, rule: Rule) -> list[list[Report]]:
    """The reports of each finding. One that a noqa silences stands alone, and hides no other."""
    groups: dict[object, list[Report]] = {}
    for report in sorted(rule.reports.values(), key=lambda report: _place(report).range):
        if report.entry and _belongs_elsewhere(facts, rule.code, report):
            continue
        is_alone = facts.settings.strict or report.cause is None
        if is_alone or _is_silenced(facts.settings, rule.code, _place(report)):
            groups[report.site] = [report]
        else:
            groups.setdefault((report.cause,), []).append(report)
    return list(groups.values())


def _belongs_elsewhere(facts: Facts, code: str, report: Report) -> bool:
    """Whether an imported mistake is silenced, or found by checking a module on the way to it."""
    site = report.site
    if _is_silenced(facts.settings, code, site):
        return True
    on_the_way = [call.frame.unit.module for call in report.calls[1:]]
    for module in dict.fromkeys([site.unit.module, *on_the_way]):
        work = partial(_own_findings, module, facts)
        for own in facts.project.own_findings(module, facts.settings, work):
            path, where, _ = own.related[0] if own.related else (None, None, "")
            if own.code == code and (path, where) == (site.unit.module.path, site.range):
                return True
    return False


def _own_findings(module: Outline, importer: Facts) -> list[Finding]:
    """Each has one related place, which is that of the mistake itself."""
    units = _units_to_check(module, importer.settings)
    facts = Facts(module, units, importer.settings, importer.project)
    rules, failures = registry.run(facts)
    found = [
        Finding(rule.code, level, site.range, "", (Related(site.unit.module.path, site.range, ""),))
        for rule in rules
        for site, _, level, *_ in rule.reports.values()
    ]
    errors = [error for _, _, error in failures] + [error for _, error in facts.failures]
    facts.release()
    return found + [notices.failure("the analysis", 1, error) for error in errors]


def _finding(rule: Rule, group: list[Report]) -> Finding:
    first, *others = group
    site, message, stops = _place(first), first.message, list(first.related)
    if first.entry:
        message = f"in {rule.line(first.site)}, {message}"
        stops.insert(0, Stop(first.site, "the mistake is here"))
    stops += [Stop(other.site, "the same mistake is here too") for other in others]
    checked = rule.facts.module
    related = {
        (place.node, module): Related(None if module is checked else module.path, place.range, text)
        for place, text in reversed(stops)
        if place != site and (module := place.unit.module)
    }
    return Finding(rule.code, first.level, site.range, message, tuple(reversed(related.values())))


def _fix_for_all(group: list[Report]) -> Fix:
    """The first report's fix, with those of the others that are like it and do not touch it."""
    fix = _fix(group[0])
    edits = sorted(fix.edits)
    for report in group[1:] if not fix.coined else ():
        try:
            other = _fix(report)
        except NoFixError:
            continue
        new = [edit for edit in other.edits if edit not in _neighbours(edits, edit)]
        is_apart = all(
            edit.range.end < near.range.start or near.range.end < edit.range.start
            for edit in new
            for near in _neighbours(edits, edit)
        )
        for edit in new if is_apart and replace(other, edits=fix.edits) == fix else ():
            bisect.insort(edits, edit)
    return replace(fix, edits=tuple(edits)) if len(edits) > len(fix.edits) else fix


def _neighbours(edits: list[Edit], edit: Edit) -> list[Edit]:
    index = bisect.bisect_left(edits, edit)
    return edits[max(index - 1, 0) : index + 1]


def _fix(report: Report) -> Fix:
    """A fix is offered only if it is right for every way in which the code is reached."""
    if report.entry:
        raise NoFixError("the code to change is in another file")
    if report.site.is_quoted:
        raise NoFixError("the code to change is inside a string")
    built = set()
    for build in report.fixes:
        if isinstance(build, str):
            raise NoFixError(build)
        built.add(build())
    if len({fix.edits for fix in built}) > 1:
        raise NoFixError("its callers would each need a different change")
    return max(built, key=lambda fix: (fix.may_change, fix.title))


def _skipped(facts: Facts, units: set[Unit]) -> Iterator[Finding]:
    late = [unit.first for unit in units if unit.first > limits.MAX_LINES]
    if late:
        yield notices.skipped(min(late), 0, limits.TOO_LONG)
    if deep := facts.program.too_deep:
        yield notices.skipped(*deep.range.start, limits.TOO_MANY_CALLS)
    for unit in units:
        for stand_in, reason in piece.piece_of(unit).skipped:
            yield notices.skipped(*Site(stand_in, unit).range.start, reason)
