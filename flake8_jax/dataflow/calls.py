"""Across a call: what each parameter is given, and what the call gives back.

`inline` shows a callee's node as one call sees it. So a question about a helper has the same answer
as if the helper's body stood in the caller:

    def noise(k): return normal(k)      # n: CALL (PARAMETER k)
    noise(state.key)                    # inline(n, this call): CALL (FIELD "key" of state)

A transform changes what passes. `vmap` and `scan` hand over an ITEM of each mapped argument and
STACK the results, and the carry of `scan`, `fori_loop` and `while_loop` is a CARRY.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from flake8_jax.dataflow.building import argument_node, call_node, graph_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Key, Label, Node, Op, Slot, is_from_outside
from flake8_jax.dataflow.variables import AnyField, Location, assigned_by, variable_of
from flake8_jax.library import transforms as table
from flake8_jax.library.transforms import Traces
from flake8_jax.limits import MAX_CALLERS_TRIED
from flake8_jax.model.frames import Call, Crossing, Frame, Role, Target
from flake8_jax.model.lattice import widen
from flake8_jax.model.values import (
    NONE,
    UNKNOWN,
    Argument,
    External,
    Instance,
    Value,
)
from flake8_jax.semantics.transforms import axis_of
from flake8_jax.source import syntax

_Found = TypeVar("_Found")
_CHANGING_RESULTS = (Traces.DIFFERENTIATED, Traces.REFS)


def inline(node: Node, call: Call) -> Node:
    """A node of one of the call's targets, as a node of the caller."""
    found: Node = _inline(call, node)
    return found


def inline_through(node: Node, via: Sequence[Call]) -> Node:
    """A node at the end of a chain of calls, outermost first, as the first call's frame sees it."""
    for call in reversed(via):
        node = inline(node, call)
    return node


@memoised()
def _inline(call: Call, node: Node) -> Node:
    if is_from_outside(node):
        graph, spelling = graph_of(call.frame), (node.frame, node.syntax, node.value)
        if (key := node.key) is not None:
            field = graph.field(inline(node.inputs[0], call), key, call.index - 1, spelling)
            return _on_any_pass(call, field, AnyField(key))
        if node.op is Op.OUTER and node.variable:
            outer = graph.variable(node.variable, call.index - 1, spelling)
            return _on_any_pass(call, outer, node.variable)
        if given := passed(call, node):
            return given
    inputs = partial(_inline_all, lambda: node.inputs, call)
    site = (node.frame, node.syntax)
    copy = Node(node.op, site, node.step, node.value, inputs, node.detail, node.labels)
    copy.via, copy.original = (call, *node.via), node
    if node.op is Op.CARRY:
        copy.fed_back = partial(_inline_all, node.fed_back, call)
    return copy


def _on_any_pass(call: Call, first: Node, location: Location) -> Node:
    """What the function of a `map` finds in a place that its earlier passes may have assigned."""
    repeats = not call.control_flow and any(t.role is Role.LOOP_BODY for t in call.targets)
    is_changed = repeats and location in assigned_by([call])
    return _made(Op.CHANGED, call, widen(first.value), (first,)) if is_changed else first


def _inline_all(nodes: Callable[[], tuple[Node, ...]], call: Call) -> tuple[Node, ...]:
    return tuple([inline(each, call) for each in nodes()])


def in_callers(node: Node) -> list[Node]:
    """A node as each call of its home sees it. Nothing if no call is in sight."""
    return [inline(node, call) for call in dict.fromkeys(node.home.real_callers)]


def matches(node: Node, match: Callable[[Node], _Found | None]) -> Iterator[_Found]:
    """The results of `match` that are not None.

    It is tried on the node. Where it gives None, it is tried on the node as each caller sees it.
    """
    queue = [node]
    for view in queue:
        if (found := match(view)) is not None:
            yield found
        elif len(queue) < MAX_CALLERS_TRIED:
            queue += in_callers(view)


def targets_run(call: Call) -> list[Target]:
    """A call's targets, unless it only traces them for their shapes or their text."""
    return [] if call.name in table.ABSTRACT_CALLS or call.is_ahead_of_time else call.targets


@memoised()
def passed(call: Call, parameter: Node) -> Node | None:
    """The caller's node for a parameter. None for a default, or an argument out of sight."""
    target = next((each for each in call.targets if each.frame is parameter.frame), None)
    argument = target.bound.get(parameter.variable.name) if target and parameter.variable else None
    if target is None or argument is None:
        return None
    if argument.packed is not None:
        parts = {key: _given(call, target, each) for key, each in argument.packed.items()}
        known: dict[Label, Node] = {key: node for key, node in parts.items() if node}
        inputs, labels = tuple(known.values()), tuple(known)
        return _made(Op.RECORD, call, argument.value, inputs, labels)
    given = _given(call, target, argument)
    # A counter, a leaf or an item that the library function makes.
    is_item = target.role is Role.LOOP_BODY and not argument.site
    return given or (_made(Op.ITEM, call, argument.value, ()) if is_item else None)


def _given(call: Call, target: Target, argument: Argument) -> Node | None:
    node = argument_node(call, argument) or _object_in_reach(call, argument.value)
    if node is None:
        return None
    if call.control_flow:
        names = call.control_flow[0].parameters
        slots = [n for i, n in enumerate(names) if _is_same(call.arguments.get(i, n), argument)]
        if any(slot in table.CARRY_PARAMETERS for slot in slots):
            return _carry(call, node)
        return _made(Op.ITEM, call, argument.value, (node,)) if "xs" in slots else node
    for crossing in call.crossings:
        keys = [key for key, each in crossing.arguments.items() if _is_same(each, argument)]
        if keys and is_mapped(crossing, keys[0]):
            node = _made(Op.ITEM, call, argument.value, (node,))
    return node


def _is_same(one: Argument | None, other: Argument) -> bool:
    is_placed = bool(other.site or other.unpacked)
    return bool(one and is_placed and (one.site, one.unpacked) == (other.site, other.unpacked))


def maps(crossing: Crossing) -> bool:
    """Whether a transform runs its function once for each member of a batch, or each device."""
    return crossing.transformed.transform.maps


def is_mapped(crossing: Crossing, key: Key) -> bool:
    """Whether each member gets its own part of an argument. True if the axes cannot be read."""
    argument = dict(crossing.arguments.items())[key]
    if not maps(crossing) or any(argument is each for each in crossing.static.values()):
        return False
    axis = axis_of(crossing.transformed, key)
    if type(axis) is External and axis.name in table.PARTITION_SPECS:
        return any(each != NONE for each in axis.arguments)
    return axis != NONE


def _object_in_reach(call: Call, value: Value) -> Node | None:
    """The node of a `self` that is not written as an argument, as in `model(x)` or `Model()`."""
    node = call_node(call)
    if node is None or type(value) is not Instance:
        return None
    callee = node.input(Slot.CALLEE)
    bound_to = callee.inputs[0] if callee and callee.op is Op.METHOD else None
    near = [node if call.callee is value.cls else None, node.input(Slot.RECEIVER), callee, bound_to]
    graph = graph_of(call.frame)
    for each in (*near, *graph.parameters.values(), *graph.outer.values()):
        if each and type(each.value) is Instance and each.value.object is value.object:
            return each
    return None


@memoised()
def _carry(call: Call, first: Node) -> Node:
    carry = _made(Op.CARRY, call, widen(first.value), (first,))
    carry.fed_back = partial(_carried_out, call)
    return carry


def _carried_out(call: Call) -> tuple[Node, ...]:
    """The carry that the body of a scan, fori_loop or while_loop returns."""
    bodies = [target.frame for target in call.targets if target.role is Role.LOOP_BODY]
    results = [inline(node, call) for node in map(returned, bodies) if node]
    if call.control_flow and call.control_flow[0].is_scan:
        return tuple([_part(call, pair, 0) for pair in results])
    return tuple(results)


def _part(call: Call, pair: Node, position: int) -> Node:
    return graph_of(call.frame).field(
        pair, position, call.index, (pair.frame, pair.syntax, UNKNOWN)
    )


def _made(
    op: Op, call: Call, value: Value, inputs: tuple[Node, ...], labels: tuple[Label, ...] = ()
) -> Node:
    return Node(op, (call.frame, call.node), call, value, inputs, call, labels)


@memoised()
def returned(frame: Frame) -> Node | None:
    """What a function returns, as a PHI if it has several exits. None if it gives no value."""
    returns = graph_of(frame).returns if frame.steps and not frame.is_generator else {}
    if not returns:
        return None
    last = next(reversed(returns))
    site = (frame, last.node)
    # The other exits are a bare `return`, and the end of the body.
    paths = {end: returns.get(end) or Node(Op.CONSTANT, site, end, NONE) for end in frame.exits}
    if len(paths) < 2:
        return returns[last]
    inputs, labels = tuple(paths.values()), tuple[Label, ...](paths)
    return Node(Op.PHI, site, last, frame.result, inputs, labels=labels)


def hands_back(call: Call) -> bool:
    """Whether a call's result is what its targets return, apart from any stacking."""
    is_haiku = call.name.removesuffix("().apply") in table.HAIKU_TRANSFORMS
    is_library = bool(call.name) and not is_haiku
    if not call.targets or call.is_opaque or call.is_ahead_of_time or "with_state" in call.name:
        return False
    if call.method_name in table.INIT_METHODS or "mutable" in call.arguments.keywords:
        return False
    rows = [each.transformed.transform for each in call.crossings]
    if any(row.traces in _CHANGING_RESULTS or row.label == "checkify" for row in rows):
        return False
    is_constructor = type(call.result) is Instance and call.callee is call.result.cls
    return (bool(call.control_flow) or not is_library) and not is_constructor


@memoised()
def result_of(call: Call) -> Node | None:
    """A call's result in terms of what its targets return. None if it is anything else."""
    if not hands_back(call):
        return None
    row = call.control_flow[0] if call.control_flow else None
    is_loop = any(target.role is Role.LOOP_BODY for target in call.targets)
    frames = [t.frame for t in call.targets if t.role is Role.LOOP_BODY or not is_loop]
    inner = [returned(frame) for frame in dict.fromkeys(frames)]
    results = tuple([inline(node, call) for node in inner if node])
    if len(results) < len(inner):
        return None
    node = results[0] if len(results) == 1 else _made(Op.PHI, call, call.result, results)
    if row and row.is_scan:
        outputs = _made(Op.STACK, call, UNKNOWN, (_part(call, node, 1),))
        return _made(Op.RECORD, call, call.result, (_part(call, node, 0), outputs), (0, 1))
    is_stacked = (row and "xs" in row.parameters) or any(map(maps, call.crossings))
    return _made(Op.STACK, call, call.result, (node,)) if is_stacked else node


@memoised()
def captures(definition: Node) -> dict[str, Node]:
    """What the outer variables of a def or a lambda hold where it is defined, by name."""
    if definition.original:
        inner = captures(definition.original)
        return {name: inline(node, definition.via[0]) for name, node in inner.items()}
    frame, at = definition.frame, definition.step.index
    found = {}
    for name in sorted(syntax.free_names(definition.syntax) - {"None", "True", "False"}):
        spelling = (frame, definition.syntax, UNKNOWN)
        found[name] = graph_of(frame).variable(variable_of(frame, name), at, spelling)
    return found


def chains_to(frame: Frame) -> Iterator[list[Call]]:
    """The shortest chain of calls to a frame from each call above it, outermost call first."""
    chains: dict[Frame, list[Call]] = {frame: []}
    queue = [frame]
    for callee in queue:
        for call in callee.callers:
            chain = [call, *chains[callee]]
            yield chain
            if call.frame not in chains:
                chains[call.frame] = chain
                queue.append(call.frame)
