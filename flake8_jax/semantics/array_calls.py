"""What the array functions of JAX and NumPy return."""

from dataclasses import replace
from functools import lru_cache

from flake8_jax.evaluation import attributes
from flake8_jax.library import arrays, randomness
from flake8_jax.library.names import last_part
from flake8_jax.model.frames import Context
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import (
    UNKNOWN,
    Array,
    Const,
    Container,
    External,
    Library,
    Scalar,
    Tree,
    Value,
    is_number,
    is_plain,
    level_of,
)
from flake8_jax.semantics import iteration, operators

_FILLED = ("zeros", "ones", "empty", "full")
_DTYPES = {"bool": "bool", "bool_": "bool", "int": "int", "int32": "int", "int64": "int"}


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


def of_jax(name: str, arguments: Arguments, context: Context) -> Value:
    function, first = last_part(name), arguments.value(0)
    result = operators.computed(arguments.values(), context)
    if name in randomness.KEY_MAKERS:
        count = arguments.value(1, "num") if len(arguments.all()) > 1 else Const(2)
        length = (count if count is not UNKNOWN else Scalar(int)) if function == "split" else None
        return replace(result, dtype="key", length=length)
    if function in arrays.SEVERAL_ARRAYS or (function == "where" and len(arguments.all()) == 1):
        return Container("sequence", element=result)
    if function in arrays.ONE_OR_SEVERAL_ARRAYS:
        return Tree(result.level)
    if function == "asarray" and not is_plain(first):
        # An array that is already on the device comes back as it is, even under jit.
        return Array(level_of(first), dtype=getattr(first, "dtype", None))
    if function in arrays.BOOLEAN_RESULTS:
        return replace(result, dtype="bool")
    if function in arrays.INTEGER_RESULTS:
        return replace(result, dtype="int")
    dtype = arguments.value(None, "dtype")
    result.dtype = _DTYPES.get(last_part(dtype.name)) if type(dtype) is External else None
    result.length = _stated_length(function, arguments)
    is_converted = function in ("array", "asarray", "float32", "int32") and is_number(first)
    result.is_scalar = is_converted or (function in _FILLED and first == Container("tuple", ()))
    if function == "arange" and all(getattr(v, "kind", None) is int for v in arguments.values()):
        result.dtype = "int"
    return result


def _stated_length(function: str, arguments: Arguments) -> Value | None:
    first = arguments.value(0)
    if function in _FILLED or (function == "arange" and len(arguments.positional) == 1):
        size = first.items[0] if type(first) is Container and first.items else first
    elif function == "linspace":
        size = arguments.value(2, "num")
    elif function in ("array", "asarray", "stack") and type(first) is Container:
        size = iteration.length_of(first)
    elif function == "eye":
        size = first
    else:
        return None
    return size if isinstance(size, Const | Scalar) else Scalar(int)


def of_numpy(name: str, arguments: Arguments, context: Context) -> Value:
    """`name` is without the `numpy.` in front."""
    first = arguments.value(0)
    if name in arrays.NUMPY_DELEGATING and type(first) is Array and first.library is Library.JAX:
        return UNKNOWN if "split" in name else operators.computed([first], context)
    if name == "shape":
        return attributes.SHAPE
    if name in arrays.NUMPY_STATIC:
        return Scalar()
    if name in arrays.NUMPY_ARRAY_MAKERS:
        dtype = "range" if name in ("arange", "linspace", "logspace", "geomspace") else None
        if External("builtins.object") in arguments.values():
            return UNKNOWN
        return Array(library=Library.NUMPY, dtype=dtype, length=_stated_length(name, arguments))
    if name in arrays.ELEMENTWISE and type(first) is Array:
        return Array(library=Library.NUMPY)
    if name.startswith("random.") and ("size" in arguments.keywords or name.endswith("randn")):
        return Array(library=Library.NUMPY) if arguments.all() else Scalar(float)
    is_on_numbers = bool(arguments.all()) and all(map(is_number, arguments.values()))
    return Scalar() if name in arrays.ELEMENTWISE and is_on_numbers else UNKNOWN
