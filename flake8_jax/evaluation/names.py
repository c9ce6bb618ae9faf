"""What a name refers to: enclosing scopes, the module, its imports and the builtins."""

from __future__ import annotations

import bisect
import builtins
import itertools
from collections import defaultdict

from flake8_jax.evaluation.runner import Runner
from flake8_jax.library import timing
from flake8_jax.library.index import EXPORTED, NUMBERS
from flake8_jax.library.names import ALIASES, last_part
from flake8_jax.library.options import FLAGS
from flake8_jax.library.transforms import JIT_WRAPPER
from flake8_jax.limits import MAX_DOTS
from flake8_jax.model.frames import Frame
from flake8_jax.model.lattice import reborn, widen, widen_entries
from flake8_jax.model.values import (
    NONE,
    UNKNOWN,
    Array,
    Const,
    Container,
    External,
    Library,
    Module,
    Scalar,
    Value,
)
from flake8_jax.source.outline import Kind, Outline, Unit
from flake8_jax.source.statements import Import

_BUILTINS = {
    **{name: External(f"builtins.{name}") for name in dir(builtins) if not name.startswith("_")},
    **{last_part(name): External(name) for name in (timing.MAGIC_START, timing.MAGIC_STOP)},
}
_CONSTANTS: dict[str, Value] = {"None": NONE, "True": Const(True), "False": Const(False)}


class Names:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._wrappers = tuple(f".{name}" for name in runner.settings.jit_wrappers)
        self._numpy_until: dict[tuple[Outline, str], int] = {}
        self._externals: dict[tuple[str, str], Value] = {}
        self._imported: dict[tuple[Outline, Import], Value] = {}
        self._settled: dict[Outline, dict[str, Value]] = defaultdict(_CONSTANTS.copy)
        # The modules whose star imports lack each name, or are being searched for it.
        self._searched: dict[str, set[Outline]] = defaultdict(set)

    def settled(self, frame: Frame) -> dict[str, Value]:
        """Outer names that keep one value, and have been looked up before. It grows."""
        function = frame.function
        if function is None or any(each.function for each in function.closure.enclosing()):
            return _CONSTANTS  # a class or an outer function may hide the module's names
        return self._settled[frame.unit.module]

    def visible(self, frame: Frame, name: str) -> Value:
        return frame.variables.get(name) or self.outer(frame, name)

    def outer(self, frame: Frame, name: str) -> Value:
        """A name that `frame` has not bound itself."""
        if frame.owner and (value := frame.owner.earlier(name, frame.position)):
            return value
        scope, in_function = frame, frame.function is not None
        while scope.parent:
            scope = scope.parent
            if scope.function and (value := scope.variables.get(name) or scope.abandoned.get(name)):
                return value
            in_function = in_function or scope.function is not None
        if not in_function:
            value = scope.variables.get(name) or self.earlier(scope.unit, name)
            if value:
                return value
        value = self._global(scope.unit.module, name) or _BUILTINS.get(name, UNKNOWN)
        return UNKNOWN if type(value) is Array and self._was_numpy(scope.unit, name) else value

    def _was_numpy(self, reader: Unit, name: str) -> bool:
        """Whether a function with no caller in sight could also run while a global is NumPy's."""
        module = reader.module
        binders = module.binders.get(name, ())
        if len(binders) < 2 or self._runner.running_unit(module):
            return False
        if (module, name) not in self._numpy_until:
            self._numpy_until[module, name] = 0
            for unit, following in itertools.pairwise(binders):
                value = self._runner.run_unit(unit).variables.get(name)
                if type(value) is Array and value.library is Library.NUMPY:
                    self._numpy_until[module, name] = following.first
        return reader.first < self._numpy_until[module, name]

    def rebind(self, frame: Frame, name: str) -> None:
        """A nested function has assigned a nonlocal, so its owner can no longer be sure of it."""
        for scope in frame.enclosing():
            if scope is not frame and scope.function and name in scope.variables:
                scope.variables[name] = widen(scope.variables[name])
                return

    def earlier(self, unit: Unit, name: str) -> Value | None:
        """What module code before `unit` has left in a name."""
        writers = unit.module.writers.get(name)
        if not writers or writers[0].first >= unit.first:
            return None
        if len(writers) == 1 and (settled := self._settled[unit.module].get(name)):
            return settled
        count = bisect.bisect_left(writers, unit.first, key=lambda writer: writer.first)
        value = self._latest(unit.module, name, count)
        return widen(value) if value and name in unit.module.global_names else value

    def _latest(self, module: Outline, name: str, count: int) -> Value | None:
        for index in reversed(range(count)):
            unit = module.writers[name][index]
            if unit.kind is Kind.IMPORT:
                return self.resolve(module, [i for i in unit.imports if i.name == name][-1])
            if self._wrappers and self._is_wrapper(self._qualified(module, name)):
                return External(JIT_WRAPPER)
            frame = self._runner.run_unit(unit)
            if value := frame.variables.get(name) or frame.abandoned.get(name):
                return value
            if frame.is_unread:
                return UNKNOWN
        return None

    def _global(self, module: Outline, name: str) -> Value | None:
        """A module's variable, as a function or an importer sees it."""
        if value := self._settled[module].get(name):
            return value
        binders = module.binders.get(name, ())
        if len(binders) == 1 and binders[0].kind is not Kind.STATEMENT:
            value = UNKNOWN if name in module.global_names else self._latest(module, name, 1)
            if value and value is not UNKNOWN:
                self._settled[module][name] = value
            return value
        if not binders and "*" not in module.binders:
            return UNKNOWN if name in module.global_names else None
        running = self._runner.running_unit(module)
        if running:
            value = running.variables.get(name) or self.earlier(running.unit, name)
        writers = module.writers.get(name, ())
        value = value or self._latest(module, name, len(writers))
        if value is None:
            return UNKNOWN if name in module.global_names else self._starred(module, name)
        is_rebound = len(binders) > 1 or name in module.global_names
        if is_rebound or (binders and binders[0].binds.count(name) > 1):
            return widen(value)
        return widen_entries(value) if len(writers) > 1 and type(value) is Container else value

    def _starred(self, module: Outline, name: str) -> Value | None:
        searched = self._searched[name]
        if "*" not in module.binders or module in searched:
            return None
        searched.add(module)
        stars = [i for unit in module.binders["*"] for i in unit.imports if i.name == "*"]
        found = None
        for star in reversed(stars):
            source = self.resolve(module, star._replace(attribute=None))
            if type(source) is External and f"{source.name}.{name}" in EXPORTED:
                found = self.external_attribute(source, name)
            elif type(source) is Module and (
                outline := self._runner.project.outline_of(source.path)
            ):
                found = None if name.startswith("_") else self._global(outline, name)
            if found:
                break
        # A module that cannot be read may have passed on its own `import jax`.
        found = found or (External(name) if name == "jax" else None)
        if found:
            searched.clear()  # a module in a cycle with this one has the name after all
        return found

    def resolve(self, module: Outline, imported: Import) -> Value:
        if (module, imported) not in self._imported:
            self._imported[module, imported] = UNKNOWN
            source = self._runner.project.origin(module.path, imported)
            value: Value = UNKNOWN
            if isinstance(source, str):
                value = External(ALIASES.get(source, source))
                if imported.attribute:
                    value = self.external_attribute(value, imported.attribute)
            elif source:
                value = Module(source, imported.module)
                if imported.attribute:
                    value = self.module_attribute(value, imported.attribute, module)
            self._imported[module, imported] = value
        return self._imported[module, imported]

    def external_attribute(self, owner: External, name: str) -> Value:
        value = self._externals.get((owner.name, name))
        if value is None:
            full = f"{owner.name}.{name}"
            value = External(JIT_WRAPPER if self._is_wrapper(full) else ALIASES.get(full, full))
            if full in NUMBERS:
                value = Scalar(float)
            elif full.count(".") > MAX_DOTS:
                value = UNKNOWN
            self._externals[owner.name, name] = value
        if owner.fields and owner.name.endswith("()"):
            for field, known in owner.fields:
                if field == name:
                    return known
        if (owner.arguments or owner.fields) and type(value) is External:
            return External(value.name, owner.arguments, None, owner.fields)
        if owner.name == FLAGS:
            return self._runner.options.get(name, value)
        return value

    def module_attribute(self, owner: Module, name: str, importer: Outline | None = None) -> Value:
        full = f"{owner.name}.{name}"
        if full in ALIASES:
            return External(ALIASES[full])
        if self._is_wrapper(full):
            return External(JIT_WRAPPER)
        checked = self._runner.module
        outline = (
            checked if owner.path == checked.path else self._runner.project.outline_of(owner.path)
        )
        inner = self._runner.project.submodule(owner.path, name)
        value = None
        if outline and outline is not importer and (name in outline.binders or not inner):
            value = self._global(outline, name)
        if inner and value in (None, UNKNOWN):
            return Module(inner, full)
        return reborn(value, None) if value else UNKNOWN

    def _qualified(self, module: Outline, name: str) -> str:
        parts = module.path.with_suffix("").parts if module.path else ()
        return ".".join([*[part for part in parts if part != "__init__"], name])

    def _is_wrapper(self, name: str) -> bool:
        return f".{name}".endswith(self._wrappers)
