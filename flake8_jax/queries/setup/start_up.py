"""What has surely happened by the time that code runs: imports of JAX, and its first array."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import libcst as cst

from flake8_jax import limits
from flake8_jax.dataflow.calls import chains_to
from flake8_jax.dataflow.memo import memoised
from flake8_jax.library import jax_config
from flake8_jax.model.frames import Call, Context, Frame
from flake8_jax.model.values import Array, Library
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax
from flake8_jax.source.outline import Kind, Outline, Unit, has_a_cell_mark
from flake8_jax.source.piece import Site, piece_of
from flake8_jax.source.statements import Import
from flake8_jax.source.syntax import named_parameters

_BUILD_FILES = ("pyproject.toml", "setup.py", "*.dist-info")


class Moment(NamedTuple):
    site: Site
    frame: Frame
    context: Context


class Default(NamedTuple):
    """The default of a parameter or of a class's field, with its call that starts the backend."""

    holder: Site  # the parameter, or the annotated assignment
    call: Call


class StartUp:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._loads: dict[Outline, bool] = {}
        self._arrays: dict[Outline, Site | None] = {}

    def import_before(self, moment: Moment) -> Site | None:
        """The import that loads JAX."""
        return self._on_every_way(moment, self._import_in, set())

    def array_before(self, moment: Moment) -> Site | None:
        """The call that starts JAX's backend, or the import of a module that has such a call."""
        return self._on_every_way(moment, self._array_in, set())

    def units_before(self, moment: Moment) -> list[Unit]:
        """The module code that has run. A function that its module does not call follows it all."""
        unit = moment.frame.unit.owner or moment.frame.unit
        callers = [chain[0] for chain in chains_to(moment.frame) if not chain[0].is_imagined]
        frames = [moment.frame, *[call.frame for call in callers]]
        firsts = [each.unit.owner or each.unit for each in frames if each.function is None]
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
        origins = (self._facts.project.origin(unit.module.path, each) for each in imports)
        packages = {each.partition(".")[0] for each in origins if isinstance(each, str)}
        if not packages.isdisjoint(jax_config.IMPORT_JAX):
            return True
        return any(map(self._module_loads_jax, self._modules_run(unit, imports)))

    def _modules_run(self, unit: Unit, imports: list[Import]) -> Iterator[Outline]:
        """The project's modules that some imports name."""
        project = self._facts.project
        for imported in imports:
            origin = project.origin(unit.module.path, imported)
            if isinstance(origin, Path):
                inner = project.submodule(origin, imported.attribute or "__init__")
                paths = filter(None, (origin, inner))
                yield from filter(None, map(project.outline_of, paths))

    def _module_loads_jax(self, module: Outline) -> bool:
        if module not in self._loads:
            self._loads[module] = False  # modules may import each other
            units = (unit for unit in module.units if unit.kind is Kind.IMPORT)
            self._loads[module] = any(self._loads_jax(unit, unit.imports) for unit in units)
        return self._loads[module]

    def _array_in(self, moment: Moment) -> Site | None:
        if found := self.first_array(self.units_before(moment), limits.MAX_IMPORTS_TO_SETUP):
            return found
        guards = moment.context.guard.chain() if moment.context.guard else ()
        tests = {node for guard in guards if guard.test for node in syntax.walk(guard.test)}
        calls = [*sure_calls(moment.frame, moment.context)]
        calls += [call for call in moment.frame.calls.values() if call.node in tests]
        earlier = (call for call in calls if call.site.range.end <= moment.site.range.start)
        return next((call.site for call in earlier if starts_backend(call)), None)

    def first_array(self, units: list[Unit], imports: int = 0) -> Site | None:
        """What starts the backend as some module code runs, through so many levels of imports."""
        for unit in units:
            if unit.kind is Kind.STATEMENT:
                calls = sure_calls(self._facts.program.run_unit(unit)) if "(" in unit.text else ()
                found = [call.site for call in calls if starts_backend(call)]
            elif unit.kind is Kind.IMPORT:
                modules = self._modules_run(unit, unit.imports) if imports else ()
                starts = any(self._array_on_import(each, imports - 1) for each in modules)
                found = [Site(piece_of(unit).statements[0], unit)] if starts else []
            else:
                found = [each.call.site for each in self.defaults_in(unit)]
            if found:
                return found[0]
        return None

    def _array_on_import(self, module: Outline, imports: int) -> Site | None:
        if module not in self._arrays:
            self._arrays[module] = None  # modules may import each other
            if self._module_loads_jax(module):
                self._arrays[module] = self.first_array(module.units, imports)
        return self._arrays[module]

    def defaults_in(self, definition: Unit) -> Iterator[Default]:
        """Those of a top-level function or class that start the backend as it is defined."""
        for unit in definition.members if definition.kind is Kind.CLASS else [definition]:
            for holder, value in _defaults(unit):
                if any(type(each) is cst.Call for each in syntax.walk(value, into_scopes=False)):
                    frame = self._facts.program.run_default(value, Frame(unit, Context()))
                    if call := next(filter(starts_backend, sure_calls(frame)), None):
                        yield Default(Site(holder, unit), call)


def _defaults(unit: Unit) -> Iterator[tuple[cst.CSTNode, cst.BaseExpression]]:
    for statement in piece_of(unit).statements if "=" in unit.text else ():
        if type(statement) is cst.FunctionDef:
            yield from (
                (each, each.default) for each in named_parameters(statement) if each.default
            )
        elif type(statement) is cst.AnnAssign and statement.value and unit.owner:
            yield statement, statement.value


def starts_backend(call: Call) -> bool:
    """Whether a call surely makes an array or a key, or asks about devices."""
    if not call.name.startswith("jax."):
        frames = [target.frame for target in call.targets]
        return bool(frames) and all(map(_surely_starts_backend, frames))
    is_array = type(call.result) is Array and call.result.library is Library.JAX
    return is_array or call.name in jax_config.START_BACKEND


@memoised(meanwhile=False)
def _surely_starts_backend(frame: Frame) -> bool:
    return any(map(starts_backend, sure_calls(frame)))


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


def is_script(facts: Facts) -> bool:
    """Whether the module is a notebook, tests `__name__`, or calls its own code for the effect."""
    module = facts.module
    if has_a_cell_mark(module.text):
        return True
    for unit in (each for each in module.units if each.kind is Kind.STATEMENT):
        frame, statements = facts.program.run_unit(unit), piece_of(unit).statements
        calls = [frame.calls.get(each.value) for each in statements if type(each) is cst.Expr]
        if "__main__" in unit.words or any(call and call.targets for call in calls):
            return True
    return False


def is_distributed(facts: Facts) -> bool:
    """Whether the module lies in a top-level package of a project that can be installed."""
    project, path = facts.project, facts.module.path
    folders = project.folders_around(str(path.parent)) if path else []
    for package in (each for each in folders if project.files_in(each, ["__init__.py"])):
        root = Path(package).parent
        if project.files_in(str(root.parent if root.name == "src" else root), _BUILD_FILES):
            return True
    return False
