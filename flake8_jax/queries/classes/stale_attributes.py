"""Attributes that jitted code has compiled in, and the signs that they change afterwards."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.state import CLEAR_CACHES
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Step, Store, stores_in
from flake8_jax.model.values import (
    NONE,
    Const,
    Container,
    Function,
    Instance,
    Method,
    Transformed,
    Value,
    parts_of,
    transforms_of,
)
from flake8_jax.queries import frequency, guards
from flake8_jax.queries.classes import paths
from flake8_jax.queries.classes.attribute_changes import AttributeChanges, Change, is_same_object
from flake8_jax.queries.classes.call_order import CallOrder, History, JitCalls
from flake8_jax.queries.classes.first_time import conditions, runs_once
from flake8_jax.queries.classes.jitted_methods import jitted_method
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax
from flake8_jax.source.outline import CONSTRUCTORS
from flake8_jax.source.piece import Site


class AttributeRead(NamedTuple):
    instance: Instance
    node: cst.Attribute
    frame: Frame


class Stale(NamedTuple):
    read: Site
    change: Change
    history: History | None = None  # a call before the change and a call after it
    is_likely: bool = True  # False if nothing shows that the change follows a call


def attribute_reads(frames: list[Frame]) -> list[AttributeRead]:
    """What tracing reads from objects that are older than the trace, and not traced."""
    return [
        AttributeRead(instance, node, frame)
        for frame in frames
        for instance, node in (frame.attribute_reads if frame.context.compiled else ())
        if instance.level is None and not instance.object.depth
    ]


def _class_held_by(jit: Transformed) -> Class | None:
    """The class of the object that a jitted bound method, or a closure in a method, holds."""
    inner: Value = jit
    while type(inner) is not Method and hasattr(inner, "function"):
        inner = inner.function
    if type(inner) is Method and type(inner.receiver) is Instance:
        cls = inner.receiver.cls
        return None if jit.transform.keeps_methods and cls.is_pytree else cls
    return inner.closure.method_of if type(inner) is Function else None


class StaleAttributes:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._changes = facts[AttributeChanges]
        self._found: dict[tuple[cst.CSTNode, Class | None], Stale | None] = {}

    def holder(self, jit: Transformed) -> Class | None:
        """The class whose instance a jit holds on to: as static self, bound, or in a closure."""
        makers = self._facts[JitCalls].makers.get(jit.site.node)
        if makers and makers[0].frame.owner:
            method = jitted_method(makers[0])
            return method.cls if method and method.is_static else None
        return _class_held_by(jit) if makers and not jit.transform.lifts_modules else None

    def of(self, jit: Transformed, cls: Class | None) -> Stale | None:
        """The best evidence against a jit that holds a `cls`. Without one, only order counts."""
        key = (jit.site.node, cls)
        if key not in self._found:
            best = None
            for stale in self._candidates(jit, cls):
                if best is None or _strength(stale) > _strength(best):
                    best = stale
                if stale.history:
                    break
            self._found[key] = best
        return self._found[key]

    def _candidates(self, jit: Transformed, cls: Class | None) -> Iterator[Stale]:
        by_name: dict[tuple[Class, str], list[AttributeRead]] = defaultdict(list)
        for read in attribute_reads(self._facts.program.traced_by(jit)):
            by_name[read.instance.cls, read.node.attr.value].append(read)
        for (owner, name), reads in by_name.items():
            changes = self._changes.later(owner, name)
            if not changes or (cls is None and owner.traits.stateful):
                continue
            made = [r for r in reads if not guards.is_an_unused_default(r.frame, r.node)]
            parts = [(read, p) for read in made for p in paths.readings(read.frame, read.node)]
            for change in changes:
                changed = change.paths
                seen = [(r, p) for r, p in parts if any(paths.overlaps(p.path, c) for c in changed)]
                if not seen or runs_once(change.store) or self._rebuilds(change, jit):
                    continue
                site = seen[0][1].site
                histories = self._histories(jit, cls, change, [read for read, _ in seen])
                if histories and histories[0].second:
                    yield Stale(site, change, histories[0])
                elif cls and self._lasts(jit) and not self._is_construction(change):
                    if not any(self._is_part_of(cls, read) for read, _ in seen):
                        continue
                    is_likely = self._has_sign(change, cls, is_after_a_call=bool(histories))
                    yield Stale(site, change, None, is_likely)

    def _histories(
        self, jit: Transformed, cls: Class | None, change: Change, reads: list[AttributeRead]
    ) -> list[History]:
        jits, store = self._facts[JitCalls], change.store
        # A setter runs on any instance, so each write of the property stands for it.
        writes = [each for each in self._changes.callers(store.frame) if type(each) is Store]
        targets = [
            (each, each.instance) for each in writes if each.instance and not runs_once(each)
        ]
        found: list[History] = []
        for write, instance in targets or [(store, change.instance)]:
            frames = {read.frame for read in reads if is_same_object(read.instance, instance)}
            calls = [
                call
                for call, _ in (jits.calls.get(jit.site.node, ()) if frames else ())
                if not _is_on_a_twin(call, instance)
                and not frames.isdisjoint(call.frames_reached())
            ]
            if not calls:
                continue
            birth = instance.birth
            made = (
                [birth.frame.calls[birth.node]] if birth and birth.node in birth.frame.calls else []
            )
            resets = [*jits.clears, *made, *self._renewals(jit)]
            order = CallOrder(calls, [write], resets, self._repeated_callers)
            is_steady = type(write.value) is Const and type(write.site.parent) is not cst.AugAssign
            found += order.histories(self._may_run_again if cls and not is_steady else None)
        return sorted(found, key=lambda each: each.second is None)

    def _renewals(self, jit: Transformed) -> list[Call]:
        """Jitting a plain function again finds the old program, unless it was defined again too."""
        function = jit.function
        if type(function) is Function and function.closure.function is None:
            return []
        return self._facts[JitCalls].makers.get(jit.site.node, [])

    def _repeated_callers(self, frame: Frame) -> list[Step]:
        return [call for call in frame.real_callers if not runs_once(call)]

    def _may_run_again(self, frame: Frame) -> bool:
        function = frame.function
        if function is None or function.closure.owner is None or frequency.sets_up(function):
            return False
        return not self._changes.only_sets_up(frame.steps[0])

    def _is_part_of(self, cls: Class, read: AttributeRead) -> bool:
        """Whether what is read belongs to the class, or to an object that its instances hold."""
        node: cst.CSTNode = read.node
        while isinstance(node, cst.Attribute | cst.Subscript):
            owner = read.frame.value(node := node.value)
            if type(owner) is Instance and cls in owner.cls.lineage:
                return True
        instances = self._facts.program.instances
        held = dict.fromkeys([cls.generic, *instances.made_of(cls)])
        values = [value for made in held for value in instances.attributes(made).values()]
        for value in values:
            if type(value) is Container:
                values += parts_of(value)
            elif type(value) is Instance and value.object not in held:
                held[value.object] = None
                values += instances.attributes(value.object).values()
        return read.instance.object in held

    def _is_construction(self, change: Change) -> bool:
        """A constructor's own helper, or code that sets up an object that it has just made."""
        function, birth = change.store.frame.function, change.instance.birth
        if function and frequency.sets_up(function) and not self._overwrites(change):
            return True
        if function and self._changes.only_sets_up(change.store):
            return function.name.startswith("_") or frequency.sets_up(function)
        return (
            birth is not None and birth.frame is change.store.frame and bool(birth.frame.function)
        )

    def is_plain_to_its_module(self, stale: Stale, cls: Class) -> bool:
        """Whether the module that holds a change has reason enough to report it."""
        return self._has_sign(stale.change, cls, is_after_a_call=True)

    def _has_sign(self, change: Change, cls: Class, *, is_after_a_call: bool) -> bool:
        """Whether a change is likely to come between two calls that are not both in sight."""
        store = change.store
        function = store.frame.function
        if function is None or self._changes.only_sets_up(store) or frequency.is_test(store.frame):
            return False
        callers = self._changes.possible_callers(function)
        if callers and not is_after_a_call and all(map(self._precedes_use, callers)):
            return False
        if self._builds_on_old_value(change):
            return True
        owner = function.closure.owner
        if owner is None or frequency.sets_up(function) or not self._overwrites(change):
            return False
        # Any object that the class holds may have a setter, but not every one is used.
        is_own = owner in cls.lineage or cls in owner.lineage
        return self._is_public(function, set()) and (is_own or bool(callers))

    def _precedes_use(self, step: Step) -> bool:
        """Whether it acts on an object that the same code made, so that its calls are in sight."""
        receiver = step.receiver if type(step) is Call else getattr(step.node, "value", None)
        birth = getattr(step.frame.value(receiver), "birth", None)
        is_local = birth is not None and birth.frame.steps is step.frame.steps
        return is_local or self._changes.only_sets_up(step)

    def _is_public(self, function: Function, seen: set[cst.CSTNode]) -> bool:
        """Whether its users can run it, perhaps through another method."""
        seen.add(function.node)
        if not function.name.startswith("_") or function.name.endswith("__"):
            return not frequency.sets_up(function) and function.name not in CONSTRUCTORS
        callers = [each.frame.function for each in self._changes.possible_callers(function)]
        return any(
            each and each.node not in seen and self._is_public(each, seen) for each in callers
        )

    def _overwrites(self, change: Change) -> bool:
        """A None that the constructor left is only waiting to be filled."""
        instances, cls = self._facts.program.instances, change.instance.cls
        initial = instances.attributes(instances.generic(cls).object).get(change.name)
        return (initial or cls.lookup(change.name) or NONE) != NONE

    def _builds_on_old_value(self, change: Change) -> bool:
        store = change.store
        if type(store.site.parent) is cst.AugAssign:
            return True
        reads = {n for _, n in store.frame.attribute_reads if n.attr.value == change.name}
        sources = [store.source] if store.source else []
        for source in sources:
            for node in syntax.walk(source):
                if node in reads and any(paths.readings(store.frame, node, hops=0)):
                    return True
                if type(node) is cst.Name and len(sources) < 8:
                    earlier = self._facts[Definitions].last_store(store, (node.value,))
                    if earlier and earlier.source and earlier.source not in sources:
                        sources.append(earlier.source)
        return False

    def _lasts(self, jit: Transformed) -> bool:
        """Whether it is made once and kept, rather than for each run of a method that calls it."""
        makers = self._facts[JitCalls].makers.get(jit.site.node, ())
        if all(each.frame.function is None for each in makers):
            return True
        if jit.site.node not in self._stored_jits:
            return False
        users = {call.frame for call, _ in self._facts[JitCalls].calls.get(jit.site.node, ())}
        return not any(
            step.frame in users
            and not any(conditions(step))
            and not self._changes.only_sets_up(step)
            for step in self._making(jit)
        )

    @cached_property
    def _stored_jits(self) -> set[cst.CSTNode]:
        stores = [each for each in self._changes.stores if type(each.node) is not cst.Name]
        return {each.site.node for store in stores for each in transforms_of(store.value)}

    def _making(self, jit: Transformed) -> list[Call]:
        """The calls that make a jit, directly or not."""
        found = list(self._facts[JitCalls].makers.get(jit.site.node, ()))
        seen: set[Frame] = set()
        for call in found:
            if call.frame not in seen:
                seen.add(call.frame)
                found += call.frame.real_callers
        return found

    def _rebuilds(self, change: Change, jit: Transformed) -> bool:
        """Whether the function that makes a change also jits again, or arranges for that."""
        store = change.store
        if store.frame.function is None:
            return False
        making = [call for call in self._making(jit) if call.frame.function]
        flags = {
            node.attr.value
            for call in making
            for test, _ in conditions(call)
            for node in syntax.walk(test)
            if type(node) is cst.Attribute
        }
        renewals = {*making, *self._facts[JitCalls].clears}

        def renews(step: Step) -> bool:
            if not step.frame.function:
                return False
            calls = [
                call
                for call in step.frame.calls.values()
                if call.index > step.index or call.name == CLEAR_CACHES or call is step
            ]
            frames = [
                each for call in calls if not call.crossings for each in call.frames_reached()
            ]
            stores = [each for frame in (step.frame, *frames) for each in stores_in(frame.steps)]
            calls += [call for frame in frames for call in frame.calls.values()]
            is_jitted_again = any(call in renewals and not runs_once(call) for call in calls)
            return is_jitted_again or any(each.attribute in flags for each in stores)

        callers = self._changes.possible_callers(store.frame.function)
        later = [each for each in callers if not self._changes.only_sets_up(each)]
        return renews(store) or (bool(later) and all(map(renews, later)))


def _is_on_a_twin(call: Call, instance: Instance) -> bool:
    """Whether a jit that an object holds is taken from another, built from equal arguments."""
    owner = call.frame.value(call.receiver)
    is_alike = type(owner) is Instance and owner.object is instance.object
    return type(owner) is Instance and is_alike and not is_same_object(owner, instance)


def _strength(stale: Stale) -> tuple[bool, bool]:
    return stale.history is not None, stale.is_likely
