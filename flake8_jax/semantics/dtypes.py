"""The dtypes of results, by JAX's rules of promotion."""

from collections.abc import Sequence
from functools import lru_cache

from flake8_jax.library.dtypes import KINDS, PYTHON_KINDS
from flake8_jax.library.names import last_part
from flake8_jax.model.values import (
    ANY_DTYPE,
    Array,
    Const,
    Container,
    DType,
    External,
    Scalar,
    Value,
    parts_of,
)

_RANKS = {"bool": 0, "int": 1, "float": 2}


BOOLEAN = DType("bool", None, "bool")
INTEGER = DType("int", False)
FLOATING = DType("float", False)
KEY = DType("key")
OF_AN_ARRAY = "jax.numpy.dtype()"
_OF_NUMBERS = {python: DType(kind, weak=True) for python, kind in PYTHON_KINDS.items()}
_OF_NUMBERS[bool] = DType("bool", False, "bool")


def of(value: Value) -> DType:
    if type(value) is Array:
        return value.dtype
    if type(value) is Const or type(value) is Scalar:
        return _OF_NUMBERS.get(value.kind, ANY_DTYPE)
    if type(value) is Container and value.kind in ("list", "tuple") and value.items != ():
        return promoted(parts_of(value))._replace(weak=False)
    return ANY_DTYPE


def is_dtype(value: Value) -> bool:
    """Whether this is a dtype, or a type such as `float` or `jnp.int32` that stands for one."""
    name = value.name if type(value) is External else ""
    module, _, last = name.rpartition(".")
    return module in ("jax.numpy", "numpy", "builtins") and (last in KINDS or last == "dtype()")


def named(value: Value) -> DType:
    """What a `dtype=` argument asks for."""
    name = last_part(value.name) if type(value) is External else getattr(value, "value", None)
    if not isinstance(name, str) or name not in KINDS:
        return DType(weak=False) if type(value) is not Const else ANY_DTYPE
    if KINDS[name] == "bool":
        return BOOLEAN
    # Wider types depend on jax_enable_x64.
    return DType(KINDS[name], False, name if name.endswith(("t8", "16", "32")) else None)


def promoted(operands: Sequence[Value]) -> DType:
    return of(operands[0]) if len(operands) == 1 else _promoted(tuple(map(of, operands)))


@lru_cache(maxsize=1024)
def _promoted(known: tuple[DType, ...]) -> DType:
    ranks = [_RANKS.get(each.kind or "", -1) for each in known]
    highest = max(ranks, default=-1)
    if -1 in ranks and highest < _RANKS["float"]:
        return ANY_DTYPE
    leaders = [each for each, rank in zip(known, ranks, strict=True) if rank == highest]
    names = {each.name for each in leaders if not each.weak}
    if not leaders:
        return ANY_DTYPE
    if any(each.weak is False for each in leaders):
        is_sure = len(names) == 1 and -1 not in ranks
        return DType(leaders[0].kind, False, names.pop() if is_sure else None)
    return DType(leaders[0].kind, True if not names and -1 not in ranks else None)


def floating(dtype: DType) -> DType:
    """After a function that makes floats of integers."""
    return dtype if dtype.kind == "float" else DType("float", dtype.weak if dtype.kind else None)
