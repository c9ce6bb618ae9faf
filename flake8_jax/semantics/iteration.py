"""What iterating over an abstract value, or unpacking it, gives."""

from dataclasses import replace

from flake8_jax.limits import MAX_FOLDED_NUMBER
from flake8_jax.model.frames import Context
from flake8_jax.model.lattice import element_of, widen
from flake8_jax.model.values import (
    AXIS,
    UNKNOWN,
    Array,
    Const,
    Container,
    Library,
    Scalar,
    Tree,
    Value,
    integer,
    made_of,
)
from flake8_jax.semantics.operators import row_of

_COUNTER = Scalar(int, usual=0)  # an item of a range, until a loop makes it vary


def length_of(value: Value) -> Value:
    if type(value) is Array:
        return Scalar(int, is_axis=True, usual=integer(value.length))
    if type(value) is Container:
        return value.length if value.items is None else Const(len(value.items))
    return UNKNOWN


def steps_in(value: Value) -> Value:
    """The length of a range or an array, or of an iterator over those alone."""
    is_numeric = type(value) is Array or getattr(value, "kind", "") in ("range", "iterator")
    return length_of(value) if is_numeric else UNKNOWN


def item_of(value: Value, context: Context) -> Value:
    """What iteration yields."""
    if type(value) is Array:
        if value.library is Library.NUMPY:
            number = Scalar(float) if value.dtype.kind == "float" else _COUNTER
            return number if value.is_range else UNKNOWN
        return row_of(value, context)
    if type(value) is Container and value.kind != "dict":
        return element_of(value) if value.items is None else widen(element_of(value))
    return made_of(value) if type(value) is not Container else UNKNOWN


def span(bounds: list[Value]) -> Value:
    """The length of `range(*bounds)`."""
    numbers = [number for number in map(integer, bounds) if number is not None]
    is_axis = len(bounds) < 3 and any(type(b) is Scalar and b.is_axis for b in bounds)
    is_valid = 0 < len(numbers) == len(bounds) <= 3 and numbers[2:] != [0]
    if not is_valid or max(map(abs, numbers)) > MAX_FOLDED_NUMBER:
        return AXIS if is_axis else UNKNOWN
    count = len(range(*numbers))
    if all(type(bound) is Const for bound in bounds):
        return Const(count)
    return Scalar(int, is_axis=is_axis, usual=count)


def counting(length: Value) -> Container:
    return Container("range", element=_COUNTER, length=length)


def any_item(iterable: Value, context: Context) -> Value:
    """The item of any pass. A counter is no longer known to be 0."""

    def vary(item: Value) -> Value:
        if item == _COUNTER:
            return Scalar(int)
        if type(item) is Container and item.items:
            return replace(item, items=tuple(map(vary, item.items)))
        return item

    return vary(item_of(iterable, context))


def unpack(value: Value, stars: list[bool], context: Context) -> list[Value]:
    """The value for each target of `a, *b, c = value`."""
    if type(value) is Container and value.items is not None and value.kind != "dict":
        if len(value.items) == len(stars) and not any(stars):
            return list(value.items)
        if any(stars) and len(value.items) >= len(stars) - 1:
            head, tail = stars.index(True), len(value.items) - stars[::-1].index(True)
            rest = Container("list", value.items[head:tail])
            return [*value.items[:head], rest, *value.items[tail:]]
    if type(value) is Container and len(value.leading) == len(stars) and not any(stars):
        return list(value.leading)
    item = value if type(value) is Tree else item_of(value, context)
    return [Container("list", element=item) if star else item for star in stars]
