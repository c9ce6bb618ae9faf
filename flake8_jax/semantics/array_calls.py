"""What the array functions of JAX and NumPy return."""

from functools import lru_cache

from flake8_jax.library import arrays, randomness
from flake8_jax.library import dtypes as table
from flake8_jax.library.names import last_part
from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import (
    NONE,
    UNKNOWN,
    Array,
    Const,
    Container,
    External,
    Library,
    Scalar,
    Shape,
    Tree,
    Value,
    is_active,
    is_number,
    is_plain,
    level_of,
)
from flake8_jax.semantics import dtypes, iteration, operators, shapes, tracers
from flake8_jax.semantics.dtypes import DType
from flake8_jax.semantics.registry import handles

_FILLED = ("zeros", "ones", "empty", "full")
_CONVERTING = ("array", "asarray")


@lru_cache(maxsize=4096)
def is_array_function(name: str) -> bool:
    module, _, function = name.rpartition(".")
    if name in arrays.LAYERS or name in arrays.LOSSES:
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
        count = arguments.value(1, "num") if len(arguments.all()) > 1 else Const(2)
        if function == "split":
            result.length = count if count is not UNKNOWN else Scalar(int)
        return result
    if function == "asarray" and not is_plain(first) and len(arguments.all()) == 1:
        # An array that is already on the device comes back as it is, even under jit.
        same = Array(level_of(first), shape=shapes.of(first), active=is_active(first))
        return dtypes.apply(same, dtypes.of(first))
    result = of_function(function, arguments, context)
    if function == "asarray" and not is_plain(first):
        result.level = min(result.level, level_of(first))
    if function in arrays.SEVERAL_ARRAYS or (function == "where" and len(arguments.all()) == 1):
        return Container("sequence", element=Array(result.level, active=result.active))
    if function in arrays.ONE_OR_SEVERAL_ARRAYS:
        return Tree(result.level, result.active)
    if name in arrays.LAYERS:
        trains = context.tracing is not None and context.tracing.trains
        result.active |= trains or is_active(call.frame.value(call.receiver))
        return result
    result.length = _stated_length(function, arguments)
    return result


def of_function(function: str, arguments: Arguments, context: Context) -> Array:
    """The result of a function or a method, by its last name; a method's array comes first."""
    values = arguments.values()
    result = operators.computed(values, context, _dtype(function, arguments))
    if function in table.PIECEWISE_CONSTANT:
        tracers.cut_gradient(result)
    result.shape = _shape_of(function, arguments)
    return result


def _shape_of(function: str, arguments: Arguments) -> Shape | None:
    if arguments.is_open:
        return None
    if function in arrays.REDUCTIONS:
        return () if len(arguments.all()) == 1 else None
    if function in arrays.SHAPE_POSITIONS:
        stated = arguments.get(arrays.SHAPE_POSITIONS[function], "shape")
        return shapes.stated(stated.value) if stated else () if len(arguments.all()) == 1 else None
    if (
        function in (*_CONVERTING, "astype")
        or function in table.KINDS
        or function in arrays.SAME_SHAPE
    ):
        return shapes.of(arguments.value(0))
    if function in arrays.ELEMENTWISE and function != "select" and not arguments.keywords:
        return shapes.broadcast(arguments.values())
    return None


def _dtype(function: str, arguments: Arguments) -> DType:
    first = arguments.value(0)
    if function in table.BOOLEAN_RESULTS:
        return dtypes.BOOLEAN
    stated = arguments.get(arrays.DTYPE_POSITIONS.get(function), "dtype")
    if stated and stated.value != NONE:
        return dtypes.named(stated.value)
    if arguments.is_open:
        return dtypes.ANY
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
    return dtypes.ANY


def _stated_length(function: str, arguments: Arguments) -> Value | None:
    first = arguments.value(0)
    if function in _FILLED or (function == "arange" and len(arguments.positional) == 1):
        size = first.items[0] if type(first) is Container and first.items else first
    elif function == "linspace":
        size = arguments.value(2, "num")
    elif function in (*_CONVERTING, "stack") and type(first) is Container:
        size = iteration.length_of(first)
    elif function == "eye":
        size = first
    else:
        return None
    return size if isinstance(size, Const | Scalar) else Scalar(int)


@handles("jax.numpy.shape", "numpy.shape")
def _shape_function(*_: object) -> Value:
    return operators.SHAPE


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
        length, is_range = _stated_length(name, arguments), name in arrays.NUMPY_RANGES
        made = Array(library=Library.NUMPY, length=length, is_range=is_range)
        made.shape = shapes.stated(first) if name in _FILLED else None
        stated = arguments.get(arrays.DTYPE_POSITIONS.get(name), "dtype")
        return dtypes.apply(made, dtypes.named(stated.value)) if stated else made
    if name in arrays.ELEMENTWISE and type(first) is Array:
        return Array(library=Library.NUMPY)
    if name.startswith("random.") and ("size" in arguments.keywords or name.endswith("randn")):
        sizes = Container("tuple", tuple(arguments.values()))
        shape = shapes.stated(arguments.value(None, "size") if arguments.keywords else sizes)
        made = Array(library=Library.NUMPY, shape=None if arguments.is_open else shape)
        return made if arguments.all() or arguments.is_open else Scalar(float)
    is_on_numbers = bool(arguments.all()) and all(map(is_number, arguments.values()))
    return Scalar() if name in arrays.ELEMENTWISE and is_on_numbers else UNKNOWN
