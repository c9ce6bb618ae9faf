"""Where the attributes of an object change after construction, and who runs that code."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Step, Store, stores_in
from flake8_jax.model.signatures import declared_signature
from flake8_jax.model.values import UNKNOWN, Function, Instance, transforms_of
from flake8_jax.queries.classes.first_time import runs_once
from flake8_jax.queries.classes.paths import Path, changed_paths
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax
from flake8_jax.source.outline import CONSTRUCTORS

_BUILDERS = CONSTRUCTORS | {"__setstate__"}


class Change(NamedTuple):
    store: Store
    instance: Instance
    attribute: cst.Attribute  # which the store sets, or starts from

    @property
    def name(self) -> str:
        return self.attribute.attr.value

    @property
    def paths(self) -> list[Path]:
        return changed_paths(self.store, self.attribute)


def change_in(store: Store) -> Change | None:
    """A store seen from the last known object on the way to its target."""
    node = store.node
    while isinstance(node, cst.Attribute | cst.Subscript):
        owner = store.frame.value(node.value)
        if type(node) is cst.Attribute and type(owner) is Instance:
            return Change(store, owner, node)
        node = node.value
    return None


def is_same_object(a: Instance, b: Instance) -> bool:
    """Objects built from equal arguments share their record, but not their birth."""
    return a.object is b.object and not (a.birth and b.birth and a.birth.node is not b.birth.node)


def is_setter(function: Function) -> bool:
    return f"{function.name}.setter" in syntax.decorator_names(function.node)


class AttributeChanges:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._later: dict[tuple[Class, str], list[Change]] = {}
        self._sets_up: dict[cst.CSTNode, bool] = {}

    @cached_property
    def stores(self) -> list[Store]:
        flows = {id(frame.steps): frame.steps for frame in self._facts.frames}.values()
        return [store for steps in flows for store in stores_in(steps)]

    @cached_property
    def by_class(self) -> dict[Class, list[Change]]:
        """Every change, in constructors and traced code too."""
        found = defaultdict(list)
        for store in self.stores:
            if type(store.node) is not cst.Name and (change := change_in(store)):
                found[change.instance.cls].append(change)
        return found

    @cached_property
    def _by_name(self) -> dict[str, dict[Class, list[Change]]]:
        """A base class's method may be seen with one subclass alone, but serves them all."""
        found: dict[str, dict[Class, list[Change]]] = defaultdict(lambda: defaultdict(list))
        for cls, changes in self.by_class.items():
            for change in filter(_is_after_construction, changes):
                owner = change.store.frame.method_of
                is_own = owner and owner is not cls and owner in cls.lineage
                found[change.name][owner if owner and is_own else cls].append(change)
        return found

    def later(self, cls: Class, name: str) -> list[Change]:
        """The changes to an attribute outside constructors, getters and compiled code."""
        if (cls, name) not in self._later:
            here = self._by_name.get(name, {})
            found = [change for each in cls.lineage if here for change in here.get(each, ())]
            if any(each.frame.unit.module is not self._facts.module for each in cls.lineage):
                stores = self._facts.program.instances.stores(cls, name, into=True)
                found += filter(_is_after_construction, filter(None, map(change_in, stores)))
            self._later[cls, name] = list({each.store: each for each in found}.values())
        return self._later[cls, name]

    def callers(self, frame: Frame) -> list[Step]:
        """The steps that run this frame. Writing a property runs its setter."""
        function = frame.function
        owner = function.closure.owner if function else None
        if function is None or owner is None or not is_setter(function):
            return list(frame.real_callers)
        return [
            store
            for store in self._attribute_stores.get(function.name, ())
            if store.owner is UNKNOWN or (store.instance and owner in store.instance.cls.lineage)
        ]

    def possible_callers(self, function: Function) -> list[Step]:
        """With any arguments, and on objects whose class cannot be seen."""
        runs = self._facts.program.runs.get(function.node, ())
        found = dict.fromkeys(step for run in runs for step in self.callers(run))
        unresolved = self._unresolved.get(function.name, ()) if function.closure.owner else ()
        signature = declared_signature(function.node).without(1)
        found.update((each, None) for each in unresolved if signature.accepts(each.arguments))
        # A method often calls its namesake on an object that it wraps.
        return [each for each in found if each.frame not in runs]

    @cached_property
    def _attribute_stores(self) -> dict[str, list[Store]]:
        found = defaultdict(list)
        for store in self.stores:
            if type(store.node) is cst.Attribute and not store.in_place:
                found[store.node.attr.value].append(store)
        return found

    @cached_property
    def _unresolved(self) -> dict[str, list[Call]]:
        found = defaultdict(list)
        for frame in self._facts.frames:
            for call in frame.calls.values():
                if call.callee is UNKNOWN and call.receiver:
                    found[call.method_name].append(call)
        return found

    def only_sets_up(self, step: Step) -> bool:
        """Whether a step runs only once, during construction, or while tracing."""
        function = step.frame.function
        if step.context.compiled or runs_once(step):
            return True
        if function is None:
            return False
        if function.node not in self._sets_up:
            self._sets_up[function.node] = True
            if function.name not in _BUILDERS and not _runs_by_itself(function):
                callers = self.possible_callers(function)
                self._sets_up[function.node] = bool(callers) and all(
                    map(self.only_sets_up, callers)
                )
        return self._sets_up[function.node]


def _is_after_construction(change: Change) -> bool:
    store = change.store
    function = store.frame.function
    if store.context.compiled or change.instance.level is not None:
        return False
    if function is None:
        return True
    is_on_self = next(iter(store.frame.parameters.values()), None) is change.instance
    return not (function.name in _BUILDERS and is_on_self) and not _runs_by_itself(function)


def _runs_by_itself(function: Function) -> bool:
    """A transformed method stores only while it is traced, and what a getter stores is a cache."""
    owner = function.closure.owner
    if owner is None:
        return False
    is_getter = any(name.endswith("property") for name in syntax.decorator_names(function.node))
    return is_getter or bool(transforms_of(owner.own(function.name) or UNKNOWN))
