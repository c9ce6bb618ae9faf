"""What has surely happened by the time that code runs: imports of JAX, and its first array."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import libcst as cst

from flake8_jax.library import jax_config
from flake8_jax.model.frames import Call, Context, Frame
from flake8_jax.model.values import Array, Library
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax
from flake8_jax.source.outline import Kind, Outline, Unit
from flake8_jax.source.piece import Site, piece_of
from flake8_jax.source.statements import Import


class Moment(NamedTuple):
    site: Site
    frame: Frame
    context: Context

    @property
    def is_module_code(self) -> bool:
        return self.frame.function is None


class StartUp:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._loads: dict[Outline, bool] = {}
        self._starts: dict[Frame, bool] = {}

    def import_before(self, moment: Moment) -> Site | None:
        """The import that loads JAX."""
        return self._on_every_way(moment, self._import_in, set())

    def array_before(self, moment: Moment) -> Site | None:
        """The call that starts JAX's backend."""
        return self._on_every_way(moment, self._array_in, set())

    def units_before(self, moment: Moment) -> list[Unit]:
        """The module code that has run. A function that its module does not call follows it all."""
        unit = moment.frame.unit.owner or moment.frame.unit
        calls = [moment] if moment.is_module_code else _module_callers(moment.frame)
        firsts = [(c.frame.unit.owner or c.frame.unit) for c in calls]
        lines = [each.first for each in firsts if each.module is unit.module]
        return [each for each in unit.module.units if not lines or each.first < min(lines)]

    def _on_every_way(
        self, moment: Moment, find: Callable[[Moment], Site | None], seen: set[Frame]
    ) -> Site | None:
        if found := find(moment):
            return found
        callers = [each for each in moment.frame.real_callers if each.frame not in seen]
        seen.add(moment.frame)
        ways = [self._on_every_way(_moment_of(call), find, seen) for call in callers]
        return ways[0] if ways and all(ways) else None

    def _import_in(self, moment: Moment) -> Site | None:
        site, unit = moment.site, moment.frame.unit
        for each in self.units_before(moment):
            if each.kind is Kind.IMPORT and self._loads_jax(each, each.imports):
                return Site(piece_of(each).statements[0], each)
        for block in site.ancestors():
            for statement in syntax.statements(block) if type(block) is cst.IndentedBlock else ():
                if isinstance(statement, cst.Import | cst.ImportFrom):
                    earlier, names = Site(statement, unit), syntax.assigned_names(statement)
                    imports = [each for each in unit.imports if each.name in names]
                    if earlier.range < site.range and self._loads_jax(unit, imports):
                        return earlier
        return None

    def _loads_jax(self, unit: Unit, imports: list[Import]) -> bool:
        project = self._facts.project
        for imported in imports:
            origin = project.origin(unit.module.path, imported)
            if isinstance(origin, str) and origin.partition(".")[0] in jax_config.IMPORT_JAX:
                return True
            if isinstance(origin, Path):
                inner = project.submodule(origin, imported.attribute or "__init__")
                modules = [project.outline_of(path) for path in (origin, inner) if path]
                if any(self._module_loads_jax(each) for each in modules if each):
                    return True
        return False

    def _module_loads_jax(self, module: Outline) -> bool:
        if module not in self._loads:
            self._loads[module] = False  # modules may import each other
            units = (unit for unit in module.units if unit.kind is Kind.IMPORT)
            self._loads[module] = any(self._loads_jax(unit, unit.imports) for unit in units)
        return self._loads[module]

    def _array_in(self, moment: Moment) -> Site | None:
        units = [unit for unit in self.units_before(moment) if unit.kind is Kind.STATEMENT]
        calls = [c for unit in units for c in sure_calls(self._facts.program.run_unit(unit))]
        start = moment.site.range.start
        calls += [c for c in sure_calls(moment.frame, moment.context) if c.site.range.end <= start]
        return next((call.site for call in calls if self._starts_backend(call)), None)

    def _starts_backend(self, call: Call) -> bool:
        if call.name.startswith("jax."):
            is_array = type(call.result) is Array and call.result.library is Library.JAX
            return is_array or call.name in jax_config.START_BACKEND
        for frame in (target.frame for target in call.targets):
            if frame not in self._starts:
                self._starts[frame] = False
                self._starts[frame] = any(map(self._starts_backend, sure_calls(frame)))
        return bool(call.targets) and all(self._starts[each.frame] for each in call.targets)


def sure_calls(frame: Frame, context: Context | None = None) -> Iterator[Call]:
    """Those that run whenever the frame does, or whenever its code in `context` does."""
    context = context or Context()
    arms = set(context.guard.chain()) if context.guard else set()
    for call in frame.calls.values():
        guard, loop = call.context.guard, call.context.loop
        is_sure = (guard is None or guard in arms) and (loop is None or context.within(loop))
        if is_sure and not call.context.tracing:
            yield call


def _moment_of(call: Call) -> Moment:
    return Moment(call.site, call.frame, call.context)


def _module_callers(frame: Frame) -> list[Moment]:
    """The calls in module code that lead to a frame."""
    frames, seen, found = [frame], {frame}, []
    for each in frames:
        for call in each.real_callers:
            if call.frame.function is None:
                found.append(_moment_of(call))
            elif call.frame not in seen:
                seen.add(call.frame)
                frames.append(call.frame)
    return found
