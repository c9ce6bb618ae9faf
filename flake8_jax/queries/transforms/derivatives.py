"""Code that reverse-mode differentiation cannot pass through."""

from collections import defaultdict
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.building import argument_node, call_node
from flake8_jax.dataflow.nodes import Node, is_from_outside
from flake8_jax.library.contracts import (
    IRREVERSIBLE_LOOPS,
    NOT_DIFFERENTIATED,
    REFUSES_EVERY_TRACER,
)
from flake8_jax.model.frames import Call
from flake8_jax.model.signatures import spec_items
from flake8_jax.model.values import Argument, Array, Function, Level, is_active
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.numerics.gradients import differentiated_frames, losses
from flake8_jax.queries.transforms import evidence


class MarkedTracer(NamedTuple):
    """A tracer in a position that a custom derivative marks as not differentiated."""

    marking: Call
    position: int
    argument: Argument


def is_irreversible_loop(facts: Facts, call: Call) -> bool:
    """Whether a gradient surely flows through a loop whose number of passes is traced."""
    names = IRREVERSIBLE_LOOPS.get(call.name)
    if names is None or not call.control_flow or not is_active(call.result):
        return False
    bounds = [call.arguments.get(position, name) for position, name in enumerate(names)]
    if names and not any(each and _is_abstract(each) for each in bounds):
        return False
    start = facts[differentiated_frames].get(call.frame)
    if start is None or evidence.may_be_ruled_out(call, call_node(call)):
        return False
    return any(call in each.via and is_active(each.value) for each in _behind_the_loss(start))


def _is_abstract(argument: Argument) -> bool:
    value = argument.value
    return type(value) is Array and value.level is Level.ABSTRACT


def _behind_the_loss(start: Call) -> list[Node]:
    """The nodes that the gradient flows back through."""

    def carries_gradient(node: Node) -> bool:
        reads_a_shape = node.name == "jax.numpy.full_like"
        return is_active(node.value) and not is_from_outside(node) and not reads_a_shape

    return [each for loss in losses(start) for each in origins.derivation(loss, carries_gradient)]


def marked_tracer(facts: Facts, call: Call) -> MarkedTracer | None:
    """One that this call of a function with a custom derivative passes, so that JAX raises."""
    function = call.callee
    if type(function) is not Function or not function.has_own_derivative:
        return None
    markings = facts[_markings][function.node]
    if len({each.node for each in markings}) != 1:
        return None
    marking = markings[0]
    marked = spec_items(marking.arguments.get(1, NOT_DIFFERENTIATED)) or ()
    for position, argument in enumerate(call.arguments.positional):
        if position not in marked or not _is_abstract(argument):
            continue
        is_refused = REFUSES_EVERY_TRACER[marking.name] or _is_staged_under_grad(facts, call)
        if is_refused and not evidence.may_be_ruled_out(call, argument_node(call, argument)):
            return MarkedTracer(marking, position, argument)
    return None


def _markings(facts: Facts) -> dict[cst.CSTNode, list[Call]]:
    """The calls that give each function a custom derivative."""
    found: dict[cst.CSTNode, list[Call]] = defaultdict(list)
    for call in facts.calls:
        if call.name in REFUSES_EVERY_TRACER and type(call.result) is Function:
            found[call.result.node].append(call)
    return found


def _is_staged_under_grad(facts: Facts, call: Call) -> bool:
    """Whether a jit or a loop has traced the call, and is done, before the gradient gets to it."""
    start = facts[differentiated_frames].get(call.frame)
    if start is None or not call.context.staged or not any(map(is_active, call.arguments.values())):
        return False
    differentiating = [each for each in start.crossings if each.transformed.transform.is_reverse]
    return not (differentiating[0].context if differentiating else start.context).tracing
