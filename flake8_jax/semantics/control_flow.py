"""`lax.scan`, `cond` and their kin, which trace the functions they are given."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_jax.evaluation import calls
from flake8_jax.library.transforms import ControlFlow, Traces, Transform
from flake8_jax.model.frames import Call, Context, Role
from flake8_jax.model.lattice import join_all
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import (
    UNKNOWN,
    Argument,
    Array,
    Container,
    Level,
    Tree,
    Value,
    parts_of,
)
from flake8_jax.semantics import operators, tracers, transforms

if TYPE_CHECKING:
    from flake8_jax.evaluation.program import Program

_INDEX = Argument(Array(Level.ABSTRACT, dtype="int", is_scalar=True))


def invoke(
    program: Program, call: Call, row: ControlFlow, arguments: Arguments, context: Context
) -> Value:
    def named(name: str) -> Argument:
        found = arguments.get(row.parameters.index(name), name)
        return found or Argument(Tree())

    def traced(argument: Argument) -> Argument:
        return Argument(tracers.traced(argument.value, Level.ABSTRACT), argument.site)

    def run(function: Value, role: Role, *operands: Argument) -> Value:
        own = Arguments([traced(each) for each in operands], {}, arguments.is_open)
        return calls.invoke_as(role, program, call, function, own, inner)

    as_transform = Transform(row.label, Traces.NON_STATIC, stages=True, compiles=True)
    inner = transforms.inside(program, call, as_transform, context)
    functions = [named(name).value for name in row.functions]
    if row.label == "switch" and type(functions[0]) is Container:
        functions = list(parts_of(functions[0]))
    if any(type(function) is Container for function in functions):
        return UNKNOWN  # such as the old `cond(pred, operand, function, operand, function)`
    call.control_flow = (row, functions)
    result: Value
    if row.label == "scan":
        run(functions[0], Role.LOOP_BODY, named("init"), named("xs"))
        result = Container("tuple", (named("init").value, Tree()))
    elif row.label == "map":
        result = run(functions[0], Role.LOOP_BODY, named("xs"))
    elif row.label == "fori_loop":
        run(functions[0], Role.LOOP_BODY, _INDEX, named("init_val"))
        result = named("init_val").value
    elif row.label == "while_loop":
        run(functions[0], Role.BRANCH, named("init_val"))
        run(functions[1], Role.LOOP_BODY, named("init_val"))
        result = named("init_val").value
    else:
        operands = arguments.positional[len(row.parameters) :]
        operands += [each for name, each in arguments.keywords.items() if name == "operand"]
        result = join_all([run(function, Role.BRANCH, *operands) for function in functions])
    return tracers.returned(result, operators.computed(arguments.values(), context).level)
