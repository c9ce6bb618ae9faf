"""The keys that a function returns or stores, or a script leaves, for someone else to use."""

from collections.abc import Iterator

import libcst as cst

from flake8_jax.dataflow import effects, origins, records, uses
from flake8_jax.dataflow.building import graph_of, written_as
from flake8_jax.dataflow.graph import Assignment
from flake8_jax.dataflow.nodes import (
    Label,
    Node,
    Op,
    Slot,
    Variable,
    is_from_outside,
    root_and_path,
)
from flake8_jax.model.frames import Call, Frame, Step
from flake8_jax.model.values import Array, Callable, Const, Scalar, Value
from flake8_jax.queries.keys.consumers import Consumer, Usage
from flake8_jax.queries.keys.key_uses import KeyUse, KeyUses

# The labels of a key that is kept as it is, and of one that is a field of the state that is kept.
ALONE, IN_STATE = "alone", "in state"


def kept_keys(key_uses: KeyUses, frame: Frame) -> Iterator[KeyUse]:
    """Each of them that shares its root with a key that the frame uses."""
    roots = dict.fromkeys(use.lineage.root for use in key_uses.of(frame))
    fields = [each for each in roots if type(each.key) is str and is_from_outside(each)]

    def kept(key: Node, written: cst.CSTNode, step: Step, label: str = ALONE) -> list[KeyUse]:
        if _is_no_key(key.value):
            return []
        node = Node(Op.UNKNOWN, (step.frame, written), step, inputs=(key,), labels=(label,))
        placed = key_uses.placed(Consumer(node, (label,), Usage.KEEP))
        return [use for use in placed if use.lineage.root in roots]

    for step, result in graph_of(frame).returns.items():
        for part, written in _parts(result, step.node, step):
            yield from kept(part, written, step)
            for field in (each for each in fields if _holds(part, each, step)):
                yield from kept(field, written, step, IN_STATE)
    for assignment in _last_stores(frame):
        store, whole = assignment.store, assignment.store.whole
        statement = whole if isinstance(whole, cst.CSTNode) else store.node
        parts = _parts(assignment.value, statement, store)
        found = [use for part, written in parts for use in kept(part, written, store)]
        if found and _is_left(assignment):
            yield from found


def _is_no_key(value: Value) -> bool:
    """A test that spares following a value to where it was made."""
    if type(value) is Array:
        return value.dtype.kind in ("float", "bool")
    return isinstance(value, Const | Scalar | Callable)


def _parts(node: Node, written: cst.CSTNode, step: Step) -> Iterator[tuple[Node, cst.CSTNode]]:
    """A value and, if it is a record, all that it holds at a step; each with its expression."""
    queue, seen = [(node, written)], {node}
    for whole, expression in queue:
        yield whole, expression
        parts: dict[Label, tuple[Node, Node]] = {}
        record: Node | None = whole
        while record and (own := dict(records.parts_of(record) or ())):
            parts = {label: (part, record) for label, part in own.items()} | parts
            record = own.get(Slot.BASE)
        for label, (part, holder) in parts.items():
            held = graph_of(step.frame).part(whole, label, part, step.index)
            if label is not Slot.BASE and held not in seen and held.op is not Op.CONSTANT:
                seen.add(held)
                own_expression = written_as(part, holder) if held is part else None
                queue.append((held, own_expression or expression))


def _holds(state: Node, field: Node, step: Step) -> bool:
    """Whether a state, or a copy of it, still has in a field the key that it came with."""
    owner, path = root_and_path(field)
    spelling = (step.frame, state.syntax, field.value)
    for name in path:
        state = graph_of(step.frame).field(origins.resolve(state), name, step.index, spelling)
    return owner.op is Op.PARAMETER and origins.resolve(state) is field


def _last_stores(frame: Frame) -> list[Assignment]:
    """The last to each variable or field that outlives the frame."""
    last: dict[object, Assignment] = {}
    for each in graph_of(frame).assignments.values():
        _, owner, key, _ = each
        if isinstance(key, Variable):
            if key.scope is not frame:
                last[key] = each
        elif owner and not isinstance(key, Slot) and is_from_outside(origins.resolve(owner)):
            last[owner, key] = each
    return list(last.values())


def _is_left(assignment: Assignment) -> bool:
    """False for a global that its script reads, an entry that is passed on, or a replaced key."""
    store = assignment.store
    if store.frame.function is None:
        return len(uses.users(assignment.value)) == 1
    if type(store.node) is cst.Subscript and assignment.owner:
        # `batch["rng"] = rng` before `model(batch)` is how the key gets to its one use.
        takers = (each.anchor for each in uses.uses(assignment.owner))
        if any(type(each) is Call and each.targets and each.index > store.index for each in takers):
            return False
    later = effects.writes(store.frame.steps[store.index + 1 :])
    return not any(each.key == assignment.key and each.via for each in later)
