"""Whether a value is the same on every pass of a loop.

    for i in range(n):
        scale = config.lr * 2       # SAME, unless the loop assigns `config.lr`
        rate = scale / (i + 1)      # VARIES
        extra = plugin(scale)       # UNKNOWN, since the function is out of sight

The loop may also be the call of a `scan` or a `vmap`, whose passes are its steps or its members.
Ask about a callee's node by inlining it first.
"""

import enum

from flake8_jax.dataflow import calls, conditions, effects, origins
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.limits import MAX_NODES_FOLLOWED
from flake8_jax.model.frames import Call, Loop, Step
from flake8_jax.model.values import Const, integer


class Variance(enum.IntEnum):
    SAME = 0  # equal, though it may be a new object
    UNKNOWN = 1
    VARIES = 2


def variance(node: Node, loop: Loop | Call) -> Variance:
    """How a node's value differs between the passes of a loop in its home."""
    known = _answers(loop.head if isinstance(loop, Loop) else loop)
    queue = [origins.resolve(node)]
    seen, found = set(queue), Variance.SAME
    for count, each in enumerate(queue):
        if count == MAX_NODES_FOLLOWED:
            found = Variance.UNKNOWN
            break
        if each in known:
            found = max(found, known[each])
        elif (
            is_made_in(each, loop) and each.op is not Op.CONSTANT and type(each.value) is not Const
        ):
            sources = _sources(each)
            found = max(found, _own(each, sources, loop))
            queue += [source for source in sources if source not in seen]
            seen.update(sources)
        if found is Variance.VARIES:
            break
    # Only SAME is sure to hold for all that the node is made from, too.
    known.update(dict.fromkeys(queue if found is Variance.SAME else queue[:1], found))
    return found


@memoised()
def _answers(loop_start: Step) -> dict[Node, Variance]:
    """Those found so far. An inner loop's nodes form cycles, so each takes a search of its own."""
    return {}


def is_made_in(node: Node, loop: Loop | Call) -> bool:
    """Whether each pass computes this node again."""
    anchor = node.anchor
    return anchor is loop if isinstance(loop, Call) else anchor.context.within(loop)


def _sources(node: Node) -> list[Node]:
    """The resolved nodes that settle a node's value."""
    found = [*node.inputs, *node.next, *_tests(node)]
    if node.op is Op.DEFINITION:
        found += calls.captures(node).values()
    return list(dict.fromkeys(map(origins.resolve, found)))


def _own(node: Node, sources: list[Node], loop: Loop | Call) -> Variance:
    """How a node may vary even if each of its sources stays the same object."""
    is_loop_variable = node.op in (Op.ITEM, Op.CARRY) and node.detail is loop
    if is_loop_variable or node.op in (Op.CHANGED, Op.UPDATE):
        return Variance.VARIES
    if call := node.call:
        found = effects.kinds([call])
        if effects.Effect.HOST_STATE in found:
            return Variance.VARIES
        is_hidden = effects.Effect.UNSEEN in found or bool(call.targets)
        if is_hidden:
            return Variance.UNKNOWN
    if node.op is Op.UNKNOWN:
        return Variance.UNKNOWN
    takes_whole = node.op not in (Op.FIELD, Op.METHOD)
    if takes_whole and isinstance(loop, Loop) and not _refilled(loop.head).isdisjoint(sources):
        return Variance.UNKNOWN
    return Variance.SAME


@memoised()
def _refilled(head: Step) -> set[Node]:
    """The objects whose fields a loop assigns, as `rates["lr"] = x` does to `rates`."""
    steps = head.context.loop.steps if head.context.loop else []
    return {origins.resolve(each.owner) for each in effects.writes(steps) if each.owner}


def _tests(node: Node) -> list[Node]:
    """What decides which input of a PHI is taken."""
    ends = [each for each in node.labels if isinstance(each, Step)] if node.op is Op.PHI else []
    decided = set(conditions.guards(node.step)) if ends and node.step not in ends else set()
    paths = [conditions.path_through(node.via, end) for end in ends]
    own = [c for path in paths for c in path if c.guard not in decided]
    return [operand for c in own if c.guard.frame is node.step.frame for operand in c.operands]


def passes(loop: Loop) -> int | None:
    """How many passes the code shows a loop to have."""
    return integer(loop.length)


def difference(old: Node, new: Node) -> Variance:
    """SAME for one computation on the same values, and UNKNOWN if unseen code takes part in it."""
    found: Variance = _difference(origins.resolve(old), origins.resolve(new))
    return found


@memoised(meanwhile=Variance.VARIES)
def _difference(old: Node, new: Node) -> Variance:
    if old is new:
        return Variance.SAME
    if type(old.value) is type(new.value) is Const or old.op is new.op is Op.CONSTANT:
        return Variance.SAME if old.value == new.value else Variance.VARIES
    if old.op is not new.op or old.labels != new.labels or len(old.inputs) != len(new.inputs):
        return Variance.VARIES
    if old.op is Op.DEFINITION:
        return Variance.SAME if old.syntax.deep_equals(new.syntax) else Variance.VARIES
    own = Variance.SAME
    if call := new.call:
        found = effects.kinds([call])
        if effects.Effect.HOST_STATE in found or any(effects.writes([call])):
            return Variance.VARIES
        own = Variance.UNKNOWN if effects.Effect.UNSEEN in found else own
    elif old.detail != new.detail or old.op in (Op.UNKNOWN, Op.PHI, Op.UPDATE):
        return Variance.VARIES
    return max([own, *map(difference, old.inputs, new.inputs)])
