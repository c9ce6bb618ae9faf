"""Calling into `timeit` or pytest-benchmark, which run the code that they are given."""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import TYPE_CHECKING

from flake8_jax.evaluation import calls
from flake8_jax.library import timing
from flake8_jax.model.frames import Call, Context, Role
from flake8_jax.model.signatures import Arguments, given
from flake8_jax.model.values import UNKNOWN, Callable, Const, Container, External, Function, Value
from flake8_jax.source import parsing
from flake8_jax.source.piece import piece_of

if TYPE_CHECKING:
    from flake8_jax.evaluation.program import Program

_MAX_TEXT = 290  # too short to pass a limit on nesting


def fixture(function: Function, parameter: str) -> Value | None:
    """What pytest gives a test for a parameter of this name, if it is a timer."""
    is_timer = parameter == timing.FIXTURE_NAME and function.name.startswith("test")
    return External(timing.FIXTURE) if is_timer else None


def invoke(
    program: Program, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    if callee.name == timing.FIXTURE:
        rest = arguments.dropping(1)
        return calls.invoke_as(Role.CALLED, program, call, arguments.value(0), rest, context)
    if callee.name == timing.PEDANTIC:
        listed = arguments.value(1, "args")
        items = listed.items if type(listed) is Container else None
        rest = replace(given(*items or ()), is_open=True)
        timed = arguments.value(0, "target")
        return calls.invoke_as(Role.CALLED, program, call, timed, rest, context)
    if callee.name == timing.TIMER:
        parts = (arguments.value(0, "stmt"), arguments.value(1, "setup"))
        return External(f"{timing.TIMER}()", parts)
    if callee.name in timing.TIMER_METHODS and callee.arguments:
        made = call.frame.calls.get(call.receiver) if call.receiver else None
        arguments = call.arguments = made.arguments if made else given(*callee.arguments)
    elif callee.name not in timing.TIMEIT_CALLS:
        return None
    setup, timed = arguments.value(1, "setup"), arguments.value(0, "stmt")
    if isinstance(setup, Callable):
        warm_up = program.imagined_call(call.frame, call.node)
        calls.invoke(program, warm_up, setup, given(), context)
        call.has_setup = True
    if type(timed) is Const and isinstance(timed.value, str):
        timed = _as_lambda(call, timed.value)
    calls.invoke_as(Role.CALLED, program, call, timed, given(), context)
    return UNKNOWN


def _as_lambda(call: Call, text: str) -> Value:
    """A short expression that timeit was given as text."""
    try:
        body = parsing.parse(f"lambda: ({text})").body if len(text) < _MAX_TEXT else []
    except parsing.REFUSALS:
        return UNKNOWN
    written = getattr(body[0], "value", None) if len(body) == 1 else None
    if type(written) is not ast.Lambda:
        return UNKNOWN
    return Function(piece_of(call.frame.unit).quotation(written, call.node), call.frame)
