"""What a program does with a duration, which is its figure."""

from collections.abc import Sequence

import libcst as cst

from flake8_jax.dataflow import conditions, origins, variation
from flake8_jax.dataflow.building import node_of
from flake8_jax.dataflow.conditions import Relation
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op, Slot
from flake8_jax.dataflow.uses import Use, UseKind, uses
from flake8_jax.model.frames import Step
from flake8_jax.model.values import Const, integer

_ORDERINGS = (cst.LessThan, cst.LessThanEqual, cst.GreaterThan, cst.GreaterThanEqual)
_READING = (UseKind.SHOWN, UseKind.STORED, UseKind.RETURNED, UseKind.UNSEEN)
_DIVISIONS = (cst.Divide, cst.FloorDivide)


@memoised(meanwhile=())
def _uses(duration: Step) -> Sequence[Use]:
    """The uses of a duration, and of the numbers that are computed from it."""
    node = node_of(duration.frame, duration.node)
    return list(uses(node, _gives_a_figure)) if node else []


def _gives_a_figure(use: Use) -> bool:
    if use.user is None or use.user.detail in _ORDERINGS:
        return False
    is_method = use.user.input(Slot.RECEIVER) is use.node  # such as `total_seconds()`
    return use.kind is UseKind.OPERAND or is_method


def _readings(duration: Step) -> list[Use]:
    """Where a figure is shown, kept, returned or passed on."""
    return [use for use in _uses(duration) if use.kind in _READING]


def is_a_deadline(duration: Step) -> bool:
    """Whether a duration is only compared with a limit, and so measures nothing."""
    node, is_compared = node_of(duration.frame, duration.node), False
    for use in uses(node, _gives_a_figure) if node else ():
        if use.kind in _READING and use.kind is not UseKind.STORED:
            return False
        is_compared |= use.user is not None and use.user.detail in _ORDERINGS
    return is_compared


def is_read_after_the_first_pass(duration: Step) -> bool:
    """Whether a figure is read at all, and not just for the step that compiles."""
    if _is_for_the_first_passes(duration):
        return False
    steps = [use.anchor for use in _readings(duration)]
    return not all(map(_is_for_the_first_passes, steps))


def _is_for_the_first_passes(step: Step) -> bool:
    """Whether a step runs only once, or under a test such as `i == first` or `i < 3`."""
    for relation, operands, holds, _ in conditions.path(step):
        if holds and relation in (Relation.EQUAL, Relation.LESS) and (loop := operands[0].loop):
            is_fixed = variation.variance(operands[1], loop) is variation.Variance.SAME
            if is_fixed if relation is Relation.EQUAL else _is_literal(operands[1]):
                return True
    return conditions.first_time_only(step)


def is_per_step(duration: Step, counts: set[int]) -> bool:
    """Whether a figure becomes a rate, or is divided by a count: a variable, or one of `counts`."""
    for use in _uses(duration):
        if use.user and use.user.detail in _DIVISIONS:
            divisor = use.user.inputs[1]
            is_a_unit = _is_literal(divisor) and integer(divisor.value) not in counts
            if divisor is use.node or not is_a_unit:
                return True
    return False


def _is_literal(node: Node) -> bool:
    node = origins.resolve(node)
    if node.op is Op.OPERATOR:
        return all(map(_is_literal, node.inputs))
    return node.op is Op.CONSTANT and type(node.value) is Const
