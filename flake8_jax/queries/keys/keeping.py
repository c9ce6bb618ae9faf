"""The keys that a function returns or stores, for someone else to use."""

from collections.abc import Iterator

import libcst as cst

from flake8_jax.dataflow import effects, origins, records, uses
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.graph import Assignment
from flake8_jax.dataflow.nodes import Node, Op, Slot, Variable, is_from_outside, root_and_path
from flake8_jax.dataflow.uses import UseKind
from flake8_jax.model.frames import Frame, Step
from flake8_jax.model.values import is_key
from flake8_jax.queries.keys.consumers import Action, Consumer
from flake8_jax.queries.keys.key_uses import KeyUse, KeyUses
from flake8_jax.source import syntax

# The labels of a key that is kept as it is, and of one that is a field of the state that is kept.
ALONE, IN_STATE = "alone", "in state"
_LOOKING = (UseKind.SHOWN, UseKind.METADATA, UseKind.TEST)


def kept_keys(key_uses: KeyUses, frame: Frame) -> Iterator[KeyUse]:
    """Each of them, if it shares its root with a key that the function uses."""
    graph, roots = graph_of(frame), dict.fromkeys(use.lineage.root for use in key_uses.of(frame))
    fields = [root for root in roots if root.key is not None and is_from_outside(root)]
    found = []
    for step, result in graph.returns.items():
        for part, written in _parts(result, step.node):
            found.append(_keeper(part, written, step, ALONE))
            held = (key for key in fields if _holds(part, key, step))
            found += [_keeper(key, written, step, IN_STATE) for key in held]
    for each in _left_behind(frame):
        whole = each.store.whole
        written = (
            whole if isinstance(whole, cst.CSTNode) and not each.store.path else each.store.node
        )
        parts = _parts(each.value, written)
        found += [_keeper(part, written, each.store, ALONE) for part, written in parts]
    for use in (use for consumer in found for use in key_uses.placed(consumer)):
        is_whole = use.lineage.parent is None or is_key(use.lineage.node.value)
        if use.lineage.root in roots and (is_whole or use.lineage.address.depth or use.lineage.arm):
            yield use


def _keeper(key: Node, written: cst.CSTNode, step: Step, label: str) -> Consumer:
    node = Node(Op.UNKNOWN, (step.frame, written), step, inputs=(key,), labels=(label,))
    return Consumer(node, (label,), Action.KEEP)


def _parts(node: Node, written: cst.CSTNode) -> Iterator[tuple[Node, cst.CSTNode]]:
    """A value and, if it is a record, all that it is made of; each with its expression."""
    yield node, written
    expressions = graph_of(node.home).expressions
    for label, part in records.parts_of(node) or ():
        if label is not Slot.BASE:
            mentions = (each for each in syntax.walk(node.syntax) if expressions.get(each) is part)
            yield from _parts(part, next(mentions, written))


def _holds(state: Node, key: Node, step: Step) -> bool:
    """Whether a state, or a copy of it, still has in its field the key that it came with."""
    owner, path = root_and_path(key)
    if owner.op is not Op.PARAMETER or type(path[-1]) is not str:
        return False
    graph, found = graph_of(step.frame), origins.resolve(state)
    for name in path:
        found = origins.resolve(
            graph.field(found, name, step.index, (step.frame, state.syntax, key.value))
        )
    return found is key


def _left_behind(frame: Frame) -> Iterator[Assignment]:
    """The last store to each variable or field that outlives a call."""
    last: dict[object, Assignment] = {}
    for each in graph_of(frame).assignments.values():
        _, owner, key, _ = each
        if isinstance(key, Variable):
            if key.scope is not frame:
                last[key] = each
        elif owner and not isinstance(key, Slot) and is_from_outside(origins.resolve(owner)):
            last[owner, key] = each
    for each in last.values():
        later = frame.steps[each.store.index :]
        # A global that a script reads is seen in use, and one that a call sets is replaced.
        is_read = frame.function is None and len(uses.users(each.value)) > 1
        if not is_read and not (
            frame.function and any(w.key == each.key and w.via for w in effects.writes(later))
        ):
            yield each


def callers_take(kept: KeyUse) -> bool:
    """Whether a returned key goes to a caller that does more than show it, or is out of sight."""
    frame = kept.step.frame
    for use in uses.uses(kept.consumer.key, _is_comparison, into_callers=True):
        home = use.via[0].frame if use.via else use.step.frame
        is_outside = home is not frame or use.kind is UseKind.RETURNED
        if is_outside and use.kind not in _LOOKING and not _is_comparison(use):
            return True
    return False


def _is_comparison(use: uses.Use) -> bool:
    return use.user is not None and use.user.detail in (cst.Equal, cst.NotEqual)
