"""How a loop of unstated length is bounded: by an array's axis, or by the parts that it fills."""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.names import words
from flake8_jax.library.timing import LIGHT_WORK
from flake8_jax.model.frames import Call, Frame, Loop, stores_in
from flake8_jax.model.values import Scalar, Value, integer, is_indexer, is_jax
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.loops import items, unrolling
from flake8_jax.semantics import iteration, shapes
from flake8_jax.source import syntax

# The position of each one's start.
_SLICERS = {
    **dict.fromkeys(words("dynamic_slice dynamic_slice_in_dim", "jax.lax."), 1),
    **dict.fromkeys(words("dynamic_update_slice dynamic_update_slice_in_dim", "jax.lax."), 2),
}
_PASSING_ON = unrolling.WALKERS | {"builtins.range"}


class Axis(NamedTuple):
    array: Value
    number: int | None

    @property
    def length(self) -> int | None:
        shape, number = shapes.numbers(self.array), self.number
        is_stated = shape and number is not None and -len(shape) <= number < len(shape)
        return shape[number] if shape and number is not None and is_stated else None


class Extents:
    def __init__(self, facts: Facts) -> None:
        self._definitions = facts[Definitions]

    def axis(self, loop: Loop) -> Axis | None:
        """The axis that a loop walks along."""
        node, length = loop.node, iteration.steps_in(loop.iterable)
        if type(length) is not Scalar or not length.is_axis or isinstance(node, cst.While):
            return None
        if not isinstance(node, cst.For) and not any(type(step) is Call for step in loop.steps):
            return None  # operators alone take hundreds of passes to matter
        found = next(
            filter(None, map(self._measured, self._bounds(loop))), Axis(loop.iterable, None)
        )
        if found.number == 0 or getattr(loop.iterable, "kind", "") != "range":
            return found
        # Another axis may be a few coordinates, unless the loop walks along it.
        return found if unrolling.indexed_by(loop) else None

    def seems_short(self, loop: Loop, limit: int) -> bool:
        """For a loop whose number of passes is not stated."""
        axis, frame = self.axis(loop), loop.steps[0].frame
        target = items.target_of(loop)
        own = syntax.names_in(target) if target else set()
        # What its index picks from has an item for each pass.
        picks = [node for node in syntax.walk(loop.node) if type(node) is cst.Subscript]
        tables = [each.value for each in picks if syntax.dotted(syntax.sole_index(each)) in own]
        lengths = [integer(iteration.length_of(frame.value(each))) for each in tables]
        stated = [each for each in (axis and axis.length, *lengths) if each is not None]
        if stated:
            return min(stated) < limit
        calls = [step for step in loop.steps if type(step) is Call]
        is_light = type(loop.node) is not cst.For and all(each.name in LIGHT_WORK for each in calls)
        # A last axis mostly holds a few components or channels.
        return is_light or (axis is not None and axis.number == -1) or _has_unknown_stride(loop)

    def fills_parts(self, loop: Loop) -> bool:
        """Whether each pass of a range writes or slices its own part of an array."""
        target = items.target_of(loop)
        if target is None or not unrolling.is_over_a_range(loop):
            return False
        if any(_counts_objects(where, node) for where, node in self._bounds(loop)):
            return False
        index = syntax.names_in(target)
        for store in stores_in(loop.steps):
            if store.source and not is_jax(store.value) and index & syntax.names_in(store.source):
                index |= syntax.names_in(store.node)
        return any(self._is_own_part(loop, node, index) for node in syntax.walk(loop.node))

    def _is_own_part(self, loop: Loop, node: cst.CSTNode, index: set[str]) -> bool:
        frame = loop.steps[0].frame
        if call := frame.calls.get(node):
            starts = call.arguments.get(_SLICERS[call.name]) if call.name in _SLICERS else None
            return bool(starts and starts.site and index & syntax.names_in(starts.site.node))
        if type(node) is not cst.Subscript:
            return False
        moving = [each.slice for each in node.slice if index & syntax.names_in(each)]
        if not moving or not (is_indexer(frame.value(node)) or is_jax(frame.value(node.value))):
            return False
        if is_indexer(frame.value(node)):
            return True
        if type(part := moving[0]) is not cst.Slice:
            # `xs[:, t]` feeds a recurrence, or else picks one of a few components.
            return len(node.slice) > 1 and _is_a_recurrence(loop)
        if part.lower is None or part.upper is None:
            return False
        # Windows that move by one overlap, as the few taps of a filter do.
        header = frame.calls.get(items.header_of(loop))
        _, start = self._definitions.source(frame, part.lower)
        is_scaled = type(start) is cst.BinaryOperation and type(start.operator) is cst.Multiply
        return is_scaled or (header is not None and len(header.arguments.positional) == 3)

    def _bounds(self, loop: Loop) -> Iterator[tuple[Frame, cst.CSTNode]]:
        """The terms that the number of passes is made of, through variables and arithmetic."""
        queue = [(loop.steps[0].frame, items.header_of(loop))]
        for frame, term in queue:
            frame, term = self._definitions.source(frame, term)
            call = frame.calls.get(term)
            if type(term) is cst.BinaryOperation:
                parts = [term.left, term.right]
            elif type(term) is cst.Call and call and call.name in _PASSING_ON:
                parts = [each.value for each in term.args]
            else:
                yield frame, term
                continue
            queue += [(frame, each) for each in parts if (frame, each) not in queue]

    def _measured(self, bound: tuple[Frame, cst.CSTNode]) -> Axis | None:
        """For `x`, `len(x)`, `x.shape[1]`, or the `n` of `m, n = x.shape`."""
        frame, node = bound
        call, value = frame.calls.get(node), frame.value(node)
        if call and call.name == "builtins.len":
            return Axis(call.arguments.value(0), 0)
        if type(value) is not Scalar:
            return Axis(value, 0) if shapes.numbers(value) else None
        shape, number = None, None
        if type(node) is cst.Subscript:
            shape, number = node.value, integer(frame.value(syntax.sole_index(node)))
        elif type(node) is cst.Name and (store := self._definitions.sole_store(frame, node)):
            frame, shape, number = store.frame, store.source, store.part
        if type(shape) is cst.Attribute and shape.attr.value == "shape":
            return Axis(frame.value(shape.value), number)
        return None


def _has_unknown_stride(loop: Loop) -> bool:
    """`range(0, n, chunk)` cuts work into the few chunks that fit in memory."""
    header = loop.steps[0].frame.calls.get(items.header_of(loop))
    stride = header.arguments.get(2) if header and header.name == "builtins.range" else None
    return stride is not None and integer(stride.value) is None


def _counts_objects(frame: Frame, node: cst.CSTNode) -> bool:
    """`x.ndim`, or the length of something other than an array: those are few."""
    call = frame.calls.get(node)
    is_rank = type(node) is cst.Attribute and node.attr.value == "ndim"
    return is_rank or (call is not None and call.name in ("builtins.len", "jax.numpy.ndim"))


def _is_a_recurrence(loop: Loop) -> bool:
    """Whether a pass hands an array of the last one to a function, as a recurrent cell does."""
    carried = {name for name, value in loop.entry.items() if is_jax(value)}
    calls = [(s, s.frame.calls.get(s.source)) for s in stores_in(loop.steps) if s.source]
    return any(
        call and store.name in carried and store.name in syntax.names_in(call.node)
        for store, call in calls
    )
