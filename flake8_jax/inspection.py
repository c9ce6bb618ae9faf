"""Runs the evaluation and the rules over a module, and turns their reports into its analysis."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import libcst as cst

from flake8_jax import limits, notices
from flake8_jax.analysis import Analysis, CallSite, Coverage, Mistake
from flake8_jax.finding import Edit, Finding, Fix, NoFixError, Related
from flake8_jax.library import timing
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Frame
from flake8_jax.project.project import Project
from flake8_jax.queries import trails
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.trails import Stop
from flake8_jax.rules import registry
from flake8_jax.rules.base import Report, Rule
from flake8_jax.settings import Settings
from flake8_jax.source import piece
from flake8_jax.source.outline import Kind, Outline, Unit
from flake8_jax.source.piece import Site


def inspect(module: Outline, settings: Settings, project: Project) -> Analysis:
    units = units_to_check(module, settings)
    facts = Facts(module, units, settings, project)
    rules, failures = registry.run(facts)
    failures += [("the analysis", unit, error) for unit, error in facts.failures]
    groups = [(rule.code, group) for rule in rules for group in _merged(facts, rule)]
    mistakes, wanted, most = [], itertools.count(), settings.most_fixes
    for code, group in sorted(groups, key=lambda each: (_order(each[1][0]), each[0])):
        mistake = _mistake(facts, code, group)
        finding = mistake.finding
        if mistake.wants_fix and (most is None or next(wanted) < most):
            try:
                finding = replace(finding, fix=_fix_for_all(group))
            except NoFixError as error:
                finding = replace(finding, no_fix=str(error))
            except Exception as error:
                failures.append((f"the fix for {code}", group[0].site.unit, error))
                finding = replace(finding, no_fix="flake8-jax failed to build it")
        mistakes.append(mistake._replace(finding=finding))
    found = list(_skipped(facts, units))
    for what, unit, cause in failures:
        found.append(notices.failure(what, unit.first if unit.module is module else 1, cause))
    coverage = _coverage(facts, mistakes)
    facts.release()
    mistakes += map(Mistake, dict.fromkeys(found))
    return Analysis(tuple(mistakes), coverage, registry.selected_codes(settings))


def units_to_check(module: Outline, settings: Settings) -> set[Unit]:
    """In a file of tests, most code cannot hold a mistake that a default run reports there."""
    units = {unit for unit in module.all_units() if unit.kind is not Kind.IMPORT}
    if settings.strict or not module.is_test:
        return units
    if any(timing.HINTS.search(" ".join(unit.words)) for unit in module.all_units()):
        return units
    updating = {unit for unit in units if "at" in unit.words}
    return updating | {unit.owner for unit in updating if unit.owner}


def _order(report: Report) -> tuple[object, ...]:
    """The analysed file's own reports come first."""
    return str(report.site.unit.module.path) if report.calls else "", report.site.range


def path_of(facts: Facts, site: Site) -> Path | None:
    """None for the analysed module."""
    return None if site.unit.module is facts.module else site.unit.module.path


def _has_noqa(facts: Facts, code: str, site: Site) -> bool:
    noqa = None if facts.settings.disable_noqa else site.unit.module.noqa
    return noqa is not None and noqa.silences(site.range.start.line, code)


def _has_noqa_on_a_call(facts: Facts, code: str, report: Report) -> bool:
    return any(_has_noqa(facts, code, site) for site in report.calls)


def _merged(facts: Facts, rule: Rule) -> list[list[Report]]:
    """The reports of each finding. One that a noqa silences stands alone, and hides no other."""
    groups: dict[object, list[Report]] = {}
    for report in sorted(rule.reports.values(), key=_order):
        if (
            facts.settings.strict
            or report.cause is None
            or _has_noqa(facts, rule.code, report.site)
            or _has_noqa_on_a_call(facts, rule.code, report)
        ):
            groups[report.site] = [report]
        else:
            groups.setdefault((report.cause, report.site.unit.module), []).append(report)
    return list(groups.values())


def _mistake(facts: Facts, code: str, group: list[Report]) -> Mistake:
    first, *others = group
    site = first.site
    stops = [*first.related, *[Stop(each.site, "the same mistake is here too") for each in others]]
    if first.calls and all(stop.site.unit.module is not facts.module for stop in stops):
        stops.append(Stop(first.calls[0], "it is reached from here"))
    related = {
        place: Related(path_of(facts, place), place.range, text)
        for place, text in reversed(stops)
        if place != site
    }
    return Mistake(
        Finding(code, first.level, site.range, first.message, tuple(reversed(related.values()))),
        path_of(facts, site),
        tuple(each.site.range for each in others),
        tuple(CallSite(path_of(facts, call), call.range) for call in first.calls),
        _has_noqa(facts, code, site),
        _has_noqa_on_a_call(facts, code, first),
        site.unit.first,
        first.rests_on_callers,
        first.awaits_callers,
    )


def _coverage(facts: Facts, mistakes: list[Mistake]) -> dict[Path | None, Coverage]:
    """For each file in which something ran, or a mistake or a call to one lies."""
    called: dict[Path | None, list[Frame]] = defaultdict(list)
    traced: dict[Path | None, set[Site]] = defaultdict(set)
    of_pytrees: dict[Path | None, set[int]] = defaultdict(set)
    for frame in facts.frames:
        for cls in frame.variables.values() if frame.unit.kind is Kind.CLASS else ():
            if type(cls) is Class and cls.is_registered:
                of_pytrees[path_of(facts, cls.site)].update(d.unit.first for d in cls.definitions)
        node = frame.function.node if frame.function else None
        if type(node) is cst.FunctionDef:
            name = frame.site(node.name)
            if frame.context.tracing:
                traced[path_of(facts, name)].add(name)
            if trails.is_given_arguments(frame):
                called[path_of(facts, name)].append(frame)
    modules = dict.fromkeys(frame.unit.module for frame in facts.frames)
    paths = [None if module is facts.module else module.path for module in modules]
    paths += [path for each in mistakes for path in (each.path, *dict(each.calls))]
    return {
        path: Coverage(
            frozenset(frame.unit.first for frame in called[path]),
            frozenset(frame.unit.first for frame in called[path] if _is_a_whole_run(frame)),
            frozenset(name.range.start.line for name in traced[path]),
            frozenset(of_pytrees[path]),
            frozenset(
                frame.unit.first
                for frame in called[path]
                if frame.context.compiled and not _is_nested(frame)
            ),
        )
        for path in dict.fromkeys(paths)
    }


def _is_a_whole_run(frame: Frame) -> bool:
    return not _is_nested(frame) and not frame.is_pruned


def _is_nested(frame: Frame) -> bool:
    return frame.parent is not None and frame.parent.function is not None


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
    if report.site.is_quoted:
        raise NoFixError("the code to change is inside a string")
    built = set()
    for build in report.fixes:
        if isinstance(build, str):
            raise NoFixError(build)
        built.add(build())
    if any(fix.path != report.site.unit.module.path for fix in built):
        raise NoFixError("the code to change is in another file")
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
