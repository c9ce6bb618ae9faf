"""What the array functions of JAX and NumPy return."""

from functools import lru_cache

from flake8_jax.library import arrays, randomness
from flake8_jax.library import dtypes as table
from flake8_jax.library.names import last_part
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import (
    ANY_DTYPE,
    ANY_SHAPE,
    AXIS,
    NO_AXES,
    NONE,
    UNKNOWN,
    Array,
    Const,
    Container,
    DType,
    External,
    Library,
    Scalar,
    Shape,
    Tree,
    Value,
    is_active,
    is_jax,
    is_number,
    is_plain,
    level_of,
    made_of,
)
from flake8_jax.semantics import dtypes, iteration, operators, shapes, tracers
from flake8_jax.semantics.registry import handles

_CONVERTING = ("array", "asarray")


@lru_cache(maxsize=4096)
def is_array_function(name: str) -> bool:
    module, _, function = name.rpartition(".")
    if name in arrays.LAYERS or name in arrays.LOSSES or name == arrays.PROGRAM_ID:
        return True
    if module in ("flax.linen", "flax.nnx"):
        return function in arrays.ACTIVATIONS
    if name in randomness.KEY_MAKERS or name in randomness.KEY_CONSUMERS:
        return name not in randomness.KEYED_LAYERS
    return module in arrays.ARRAY_MODULES and function.islower() and name not in arrays.NOT_ARRAYS


def of_jax(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    name, first = callee.name, arguments.value(0)
    function = last_part(name)
    if name in randomness.KEY_MAKERS:
        result = operators.computed(arguments.values(), context, dtypes.KEY)
        if function == "split":
            count = arguments.value(1, "num") if len(arguments.all()) > 1 else Const(2)
            # A key of the old kind has an axis of its own, so the rank is not known.
            result.shape = Shape(shapes.stated(count).sizes or (AXIS,))
        return result
    if function == "asarray" and not is_plain(first) and len(arguments.all()) == 1:
        # An array that is already on the device comes back as it is, even under jit.
        dtype, shape = dtypes.of(first), shapes.shape_of(first)
        return Array(level_of(first), Library.JAX, dtype, shape, is_active(first))
    if name == "jax.lax.sort" and type(first) is not Array:
        return tracers.traced(first, operators.computed([first], context).level)
    # Unlike their namesakes in jax.numpy, these two compare their arguments.
    function = f"{function}imum" if name in ("jax.lax.max", "jax.lax.min") else function
    result = of_function(function, arguments, context)
    if function == "asarray" and not is_plain(first):
        result.level = min(result.level, level_of(first))
    switch = arrays.RESULT_SWITCHES.get(function)
    is_switched = switch and (arguments.is_open or arguments.get(*switch))
    if function in arrays.ONE_OR_SEVERAL_ARRAYS or is_switched:
        return Tree(result.level, result.active)
    if function in arrays.SEVERAL_ARRAYS or (function == "where" and len(arguments.all()) == 1):
        return Container("sequence", element=Array(result.level, active=result.active))
    if name in arrays.LAYERS:
        trains = context.tracing is not None and context.tracing.trains
        result.active |= trains or is_active(call.frame.value(call.receiver))
    return result


@handles(arrays.EINOPS)
def _einops(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    given = arguments.values()
    if type(first := arguments.value(0)) in (Array, Tree):
        return operators.array_result([first, *filter(is_jax, given)], context)
    return made_of(*given)


def of_function(function: str, arguments: Arguments, context: Context) -> Array:
    """The result of a function or a method, by its last name; a method's array comes first."""
    values = arguments.values()
    result = operators.computed(values, context, _dtype(function, arguments))
    if function in table.PIECEWISE_CONSTANT:
        tracers.cut_gradient(result)
    result.shape = result_shape(function, arguments)
    return result


def result_shape(function: str, arguments: Arguments) -> Shape:
    """The shape that a function of JAX or NumPy gives, by its last name."""
    first = arguments.value(0)
    shape, count = shapes.shape_of(first), len(arguments.all())
    if arguments.is_open:
        return ANY_SHAPE
    if function in arrays.REDUCTIONS:
        return _reduced(function, shape, arguments)
    if function == "reshape" and count > 2 and not arguments.keywords:
        return shapes.stated(Container("tuple", tuple(arguments.values()[1:])))
    if function in arrays.SHAPE_POSITIONS:
        stated = arguments.get(arrays.SHAPE_POSITIONS[function], "shape")
        is_single = count == 1 and function in ("normal", "uniform", "gumbel")
        return shapes.stated(stated.value) if stated else NO_AXES if is_single else ANY_SHAPE
    if function in (*_CONVERTING, "astype") or function in table.KINDS:
        return ANY_SHAPE if "ndmin" in arguments.keywords else shape
    if function in arrays.SAME_SHAPE:
        return ANY_SHAPE if arguments.keywords.keys() & {"shape", "axis"} else shape
    if function in arrays.ELEMENTWISE and function != "select" and not arguments.keywords:
        return shapes.broadcast(arguments.values())
    match function:
        case "stack" if count == 1:
            return shape
        case "dot" | "matmul":
            return shapes.product(shape, shapes.shape_of(arguments.value(1)))
        case "arange":
            bounds = [each.value for each in arguments.positional]
            is_placed = arguments.keywords.keys() <= {"dtype"}
            size = iteration.span(bounds) if is_placed else AXIS
            return Shape((shapes.as_size(bounds[0] if len(bounds) == count == 1 else size),), True)
        case "linspace":
            size = arguments.value(2, "num") if arguments.get(2, "num") else Const(50)
            ends = shapes.broadcast([first, arguments.value(1, "stop")])
            return ANY_SHAPE if "axis" in arguments.keywords else shapes.stacked(size, ends)
        case "tile":
            return shapes.tiled(shape, shapes.stated(arguments.value(1, "reps")))
        case "eye" | "identity":
            columns = arguments.get(1, "M") if function == "eye" else None
            return shapes.stated(Container("tuple", (first, columns.value if columns else first)))
    return ANY_SHAPE


def _reduced(function: str, shape: Shape, arguments: Arguments) -> Shape:
    count, axis = len(arguments.all()), arguments.value(1, "axis")
    if count == 1:
        return NO_AXES if function != "trace" or shape.rank in (None, 2) else ANY_SHAPE
    is_along_axis = count == 2 and function not in ("norm", "vdot", "trace")
    if is_along_axis and type(axis) is Const and type(axis.value) is int:
        return shapes.without_axis(axis.value, shape)
    return ANY_SHAPE


def _dtype(function: str, arguments: Arguments) -> DType:
    first = arguments.value(0)
    if function in table.BOOLEAN_RESULTS:
        return dtypes.BOOLEAN
    stated = arguments.get(arrays.DTYPE_POSITIONS.get(function), "dtype")
    if stated and stated.value != NONE:
        return dtypes.named(stated.value)
    if arguments.is_open:
        return ANY_DTYPE
    if function in table.KINDS:
        return dtypes.named(Const(function))
    if function in table.INTEGER_RESULTS:
        return dtypes.INTEGER
    if function in table.FLOAT_RESULTS:
        return dtypes.FLOATING
    if function in table.TYPE_OF_FIRST or function in _CONVERTING:
        return dtypes.of(first)
    if function in table.FLOAT_OF_FIRST:
        return dtypes.floating(dtypes.of(first))
    if function in table.KIND_OF_FIRST:
        return dtypes.of(first)._replace(weak=False)
    if function in table.ACCUMULATING:
        summed = dtypes.of(first)._replace(weak=False)
        return dtypes.INTEGER if summed.kind in ("bool", "int") else summed
    if function in table.PROMOTING and not arguments.keywords:
        return dtypes.promoted(arguments.values()[table.PROMOTING[function] :])
    if function == "full":
        return dtypes.of(arguments.value(1, "fill_value"))
    if function == "arange":
        return DType(dtypes.promoted(arguments.values()).kind, False)
    return ANY_DTYPE


@handles("jax.numpy.shape", "numpy.shape")
def _shape_function(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    return shapes.as_tuple(shapes.shape_of(arguments.value(0)))


@handles("numpy.*")
def _of_numpy(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value | None:
    name, first = callee.name.removeprefix("numpy."), arguments.value(0)
    if name.endswith(("default_rng", "RandomState")):
        return None
    if name in arrays.NUMPY_DELEGATING and type(first) is Array and first.library is Library.JAX:
        return UNKNOWN if "split" in name else of_function(name, arguments, context)
    if name in arrays.NUMPY_STATIC:
        return Scalar()
    if name in arrays.NUMPY_ARRAY_MAKERS:
        if External("builtins.object") in arguments.values():
            return UNKNOWN
        stated = arguments.get(arrays.DTYPE_POSITIONS.get(name), "dtype")
        is_range = name in arrays.NUMPY_RANGES
        kinds = (dtypes.of(each).kind for each in arguments.values())
        usual = DType("float") if is_range and (name != "arange" or "float" in kinds) else ANY_DTYPE
        return Array(
            library=Library.NUMPY,
            dtype=dtypes.named(stated.value) if stated else usual,
            shape=result_shape(name, arguments),
            is_range=is_range,
        )
    if name in arrays.ELEMENTWISE and type(first) is Array:
        return Array(library=Library.NUMPY)
    if name.startswith("random.") and ("size" in arguments.keywords or name.endswith("randn")):
        sizes = Container("tuple", tuple(arguments.values()))
        shape = shapes.stated(arguments.value(None, "size") if arguments.keywords else sizes)
        made = Array(library=Library.NUMPY, shape=ANY_SHAPE if arguments.is_open else shape)
        return made if arguments.all() or arguments.is_open else Scalar(float)
    is_on_numbers = bool(arguments.all()) and all(map(is_number, arguments.values()))
    return Scalar() if name in arrays.ELEMENTWISE and is_on_numbers else UNKNOWN
