"""Whether a Python number takes a new value on each pass of a loop.

A *counter* is a range's item, a number that each pass moves on by arithmetic, or one that is read
from an array which changes. Arithmetic on a counter gives a counter. A remainder, a comparison or
a choice does not, since it may take only a few values.
"""

from collections.abc import Sequence

import libcst as cst

from flake8_jax.dataflow import origins, records, variation
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op, Slot
from flake8_jax.dataflow.variation import Variance
from flake8_jax.library.arrays import NUMPY_RANGES
from flake8_jax.library.names import words
from flake8_jax.model.frames import Loop
from flake8_jax.model.values import Array, is_jax, is_number, is_text
from flake8_jax.queries.jit import growing

_RANGES = words("builtins.range itertools.count tqdm.trange tqdm.auto.trange").union(
    f"{module}.{name}" for module in ("numpy", "jax.numpy") for name in NUMPY_RANGES
)
_SAME_ITEMS = words("builtins.reversed builtins.list builtins.tuple numpy.array numpy.asarray")
_TO_PYTHON = words("builtins.int builtins.float")
_ARITHMETIC = (cst.Add, cst.Subtract, cst.Multiply, cst.Divide, cst.Power, cst.Minus)
_CLAMPS = words("builtins.min builtins.max")
_KEEPING_APART = words("float str", "builtins.") | words("exp log sqrt pow cos sin", "math.")


def counter_in(node: Node, loop: Loop) -> Node | None:
    """The counter that a node is, or holds in a tuple or a record."""
    node = origins.resolve(node)
    for each in node.next if node.op is Op.CARRY and node.loop is loop else [node]:
        parts = records.parts_of(origins.resolve(each)) if each.op is not Op.UPDATE else None
        for label, part in parts or ():
            if label is not Slot.BASE and part is not node and (found := counter_in(part, loop)):
                return found
    return counter_of(node, loop)


@memoised()
def counter_of(node: Node, loop: Loop) -> Node | None:
    """Where the number gets its new value: the loop's item, or the arithmetic that moves it."""
    node = origins.resolve(node)
    if is_jax(node.value) or not variation.is_made_in(node, loop):
        return None
    read = node.input(0) if node.name in _TO_PYTHON else _receiver_of(node, "item")
    if item := _item_of_a_range(origins.resolve(read) if read else node, loop):
        return item
    if node.op is Op.CARRY and node.loop is loop:
        steps = [_step_of(each, node, loop) for each in node.next]
        starts_as_array = any(is_jax(origins.resolve(each).value) for each in node.inputs)
        return steps[0] if steps and all(steps) and not starts_as_array else None
    if node.name == "builtins.len" and (measured := node.input(0)):
        return growing.lengthened_by(measured, loop)
    if _reads_a_changing_array(node, loop):
        return node
    return next(filter(None, (counter_of(each, loop) for each in _operands(node))), None)


def is_python_number(node: Node) -> bool:
    """Whether a node is a number or a string on some pass, where it might have been an array."""
    return any(is_number(each.value) or is_text(each.value) for each in origins.alternatives(node))


def counts(iterable: Node) -> bool:
    """Whether a node is a range of numbers: in any order or type, or under a progress bar."""
    node = origins.origin(iterable)
    is_slice = node.op is Op.INDEX and type(node.detail) is slice
    is_copy = is_slice or node.name in _SAME_ITEMS or node.name.endswith(".tqdm")
    if source := node.input(0) if is_copy else _receiver_of(node, "tolist"):
        return counts(source)
    return node.name in _RANGES or (type(node.value) is Array and node.value.is_range)


def _item_of_a_range(node: Node, loop: Loop) -> Node | None:
    """The loop's item, if the node is that or is `times[i]`, and the items are a range's."""
    if node.op is Op.ITEM and node.loop is loop:
        return node if not node.inputs or counts(node.inputs[0]) else None
    is_indexed = node.op is Op.INDEX and len(node.inputs) == 2 and counts(node.inputs[0])
    return counter_of(node.inputs[1], loop) if is_indexed else None


def _receiver_of(node: Node, method: str) -> Node | None:
    return node.input(Slot.RECEIVER) if node.call and node.call.method_name == method else None


def _operands(node: Node) -> Sequence[Node]:
    """The numbers of which a node is a function that seldom gives one value twice."""
    is_arithmetic = node.op is Op.OPERATOR and node.detail in (*_ARITHMETIC, cst.FormattedString)
    numbers = [each for label, each in node.labelled() if type(label) is int]
    # A rate takes long to reach its floor, but `min(size, left)` is the same for most passes.
    is_rate = node.name in _CLAMPS and any(getattr(n.value, "kind", None) is float for n in numbers)
    if is_arithmetic or is_rate or node.name in _KEEPING_APART:
        return [] if any(is_jax(each.value) for each in numbers) else numbers
    return []


def _step_of(new: Node, old: Node, loop: Loop) -> Node | None:
    """The node that makes the next pass's value differ from all before it."""
    new = origins.resolve(new)
    operands = _operands(new)
    # `1 - turn` and `-sign` only go back and forth.
    if new.detail in (cst.Subtract, cst.Divide, cst.Minus):
        operands = operands[:-1]
    if any(origins.resolve(each) is old or _step_of(each, old, loop) for each in operands):
        return new
    return counter_of(new, loop) if new is not old else None


def _reads_a_changing_array(node: Node, loop: Loop) -> bool:
    """`float(loss)`. An integer or a flag that is read from an array may repeat."""
    array = node.input(0) if node.name == "builtins.float" else None
    if array is None or not is_jax(array.value):
        return False
    return variation.variance(array, loop) is Variance.VARIES
