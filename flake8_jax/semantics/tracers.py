"""What a value turns into on its way into and out of a trace."""

from dataclasses import replace

from flake8_jax.library.arrays import REF_MAKERS
from flake8_jax.model.values import (
    NONE,
    UNKNOWN,
    Array,
    Const,
    Container,
    External,
    Instance,
    Level,
    Member,
    Scalar,
    Tree,
    Value,
)

_PYTREES = ("tuple", "list", "dict")
_DTYPES: dict[type | None, str] = {bool: "bool", int: "int"}


def traced(value: Value, level: Level, *, only_arrays: bool = False) -> Value:
    """Each leaf becomes an array of the given level. Sizes belong to one caller, so they go."""
    if type(value) is Array:
        return Array(level, dtype=value.dtype if value.dtype != "range" else None)
    if type(value) is Container and value.kind in _PYTREES:
        if value.items is None:
            element = traced(value.element, level, only_arrays=only_arrays)
            return Container(value.kind, element=element)
        items = [traced(item, level, only_arrays=only_arrays) for item in value.items]
        return Container(value.kind, tuple(items), keys=value.keys)
    if type(value) is Instance:
        # An object that gets through must be a pytree, however it was registered.
        is_copied = value.cls.is_pytree or not only_arrays
        return replace(value, level=level, birth=None) if is_copied else value
    if type(value) is Tree:
        return Tree(level)
    if only_arrays or value == NONE:
        return value
    if isinstance(value, Const | Scalar):
        if value.kind is str:
            return UNKNOWN
        return Array(level, dtype=_DTYPES.get(value.kind), is_scalar=True)
    if type(value) is External:
        return value if value.name.removesuffix("()") in REF_MAKERS else UNKNOWN
    return Tree(level) if value is UNKNOWN or type(value) is Member else value


def returned(value: Value, level: Level) -> Value:
    """What the caller of a transformed function receives."""
    return Tree(level) if type(value) is External else traced(value, level)
