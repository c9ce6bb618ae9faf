"""Values made from values, by merging paths or by forgetting what may no longer hold."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

from flake8_jax.library.transforms import CONTROL_FLOW, TRANSFORMS
from flake8_jax.limits import MAX_OPTIONS, MAX_PARTS
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Frame
from flake8_jax.model.values import (
    AXIS,
    MAYBE_TRACED,
    NONE,
    UNKNOWN,
    Array,
    Birth,
    Born,
    Callable,
    Clock,
    Const,
    Container,
    Descriptor,
    DType,
    Either,
    External,
    Function,
    Instance,
    Level,
    Library,
    Member,
    Method,
    Partial,
    Scalar,
    Shape,
    Transformed,
    Tree,
    Value,
    integer,
    is_jax,
    level_of,
    options_of,
    parts_of,
)

_CODE = Callable | Class | Instance | Either
_Fact = TypeVar("_Fact")


def join(a: Value, b: Value) -> Value:
    """What is known of a value that is `a` on one path and `b` on another.

    It is commutative, associative and idempotent, so the order of branches does not matter.
    """
    if a is b or a == b:
        return a
    if NONE in (a, b):
        # Code that uses the value has ruled None out.
        other = b if a == NONE else a
        return Scalar(other.kind) if type(other) is Const else other
    if _is_code(a) or _is_code(b):
        return _join_options(options_of(a) + options_of(b))
    if isinstance(a, Const | Scalar) and isinstance(b, Const | Scalar):
        return Scalar(a.kind if a.kind is b.kind else None)
    if type(a) is Array and type(b) is Array:
        return _join_arrays(a, b)
    if isinstance(a, Array | Tree) and isinstance(b, Array | Tree):
        is_tree = is_jax(a) and is_jax(b)
        return Tree(min(a.level, b.level), a.active and b.active) if is_tree else UNKNOWN
    if type(a) is Container and type(b) is Container:
        return _join_containers(a, b)
    if type(a) is Clock and type(b) is Clock:
        return a if a.order < b.order else b
    return MAYBE_TRACED if _may_be_tracer(a) and _may_be_tracer(b) else UNKNOWN


def _may_be_tracer(value: Value) -> bool:
    if type(value) is Array and value.library is Library.NUMPY:
        return False
    is_leaf = isinstance(value, Array | Tree)
    return value is MAYBE_TRACED or (is_leaf and level_of(value) is Level.ABSTRACT)


def _shared(a: _Fact, b: _Fact) -> _Fact | None:
    return a if a == b else None


def _join_arrays(a: Array, b: Array) -> Value:
    if Library.NUMPY in (a.library, b.library) and a.library is not b.library:
        return UNKNOWN
    return Array(
        min(a.level, b.level),
        a.library if a.library is b.library else Library.DECLARED,
        DType(
            _shared(a.dtype.kind, b.dtype.kind),
            _shared(a.dtype.weak, b.dtype.weak),
            _shared(a.dtype.name, b.dtype.name),
        ),
        _join_shapes(a.shape, b.shape),
        a.active and b.active,
    )


def _join_shapes(a: Shape, b: Shape) -> Shape:
    sizes = [x if x == y else AXIS for x, y in zip(a.sizes, b.sizes, strict=False)]
    return Shape(tuple(sizes), a.is_whole and a.rank == b.rank)


def _join_containers(a: Container, b: Container) -> Value:
    if a.kind != b.kind:
        return UNKNOWN
    depth = _shared(a.depth, b.depth)
    if a.items == b.items == ():
        return Container(a.kind, (), keys=_shared(a.keys, b.keys), depth=depth)
    if a.items and b.items and len(a.items) == len(b.items) and a.keys == b.keys:
        return Container(a.kind, tuple(map(join, a.items, b.items)), keys=a.keys, depth=depth)
    filled = [element_of(each) for each in (a, b) if each.items != ()]
    return Container(a.kind, element=join_all(filled), depth=depth)


def _join_options(values: tuple[Value, ...]) -> Value:
    """Code that may be called is kept apart, and instances of one class stand for any."""
    options: dict[object, Value] = {}
    for value in values:
        if type(value) is Instance:
            key = (value.cls, value.level is None)
            known = options.get(key, value)
            options[key] = _join_instances(known, value) if type(known) is Instance else value
        else:
            option = value if _is_code(value) else UNKNOWN
            options[option] = option
    if len(options) > MAX_OPTIONS:
        return UNKNOWN
    return Either(tuple(options.values())) if len(options) > 1 else options.popitem()[1]


def _is_code(value: Value) -> bool:
    if type(value) is External:
        return value.name in TRANSFORMS or value.name in CONTROL_FLOW
    if type(value) is Member:
        return isinstance(value.owner, Instance | Transformed)
    return isinstance(value, _CODE)


def _join_instances(a: Instance, b: Instance) -> Instance:
    made = a.object if a.object is b.object else a.cls.any_of(frozenset((a.object, b.object)))
    level = None if a.level is None or b.level is None else min(a.level, b.level)
    return Instance(
        made, _shared(a.birth, b.birth), level, a.active and b.active, a.filtered or b.filtered
    )


def join_all(values: list[Value] | tuple[Value, ...]) -> Value:
    joined = values[0] if values else UNKNOWN
    for value in values[1:]:
        joined = join(joined, value)
    return joined


def widen(value: Value) -> Value:
    """Forget what a later assignment could change, but keep the kind of value."""
    if type(value) is Const:
        return UNKNOWN if value.value is None else Scalar(value.kind)
    if type(value) is Container and value.kind != "range":
        if value.kind == "tuple" and value.items:
            return Container("tuple", tuple(map(widen, value.items)))
        element, length = widen(element_of(value)), shown_length(value)
        return Container(value.kind, element=element, length=length, depth=value.depth)
    return value


def widen_entries(value: Value) -> Value:
    """As `widen`, but a dict keeps its keys."""
    if type(value) is Container and value.keys and value.items:
        return replace(value, items=tuple(map(widen, value.items)))
    return widen(value)


def shown_length(container: Container) -> Value:
    """The length that the code shows, which is no longer sure. An empty one is yet to be filled."""
    length = integer(container.length) if container.items is None else len(container.items)
    return Scalar(int, usual=length) if length and container.kind in ("list", "tuple") else UNKNOWN


def as_setting(value: Value) -> Value:
    """A value that other code may have changed. A number stays the one that the code shows."""
    number = integer(value)
    return widen(value) if number is None else Scalar(int, usual=number)


def overridable(default: Value) -> Value:
    """A default that callers may have replaced."""
    if integer(default) is not None:
        return Scalar(int, usual=integer(default))
    if type(default) is Const:
        return widen(default) if default.kind in (bool, str) else UNKNOWN
    if isinstance(default, Callable | Class):
        return join(default, UNKNOWN)
    return default if type(default) is External and default.name.endswith("()") else UNKNOWN


def element_of(container: Container) -> Value:
    return container.element if container.items is None else join_all(container.items)


def reborn(value: Value, birth: Birth | None, *, made_in: Frame | None = None) -> Value:
    """Give a new birth to what `made_in` made, or to everything."""
    if type(value) is Container and value.items:
        items = tuple([reborn(item, birth, made_in=made_in) for item in value.items])
        if any(new is not old for new, old in zip(items, value.items, strict=True)):
            return replace(value, items=items)
    elif type(value) is Either:
        return Either(tuple([reborn(each, birth, made_in=made_in) for each in value.options]))
    elif isinstance(value, Born) and value.birth and made_in in (None, value.birth.frame):
        if isinstance(value, Transformed | Partial):
            inner = reborn(value.function, birth, made_in=made_in)
            return replace(value, function=inner, birth=birth)
        return replace(value, birth=birth)
    return value


def bounded(value: Value, most: int = MAX_PARTS // 4) -> Value:
    """Wrapping a value again and again would make hashing it slow, so a huge one is unknown."""
    parts = [value]
    for part in parts:
        if len(parts) > most:
            return Container(value.kind, depth=value.depth) if type(value) is Container else UNKNOWN
        if type(part) is External:
            parts += [*part.arguments, *[each for _, each in part.fields]]
        elif type(part) is Container:
            parts += parts_of(part)
        elif type(part) is Partial:
            bound = [*part.positional, *dict(part.keywords).values()]
            parts += [part.function, *[each.value for each in bound]]
        elif type(part) is Transformed:
            parts += [part.function, *[each.value for _, each in part.options]]
        elif isinstance(part, Method | Descriptor):
            parts.append(part.function)
        elif type(part) is Function and part.wraps:
            parts.append(part.wraps)
        elif type(part) is Either:
            parts += part.options
    return value
