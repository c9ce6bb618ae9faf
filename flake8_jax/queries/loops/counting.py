"""How many passes a Python loop has, as far as the code and its callers show."""

import math

import libcst as cst

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.building import node_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.library.names import words
from flake8_jax.library.state import PASSING_THROUGH
from flake8_jax.model.frames import Call, Frame, Loop, Step
from flake8_jax.model.values import (
    Array,
    Const,
    Container,
    Level,
    Scalar,
    Value,
    integer,
    is_jax,
    is_number,
    level_of,
    parts_of,
)
from flake8_jax.semantics import iteration

_WALKERS = words("reversed enumerate zip", "builtins.")
_BOUNDED_BY_ARGUMENTS = _WALKERS | words("range len min", "builtins.")


def passes(loop: Loop) -> int | None:
    """The passes of a loop over numbers or arrays. None if they are not known."""
    if loop.has_break:
        return None
    if isinstance(loop.node, cst.While):
        return _counted_passes(loop, loop.node)
    count = integer(iteration.steps_in(loop.iterable))
    if count is not None:
        return count
    lists = _walked(loop)
    lengths = [integer(iteration.length_of(each)) for each in lists if holds_numbers(each)]
    known = [each for each in lengths if each is not None]
    return min(known) if known and len(known) == len(lists) else None


def _walked(loop: Loop) -> list[Value]:
    """What a loop runs over, without `zip`, `enumerate` and `reversed`."""
    header = node_of(loop.head.frame, loop.header)
    call = origins.resolve(header).call if header else None
    return list(call.arguments.values()) if call and call.name in _WALKERS else [loop.iterable]


def holds_numbers(value: Value) -> bool:
    """Whether this is a number or an array, or a sequence of those."""
    if type(value) is not Container:
        return is_jax(value) or is_number(value)
    return value.kind != "dict" and all(map(holds_numbers, parts_of(value)))


def _counted_passes(loop: Loop, node: cst.While) -> int | None:
    """The passes of `i = 0; while i < n: ...; i += 1`."""
    test = node_of(loop.head.frame, node.test)
    if test is None or test.detail is not cst.LessThan:
        return None
    counter, bound = test.inputs[:2]
    if counter.op is not Op.CARRY or not counter.inputs or len(counter.next) != 1:
        return None
    stepped = origins.resolve(counter.next[0])
    if stepped.detail is not cst.Add or stepped.inputs[0] is not counter:
        return None
    start, stop, stride = (integer(n.value) for n in (counter.inputs[0], bound, stepped.inputs[1]))
    return None if start is None or stop is None or not stride else len(range(start, stop, stride))


def surely_has_a_pass(loop: Loop) -> bool:
    """Whether no caller can make the loop empty: its range is written in literals."""
    header = node_of(loop.head.frame, loop.header)
    if header is None or header.name != "builtins.range" or type(loop.length) is not Const:
        return False
    bounds = [each for label, each in header.labelled() if type(label) is int]
    return bool(loop.length.value) and all(each.op is Op.CONSTANT for each in bounds)


def is_counted(loop: Loop) -> bool:
    """Whether it runs over a range or an array, as lax can, and not over Python objects."""
    iterable = loop.iterable
    if type(iterable) is not Container or iterable.kind not in ("range", "iterator"):
        return type(iterable) is Array
    is_range = type(iterable.element) is Scalar and iterable.element.kind is int
    return is_range or all(type(each) is Array for each in _walked(loop))


def has_a_traced_bound(loop: Loop) -> bool:
    """Whether it runs over the `range` of a tracer, which raises and so unrolls nothing."""
    header = node_of(loop.head.frame, loop.header)
    call = origins.resolve(header).call if header else None
    bounds = call.arguments.values() if call and call.name == "builtins.range" else ()
    return any(level_of(each) is Level.ABSTRACT for each in bounds)


def inner_loops(loop: Loop) -> list[Loop]:
    """The outermost loops that a pass runs, in its body or in the plain functions that it calls."""
    return _loops_in(loop.steps, loop)


def _loops_in(steps: list[Step], around: Loop | None) -> list[Loop]:
    found: list[Loop] = []
    for step in steps:
        loop = step.context.loop
        if loop and step is loop.head and loop.outer is around:
            found.append(loop)
        elif loop is around and type(step) is Call and not step.is_transforming:
            found += [each for target in step.targets for each in _outermost_loops(target.frame)]
    return list(dict.fromkeys(found))


@memoised(meanwhile=[])
def _outermost_loops(frame: Frame) -> list[Loop]:
    return _loops_in(frame.steps, None)


def runs_of_body(loop: Loop) -> int | None:
    """The passes of any loop, times the known passes of those around it in its function."""
    total, *outer = (integer(each.length) or passes(each) for each in loop.chain())
    return total and total * math.prod(filter(None, outer))


def open_axis(loop: Loop) -> int | None:
    """The axis that gives a loop its passes, if it is of a parameter that no caller passes."""
    length, header = iteration.steps_in(loop.iterable), node_of(loop.head.frame, loop.header)
    if type(length) is not Scalar or not length.is_axis or header is None:
        return None
    axes = _measured(header, set())
    return next((axis for array, axis in axes if _is_open_parameter(array)), None)


def _measured(node: Node, seen: set[Node]) -> list[tuple[Node, int]]:
    """The arrays and axes whose sizes make up a bound, such as `range(1, x.shape[0] - 1)`."""
    node = origins.resolve(node)
    if node in seen:
        return []
    seen.add(node)
    if type(node.key) is int and node.inputs[0].key == "shape":
        return [(node.inputs[0].inputs[0], node.key)]
    if is_jax(node.value):
        return [(node, 0)]
    if node.op is Op.OPERATOR or node.name in _BOUNDED_BY_ARGUMENTS:
        parts = [each for label, each in node.labelled() if type(label) is int]
    else:
        parts = origins.origins(node)
    return [array for each in parts for array in _measured(each, seen)]


@memoised(meanwhile=False)
def _is_open_parameter(array: Node) -> bool:
    """Whether an array is such a parameter, or a slice, a mapped member or a conversion of one."""
    found = origins.origin(array)
    if found.op in (Op.ITEM, Op.INDEX, Op.CARRY) or found.name in PASSING_THROUGH:
        return bool(found.inputs) and _is_open_parameter(found.inputs[0])
    return found.op is Op.PARAMETER and not found.home.real_callers
