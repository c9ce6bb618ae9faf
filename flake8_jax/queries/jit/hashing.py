"""How a value behaves as part of the key of jit's cache."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from flake8_jax.evaluation.program import Program
from flake8_jax.library import objects
from flake8_jax.library.names import last_part
from flake8_jax.library.objects import Hashing
from flake8_jax.library.transforms import PYTREE_PARTIAL, Traces, Transform
from flake8_jax.limits import MAX_HASHED_DEPTH, MAX_PARTS
from flake8_jax.model.values import (
    Array,
    Birth,
    Const,
    Container,
    External,
    Function,
    Instance,
    Level,
    Library,
    Member,
    Method,
    Partial,
    Scalar,
    Transformed,
    Tree,
    Value,
    parts_of,
)
from flake8_jax.semantics import dtypes

_UNHASHABLE = ("list", "dict", "set", "dict_keys", "dict_items")
_BY_IDENTITY = ("generator", "dict_values")


class Part(NamedTuple):
    """A value that the hash reaches."""

    value: Value
    birth: Birth | None
    path: tuple[int | str, ...] = ()  # the fields and keys that lead to it from the argument


def hashing_of(value: Value) -> Hashing:
    """How the value itself hashes, whatever it holds."""
    if type(value) is Array or (type(value) is Tree and value.has_leaves):
        return Hashing.UNHASHABLE
    if type(value) is External and value.name == objects.TRAIN_STATE_MADE:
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
    yield from _parts(
        program, Part(value, getattr(value, "birth", None)), filters, MAX_HASHED_DEPTH
    )


def _parts(program: Program, part: Part, filters: bool, depth: int) -> Iterator[Part]:
    """With `filters`, as for filter_jit: pytrees are flattened and arrays left out."""
    value = part.value
    inner: list[tuple[object, Value]] = []
    is_flattened = filters and isinstance(value, Array | Tree)
    if type(value) is Container:
        is_flattened = filters and value.kind in ("list", "dict")
        if is_flattened or value.kind in ("tuple", "frozenset"):
            inner = children_of(program, value) or [(None, each) for each in parts_of(value)]
    elif type(value) is Instance and not value.object.is_generic:
        is_flattened = filters and (value.cls.is_pytree or not value.cls.is_fully_known)
        if value.cls.hashes_fields:
            attributes = program.instances.attributes(value.object)
            names = [f.name for f in program.instances.fields(value.cls).values() if f.is_hashed]
            inner = [(name, attributes[name]) for name in names if name in attributes]
            filters = is_flattened
    elif type(value) is Instance:
        is_flattened = filters
    elif type(value) is Partial and filters and value.maker != "functools.partial":
        is_flattened, inner = True, [(None, value.function)]
    elif type(value) is External and filters and (held := _held_statically(program, value)):
        is_flattened, inner = True, list(held.items())
    elif type(value) is External and value.name.startswith("flax.linen.") and _is_class(value):
        inner = [(None, each) for each in value.arguments]
    elif isinstance(value, Method | Member) and not filters:
        # A bound method hashes its receiver by identity, whatever the receiver's class says.
        receiver = value.receiver if isinstance(value, Method) else value.owner
        if type(receiver) is Instance:
            yield Part(Method(value, receiver), receiver.birth, part.path)
        return
    if not is_flattened:
        yield part
    for key, each in inner if depth else ():
        yield from _parts(program, _within(part, key, each), filters, depth - 1)


def _within(holder: Part, key: object, value: Value) -> Part:
    path = (*holder.path, key) if isinstance(key, int | str) else holder.path
    return Part(value, _birth_in(holder.value, holder.birth, value), path)


def _birth_in(holder: Value, birth: Birth | None, part: Value) -> Birth | None:
    """A part that a constructor or a factory makes is as old as the object that it returns."""
    own: Birth | None = getattr(part, "birth", None)
    if own is None or birth is None:
        return None if type(holder) is Instance else own
    made = birth.frame.calls.get(birth.node)
    return birth if made and own.frame in made.frames_reached() else own


def metadata(program: Program, value: Value) -> Iterator[tuple[str, Part]]:
    """What jit compares, and does not trace, in a traced pytree: each field with its parts."""
    pending = [Part(value, getattr(value, "birth", None))]
    for holder in pending:
        held = _held_statically(program, holder.value)
        for name, each in held.items():
            parts = _parts(program, _within(holder, name, each), False, MAX_HASHED_DEPTH)
            yield from ((name, part) for part in parts)
        if len(pending) < MAX_PARTS:
            children = children_of(program, holder.value)
            pending += [_within(holder, key, each) for key, each in children if key not in held]


def children_of(program: Program, value: Value) -> list[tuple[Any, Value]]:
    """The items of a tuple, list or dict, or the fields of a record, each with its key."""
    if type(value) is Container and value.kind in ("tuple", "list", "dict") and value.items:
        return list(zip(value.keys or range(len(value.items)), value.items, strict=False))
    if type(value) is Instance and value.cls.is_pytree and value.cls.traits.fields:
        attributes = program.instances.attributes(value.object)
        return [(n, attributes[n]) for n in program.instances.fields(value.cls) if n in attributes]
    is_state = type(value) is External and value.name == objects.TRAIN_STATE_MADE
    return list(value.fields) if is_state and type(value) is External else []


def _held_statically(program: Program, value: Value) -> dict[str, Value]:
    if type(value) is Partial and value.maker == PYTREE_PARTIAL:
        return {"func": value.function}
    names: Collection[str] = objects.STATIC_FIELDS
    if type(value) is External:
        is_optimizer = value.name.removesuffix("()") in objects.NNX_OPTIMIZERS
        is_holder = is_optimizer or value.name == objects.TRAIN_STATE_MADE
        return {name: each for name, each in value.fields if is_holder and name in names}
    if type(value) is not Instance or not value.cls.is_pytree:
        return {}
    inherited = names if value.cls.inherits(objects.TRAIN_STATE) else ()
    names = [
        *inherited,
        *(f.name for f in program.instances.fields(value.cls).values() if f.mark),
    ]
    attributes = program.instances.attributes(value.object) if names else {}
    return {name: attributes[name] for name in names if name in attributes}


def _is_class(value: External) -> bool:
    return value.name.count("()") == 1 and last_part(value.name)[0].isupper()


def is_hashed_by_value(program: Program, value: Value) -> bool:
    """Whether a value surely makes a good static argument: equal ones find the same program."""
    for part in (each.value for each in hashed_parts(program, value)):
        is_global = type(part) is Function and not any(f.function for f in part.closure.enclosing())
        is_lasting = is_global and type(part) is Function and part.name != "lambda"
        is_record = type(part) is Instance and part.cls.hashes_fields and part.cls.traits.frozen
        is_tuple = type(part) is Container and part.kind == "tuple"
        is_library = type(part) is External and ("()" not in part.name or dtypes.is_dtype(part))
        is_plain = is_library or isinstance(part, Const | Scalar)
        if not (is_lasting or is_record or is_tuple or is_plain):
            return False
    return True


def is_new_each_time(part: Part) -> bool:
    is_by_identity = type(part.value) is Method or hashing_of(part.value) is Hashing.IDENTITY
    return is_by_identity and part.birth is not None


def fresh_function(transformed: Transformed) -> Part | None:
    """What makes the wrapped function a new key for the cache, if anything does."""
    row, inner = transformed.transform, transformed.function
    if not row.caches_by_function:
        return Part(transformed, transformed.birth)
    while row.keeps_methods and (hashing_of(inner) is Hashing.UNKNOWN or _is_pytree(inner)):
        if not isinstance(inner, Transformed | Partial):
            return None
        inner = inner.function
    return as_cache_key(inner)


def _is_pytree(function: Value) -> bool:
    return type(function) is Partial and function.maker == PYTREE_PARTIAL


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
    if type(value) is Tree:
        return "a pytree of arrays"
    if type(value) is External and value.name == objects.TRAIN_STATE_MADE:
        return "a `TrainState`"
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
