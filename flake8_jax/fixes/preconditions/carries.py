"""Whether a carried variable keeps its shape and dtype, as lax's loops demand.

Real shapes are rarely written down, so this takes it that an array which broadcasts against a
carry is no larger than the carry. Where that is wrong, lax raises while tracing.
"""

import enum

from flake8_jax.dataflow import origins, variation
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op, Slot, Variable, root_and_path
from flake8_jax.library import arrays, randomness
from flake8_jax.library.names import last_part, words
from flake8_jax.model.frames import Call, Loop
from flake8_jax.model.values import (
    NONE,
    Array,
    Container,
    Instance,
    Member,
    Value,
    is_indexer,
    is_key,
    is_text,
)
from flake8_jax.queries.shapes import shapes_differ
from flake8_jax.semantics import array_calls, dtypes, shapes

_KEEPING = arrays.ELEMENTWISE | arrays.SAME_SHAPE | arrays.PRODUCTS | words("cumsum solve")
_USUAL_TYPES = (None, "float32", "float64", "complex64", "complex128")


def may_change(entry: Value, end: Value) -> bool:
    """Whether the values before and after a pass differ, or the first is apt to be widened."""
    if type(entry) is Container:
        if type(end) is not Container or entry.items is None or end.items is None:
            return type(end) is Array or (type(end) is Container and entry.items != end.items)
        is_alike = (entry.kind, entry.keys, len(entry.items)) == (
            end.kind,
            end.keys,
            len(end.items),
        )
        return not is_alike or any(map(may_change, entry.items, end.items))
    if entry == NONE or is_text(entry) or (type(entry) is Array and type(end) is Container):
        return True
    before, after, shape = dtypes.of(entry), dtypes.of(end), shapes.numbers(entry)
    if shapes_differ(entry, end) or (shape == () and shapes.numbers(end) != ()):
        return True
    if shape and 1 in shape and shapes.numbers(end) != shape:
        return True
    # lax itself promotes a weak type, such as a Python number's.
    is_narrow = before.kind in ("int", "bool") or before.name not in _USUAL_TYPES
    if before.weak or before.kind == "key":
        return False
    is_kept = (before.kind, before.name) == (after.kind, after.name)
    return not is_kept if is_narrow else None not in (before.name, after.name) and not is_kept


class _Fate(enum.IntEnum):
    """How an expression's shape follows from the carry's. The larger wins a broadcast."""

    UNRELATED = enum.auto()
    RESHAPED = enum.auto()
    KEPT = enum.auto()


def is_reshaped(loop: Loop, name: str) -> bool:
    """Whether a variable's next value is made from it by slicing, joining, reducing or the like."""
    frame = loop.head.frame
    carry = graph_of(frame).bound(Variable(frame, name), loop.head.index)
    return carry is not None and any(_fate(n, carry, loop) is _Fate.RESHAPED for n in carry.next)


@memoised(meanwhile=_Fate.UNRELATED)
def _fate(node: Node, carry: Node, loop: Loop) -> _Fate:
    node = origins.resolve(node)
    if node is carry:
        return _Fate.KEPT
    if not variation.is_made_in(node, loop) or origins.is_metadata(node):
        return _Fate.UNRELATED
    if node.op is Op.CARRY and node.loop is loop:
        return _of_field(node, carry)
    if node.op is Op.STACK or (node.op is Op.ITEM and not node.loop):
        return _Fate.UNRELATED  # mapping gives a result another shape than its code does
    if node.call:
        return _of_call(node, node.call, carry, loop)
    if node.op in (Op.FIELD, Op.INDEX, Op.ITEM) and node.inputs:
        whole = _fate(node.inputs[0], carry, loop)
        is_cut = node.op is not Op.FIELD or _cuts(node.inputs[0].value, node.key)
        return min(whole, _Fate.RESHAPED) if is_cut and not _is_whole(node) else whole
    return max([_fate(each, carry, loop) for each in node.inputs], default=_Fate.UNRELATED)


def _is_whole(part: Node) -> bool:
    """Whether an index keeps all of an array, or takes a key or an item of a container."""
    return is_indexer(part.value) or is_key(part.value) or type(part.inputs[0].value) is Container


def _cuts(owner: Value, key: int | str | None) -> bool:
    """Whether a field is a row or a transpose, and not a member of a record."""
    return key in ("T", "mT") or (type(key) is int and not isinstance(owner, Container | Instance))


def _of_field(node: Node, carry: Node) -> _Fate:
    """For another carry of the loop, which is how a field of this one is seen."""
    if not node.inputs or not carry.inputs:
        return _Fate.UNRELATED
    root, path = root_and_path(node.inputs[0])
    if not path or root is not origins.resolve(carry.inputs[0]):
        return _Fate.UNRELATED
    return _Fate.RESHAPED if _cuts(root.value, path[0]) else _Fate.KEPT


def _of_call(node: Node, call: Call, carry: Node, loop: Loop) -> _Fate:
    receiver = node.input(Slot.RECEIVER) if type(call.callee) is Member else None
    if receiver and is_indexer(receiver.value) and call.method_name != "get":
        return _fate(receiver, carry, loop)
    is_random = call.name in randomness.KEY_MAKERS or call.name in randomness.SAMPLERS
    if call.targets or is_random or not (receiver or array_calls.is_array_function(call.name)):
        return _Fate.UNRELATED
    given = [each for label, each in node.labelled() if label is not Slot.CALLEE]
    fate = max([_fate(each, carry, loop) for each in given], default=_Fate.UNRELATED)
    is_kept = (call.method_name if receiver else last_part(call.name)) in _KEEPING
    return fate if is_kept else min(fate, _Fate.RESHAPED)
