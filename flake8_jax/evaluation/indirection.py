"""Code that is reached by name at run time: through a registry, or an injected object."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from flake8_jax import limits
from flake8_jax.evaluation.runner import Runner
from flake8_jax.library.objects import COMMON_METHODS
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call
from flake8_jax.model.lattice import join_all
from flake8_jax.model.signatures import signature_of
from flake8_jax.model.values import (
    Const,
    Instance,
    Method,
    Tree,
    Value,
    is_unknown,
    may_hold_tracer,
)
from flake8_jax.source.outline import Kind, Outline, Unit


class Registries:
    """Module-level dicts that are filled with functions or classes after they are made."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._entries: dict[tuple[Outline, str], list[tuple[Value, Value]]] = defaultdict(list)
        self._filled: set[tuple[Outline, str]] = set()

    def add(self, module: Outline, name: str, key: Value, value: Value) -> None:
        self._entries[module, name].append((key, value))

    def get(self, module: Outline, name: str, key: Value) -> Value:
        if (module, name) not in self._filled:
            self._filled.add((module, name))
            self._fill(module, name)
        entries = self._entries[module, name]
        exact = [value for each, value in entries if type(key) is Const and each == key]
        possible = [value for each, value in entries if Const not in (type(key), type(each))]
        return join_all(exact[-1:] or (possible if type(key) is Const else [v for _, v in entries]))

    def _fill(self, module: Outline, name: str) -> None:
        """An imported module's code runs only when it is asked for."""
        users = [unit for unit in module.units if name in unit.words]
        names = {name, *[bound for unit in users for bound in unit.binds]}
        for unit in module.units if module is not self._runner.module else ():
            if unit.kind is not Kind.IMPORT and not names.isdisjoint(unit.words):
                self._runner.run_unit(unit)


class Injection:
    """`self.env.step(x)` on an unknown or abstract object, if few known classes have `step`."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def trace(self, call: Call) -> None:
        """The call stays unresolved: its candidates are only traced, for their own mistakes."""
        name, arguments = call.method_name, call.arguments
        receiver = call.frame.value(call.receiver)
        is_any = is_unknown(receiver) or type(receiver) is Tree
        if not name or (is_any and name in COMMON_METHODS):
            return
        if not is_any and type(receiver) is not Instance:
            return
        if arguments.is_open or not any(map(may_hold_tracer, arguments.values())):
            return
        units = self._definers.get(name, [])
        # What this file imports says little about an unknown object in another module.
        is_foreign = is_any and call.frame.unit.module is not self._runner.module
        for unit in units if len(units) <= limits.MAX_CANDIDATES else ():
            if is_foreign and unit.module not in (self._runner.module, call.frame.unit.module):
                continue
            cls = self._runner.run_unit(unit).variables.get(unit.binds[0])
            if type(cls) is not Class or cls is call.frame.method_of:
                continue
            if type(receiver) is Instance and receiver.cls not in cls.lineage[1:]:
                continue
            method = self._runner.attribute(Instance(cls.generic), name)
            signature = signature_of(method)
            if type(method) is Method and signature and signature.accepts(arguments):
                self._runner.call(call.aside(), method, arguments, call.context)

    @cached_property
    def _definers(self) -> dict[str, list[Unit]]:
        """The classes of the checked file and of the modules that it imports, by method."""
        module, project = self._runner.module, self._runner.project
        paths: dict[Path, None] = {}
        for imported in (each for group in module.imports.values() for each in group):
            if isinstance(source := project.origin(module.path, imported), Path):
                inner = project.submodule(source, imported.attribute or "")
                paths[inner if imported.attribute and inner else source] = None
        others = [project.outline_of(path) for path in paths if path != module.path]
        found = defaultdict(list)
        for outline in filter(None, [module, *others]):
            for unit in outline.units:
                for member in unit.members:
                    if member.kind is Kind.FUNCTION and "abstractmethod" not in member.words:
                        found[member.binds[0]].append(unit)
        return found
