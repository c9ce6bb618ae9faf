"""Whether a tracer that traced code stores is still there when the trace ends, and can be seen."""

from collections.abc import Iterator

import libcst as cst

from flake8_jax.dataflow import calls, conditions, effects, origins, uses
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.effects import Write
from flake8_jax.dataflow.graph import Assignment, Mention
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Key, Node, Slot, Variable, is_from_outside
from flake8_jax.dataflow.uses import UseKind
from flake8_jax.dataflow.variables import frames_in_scope, variable_of
from flake8_jax.library.state import EMPTYING_METHODS
from flake8_jax.model.frames import Context, Frame, Role, Step, Store, stores_in
from flake8_jax.model.values import (
    Container,
    Instance,
    Level,
    Value,
    is_active,
    is_plain,
    level_of,
    parts_of,
)
from flake8_jax.queries.facts import Facts

_Slot = Key | Variable | Slot


def escaping(frame: Frame, target: cst.CSTNode | None) -> Assignment | None:
    """The store to a target, if it puts a tracer in something that is older than the trace."""
    store = _stores(frame).get(target) if target else None
    if store is None:
        return None
    value, context, call = store.value, store.context, store.mutator
    if call:
        is_adding = call.method_name not in EMPTYING_METHODS
        value = Container("tuple", tuple(call.arguments.values()) if is_adding else ())
    elif type(store.whole) is cst.AugAssign:
        value = frame.value(store.whole.value)
    if not _holds_a_tracer(value, context):
        return None
    if type(target) is cst.Name and not call:
        scope = variable_of(frame, target.value).scope
        depth = scope.context.depth if isinstance(scope, Frame) else 0
        outlives = target.value in frame.outer_names and _is_newer(value, depth, context)
    else:
        outlives = _outlives(store.owner, value, context)
    return graph_of(frame).assignments.get(store) if outlives else None


@memoised()
def _stores(frame: Frame) -> dict[cst.CSTNode, Store]:
    return {store.node: store for store in stores_in(frame.steps)}


def _holds_a_tracer(value: Value, context: Context) -> bool:
    """Also an object that was built during the trace, from traced values."""
    if level_of(value) > Level.CONCRETE:
        return True
    made = [value] if type(value) is not Container else parts_of(value)
    return any(
        type(each) is Instance
        and each.object.depth >= context.depth > 0
        and any(map(level_of, each.object.attributes.values()))
        for each in made
    )


def _outlives(owner: Value, stored: Value, context: Context) -> bool:
    """Whether a container or an object was there before the trace that made `stored`."""
    if type(owner) is Container:
        return owner.depth is not None and _is_newer(stored, owner.depth, context)
    if type(owner) is not Instance or owner.level is not None:
        return False
    cls = owner.cls
    if not cls.is_fully_known or cls.traits.stateful or cls.defines("__setitem__"):
        return False
    return _is_newer(stored, owner.object.depth, context) and not cls.defines("__setattr__")


def _is_newer(stored: Value, depth: int, context: Context) -> bool:
    """Inside jit, grad and vmap wrap only what depends on their own arguments."""
    staged_at = context.tracing.staged_at if context.tracing else 0
    return depth < context.depth and (depth < staged_at or not staged_at or is_active(stored))


def is_cleared(stored: Assignment) -> bool:
    """Whether the trace always goes on to take the tracer out, or to put the old value back."""
    return bool(_is_cleared_after(stored.store, stored.owner, stored.key))


@memoised(meanwhile=False)
def _is_cleared_after(step: Step, owner: Node | None, key: _Slot) -> bool:
    later = [w for w in effects.writes(step.frame.steps[step.index + 1 :]) if _is_to(w, owner, key)]
    if later:
        last = later[-1]
        needs = conditions.path_through(last.via, last.store)
        return _clears(last) and conditions.implies(conditions.path(step), needs)
    callers = step.frame.real_callers
    return bool(callers) and all(
        call.context.tracing and _is_cleared_after(call, owner and calls.inline(owner, call), key)
        for call in callers
    )


def _is_to(write: Write, owner: Node | None, key: _Slot) -> bool:
    if write.key != key or owner is None or write.owner is None:
        return write.key == key
    return not set(origins.containers(owner)).isdisjoint(origins.containers(write.owner))


def _clears(write: Write) -> bool:
    if call := write.store.mutator:
        return call.method_name in EMPTYING_METHODS
    value = origins.resolve(write.value)
    is_old = is_from_outside(value) and not level_of(value.value)
    return is_old or is_plain(write.store.value)


def is_returned(stored: Assignment) -> bool:
    """Whether the function that stores a value returns it too."""
    found = uses.uses(stored.value)
    return any(use.kind is UseKind.RETURNED and not use.via for use in found)


def is_scratch(facts: Facts, stored: Assignment) -> bool:
    """Whether a place is read, but only ever after the same trace has written it."""
    if stored.store.in_place or type(stored.store.whole) is cst.AugAssign:
        return False
    reads = list(_reads(facts, stored))
    return bool(reads) and all(
        _follows_a_write(each.step, each.node if is_container else each.owner, stored.key)
        for each, is_container in reads
    )


def _reads(facts: Facts, stored: Assignment) -> Iterator[tuple[Mention, bool]]:
    """The reads of a store's target, or else those of the container that its target is in."""
    store, key = stored.store, stored.key
    is_item = type(store.node) is cst.Subscript
    if type(store.node) is cst.Subscript:
        mentions = graph_of(store.frame).mentions
        key = next((m.key for m in mentions if m.syntax is store.node.value), Slot.ANY)
    if isinstance(key, Variable):
        frames = frames_in_scope(store.frame, key)
    else:
        frames = [each for each in facts.frames if key in each.unit.words and each.steps]
    for graph in dict.fromkeys(graph_of(each) for each in frames if _may_run(facts, each)):
        targets = {s.node if s.in_place else getattr(s.node, "value", 0) for s in graph.assignments}
        for each in graph.mentions:
            if each.key == key and not (is_item and each.syntax in targets):
                yield each, is_item


def _may_run(facts: Facts, frame: Frame) -> bool:
    """Not a run on the host that is only imagined, of a function that is seen to be traced."""
    if frame.function is None or frame.context.tracing or frame.real_callers:
        return True
    return not any(run.context.tracing for run in facts.program.runs[frame.function.node])


@memoised(meanwhile=True)
def _follows_a_write(step: Step, owner: Node | None, key: _Slot) -> bool:
    """Whether every path from the start of the trace to the end of a step writes a place."""
    if not step.context.tracing:
        return False
    held = conditions.path(step)
    for write in effects.writes(step.frame.steps[: step.index + 1]):
        is_set = _is_to(write, owner, key) and not write.store.in_place
        if is_set and conditions.implies(held, conditions.path_through(write.via, write.store)):
            return True
    callers = step.frame.real_callers
    if any(each.role is Role.LOOP_BODY for call in callers for each in call.targets):
        return False  # it is meant to see what the pass before has stored
    return bool(callers) and all(
        _follows_a_write(call.frame.steps[call.index - 1], owner and calls.inline(owner, call), key)
        for call in callers
    )
