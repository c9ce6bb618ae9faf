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
from flake8_jax.model.frames import Call, Loop, Step
from flake8_jax.model.values import Const, integer


class Variance(enum.IntEnum):
    SAME = 0  # equal, though it may be a new object
    UNKNOWN = 1
    VARIES = 2


def variance(node: Node, loop: Loop | Call) -> Variance:
    """How a node's value differs between the passes of a loop in its home."""
    found: Variance = _variance(origins.resolve(node), loop)
    return found


def is_made_in(node: Node, loop: Loop | Call) -> bool:
    """Whether each pass computes this node again."""
    anchor = node.anchor
    return anchor is loop if isinstance(loop, Call) else anchor.context.within(loop)


@memoised(meanwhile=Variance.SAME)
def _variance(node: Node, loop: Loop | Call) -> Variance:
    if not is_made_in(node, loop) or node.op is Op.CONSTANT or type(node.value) is Const:
        return Variance.SAME
    if node.op in (Op.ITEM, Op.CARRY) and node.detail is loop:
        return Variance.VARIES
    inputs = [*node.inputs, *node.next, *_tests(node)]
    if node.op is Op.DEFINITION:
        inputs += calls.captures(node).values()
    return max([_own(node), *[variance(each, loop) for each in inputs]])


def _own(node: Node) -> Variance:
    """How a node may vary even if its inputs do not."""
    if node.op in (Op.CHANGED, Op.UPDATE):
        return Variance.VARIES
    if call := node.call:
        found = effects.kinds([call])
        if effects.Effect.HOST_STATE in found:
            return Variance.VARIES
        is_hidden = effects.Effect.UNSEEN in found or bool(call.targets)
        return Variance.UNKNOWN if is_hidden else Variance.SAME
    return Variance.UNKNOWN if node.op is Op.UNKNOWN else Variance.SAME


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
