"""A call of a jitted function, then a store to something that it read, then a call again.

Such a **history** may be in sight, on one path or in one loop. Or users of a class may bring it
about: a public method makes the store after a call, or nothing in sight calls that method, so it
may run at any time. A **reset** in between makes the next call trace afresh: a new function or
object, or a cleared cache.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import filterfalse, islice, product
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import conditions, origins, stacks
from flake8_jax.dataflow.nodes import Variable, is_from_outside
from flake8_jax.dataflow.stacks import ByStart, Stack, Stretch
from flake8_jax.dataflow.variation import Variance, difference
from flake8_jax.limits import MAX_CALLS_COMPARED
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Step
from flake8_jax.model.values import (
    NONE,
    Descriptor,
    Function,
    Instance,
    Transformed,
    is_unknown,
    transforms_of,
)
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.staleness.captures import Capture, Captures
from flake8_jax.queries.staleness.changes import (
    BUILDERS,
    Changes,
    HostStore,
    builds,
    difference_since_call,
    is_same_object,
    is_setter,
)
from flake8_jax.queries.staleness.jits import Jits, retraces
from flake8_jax.source.piece import Site


class Stale(NamedTuple):
    jit: Transformed
    read: Site
    change: HostStore
    is_likely: bool  # False if the store may never follow a call, or may store the same value
    store: Stack
    second: Stack = ()  # the call that follows the store, if it is in sight


class Histories:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._jits = facts[Jits]
        self._of_self: dict[cst.CSTNode, Stale | None] = {}

    def of_captures(self) -> list[Stale]:
        """What goes stale in sight, apart from the attributes of an object that holds the jit."""
        return [stale for (_, is_of_self), stale in self._in_sight.items() if not is_of_self]

    def of_self(self, jit: Transformed) -> Stale | None:
        """The best evidence that a jit misses a change to the object that it holds."""
        node = jit.site.node
        if node not in self._of_self:
            cls = self._jits.holder(jit)
            seen = self._in_sight.get((node, True)) if cls else None
            self._of_self[node] = seen or (_best(self._by_users(jit, cls)) if cls else None)
        return self._of_self[node]

    @cached_property
    def _in_sight(self) -> dict[tuple[cst.CSTNode, bool], Stale]:
        found: dict[tuple[cst.CSTNode, bool], Stale] = {}
        for calls in self._jits.sharing_a_cache():
            first = next(iter(calls.values()))
            is_held = self._jits.holder(first) is not None
            groups: dict[bool, list[tuple[Capture, list[Call]]]] = {False: [], True: []}
            for capture, readers in self._readers(calls):
                groups[is_held and type(capture.root) is Instance].append((capture, readers))
            for is_of_self, group in groups.items():
                histories = (h for each in group for h in self._histories(calls, *each))
                if stale := _best(histories):
                    found.setdefault((stale.jit.site.node, is_of_self), stale)
        return found

    def _readers(self, calls: Iterable[Call]) -> Iterable[tuple[Capture, list[Call]]]:
        """Each store to something that these calls compile in, with the calls that do."""
        found: dict[HostStore, tuple[Capture, list[Call]]] = {}
        for call in calls:
            for target in call.targets:
                for capture in self._facts[Captures].under(target.frame):
                    for change in self._as_written(capture.change):
                        if _is_same_root(written := capture._replace(change=change), call):
                            found.setdefault(change, (written, []))[1].append(call)
        return found.values()

    def _as_written(self, change: HostStore) -> list[HostStore]:
        """A setter's store happens wherever its property is assigned."""
        function, root = change.store.frame.function, change.place.root
        if function is None or type(root) is not Instance or not is_setter(function):
            return [change]
        return [
            HostStore(store, change.place._replace(root=store.owner))
            for store in self._facts[Changes].attribute_stores.get(function.name, ())
            if type(store.owner) is Instance and root.cls in store.owner.cls.lineage
        ] or [change]

    def _histories(
        self, jits: dict[Call, Transformed], capture: Capture, readers: list[Call]
    ) -> Iterator[Stale]:
        change = capture.change
        calls = stacks.by_start(readers)
        for store in stacks.stacks_to(change.store):
            here = calls.get(stacks.start_of(store), [])
            before = [
                stretch for call in reversed(here) if (stretch := stacks.stretch(call, store))
            ]
            after = (
                [stretch for call in here if (stretch := stacks.stretch(store, call))]
                if before
                else []
            )
            if not after or _is_set_up(store, change):
                continue
            resets = self._resets(jits[readers[0]], change).get(stacks.start_of(store), [])
            for early, late in product(_nearest(before, resets), _nearest(after, resets)):
                second = late.end[-1]
                if type(second) is Call and not retraces(early.start, late.end, [early, late]):
                    differs = difference_since_call(self._facts[Changes], change, early)
                    if differs is not Variance.SAME:
                        is_likely = differs is Variance.VARIES
                        yield Stale(jits[second], capture.read, change, is_likely, store, late.end)

    def _resets(self, jit: Transformed, change: HostStore) -> ByStart:
        renewals, root = self._jits.renewals(jit), change.place.root
        steps: list[Step] = [*self._jits.clears, *renewals, *self._flag_stores(renewals)]
        if isinstance(root, Variable):
            steps += root.scope.steps[:1] if isinstance(root.scope, Frame) else []
        elif root.birth and (made := root.birth.frame.calls.get(root.birth.node)):
            steps.append(made)
        found = stacks.by_start(steps).items()
        return {start: [s for s in each if not _runs_once(s)] for start, each in found}

    def _flag_stores(self, renewals: list[Step]) -> Iterator[Step]:
        """The stores to `ready`, where `if not self.ready:` leads to a new jit."""
        steps = {step: None for each in renewals for s in stacks.stacks_to(each) for step in s}
        for condition in (each for step in steps for each in conditions.path(step)):
            for operand in condition.operands:
                for node in origins.derivation(operand, lambda each: each.key is None):
                    yield from self._facts[Changes].attribute_stores.get(str(node.key), ())

    def _by_users(self, jit: Transformed, cls: Class) -> Iterator[Stale]:
        """The stores that code out of sight may bring about between two calls."""
        tops = self._facts.program.traces.get(jit.site.node, ())
        captures = [each for top in tops for each in self._facts[Captures].under(top)]
        related = {each.change: each for each in reversed(captures) if _may_be_same_root(each)}
        if not related or not self._is_kept(jit):
            return
        calls = stacks.by_start(self._jits.calls.get(jit.site.node, ()))
        for capture in reversed(related.values()):
            for change in filterfalse(self._restores, self._as_written(capture.change)):
                resets = self._resets(jit, change)
                if calls and all(_follows_a_reset(each, resets) for each in _roots(calls)):
                    return
                for store in stacks.stacks_to(change.store):
                    start = stacks.start_of(store)
                    follows = any(stacks.precedes(call, store) for call in calls.get(start, ()))
                    may_follow = follows or self._is_uncalled(start)
                    if may_follow and not resets.get(start) and not _is_set_up(store, change):
                        is_own = start.method_of is cls or _builds_on_old_value(change)
                        is_new = follows or (is_own and self._overwrites(change))
                        is_likely = is_new and self._is_public(start, cls)
                        yield Stale(jit, capture.read, change, is_likely, store)

    def _is_kept(self, jit: Transformed) -> bool:
        """Whether a jit outlives the code that makes it: in a class, or in an attribute."""
        makers = self._jits.makers[jit.site.node]
        return jit.site.node in self._stored_jits or not any(m.frame.function for m in makers)

    @cached_property
    def _stored_jits(self) -> set[cst.CSTNode]:
        stores = [s for each in self._facts[Changes].attribute_stores.values() for s in each]
        return {each.site.node for store in stores for each in transforms_of(store.value)}

    def _is_uncalled(self, frame: Frame) -> bool:
        """Whether only code out of sight runs a function, and not for a trace."""
        function = frame.function
        if function is None:
            return False
        if frame.unit.module is not self._facts.module and (cls := function.closure.owner):
            # Of another file's methods, only some were run, so a mention counts as a call.
            units = [d.unit for each in cls.lineage for d in each.definitions]
            if any(function.name in unit.words for unit in units if unit is not frame.unit):
                return False
        runs = self._facts.program.runs[function.node]
        return not any(run.real_callers or run.context.tracing for run in runs)

    def _is_public(self, frame: Frame, cls: Class) -> bool:
        """Whether this is a method that users of the class may call at any time."""
        function = frame.function
        owner = function.closure.owner if function else None
        if function is None or owner is None or not (owner in cls.lineage or cls in owner.lineage):
            return False
        name = function.name
        if name in BUILDERS or (name.startswith("_") and not name.endswith("__")):
            return False
        member = owner.own(name)
        is_getter = type(member) is Descriptor and not is_setter(function)
        return not is_getter and not self._is_called_by_constructors(function)

    def _is_called_by_constructors(self, method: Function) -> bool:
        """Whether constructors, and they alone, call a method of its name on unknown objects."""
        callers = self._unresolved.get(method.name, set()) - {method.name}
        return bool(callers) and callers <= BUILDERS

    @cached_property
    def _unresolved(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for call in self._facts.calls:
            if is_unknown(call.callee) and call.receiver:
                caller = call.frame.function.name if call.frame.function else ""
                found.setdefault(call.method_name, set()).add(caller)
        return found

    def _overwrites(self, change: HostStore) -> bool:
        """Whether the object starts with a value there. A None is only waiting to be filled."""
        root, path = change.place
        assert type(root) is Instance
        name, initial = str(path[0]), self._facts.program.instances.attributes(root.object)
        return (initial.get(name) or root.cls.lookup(name) or NONE) != NONE

    def _restores(self, change: HostStore) -> bool:
        """Whether it stores what the constructor did."""
        stores = self._facts[Changes].to(change.place)
        first = [each.value for each in stores if builds(each.store.frame, change.place.root)]
        new = change.value
        return any(old and new and difference(old, new) is Variance.SAME for old in first)


def _best(histories: Iterable[Stale]) -> Stale | None:
    """The first that is likely, or else the first."""
    best = None
    for stale in histories:
        if stale.is_likely:
            return stale
        best = best or stale
    return best


def _is_same_root(capture: Capture, call: Call) -> bool:
    """Whether the store is to the very object that this call reads."""
    read, changed = capture.root, capture.change.place.root
    if type(read) is not Instance or type(changed) is not Instance:
        return True
    # A jit that a constructor makes is shared, in this analysis, by objects that are built alike.
    receiver = call.frame.value(call.receiver)
    if type(receiver) is Instance and receiver.object is read.object:
        read = receiver
    return is_same_object(read, changed)


def _may_be_same_root(capture: Capture) -> bool:
    read, (store, (changed, _)) = capture.root, capture.change
    if type(read) is not Instance or type(changed) is not Instance:
        return False
    if not (read.object.is_generic or changed.object.is_generic):
        return is_same_object(read, changed)
    owner = store.frame.method_of
    return (owner if owner in changed.cls.lineage else changed.cls) in read.cls.lineage


def _builds_on_old_value(change: HostStore) -> bool:
    value, key = change.value, change.place.path[-1]
    sources = origins.derivation(value, lambda node: not is_from_outside(node)) if value else ()
    return any(node.key == key for node in sources)


def _nearest(stretches: list[Stretch], resets: list[Stack]) -> list[Stretch]:
    """The first few without a reset, and those that go round no loop first."""
    ranked = sorted(stretches, key=lambda stretch: stretch.loop is not None)
    kept = (stretch for stretch in ranked if not any(map(stretch.holds, resets)))
    return list(islice(kept, MAX_CALLS_COMPARED))


def _roots(calls: ByStart) -> list[Stack]:
    return [stack for start, each in calls.items() if not start.real_callers for stack in each]


def _follows_a_reset(call: Stack, resets: ByStart) -> bool:
    """Whether a method makes the jit afresh each time that it runs, before it calls it."""
    start = stacks.start_of(call)
    if start.function is None or start.function.closure.owner is None:
        return False
    return any(stacks.precedes(each, call) for each in resets.get(start, ()))


def _runs_once(stack: Stack) -> bool:
    return any(map(conditions.first_time_only, stack))


def _is_set_up(store: Stack, change: HostStore) -> bool:
    """Whether a store is part of building its object, or fills it in on first use."""
    return any(builds(step.frame, change.place.root) for step in store) or _runs_once(store)
