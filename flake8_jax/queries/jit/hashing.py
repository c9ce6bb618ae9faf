"""How a value behaves as part of the key of jit's cache."""

from collections.abc import Iterator
from typing import NamedTuple

from flake8_jax.evaluation.program import Program
from flake8_jax.library import objects
from flake8_jax.library.names import last_part
from flake8_jax.library.objects import Hashing
from flake8_jax.library.transforms import Traces, Transform
from flake8_jax.model.values import (
    Array,
    Birth,
    Container,
    External,
    Function,
    Instance,
    Level,
    Library,
    Member,
    Method,
    Partial,
    Transformed,
    Value,
    parts_of,
)

_UNHASHABLE = ("list", "dict", "set", "dict_keys", "dict_items")
_BY_IDENTITY = ("generator", "dict_values")
_MAX_DEPTH = 6


class Part(NamedTuple):
    """A value that the hash reaches."""

    value: Value
    birth: Birth | None


def hashing_of(value: Value) -> Hashing:
    """How the value itself hashes, whatever it holds."""
    if type(value) is Array:
        return Hashing.UNHASHABLE
    if type(value) is Container and value.kind in _UNHASHABLE + _BY_IDENTITY:
        return Hashing.UNHASHABLE if value.kind in _UNHASHABLE else Hashing.IDENTITY
    if type(value) is Instance:
        return value.cls.traits.hashing or Hashing.UNKNOWN
    if type(value) is External and value.name.endswith("()"):
        return objects.RESULT_HASHING.get(value.name.removesuffix("()"), Hashing.UNKNOWN)
    if type(value) is Partial and value.maker == "equinox.Partial":
        return Hashing.UNKNOWN
    if type(value) is Transformed and value.transform.keeps_methods:
        return Hashing.UNKNOWN
    return (
        Hashing.IDENTITY if isinstance(value, Function | Partial | Transformed) else Hashing.UNKNOWN
    )


def hashed_parts(program: Program, value: Value, row: Transform | None = None) -> Iterator[Part]:
    """A static argument, and everything inside it that its hash depends on."""
    filters = row is not None and row.traces is Traces.ARRAYS
    yield from _parts(program, value, getattr(value, "birth", None), filters, _MAX_DEPTH)


def _parts(
    program: Program, value: Value, birth: Birth | None, filters: bool, depth: int
) -> Iterator[Part]:
    """With `filters`, as for filter_jit: pytrees are flattened and arrays left out."""
    inner: list[Value] = []
    is_flattened = filters and type(value) is Array
    if type(value) is Container:
        is_flattened = filters and value.kind in ("list", "dict")
        if is_flattened or value.kind in ("tuple", "frozenset"):
            inner = list(parts_of(value))
    elif type(value) is Instance and not value.object.is_generic:
        is_flattened = filters and (value.cls.is_pytree or not value.cls.is_fully_known)
        if value.cls.hashes_fields:
            attributes = program.instances.attributes(value.object)
            fields = program.instances.fields(value.cls).values()
            inner = [attributes[f.name] for f in fields if f.name in attributes and f.is_hashed]
            filters = is_flattened
    elif type(value) is Instance:
        is_flattened = filters
    elif type(value) is Partial and filters and value.maker != "functools.partial":
        is_flattened, inner = True, [value.function]
    elif type(value) is External and value.name.startswith("flax.linen.") and _is_class(value):
        inner = list(value.arguments)
    elif isinstance(value, Method | Member) and not filters:
        # A bound method hashes its receiver by identity, whatever the receiver's class says.
        receiver = value.receiver if isinstance(value, Method) else value.owner
        if type(receiver) is Instance:
            yield Part(Method(value, receiver), receiver.birth)
        return
    if not is_flattened:
        yield Part(value, birth)
    for each in inner if depth else ():
        own = getattr(each, "birth", None)
        if type(value) is Instance and own:
            made_by_constructor = any(own.frame is t.frame for t in value.object.constructors)
            own = birth if made_by_constructor or birth is None else own
        yield from _parts(program, each, own, filters, depth - 1)


def _is_class(value: External) -> bool:
    return value.name.count("()") == 1 and last_part(value.name)[0].isupper()


def is_new_each_time(part: Part) -> bool:
    is_by_identity = type(part.value) is Method or hashing_of(part.value) is Hashing.IDENTITY
    return is_by_identity and part.birth is not None


def fresh_function(transformed: Transformed) -> Part | None:
    """What makes the wrapped function a new key for the cache, if anything does."""
    row, inner = transformed.transform, transformed.function
    if not row.caches_by_function:
        return Part(transformed, transformed.birth)
    while row.keeps_methods and hashing_of(inner) is Hashing.UNKNOWN:
        if not isinstance(inner, Transformed | Partial):
            return None
        inner = inner.function
    return as_cache_key(inner)


def as_cache_key(function: Value) -> Part | None:
    """A function that jit or control flow would tell apart from an earlier copy of itself."""
    birth = getattr(function, "birth", None)
    is_by_identity = (
        isinstance(function, Method | Member) or hashing_of(function) is Hashing.IDENTITY
    )
    return Part(function, birth) if birth and is_by_identity else None


def describe(value: Value) -> str:
    """What kind of thing a value is, with its article."""
    if type(value) is Array:
        if value.level > Level.CONCRETE:
            return "a traced value"
        return "a NumPy array" if value.library is Library.NUMPY else "an array"
    if type(value) is Container:
        return f"a {value.kind.replace('_', ' ')}" + " view" * ("_" in value.kind)
    if type(value) is Instance:
        return f"a `{value.cls.name}`"
    if type(value) is External:
        return f"the result of `{last_part(value.name.removesuffix('()'))}`"
    if type(value) is Function:
        return "a lambda" if value.name == "lambda" else f"the nested function `{value.name}`"
    if type(value) is Transformed:
        return f"the result of `{value.transform.label}`"
    return "a partial" if type(value) is Partial else "a bound method"
