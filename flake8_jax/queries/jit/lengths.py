"""Whether an array that a host loop passes to jit has another length on each pass."""

from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import origins, variation
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.dataflow.variation import Variance
from flake8_jax.library.arrays import SIZE_PARAMETERS
from flake8_jax.library.names import words
from flake8_jax.model.frames import Loop
from flake8_jax.model.values import NONE, Array, is_number
from flake8_jax.queries.jit import counters, growing
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site

_KEEPING_LENGTH = words("array asarray stack vstack concatenate device_put expand_dims atleast_2d")
_SIZES = words("shape start N n num")
_MASKING = (cst.LessThan, cst.LessThanEqual, cst.GreaterThan, cst.GreaterThanEqual, cst.NotEqual)


class Length(NamedTuple):
    how: str  # as a message says it
    site: Site


def varying_length(node: Node, loop: Loop) -> Length | None:
    """How a node of the loop's frame, or an array in it, changes its length."""
    node = origins.resolve(node)
    if not variation.is_made_in(node, loop):
        return None
    if longer := growing.lengthened_by(node, loop):
        return Length("is longer", longer.site)
    if node.op is Op.INDEX and (found := _in_subscript(node, loop)):
        return found
    if any(counters.counter_in(each, loop) for each in _sizes(node)):
        return Length("is made with another length", node.site)
    return next(filter(None, (varying_length(each, loop) for each in _as_long_as(node))), None)


def _sizes(node: Node) -> list[Node]:
    """The arguments that give a new array its shape."""
    if node.name == "jax.numpy.arange" and node.input(1, "stop"):
        return []  # both ends may move together
    places = [each for each in SIZE_PARAMETERS.get(node.name, ()) if each[1] in _SIZES]
    return list(filter(None, (node.input(*each) for each in places)))


def _as_long_as(node: Node) -> list[Node]:
    """The nodes that give this one, or a part of it, its length."""
    if node.op is Op.RECORD:
        return list(node.inputs)
    is_new_axis = node.op is Op.INDEX and [each.value for each in node.inputs[1:]] == [NONE]
    if is_new_axis or growing.is_one_of(node, _KEEPING_LENGTH):
        return list(node.inputs[:1])
    return []


def _in_subscript(node: Node, loop: Loop) -> Length | None:
    given = iter(node.inputs[1:])
    for part in [each.slice for each in getattr(node.syntax, "slice", ())]:
        nodes = [next(given) for _ in syntax.children(part)]
        if type(part) is cst.Slice:
            moving = [n for n in nodes if variation.variance(n, loop) is not Variance.SAME]
            if len(moving) == 1 and counters.counter_of(moving[0], loop):
                return Length("is a slice of another length", node.site)
        elif _is_a_mask(nodes[0]) and variation.variance(nodes[0], loop) is Variance.VARIES:
            return Length("is picked by a mask, and so has another length", node.site)
    return None


def _is_a_mask(index: Node) -> bool:
    index = origins.resolve(index)
    if type(index.value) is Array:
        return index.value.dtype.kind == "bool" and not index.value.is_scalar
    return index.detail in _MASKING and not is_number(index.value)
