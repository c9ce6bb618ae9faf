"""`lax.scan`, `cond` and their kin, which trace the functions they are given."""

from dataclasses import replace
from functools import partial

from flake8_jax.library.transforms import CONTROL_FLOW, Traces, Transform
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context, Role
from flake8_jax.model.lattice import join_all
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import (
    NO_AXES,
    NONE,
    UNKNOWN,
    Argument,
    Array,
    Container,
    DType,
    External,
    Function,
    Instance,
    Level,
    Tree,
    Value,
    is_active,
    is_key,
    is_unknown,
    parts_of,
)
from flake8_jax.semantics import operators, shapes, tracers, transforms
from flake8_jax.semantics.registry import handles

_INDEX = Argument(Array(Level.ABSTRACT, dtype=DType("int"), shape=NO_AXES))


@handles(CONTROL_FLOW)
def _control_flow(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    row = CONTROL_FLOW[callee.name]

    def named(name: str) -> Argument:
        return arguments.get(row.parameters.index(name), name) or Argument(Tree())

    def traced(argument: Argument) -> Argument:
        is_sliced = "xs" in row.parameters and argument is named("xs")
        reshape = partial(shapes.without_axis, 0) if is_sliced else shapes.same
        value = tracers.traced(argument.value, Level.ABSTRACT, reshape=reshape)
        return Argument(value, argument.site)

    def run(function: Value, role: Role, *operands: Argument) -> Value:
        own = Arguments([traced(each) for each in operands], {}, arguments.is_open)
        return evaluator.call(call, function, own, inner, role)

    def stacked(output: Value) -> Value:
        length = arguments.get(3, "length")
        size = length.value if length else shapes.first_size([named("xs").value])
        return tracers.returned(output, Level.ABSTRACT, reshape=partial(shapes.stacked, size))

    as_transform = Transform(row.label, Traces.NON_STATIC, stages=True, compiles=True)
    inner = transforms.inside(evaluator, call, as_transform, context)
    functions = [named(name).value for name in row.functions]
    if row.label == "switch" and type(functions[0]) is Container:
        functions = list(parts_of(functions[0]))
    is_old_cond = len(arguments.positional) == 5 and type(arguments.value(4)) is Function
    if is_old_cond or any(type(function) is Container for function in functions):
        return UNKNOWN  # such as the old `cond(pred, operand, function, operand, function)`
    call.control_flow = (row, functions)
    result: Value
    if row.label == "scan":
        step = run(functions[0], Role.LOOP_BODY, named("init"), named("xs"))
        items = step.items if type(step) is Container and step.items else ()
        carry, output = items if len(items) == 2 else (UNKNOWN, UNKNOWN)
        result = Container("tuple", (_carried(named("init").value, carry), stacked(output)))
    elif row.label == "map":
        result = stacked(run(functions[0], Role.LOOP_BODY, named("xs")))
    elif row.label == "fori_loop":
        carry = run(functions[0], Role.LOOP_BODY, _INDEX, named("init_val"))
        result = _carried(named("init_val").value, carry)
    elif row.label == "while_loop":
        run(functions[0], Role.BRANCH, named("init_val"))
        carry = run(functions[1], Role.LOOP_BODY, named("init_val"))
        result = _carried(named("init_val").value, carry)
    else:
        operands = arguments.positional[len(row.parameters) :]
        operands += [each for name, each in arguments.keywords.items() if name == "operand"]
        result = join_all([run(function, Role.BRANCH, *operands) for function in functions])
    level = operators.computed(arguments.values(), context).level
    return tracers.returned(result, level, reshape=shapes.same)


def _carried(first: Value, later: Value) -> Value:
    """A carry keeps its structure, so either end of a pass may show it."""
    if is_unknown(first) or type(first) is Tree:
        return later if not is_unknown(later) and later != NONE else first
    if type(first) is Container and type(later) is Container and first.keys == later.keys:
        if first.items and later.items and len(first.items) == len(later.items):
            return replace(first, items=tuple(map(_carried, first.items, later.items)))
    elif type(first) is Instance and type(later) is Instance and first.cls is later.cls:
        return replace(first, active=first.active or later.active)
    array = tracers.traced(first, Level.ABSTRACT, active=is_active(later), reshape=shapes.same)
    # JAX promotes a weakly typed carry to what the body makes of it.
    if type(array) is Array and array.dtype.weak is not False and not is_key(array):
        return replace(array, dtype=DType(later.dtype.kind if type(later) is Array else None))
    return array
