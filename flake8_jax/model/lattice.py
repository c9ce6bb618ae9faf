"""Values made from values, by merging paths or by forgetting what may no longer hold."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from flake8_jax.model.values import (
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
    Either,
    External,
    Function,
    Library,
    Method,
    Partial,
    Scalar,
    Transformed,
    Tree,
    Value,
    integer,
    is_jax,
    options_of,
    parts_of,
)

if TYPE_CHECKING:
    from flake8_jax.model.frames import Frame

_MAX_OPTIONS = 3
_MAX_PARTS = 120


def join(a: Value, b: Value) -> Value:
    """What is known of a value that is `a` on one path and `b` on another."""
    if a is b or a == b:
        return a
    if NONE in (a, b):
        # Code that uses the value has ruled None out.
        other = b if a == NONE else a
        return UNKNOWN if type(other) is Const else other
    if isinstance(a, Const | Scalar) and isinstance(b, Const | Scalar):
        return Scalar(a.kind if a.kind is b.kind else None)
    if type(a) is Array and type(b) is Array:
        if Library.NUMPY in (a.library, b.library) and a.library is not b.library:
            return UNKNOWN
        library = a.library if a.library is b.library else Library.DECLARED
        return Array(min(a.level, b.level), library, a.dtype if a.dtype == b.dtype else None)
    if isinstance(a, Array | Tree) and isinstance(b, Array | Tree):
        return Tree(min(a.level, b.level)) if is_jax(a) and is_jax(b) else UNKNOWN
    if type(a) is Container and type(b) is Container:
        return _join_containers(a, b)
    if isinstance(a, Callable | Either) and isinstance(b, Callable | Either):
        options = tuple(dict.fromkeys(options_of(a) + options_of(b)))
        return Either(options) if len(options) <= _MAX_OPTIONS else UNKNOWN
    return a if type(a) is Clock and type(b) is Clock else UNKNOWN


def _join_containers(a: Container, b: Container) -> Value:
    if a.kind != b.kind:
        return UNKNOWN
    depth = a.depth if a.depth == b.depth else None
    if a.items and b.items and len(a.items) == len(b.items) and a.keys == b.keys:
        return Container(a.kind, tuple(map(join, a.items, b.items)), keys=a.keys, depth=depth)
    filled = [element_of(each) for each in (a, b) if each.items != ()]
    return Container(a.kind, element=join_all(filled), depth=depth)


def join_all(values: list[Value] | tuple[Value, ...]) -> Value:
    joined = values[0] if values else UNKNOWN
    for value in values[1:]:
        joined = join(joined, value)
    return joined


def widen(value: Value) -> Value:
    """Forget what a later assignment could change, but keep the kind of value."""
    if type(value) is Const:
        return UNKNOWN if value.value is None else Scalar(value.kind)
    if type(value) is Scalar and value.varies:
        return Scalar(value.kind)
    if type(value) is Container and value.kind != "range":
        if value.kind == "tuple" and value.items:
            return Container("tuple", tuple(map(widen, value.items)))
        return Container(value.kind, element=widen(element_of(value)), depth=value.depth)
    return value


def overridable(default: Value) -> Value:
    """A default that callers may have replaced."""
    if integer(default) is not None:
        return Scalar(int, usual=integer(default))
    if type(default) is Const:
        return widen(default) if default.kind in (bool, str) else UNKNOWN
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


def bounded(value: Value) -> Value:
    """Wrapping a value again and again would make hashing it slow, so a huge one is unknown."""
    parts = [value]
    for part in parts:
        if len(parts) > _MAX_PARTS:
            return UNKNOWN
        if type(part) is External:
            parts += part.arguments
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
