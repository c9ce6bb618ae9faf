"""Globals and enclosing variables that change between two calls of the jit that read them."""

import bisect
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.arrays import REF_MAKERS
from flake8_jax.library.state import NNX
from flake8_jax.model.frames import Call, Frame, Step, Store
from flake8_jax.model.signatures import named_parameters
from flake8_jax.model.values import External, Function, Instance, Module, Transformed, Value
from flake8_jax.queries.classes import paths
from flake8_jax.queries.classes.attribute_changes import AttributeChanges, change_in
from flake8_jax.queries.classes.call_order import CallOrder, History, JitCalls
from flake8_jax.queries.classes.first_time import runs_once
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax
from flake8_jax.source.outline import Kind
from flake8_jax.source.piece import Site, piece_of

_RANDOM_MODULES = ("random.", "numpy.random.")


class Variable(NamedTuple):
    scope: Frame | Path | None  # a function's run, or a module
    name: str


class StaleVariable(NamedTuple):
    jit: Transformed  # as the second call has it
    read: Site
    history: History


class _Write(NamedTuple):
    store: Store
    root: cst.CSTNode  # the part of its target that names the variable


class StaleVariables:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._changes: dict[Variable, list[_Write]] = {}

    def __iter__(self) -> Iterator[StaleVariable]:
        programs: dict[Hashable, dict[Call, Transformed]] = defaultdict(dict)
        for uses in self._facts[JitCalls].calls.values():
            for call, jit in uses:
                programs[_cache_key(jit)][call] = jit
        for uses_of_one in programs.values():
            if found := self._search(uses_of_one):
                yield found

    def _search(self, uses: dict[Call, Transformed]) -> StaleVariable | None:
        tops = dict.fromkeys(target.frame for call in uses for target in call.targets)
        reached = {top: top.reachable() for top in tops}
        frames = dict.fromkeys(f for each in reached.values() for f in each if f.context.compiled)
        reads: dict[Variable, list[tuple[Frame, cst.CSTNode]]] = defaultdict(list)
        for frame in frames:
            for node in frame.values:
                if type(node) is cst.Name and node.value in self._names:
                    variable, root = self._variable(frame, node)
                    if variable in self._writes and variable.scope not in frames:
                        reads[variable].append((frame, root))
        for variable, places in reads.items():
            if any(write.store.frame in frames for write in self._writes[variable]):
                continue  # it counts the traces
            for frame, node in places if self._changes_of(variable) else ():
                readers = {top for top in tops if frame in reached[top]}
                calls = [c for c in uses if any(t.frame in readers for t in c.targets)]
                if found := self._stale(variable, frame, node, {c: uses[c] for c in calls}):
                    return found
        return None

    def _stale(
        self, variable: Variable, frame: Frame, node: cst.CSTNode, uses: dict[Call, Transformed]
    ) -> StaleVariable | None:
        if _is_tracked(frame.value(node)):
            return None
        for reading in paths.readings(frame, node):
            changes = [
                write.store
                for write in self._changes_of(variable)
                if any(paths.overlaps(reading.path, each) for each in paths.changed_paths(*write))
            ]
            if not changes:
                continue
            resets = [*self._facts[JitCalls].clears, *self._renewals(next(iter(uses.values())))]
            if isinstance(variable.scope, Frame):
                resets.append(variable.scope.steps[0])  # each run has variables of its own
            order = CallOrder(uses, changes, resets, self._callers)
            for history in order.histories():
                if history.second:
                    return StaleVariable(uses[history.second], reading.site, history)
        return None

    def _callers(self, frame: Frame) -> list[Step]:
        """A top-level definition has a flow of its own, and runs as the next statement starts."""
        if frame.function or frame.unit.kind is Kind.STATEMENT:
            return [call for call in frame.real_callers if not runs_once(call)]
        if frame.unit.module is not self._facts.module:
            return []
        count = bisect.bisect(
            self._starts, frame.unit.first, key=lambda step: step.frame.unit.first
        )
        return self._starts[count : count + 1]

    @cached_property
    def _starts(self) -> list[Step]:
        """The first step of each statement of the script."""
        module = self._facts.module
        frames = [f for f in self._facts.frames if f.unit.module is module and not f.parent]
        script = next((f.steps for f in frames if f.unit.kind is Kind.STATEMENT), [])
        return list({step.frame: step for step in reversed(script)}.values())[::-1]

    def _renewals(self, jit: Transformed) -> list[Step]:
        """The steps that make a function which the cache has not seen."""
        function = _named_function(jit)
        if function is None:
            return list(self._facts[JitCalls].makers.get(jit.site.node, ()))
        stores = self._facts[Definitions].stores(function.closure, function.name)
        return [each for each in stores if each.node is getattr(function.node, "name", None)]

    @cached_property
    def _writes(self) -> dict[Variable, list[_Write]]:
        """The stores to, and into, each variable that a nested function could see."""
        found = defaultdict(list)
        for store in self._facts[AttributeChanges].stores:
            frame, node = store.frame, store.node
            root = syntax.root_of(node) if isinstance(node, cst.BaseExpression) else None
            is_private = (
                root is node and frame.function and not frame.functions and not store.in_place
            )
            if type(root) is not cst.Name or frame.owner:
                continue
            if is_private and root.value not in frame.outer_names:
                continue
            is_binding = root is node and not store.in_place
            variable, start = self._variable(frame, root, is_binding=is_binding)
            found[variable].append(_Write(store, start))
        return found

    @cached_property
    def _names(self) -> set[str]:
        """A cheap first test of a name: any import may stand for a module's variable."""
        imported = any(each.scope != self._facts.module.path for each in self._writes)
        return {each.name for each in self._writes}.union(
            self._facts.module.imports if imported else ()
        )

    def _changes_of(self, variable: Variable) -> list[_Write]:
        if variable not in self._changes:
            writes = self._writes[variable]
            self._changes[variable] = [
                write
                for earlier, write in zip([None, *writes], writes, strict=False)
                if _is_change(write.store, earlier and earlier.store, writes)
            ]
        return self._changes[variable]

    def _variable(
        self, frame: Frame, name: cst.Name, *, is_binding: bool = False
    ) -> tuple[Variable, cst.CSTNode]:
        """What a name stands for. `config.RATE` is a variable of the module `config`."""
        value = frame.value(name)
        if type(value) is Module and type(parent := frame.site(name).parent) is cst.Attribute:
            return Variable(value.path, parent.attr.value), parent
        for scope in frame.enclosing():
            is_bound = name.value in scope.variables or name.value in scope.abandoned
            if scope.function and is_bound and name.value not in scope.outer_names:
                return Variable(scope, name.value), name
        module = frame.unit.module
        imports = module.imports.get(name.value, ()) if not is_binding else ()
        if len(imports) == 1 == len(module.binders.get(name.value, ())) and imports[0].attribute:
            source = self._facts.project.origin(module.path, imports[0])
            if isinstance(source, Path):
                return Variable(source, imports[0].attribute), name
        return Variable(module.path, name.value), name


def _named_function(jit: Transformed) -> Function | None:
    """The function, if jitting it again would find the program that it already has."""
    function = jit.function
    if type(function) is Function and type(function.node) is cst.FunctionDef:
        return function if jit.transform.caches_by_function else None
    return None


def _cache_key(jit: Transformed) -> Hashable:
    function = _named_function(jit)
    if function is None:
        return jit.site.node, jit.birth and jit.birth.node
    options = tuple((name, each.value) for name, each in jit.options)
    return function.node, function.closure, function.birth, jit.transform.label, options


def _is_tracked(value: Value) -> bool:
    """JAX follows the changes to a ref, and nnx those to its objects."""
    if type(value) is External:
        return value.name.startswith(NNX) or value.name.removesuffix("()") in REF_MAKERS
    return type(value) is Instance and value.cls.traits.stateful


def _is_change(store: Store, earlier: Store | None, writes: list[_Write]) -> bool:
    """Not a store to a known object, which is followed by identity, nor one of the same value."""
    if store.context.compiled or change_in(store) or runs_once(store):
        return False
    written = _written(store)
    if written is None or store.in_place or _varies(store, written):
        return True
    loop = store.context.loop
    rivals = [w.store for w in writes if w.store.context.within(loop)] if loop else []
    if store.frame.function and (earlier is None or earlier.frame is not store.frame):
        return True  # the order of the text says nothing across functions
    return earlier is None or not all(_is_same(store, each) for each in (earlier, *rivals))


def may_be_no_change(history: History) -> bool:
    """One expression on each pass of a loop, or an unrelated function under the same name."""
    change = history.change
    if type(change) is not Store or type(change.node) is not cst.Name:
        return False
    is_looped = change.context.loop is not None and history.first is history.second
    if is_looped and change.source and not _varies(change, change.source):
        return True
    definitions = [
        statement
        for unit in change.frame.unit.module.binders.get(change.node.value, ())
        for statement in piece_of(unit).statements
        if type(statement) is cst.FunctionDef
    ]
    counts = {len(named_parameters(each)) for each in definitions}
    return change.frame.function is None and len(counts) > 1


def _written(store: Store) -> cst.CSTNode | None:
    parent = store.site.parent
    return parent if isinstance(parent, cst.FunctionDef | cst.ClassDef) else store.source


def _is_same(a: Store, b: Store) -> bool:
    ours, theirs = _written(a), _written(b)
    is_same_place = a.node.deep_equals(b.node) and a.part == b.part
    return is_same_place and ours is not None and theirs is not None and ours.deep_equals(theirs)


def _varies(store: Store, written: cst.CSTNode) -> bool:
    """Whether the same text gives another value each time."""
    if not isinstance(written, cst.BaseExpression):
        return False
    names = syntax.free_names(written)
    loops = store.context.loop.chain() if store.context.loop else ()
    if names & syntax.names_in(store.node) or any(names & loop.assigned for loop in loops):
        return True
    calls = filter(None, map(store.frame.calls.get, syntax.walk(written)))
    return any(c.name == "builtins.next" or c.name.startswith(_RANDOM_MODULES) for c in calls)
