"""Which attributes of a class change after construction."""

from collections import defaultdict
from functools import cached_property

import libcst as cst

from flake8_jax.model import flow
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Store, stores_in
from flake8_jax.model.values import NONE, UNKNOWN, Function, Instance, transforms_of
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import sets_up
from flake8_jax.source import syntax
from flake8_jax.source.outline import CONSTRUCTORS


class AttributeChanges:
    def __init__(self, facts: Facts) -> None:
        self._program = facts.program
        self._changes: dict[tuple[Class, str], Store | None] = {}

    def subclasses(self, cls: Class) -> list[Class]:
        return self._descendants.get(cls.node, [])

    @cached_property
    def _descendants(self) -> dict[cst.CSTNode, list[Class]]:
        found: dict[cst.CSTNode, list[Class]] = defaultdict(list)
        for cls in self._program.classes:
            for ancestor in cls.lineage[1:]:
                if ancestor.node is not cls.node:
                    found[ancestor.node].append(cls)
        return found

    def first(self, cls: Class, name: str) -> Store | None:
        if (cls, name) not in self._changes:
            inside = self._program.instances.stores(cls, name, into=True)
            stores = [
                store
                for store in (*inside, *self._outside_stores.get(name, ()))
                if store.instance and store.instance.cls in cls.lineage
            ]
            self._changes[cls, name] = next(filter(self._comes_later, stores), None)
        return self._changes[cls, name]

    @cached_property
    def _outside_stores(self) -> dict[str, list[Store]]:
        found = defaultdict(list)
        for store in self.stores:
            if store.attribute and store.frame.context.tracing is None:
                found[store.attribute].append(store)
        return found

    @cached_property
    def stores(self) -> list[Store]:
        """Every store in the checked file that is not to a plain variable."""
        frames = [f for f in self._program.frames if f.unit.module is self._program.module]
        flows = {id(frame.steps): frame.steps for frame in frames}.values()
        stores = [store for steps in flows for store in stores_in(steps)]
        return [store for store in stores if type(store.node) is not cst.Name]

    def _comes_later(self, store: Store) -> bool:
        if _fills_a_blank(store) or self._only_sets_up(store.frame, set()):
            return False
        if self._completes_construction(store):
            return False
        birth = store.instance.birth if store.instance else None
        if birth and birth.frame.steps is store.frame.steps:
            # Setting up an object just made is part of constructing it.
            if store.context.loop and store.context.loop is not birth.loop:
                return True
            earlier = store.frame.steps[max(store.index - flow.MAX_SEARCH, 0) : store.index]
            return any(_uses(step, store) for step in earlier if type(step) is Call)
        return True

    def _completes_construction(self, store: Store) -> bool:
        """A private or set-up method gives a first value to what the constructor left empty."""
        function, instance = store.frame.function, store.instance
        if not function or not instance or not function.closure.owner:
            return False
        initial = self._program.instances.attributes(instance.object).get(store.attribute or "")
        is_set_up = sets_up(function) or function.name.startswith("_set_")
        return is_set_up and (initial in (None, NONE, UNKNOWN) or type(initial) is Function)

    def _only_sets_up(self, frame: Frame, seen: set[cst.CSTNode]) -> bool:
        """Whether a function runs only during construction, or only while tracing."""
        function = frame.function
        if function is None or function.node in seen:
            return function is not None
        seen.add(function.node)
        if function.name in (*CONSTRUCTORS, "__setstate__") or frame.context.staged:
            return True
        owner = function.closure.owner
        if owner and transforms_of(owner.own(function.name) or UNKNOWN):
            return True
        if owner and _is_getter(function):
            return True  # what a property stores is a cache
        for cls in (owner, *self.subclasses(owner)) if owner else ():
            for definition in cls.definitions:
                if function.name in definition.unit.words:
                    self._program.instances.run_methods(cls, definition)
        runs = self._program.runs[function.node]
        calls = [call for run in runs for call in run.callers]
        calls = [c for c in calls if not c.is_imagined or _builds(c)]
        return bool(calls) and all(
            call.is_imagined or call.context.staged or self._only_sets_up(call.frame, seen)
            for call in calls
        )


def _is_getter(function: Function) -> bool:
    return any(name.endswith("property") for name in syntax.decorator_names(function.node))


def _builds(call: Call) -> bool:
    return type(call.node) is cst.ClassDef


def _uses(call: Call, store: Store) -> bool:
    """Whether a call is handed the object that `store` changes, after its construction."""
    made = store.instance.object if store.instance else None
    values = [argument.value for target in call.targets for argument in target.bound.values()]
    is_construction = type(call.result) is Instance and call.result.object is made
    return not is_construction and any(type(v) is Instance and v.object is made for v in values)


def _fills_a_blank(store: Store) -> bool:
    """`if self.x is None: self.x = ...` runs once."""
    tests = [store.frame.site(guard.test).text for guard in flow.guards_of(store) if guard.test]
    name = store.attribute
    return any(f".{name} is None" in t or ("hasattr" in t and str(name) in t) for t in tests)
