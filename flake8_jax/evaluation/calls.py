"""Calling a value."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Context, Role, Target
from flake8_jax.model.lattice import bounded, join_all, reborn, widen
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import (
    UNKNOWN,
    Argument,
    Array,
    Birth,
    Clock,
    Container,
    Either,
    External,
    Function,
    Instance,
    Member,
    Method,
    Partial,
    Transformed,
    Value,
)
from flake8_jax.semantics import library_calls, methods, transforms
from flake8_jax.source.piece import Site

if TYPE_CHECKING:
    from flake8_jax.evaluation.program import Program


def invoke(
    program: Program, call: Call, callee: Value, arguments: Arguments, context: Context
) -> Value:
    """Call `callee`, noting on `call` everything that it passes through and reaches."""
    if type(callee) is External:
        result = library_calls.invoke(program, call, callee, arguments, context)
        return result if type(result) in (Array, Container) else bounded(result)
    if type(callee) is Function:
        return _function(program, call, callee, arguments, context)
    if type(callee) is Method:
        receiver = Argument(callee.receiver, _receiver_site(call, callee))
        return invoke(program, call, callee.function, arguments.after(receiver), context)
    if type(callee) is Member:
        return methods.invoke(program, call, callee, arguments, context)
    if type(callee) is Transformed:
        return transforms.invoke(program, call, callee, arguments, context)
    if type(callee) is Partial:
        merged = Arguments(
            [*callee.positional, *([] if callee.is_open else arguments.positional)],
            dict(callee.keywords) | arguments.keywords,
            arguments.is_open or callee.is_open,
        )
        if callee.is_open and type(callee.function) is External:
            merged.positional = [*callee.positional, *arguments.positional]
        return invoke(program, call, callee.function, merged, context)
    if type(callee) is Class:
        made = program.instances.construct(call, callee, arguments, context)
        return Instance(made, birth_at(call))
    if type(callee) is Instance and (method := callee.cls.lookup("__call__")):
        return invoke(program, call, Method(method, callee), arguments, context)
    if type(callee) is Either:
        return join_all([invoke(program, call, o, arguments, context) for o in callee.options])
    call.is_opaque = True
    return UNKNOWN


def invoke_as(
    role: Role, program: Program, call: Call, callee: Value, arguments: Arguments, context: Context
) -> Value:
    """Call a function on a library function's behalf, which stays the one that `call` names."""
    first, name, original = len(call.targets), call.name, call.arguments
    result = invoke(program, call, callee, arguments, context)
    call.targets[first:] = [target._replace(role=role) for target in call.targets[first:]]
    call.name, call.arguments = name, original
    return result


def birth_at(call: Call) -> Birth:
    return Birth(call.frame, call.context.loop, call.node)


def _receiver_site(call: Call, method: Method) -> Site | None:
    is_direct = call.receiver and call.frame.value(call.receiver) is method.receiver
    return call.frame.site(call.receiver) if call.receiver and is_direct else None


def _function(
    program: Program, call: Call, function: Function, arguments: Arguments, context: Context
) -> Value:
    entered = program.enter(function, arguments, context)
    if entered is None:
        call.is_opaque = True
        return UNKNOWN
    frame, bound = entered
    frame.callers.append(call)
    call.targets.append(Target(frame, bound, Role.CALLED))
    result = frame.result
    if type(result) is Clock and result.read.frame is frame:
        return Clock(call)
    if function.memoised:
        return reborn(widen(result), None)
    return reborn(result, birth_at(call), made_in=frame)
