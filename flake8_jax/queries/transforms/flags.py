"""Generic code picks a transform's spec by a flag, to suit the function that it was handed."""

import libcst as cst

from flake8_jax.dataflow.conditions import of_guard
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.values import Argument, Callable
from flake8_jax.queries import origins
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.tracing import is_on_a_flag


def may_be_ruled_out(facts: Facts, call: Call, function: Argument | None) -> bool:
    """Whether the function comes from a caller, and an unknown flag may send it another way."""
    term = origins.term_of(facts, call.frame, call.node).argument(function)
    if term is None:
        return False
    parts = term.derivation(lambda each: type(each.node) is not cst.Param)
    frames = {
        each.frame
        for each in parts
        if type(each.node) is cst.Param and isinstance(each.value, Callable)
    }
    return any(_has_a_flag(each, set()) for each in {call.frame, *frames} if frames)


def _has_a_flag(frame: Frame, seen: set[Frame]) -> bool:
    """In the function, where an early return may hide it, or in each caller that hands it on."""
    seen.add(frame)
    guards = {step.context.guard for step in frame.steps if step.context.guard}
    if frame.function and any(is_on_a_flag(c) for guard in guards for c in of_guard(guard)):
        return True
    callers = {call.frame for call in frame.real_callers} - seen
    passing = [
        each for each in callers if any(isinstance(v, Callable) for v in each.parameters.values())
    ]
    return bool(passing) and all(_has_a_flag(each, seen) for each in passing)
