"""Where a value comes from.

    def pick(pair): return pair[0]
    def f(x, flag):
        y = pick((softmax(x), 0))       # resolve(y) is the CALL of softmax
        z = y if flag else x            # origins(z): that CALL, and what callers pass as `x`

`resolve` looks into callees and records, and gives one node with the same home. `origins` also
follows each path, and goes out to callers and enclosing scopes. `derivation` goes on through
computations as well.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import libcst as cst

from flake8_jax.dataflow import calls, records
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Key, Node, Op, Slot, Variable, is_from_outside, root_and_path
from flake8_jax.dataflow.variables import frames_in_scope
from flake8_jax.library.arrays import STATIC_ATTRIBUTES
from flake8_jax.library.state import MEASURING
from flake8_jax.limits import MAX_CARRIED_FIELDS, MAX_JOINT_NODES, MAX_NODES_FOLLOWED
from flake8_jax.model.frames import Call, Frame, Step
from flake8_jax.model.values import UNKNOWN, Const, External, Instance

_WITHIN = (Op.FIELD, Op.METHOD, Op.INDEX, Op.ITEM, Op.CHANGED, Op.UPDATE)


def resolve(node: Node) -> Node:
    """The plainest node that surely has the same value."""
    passed: dict[Node, int] = {}
    while (plainer := _plainer(node)) is not None and plainer is not node:
        if node in passed:
            # A field that a loop leaves alone and its CARRY may each lead to the other.
            circle = list(passed)[passed[node] :]
            return min(circle, key=lambda each: (each.op.value, each.step.index))
        passed[node] = len(passed)
        node = plainer
    return node


@memoised()
def _plainer(node: Node) -> Node | None:
    if node.original and (inner := resolve(node.original)) is not node.original:
        return calls.inline(inner, node.via[0])
    if call := node.call:
        if call.name == "jax.block_until_ready" or call.method_name == "block_until_ready":
            return node.input(0, Slot.RECEIVER)
        if call.name == "typing.cast":
            return node.input(1, "val")
        return None if node.original else calls.result_of(call)
    if (key := node.key) is not None:
        owner = resolve(node.inputs[0])
        if node.via and node.via[:1] == owner.via[:1] and _stored_by_callee(owner, key, node):
            return None  # The callee read the field before it put something else there.
        return _field(owner, key, node, node.inputs[0].anchor.index)
    if node.op is Op.CHANGED and not node.via:
        return _left_by_callee(node)
    if node.op is Op.PHI:
        first = resolve(node.inputs[0])
        return first if all(resolve(each) is first for each in node.inputs[1:]) else None
    if node.op is Op.CARRY and node.inputs:
        return node.inputs[0] if all(resolve(each) is node for each in node.next) else None
    return None


def field_of(owner: Node, key: Key) -> Node:
    """The resolved node of a part of a value, whether or not the code reads that part."""
    blank = Node(Op.UNKNOWN, (owner.frame, owner.syntax), owner.step, UNKNOWN)
    return resolve(_field(resolve(owner), key, blank, owner.anchor.index))


def _field(owner: Node, key: Key, like: Node, at: int) -> Node:
    """A resolved object's field just after a step. A new node is spelled as `like` is."""
    key, spelling = records.canonical_key(owner, key), (like.frame, like.syntax, like.value)
    node = graph_of(owner.home).field(owner, key, at, spelling)
    if node.key is None or node.inputs[0] is not owner:
        return node
    return _stored_by_callee(owner, key, node) or _field_of_each(owner, key, node) or node


def _stored_by_callee(owner: Node, key: Key, like: Node) -> Node | None:
    """The field of an object that a helper or a constructor made, and then filled."""
    made: list[tuple[Call, Node]] = [(owner.via[0], owner.original)] if owner.original else []
    if (call := owner.call) and not made and type(owner.value) is Instance:
        built_by = [each.frame for each in owner.value.object.constructors]
        frames = [each.frame for each in call.targets if each.frame in built_by]
        made = [(call, this) for f in reversed(frames) for this in _receiver(f)]
    for call, inner in made:
        if inner.home.exits:
            node = _field(inner, key, like, inner.home.exits[-1].index)
            if node.key is None or node.inputs[0] is not inner:
                return calls.inline(node, call)
    return None


def _left_by_callee(changed: Node) -> Node | None:
    """What a helper leaves in a field of an object that it is given, if it ends in one place."""
    call, place = changed.step, graph_of(changed.home).changed_fields.get(changed)
    if place is None or type(call) is not Call or call.name or call.is_opaque or not call.targets:
        return None
    frame, (owner, key) = call.targets[0].frame, place
    if len(call.targets) > 1 or len(frame.exits) != 1 or call.is_transforming:
        return None
    for given in graph_of(frame).parameters.values():
        if calls.inline(given, call) is owner:
            return calls.inline(_field(given, key, changed, frame.exits[0].index), call)
    return None


def _receiver(frame: Frame) -> list[Node]:
    return list(graph_of(frame).parameters.values())[:1]


@memoised()
def _field_of_each(owner: Node, key: Key, like: Node) -> Node | None:
    """The field of a PHI is a PHI of fields, and so for a CARRY, and for mapping over a record."""
    if owner.op not in (Op.PHI, Op.CARRY) and not _maps_a_record(owner, key):
        return None
    if owner.depth == MAX_CARRIED_FIELDS:
        return None
    site, inputs = (like.frame, like.syntax), partial(_inputs_fields, owner, key, like)
    node = Node(owner.op, site, owner.step, like.value, inputs, None, owner.labels)
    node.detail = None if owner.op is Op.PHI else owner.detail
    node.via = owner.via
    if owner.op is Op.CARRY:
        node.fed_back = partial(_next_fields, owner, key, like)
        node.depth = owner.depth + 1
    return node


def _maps_a_record(node: Node, key: Key) -> bool:
    """Whether a key picks a part of a mapped pytree, and not a row of a mapped array."""
    if node.op not in (Op.ITEM, Op.STACK) or type(node.detail) is not Call or not node.inputs:
        return False
    if type(key) is str:
        return key not in STATIC_ATTRIBUTES
    return records.parts_of(resolve(node.inputs[0])) is not None


def _inputs_fields(owner: Node, key: Key, like: Node) -> tuple[Node, ...]:
    def end_of(label: object) -> int:
        return label.index if isinstance(label, Step) and not owner.via else owner.anchor.index - 1

    return tuple([_field(resolve(n), key, like, end_of(label)) for label, n in owner.labelled()])


def _next_fields(carry: Node, key: Key, like: Node) -> tuple[Node, ...]:
    last = carry.loop.steps[-1] if carry.loop and not carry.via else carry.anchor
    return tuple([_field(resolve(each), key, like, last.index) for each in carry.next])


def same(one: Node, other: Node) -> bool:
    """Whether two nodes of one home surely hold equal values, as `i + 1` and `i + 1` do."""
    one, other = resolve(one), resolve(other)
    if one is other:
        return True
    if type(one.value) is Const or (one.op is Op.CONSTANT and type(one.value) is External):
        return one.value == other.value
    operation = _operation(one)
    return operation is not None and operation == _operation(other) and _same_inputs(one, other)


@memoised(meanwhile=False)
def _same_inputs(one: Node, other: Node) -> bool:
    return len(one.inputs) == len(other.inputs) and all(map(same, one.inputs, other.inputs))


def _operation(node: Node) -> object:
    """What a node does, if that and its inputs settle its value."""
    if node.op is Op.INDEX and type(node.syntax) is cst.Subscript:
        has_slices = any(type(each.slice) is cst.Slice for each in node.syntax.slice)
        return node.detail if has_slices else node.op
    if node.op is Op.FIELD or (node.op is Op.OPERATOR and node.detail is not cst.FormattedString):
        return node.op, node.detail
    return node.name if node.name in MEASURING else None


def alternatives(node: Node) -> list[Node]:
    """Each resolved node that this may be, on any path or pass, without leaving its home."""
    return [each for each in _spread([node], _choices) if not _choices(each)]


def containers(node: Node) -> list[Node]:
    """The objects that a node may be, as they were before anything was put in them."""

    def earlier(each: Node) -> list[Node]:
        return [each.inputs[0]] if each.op is Op.UPDATE else _choices(each)

    return [each for each in _spread([node], earlier) if not earlier(each)]


def holders(node: Node) -> list[Node]:
    """A node, and each object around it out to a parameter or an outer variable.

    Empty if its frame made it.
    """
    found = list(_spread([node], lambda each: [*each.inputs[:1]] if each.op in _WITHIN else []))
    return found if found[-1].variable and not found[-1].via else []


def origins(node: Node) -> list[Node]:
    """What may have made a value. A parameter is one only if no call of it is in sight."""
    return [each for each in _spread([node], _earlier) if not _earlier(each)]


def origin(node: Node) -> Node:
    """What made a value, or else the first node on the way there that may be one of several."""
    seen = {node := resolve(node)}
    while len(earlier := {*map(resolve, _earlier(node))}) == 1 and seen.isdisjoint(earlier):
        seen.add(node := earlier.pop())
    return node


def derivation(node: Node, goes_past: Callable[[Node], bool] = lambda _: True) -> Iterator[Node]:
    """This, and each node whose numbers it may be computed from, nearest first."""
    return _spread([node], lambda each: _sources(each) if goes_past(each) else [])


def joint_derivation(nodes: Iterable[Node], goes_past: Callable[[Node], bool]) -> Iterator[Node]:
    """The derivations of many nodes in one search, since they share most of their sources."""
    return _spread(nodes, lambda each: _sources(each) if goes_past(each) else [], MAX_JOINT_NODES)


def is_metadata(node: Node) -> bool:
    """Whether this is a shape, a dtype, a length or the like, and so reads no numbers."""
    return node.key in STATIC_ATTRIBUTES or node.name in MEASURING


def _sources(node: Node) -> list[Node]:
    return [] if is_metadata(node) else _earlier(node) or [*node.inputs, *_differentiated(node)]


def _differentiated(node: Node) -> list[Node]:
    """What a call's targets return, when its result is computed from that."""
    call = node.call
    inner = [calls.returned(target.frame) for target in call.targets] if call else []
    found = [each for each in inner if each]
    for through in reversed((*node.via, call)) if call else ():
        found = [calls.inline(each, through) for each in found]
    return found


def _spread(
    nodes: Iterable[Node], following: Callable[[Node], list[Node]], limit: int = MAX_NODES_FOLLOWED
) -> Iterator[Node]:
    """Resolved nodes, breadth first. Past the limit, one UNKNOWN stands for the rest."""
    queue = list(dict.fromkeys(map(resolve, nodes)))
    seen = set(queue)
    for count, each in enumerate(queue):
        if count == limit:
            yield Node(Op.UNKNOWN, (each.frame, each.syntax), each.anchor)
            return
        yield each
        for earlier in map(resolve, following(each)):
            if earlier not in seen:
                seen.add(earlier)
                queue.append(earlier)


def _choices(node: Node) -> list[Node]:
    return [*node.inputs, *node.next] if node.op in (Op.PHI, Op.CARRY) else []


def _earlier(node: Node) -> list[Node]:
    if not is_from_outside(node):
        return _choices(node)
    return calls.in_callers(node) or _assigned_elsewhere(node)


def _assigned_elsewhere(node: Node) -> list[Node]:
    """What an outer variable's scope puts in it, or a constructor in an attribute."""
    root, path = root_and_path(node)
    found: list[Node] = []
    if root.op is Op.OUTER and root.variable:
        found = definitions(root.frame, root.variable)
    elif type(root.value) is Instance and path and path[0] not in root.value.cls.changed_attributes:
        found, path = _constructed(root.value, path[0], node), path[1:]
    for key in path:
        found = [_field(resolve(n), key, node, len(n.home.steps) - 1) for n in found]
    return [each for each in found if each is not node]


def _constructed(instance: Instance, key: Key, like: Node) -> list[Node]:
    for target in reversed(instance.object.original.constructors):
        for this in _receiver(target.frame) if target.frame.exits else ():
            node = _field(this, key, like, target.frame.exits[-1].index)
            if node.key is None or node.inputs[0] is not this:
                return [node]
    return []


@memoised(meanwhile=())
def definitions(frame: Frame, variable: Variable) -> list[Node]:
    """Each value that any code in sight gives a variable. `frame` is any of the same evaluation."""
    scope, name = variable
    found: list[Node] = []
    if isinstance(scope, Frame) and name in scope.parameters:
        found.append(graph_of(scope).parameters[name])
    writers = [
        each
        for each in frames_in_scope(frame, variable)
        if each is scope or name in each.outer_names or not (each.function or each.owner)
    ]
    for graph in dict.fromkeys(map(graph_of, writers)):
        found += [each.value for each in graph.assignments.values() if each.key == variable]
    return found
