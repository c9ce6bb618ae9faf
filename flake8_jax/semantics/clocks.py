"""Reading a clock, and the timers that run the code which they are given."""

import ast
from dataclasses import replace

from flake8_jax.library import timing
from flake8_jax.limits import MAX_TIMED_TEXT
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context, Role
from flake8_jax.model.signatures import Arguments, given
from flake8_jax.model.values import (
    UNKNOWN,
    Callable,
    Clock,
    Const,
    Container,
    External,
    Function,
    Value,
)
from flake8_jax.semantics.registry import handles
from flake8_jax.source import parsing
from flake8_jax.source.piece import piece_of


def fixture(function: Function, parameter: str) -> Value | None:
    """What pytest gives a test for a parameter of this name, if it is a timer."""
    is_timer = parameter == timing.FIXTURE_NAME and function.name.startswith("test")
    return External(timing.FIXTURE) if is_timer else None


@handles(timing.CLOCKS, timing.MAGIC_START, timing.MAGIC_STOP)
def _clock(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    return Clock(call)


@handles(timing.FIXTURE, timing.PEDANTIC)
def _benchmark(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    rest = arguments.dropping(1)
    if callee.name == timing.PEDANTIC:
        listed = arguments.value(1, "args")
        items = listed.items if type(listed) is Container else None
        rest = replace(given(*items or ()), is_open=True)
    return evaluator.call(call, arguments.value(0, "target"), rest, context, Role.CALLED)


@handles(timing.DECORATORS)
def _decorator(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    return arguments.value(0)


@handles(timing.TIMER)
def _timer(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    return External(f"{timing.TIMER}()", (arguments.value(0, "stmt"), arguments.value(1, "setup")))


@handles(timing.TIMEIT_CALLS, timing.TIMER_METHODS)
def _timeit(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    if callee.name in timing.TIMER_METHODS:
        made = call.frame.calls.get(call.receiver) if call.receiver else None
        arguments = call.arguments = made.arguments if made else given(*callee.arguments)
    setup, timed = arguments.value(1, "setup"), arguments.value(0, "stmt")
    if isinstance(setup, Callable):
        evaluator.call(evaluator.imagined_call(call.frame, call.node), setup, given(), context)
        call.has_setup = True
    if type(timed) is Const and isinstance(timed.value, str):
        timed = _as_lambda(call, timed.value)
    evaluator.call(call, timed, given(), context, Role.CALLED)
    return UNKNOWN


def _as_lambda(call: Call, text: str) -> Value:
    """A short expression that timeit was given as text."""
    try:
        body = parsing.parse(f"lambda: ({text})").body if len(text) < MAX_TIMED_TEXT else []
    except parsing.REFUSALS:
        return UNKNOWN
    written = getattr(body[0], "value", None) if len(body) == 1 else None
    if type(written) is not ast.Lambda:
        return UNKNOWN
    return Function(piece_of(call.frame.unit).quotation(written, call.node), call.frame)
