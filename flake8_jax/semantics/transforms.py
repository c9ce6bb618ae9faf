"""Wrapping a function in a transform, and calling the result."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from flake8_jax.library import transforms as table
from flake8_jax.library.contracts import CONTRACTS, Contract, ResultLayout, ResultPart
from flake8_jax.library.transforms import Traces, Transform
from flake8_jax.limits import MAX_TRACE_DEPTH, MAX_TRANSFORMS
from flake8_jax.model.classes import Class
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context, Crossing, Role, Tracing
from flake8_jax.model.lattice import join_all, widen
from flake8_jax.model.signatures import (
    Arguments,
    given,
    selected,
    signature_of,
    spec_items,
    static_keys,
)
from flake8_jax.model.values import (
    MAYBE_TRACED,
    NONE,
    UNKNOWN,
    Argument,
    Array,
    Callable,
    Const,
    Container,
    Descriptor,
    Either,
    External,
    Instance,
    Level,
    Library,
    Partial,
    Transformed,
    Tree,
    Value,
    integer,
    is_unknown,
    level_of,
    options_of,
    transforms_of,
    truth,
)
from flake8_jax.semantics import operators, shapes, tracers, trees
from flake8_jax.semantics.registry import handles

_REF = External("jax.new_ref()")


@handles(table.TRANSFORMS)
def _apply(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    row, options = table.TRANSFORMS[callee.name], dict(arguments.keywords)
    keyword = next((name for name in table.FUNCTION_KEYWORDS if name in options), "")
    function = arguments.get(0) or options.pop(keyword, None)
    if function is None:
        return Partial(callee, (), tuple(options.items()), is_open=arguments.is_open)
    if len(transforms_of(function.value)) >= MAX_TRANSFORMS:
        return UNKNOWN
    if row.second_parameter and (second := arguments.get(1)):
        options[row.second_parameter] = second
    is_open = arguments.is_open or len(arguments.positional) > 1 + bool(row.second_parameter)

    def wrap(inner: Value) -> Transformed:
        return Transformed(row, inner, tuple(options.items()), call.site, is_open, call.birth)

    def lift(layer: Value) -> Value:
        if type(layer) is Partial:
            return replace(layer, function=lift(layer.function))
        if type(layer) is not Class or "methods" in options:
            return UNKNOWN
        lifted = Class(layer.node, layer.frame, [layer])
        lifted.replaced["__call__"] = wrap(layer.lookup("__call__") or UNKNOWN)
        return lifted

    layers = options_of(function.value)
    made = [each.function if type(each) is Partial else each for each in layers]
    if row.lifts_modules and any(type(each) is Class for each in made):
        return join_all([lift(each) for each in layers])
    wrapped = wrap(UNKNOWN if type(function.value) is Descriptor else function.value)
    evaluator.transformed.append((wrapped, call.frame))
    return wrapped


def inside(evaluator: Evaluator, call: Call, row: Transform, context: Context) -> Context:
    """The context of the function that a transform traces."""
    outer = context.tracing
    is_ours = call.frame.unit.module is evaluator.module or bool(outer and outer.is_ours)
    is_ours |= evaluator.is_joining
    # A message names the transform that hides the most.
    hides_less = outer and (outer.staged or row.traces is Traces.DIFFERENTIATED)
    label = outer.label if outer and hides_less else row.label
    depth = min(context.depth + 1, MAX_TRACE_DEPTH)
    staged = row.stages or context.staged
    # Pallas wants a kernel's loops unrolled.
    compiled = (row.compiles or row.is_loop or context.compiled) and row.traces is not Traces.REFS
    trains = outer is not None and outer.trains
    staged_at = depth if row.stages else outer.staged_at if outer else 0
    tracing = Tracing(label, staged, compiled, depth, is_ours, staged_at, trains)
    return Context(tracing, context.expects_error)


def invoke(
    evaluator: Evaluator,
    call: Call,
    transformed: Transformed,
    arguments: Arguments,
    context: Context,
) -> Value:
    row = transformed.transform
    static: dict[str, Argument] = {}
    inner = _traced_arguments(transformed, arguments, static)
    donated = _donated(transformed, arguments)
    evaluator.donates |= bool(donated)
    call.crossings.append(Crossing(transformed, context, static, donated, arguments))
    first, position = len(call.targets), len(call.crossings) - 1
    result = evaluator.call(
        call, transformed.function, inner, inside(evaluator, call, row, context)
    )
    call.crossings[position] = call.crossings[position]._replace(output=result)
    traces = evaluator.traces.setdefault(transformed.site.node, [])
    traces += [target.frame for target in call.targets[first:] if target.frame not in traces]
    outer = operators.computed(arguments.values(), context)
    if row.traces is Traces.DIFFERENTIATED:
        return _derivatives(transformed, result, Tree(outer.level, outer.active))
    if row.traces is Traces.REFS:
        return Tree(outer.level, outer.active)
    reshape = _shape_outside(transformed, arguments)
    if row.traces in (Traces.ARRAYS, Traces.UNKNOWN) and not is_unknown(result):
        result = tracers.traced(result, outer.level, only_arrays=True, reshape=reshape)
    else:
        result = tracers.returned(result, outer.level, reshape=reshape)
    if outer.level is Level.DIFFERENTIATED and outer.active:
        result = tracers.without_tangent_unless_active(result)
    return Container("tuple", (UNKNOWN, result)) if row.label == "checkify" else result


def _keeps_shapes(row: Transform) -> bool:
    return (
        row.traces not in (Traces.MAPPED, Traces.SHARDED, Traces.UNKNOWN)
        and "pmap" not in row.label
    )


def _shape_outside(transformed: Transformed, arguments: Arguments) -> tracers.Reshape:
    """What becomes of the shape of a result on its way out of a transform."""
    if _keeps_shapes(transformed.transform):
        return shapes.same
    if transformed.transform.label != "vmap" or transformed.options or transformed.is_open:
        return shapes.forgotten
    return partial(shapes.stacked, shapes.first_size(arguments.values()))


def _donated(transformed: Transformed, arguments: Arguments) -> list[Argument]:
    if not transformed.options:
        return []
    if transformed.transform.traces is Traces.ARRAYS:
        choice = transformed.option("donate")
        spared = table.FILTERED_DONATION.get(getattr(choice and choice.value, "value", ""))
        return [] if spared is None else arguments.all()[spared:]
    names = table.DONATED_NAMES if transformed.transform.names else None
    keys = selected(transformed, table.DONATED_NUMBERS, names, arguments) or ()
    return [argument for key, argument in arguments.items() if key in keys]


def _derivatives(transformed: Transformed, result: Value, gradient: Tree) -> Value:
    """With `has_aux`, what the function returns beside its value comes back as it is."""
    has_aux = transformed.option("has_aux")
    pair = result.items if type(result) is Container and result.items else ()
    if transformed.option("with_logs") or not has_aux or not truth(has_aux.value) or len(pair) != 2:
        return gradient
    aux = tracers.traced(tracers.without_gradient(pair[1]), gradient.level, only_arrays=True)
    aux = gradient if is_unknown(aux) else aux

    def filled(layout: ResultLayout | None) -> Value:
        if isinstance(layout, tuple):
            return Container("tuple", tuple(map(filled, layout)))
        return aux if layout is ResultPart.AUX else gradient

    return filled(CONTRACTS.get(transformed.transform.name, Contract()).layout_with_aux)


@handles(table.TRACING_CALLS)
def _trace_once(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    """`eval_shape`, `vjp` and their kin, which take the function and its arguments together."""
    row, own = table.TRACING_CALLS[callee.name], arguments.dropping(1)
    if row.label == "jvp":
        primals = arguments.value(1, "primals")
        items = primals.items if type(primals) is Container else None
        own = given(*items) if items else Arguments([], {}, is_open=True)
    elif row.label == "associative_scan":
        own = given(*[arguments.value(1, "elems")] * 2)
    elif row.label != "eval_shape":
        own = Arguments(own.positional, {}, own.is_open)
    level = Level.DIFFERENTIATED if row.traces is Traces.DIFFERENTIATED else Level.ABSTRACT
    function = arguments.value(0, "fun")
    # A jitted function is asked for its shapes itself, so its static arguments stay static.
    is_jitted = any(
        type(each) is Transformed and each.transform.traces is Traces.NON_STATIC
        for each in options_of(function)
    )
    only_arrays = callee.name.startswith(("equinox", "flax.nnx")) or (
        is_jitted and row.label == "eval_shape"
    )
    own = own.map(
        lambda _, v: tracers.traced(
            v, max(level, level_of(v)), active=row.is_reverse, only_arrays=only_arrays
        )
    )
    inner = inside(evaluator, call, row, context)
    result = evaluator.call(call, function, own, inner, Role.CALLED)
    if row.label == "eval_shape" and isinstance(result, Instance | Either):
        return trees.refilled(trees.alike(evaluator, result), Tree())
    outer = operators.computed(arguments.values(), context)
    returns_arrays = row.label in ("odeint", "associative_scan")
    return Tree(outer.level, outer.active) if returns_arrays else UNKNOWN


def _traced_arguments(
    transformed: Transformed, arguments: Arguments, static: dict[str, Argument]
) -> Arguments:
    """What the wrapped function receives. Fills `static` with the arguments that get hashed."""
    row, signature = transformed.transform, signature_of(transformed.function)

    def name_of(key: int | str) -> str:
        return (signature and signature.name_of(key)) or str(key)

    reshape = shapes.same if _keeps_shapes(row) else shapes.forgotten
    if row.label == "filter_vmap" or row.traces is Traces.SHARDED:
        return _mapped(transformed, arguments)
    if row.traces is Traces.ARRAYS:
        static.update({name_of(key): each for key, each in arguments.items() if row.compiles})
        return arguments.map(
            lambda _, v: tracers.traced(v, Level.ABSTRACT, only_arrays=True, reshape=reshape)
        )
    if row.traces is Traces.NON_STATIC:
        keys = static_keys(transformed, arguments)
        if keys is None:
            return arguments.map(_traced_or_static)
        if row.compiles:
            static.update({name_of(key): each for key, each in arguments.items() if key in keys})

        def trace(key: int | str, value: Value) -> Value:
            if key in keys:
                if level_of(value) or (type(value) is Array and row.compiles):
                    return UNKNOWN  # the call raises before the function sees it
                return value
            is_module = row.lifts_modules and (key == 0 or type(value) is Instance)
            if is_module and row.label.startswith("nn."):
                return value
            return tracers.traced(value, Level.ABSTRACT, reshape=reshape)

        return arguments.map(trace)
    if row.traces is Traces.MAPPED:
        return _mapped(transformed, arguments)
    if row.traces is Traces.DIFFERENTIATED:
        numbers = spec_items(transformed.option("argnums") or Argument(Const(0))) or []

        def differentiate(key: int | str, value: Value) -> Value:
            level = max(Level.DIFFERENTIATED, level_of(value))
            if key not in numbers:
                return value
            is_filtered = row.keeps_methods and type(value) in (Instance, Container)
            return tracers.traced(
                value, level, only_arrays=is_filtered, active=row.is_reverse, reshape=shapes.same
            )

        return arguments.map(differentiate)
    if row.traces is Traces.REFS:
        names = (
            [name for name in signature.positional if name not in signature.optional]
            if signature
            else []
        )
        return given(*[_REF] * len(names))
    return arguments.map(lambda _, v: tracers.rebuilt(v if level_of(v) else widen(v)))


def _traced_or_static(key: int | str, value: Value) -> Value:
    """An argument under a spec that cannot be read. An array has no hash, so it is not static."""
    if type(value) is Array and value.library is not Library.DECLARED:
        return tracers.traced(value, Level.ABSTRACT)
    return value if isinstance(value, Instance | Either | Callable) else MAYBE_TRACED


def axis_of(transformed: Transformed, key: int | str) -> Value:
    """The entry of `in_axes` or `in_specs` for the argument with this position or keyword."""
    row = transformed.transform
    if isinstance(key, str):
        return NONE if row.lifts_modules else Const(0)
    if key < row.leading:
        return Const(0) if key else NONE
    option = "in_specs" if row.traces is Traces.SHARDED else "in_axes"
    spec = dict(transformed.options).get(option, Argument(Const(0))).value
    if type(spec) is Container and spec.items and key - row.leading < len(spec.items):
        return spec.items[key - row.leading]
    return spec


def _mapped(transformed: Transformed, arguments: Arguments) -> Arguments:
    row = transformed.transform
    is_sharded, is_filtered = row.traces is Traces.SHARDED, row.label == "filter_vmap"
    is_unread = (transformed.is_open and not is_sharded) or transformed.option("excluded")

    def map_over(key: int | str, value: Value) -> Value:
        axis = axis_of(transformed, key)
        if axis == NONE and not is_unread:
            return tracers.rebuilt(value)
        # Such as `nnx.Carry`, `eqx.if_array(0)` or a `PartitionSpec`.
        is_named = type(axis) is External and (is_sharded or axis.name in table.MAPPING_AXES)
        if is_unread or not (type(axis) is Const or is_named):
            return _perhaps_mapped(value)
        reshape: tracers.Reshape = shapes.forgotten
        if row.label == "vmap" and (number := integer(axis)) is not None:
            reshape = partial(shapes.without_axis, number)
        return tracers.traced(value, Level.ABSTRACT, only_arrays=is_filtered, reshape=reshape)

    return arguments.map(map_over)


def _perhaps_mapped(value: Value) -> Value:
    """An argument whose axes are computed, so that any of its leaves may be mapped or not."""
    if isinstance(value, Instance | Either | Callable):
        return value
    if level_of(value) is Level.ABSTRACT:
        return tracers.traced(value, Level.ABSTRACT, only_arrays=True)
    return MAYBE_TRACED if is_unknown(value) or type(value) in (Tree, Container) else UNKNOWN
