"""With no caller in sight, the evidence is a new function that captures nothing of the call.

    def predict(params, x):
        return jit(lambda p, v: p @ v)(params, x)

`predict` computes its result from its arguments, so it is written to be called with others. Each
of those calls would compile the very same lambda.
"""

import libcst as cst

from flake8_jax.dataflow import calls, conditions, effects, origins, uses
from flake8_jax.dataflow.building import call_node, graph_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.dataflow.uses import UseKind
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.values import (
    Instance,
)
from flake8_jax.queries import frequency
from flake8_jax.queries.jit import excuses
from flake8_jax.source.outline import CONSTRUCTORS


@memoised(meanwhile=False)
def is_left_to_callers(frame: Frame) -> bool:
    """Whether only code that is out of sight calls a function, itself or through others."""
    function = frame.function
    if function is None or not frequency.runs_on_each_call(frame) or function.name in CONSTRUCTORS:
        return False
    callers = [call for run in frequency.runs_of(frame) for call in run.real_callers]
    if not callers:
        return type(function.node) is cst.FunctionDef and not excuses.is_handed_on(frame, function)
    repeatable = [call for call in callers if not conditions.first_time_only(call)]
    return not frequency.is_on_host(frame) and any(is_left_to_callers(c.frame) for c in repeatable)


def could_be_made_once(made: Node, way: tuple[Call, ...]) -> bool:
    """Whether the value is the same for every call, while the data and the result are not."""
    result = call_node(way[0])
    if result is None or belongs_to_the_call(made, way):
        return False
    return _turns_data_into_a_result(result)


@memoised()
def _turns_data_into_a_result(result: Node) -> bool:
    takes_data = any(map(_is_argument, origins.derivation(result, lambda n: not _is_argument(n))))
    found = uses.uses(result, lambda use: use.kind is not UseKind.SHOWN)
    return takes_data and any(use.kind in (UseKind.RETURNED, UseKind.STORED) for use in found)


def belongs_to_the_call(made: Node, way: tuple[Call, ...]) -> bool:
    """Whether it is made from an argument other than `self`, a loop's item, or an unseen result."""
    # `lax.map` makes its own new function, from the one that it is given.
    queue = list(made.inputs[:1]) if made.call is way[-1] else [made]
    seen = set(queue)
    for node in queue:
        is_unseen = node.call and effects.of_library(node.call) is not effects.Effect.NONE
        if _is_argument(node) or is_unseen or node.op in (Op.UNKNOWN, Op.CHANGED, Op.ITEM):
            return True
        parts = calls.captures(node).values() if node.op is Op.DEFINITION else node.inputs
        queue += (new := [each for each in parts if each not in seen])
        seen.update(new)
    return False


def _is_argument(node: Node) -> bool:
    if node.op is not Op.PARAMETER or node.via:
        return False
    is_first = node is graph_of(node.frame).receiver
    return not (is_first and type(node.value) is Instance and node.frame.method_of)
