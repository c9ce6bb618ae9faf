"""Wrapping a function in a transform, and calling the result."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_jax.evaluation import calls
from flake8_jax.library import transforms as table
from flake8_jax.library.transforms import Traces, Transform
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Context, Crossing, Role, Tracing
from flake8_jax.model.lattice import widen
from flake8_jax.model.signatures import (
    Arguments,
    given,
    selected,
    signature_of,
    spec_items,
    static_keys,
)
from flake8_jax.model.values import (
    NONE,
    UNKNOWN,
    Argument,
    Const,
    Container,
    Descriptor,
    External,
    Instance,
    Level,
    Partial,
    Transformed,
    Tree,
    Value,
    level_of,
)
from flake8_jax.semantics import operators, tracers

if TYPE_CHECKING:
    from flake8_jax.evaluation.program import Program

_MAX_TRACE_DEPTH = 3


def apply(program: Program, call: Call, callee: External, arguments: Arguments) -> Value:
    row, options = table.TRANSFORMS[callee.name], dict(arguments.keywords)
    keyword = next((name for name in table.FUNCTION_KEYWORDS if name in options), "")
    function = arguments.get(0) or options.pop(keyword, None)
    if function is None:
        return Partial(callee, (), tuple(options.items()), is_open=arguments.is_open)
    if row.second_parameter and (second := arguments.get(1)):
        options[row.second_parameter] = second
    is_open = arguments.is_open or len(arguments.positional) > 1 + bool(row.second_parameter)

    def wrap(inner: Value) -> Transformed:
        birth = calls.birth_at(call)
        return Transformed(row, inner, tuple(options.items()), call.site, is_open, birth)

    if type(function.value) is Class and row.lifts_modules:
        lifted = Class(function.value.node, function.value.frame, [function.value])
        lifted.replaced["__call__"] = wrap(function.value.lookup("__call__") or UNKNOWN)
        return lifted if "methods" not in options else UNKNOWN
    wrapped = wrap(UNKNOWN if type(function.value) is Descriptor else function.value)
    program.define_transformed(wrapped, call.frame)
    return wrapped


def inside(program: Program, call: Call, row: Transform, context: Context) -> Context:
    """The context of the function that a transform traces."""
    outer = context.tracing
    is_ours = call.frame.unit.module is program.module or bool(outer and outer.is_ours)
    # A message names the transform that hides the most.
    label = outer.label if outer and (outer.staged or not row.stages) else row.label
    depth = min(context.depth + 1, _MAX_TRACE_DEPTH)
    staged, compiled = row.stages or context.staged, row.compiles or context.compiled
    return Context(Tracing(label, staged, compiled, depth, is_ours), context.expects_error)


def invoke(
    program: Program, call: Call, transformed: Transformed, arguments: Arguments, context: Context
) -> Value:
    row = transformed.transform
    static: dict[str, Argument] = {}
    inner = _traced_arguments(transformed, arguments, static)
    keys = selected(transformed, table.DONATED_NUMBERS, table.DONATED_NAMES, arguments) or ()
    donated = [argument for key, argument in arguments.items() if key in keys]
    program.donates |= bool(donated)
    call.crossings.append(Crossing(transformed, context, static, donated))
    first = len(call.targets)
    result = calls.invoke(
        program, call, transformed.function, inner, inside(program, call, row, context)
    )
    program.note_trace(transformed, [target.frame for target in call.targets[first:]])
    level = operators.computed(arguments.values(), context).level
    if row.traces is Traces.DIFFERENTIATED:
        return Tree(level)
    if row.traces in (Traces.ARRAYS, Traces.UNKNOWN) and result is not UNKNOWN:
        return tracers.traced(result, level, only_arrays=True)
    return tracers.returned(result, level)


def trace_once(
    program: Program, call: Call, row: Transform, arguments: Arguments, context: Context
) -> Value:
    """`eval_shape`, `vjp` and their kin, which take the function and its arguments together."""
    own = arguments.dropping(1)
    if row.label == "jvp":
        primals = arguments.value(1, "primals")
        items = primals.items if type(primals) is Container else None
        own = given(*items) if items else Arguments([], {}, is_open=True)
    elif row.label == "associative_scan":
        own = given(*[arguments.value(1, "elems")] * 2)
    elif row.label != "eval_shape":
        own = Arguments(own.positional, {}, own.is_open)
    level = Level.DIFFERENTIATED if row.traces is Traces.DIFFERENTIATED else Level.ABSTRACT
    own = own.map(lambda _, value: tracers.traced(value, max(level, level_of(value))))
    inner = inside(program, call, row, context)
    calls.invoke_as(Role.CALLED, program, call, arguments.value(0, "fun"), own, inner)
    returns_arrays = row.label in ("odeint", "associative_scan")
    return (
        Tree(operators.computed(arguments.values(), context).level) if returns_arrays else UNKNOWN
    )


def _traced_arguments(
    transformed: Transformed, arguments: Arguments, static: dict[str, Argument]
) -> Arguments:
    """What the wrapped function receives. Fills `static` with the arguments that get hashed."""
    row, signature = transformed.transform, signature_of(transformed.function)

    def name_of(key: int | str) -> str:
        return (signature and signature.name_of(key)) or str(key)

    if row.traces is Traces.ARRAYS:
        static.update({name_of(key): each for key, each in arguments.items() if row.compiles})
        return arguments.map(lambda _, v: tracers.traced(v, Level.ABSTRACT, only_arrays=True))
    if row.traces is Traces.NON_STATIC:
        keys = static_keys(transformed, arguments)
        if keys is None:
            return arguments.map(lambda _, value: value if type(value) is Instance else UNKNOWN)
        if row.compiles:
            static.update({name_of(key): each for key, each in arguments.items() if key in keys})

        def trace(key: int | str, value: Value) -> Value:
            if key in keys:
                if level_of(value):
                    return UNKNOWN  # the call raises before the function sees it
                return widen(value) if getattr(value, "varies", None) else value
            is_module = row.lifts_modules and (key == 0 or type(value) is Instance)
            if is_module and row.label.startswith("nn."):
                return value
            return tracers.traced(value, Level.ABSTRACT)

        return arguments.map(trace)
    if row.traces is Traces.MAPPED:
        return _mapped(transformed, arguments)
    if row.traces is Traces.DIFFERENTIATED:
        numbers = spec_items(transformed.option("argnums") or Argument(Const(0))) or []

        def differentiate(key: int | str, value: Value) -> Value:
            level = max(Level.DIFFERENTIATED, level_of(value))
            return tracers.traced(value, level) if key in numbers else value

        return arguments.map(differentiate)
    return arguments.map(lambda _, value: value if level_of(value) else widen(value))


def _mapped(transformed: Transformed, arguments: Arguments) -> Arguments:
    spec = dict(transformed.options).get("in_axes", Argument(Const(0))).value

    def map_over(key: int | str, value: Value) -> Value:
        axis = spec
        if type(spec) is Container and spec.items and isinstance(key, int):
            axis = spec.items[key] if key < len(spec.items) else UNKNOWN
        if transformed.is_open or transformed.option("excluded"):
            axis = UNKNOWN
        elif isinstance(key, str):
            axis = Const(0)
        if axis == NONE:
            return value
        return tracers.traced(value, Level.ABSTRACT) if type(axis) is Const else UNKNOWN

    return arguments.map(map_over)
