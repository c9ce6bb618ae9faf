"""The shapes of results, where the code states them."""

from collections.abc import Sequence
from itertools import zip_longest

from flake8_jax.model.values import Array, Const, Container, Shape, Value, is_number


def of(value: Value) -> Shape | None:
    """Of an array, or of what would become one."""
    if type(value) is Array:
        return value.shape
    if type(value) is Container and value.items and value.kind in ("list", "tuple"):
        row = of(value.items[0])
        return None if row is None else (len(value.items), *row)
    return () if is_number(value) else None


def stated(argument: Value) -> Shape | None:
    """What a `shape` argument asks for."""
    sizes = (
        argument.items
        if type(argument) is Container
        else (argument,)
        if is_number(argument)
        else None
    )
    if sizes is None:
        return None
    return tuple([n.value if type(n) is Const and type(n.value) is int else None for n in sizes])


def broadcast(operands: Sequence[Value]) -> Shape | None:
    known = []
    for operand in operands:
        if (shape := of(operand)) is None:
            return None
        known.append(shape[::-1])
    if len(known) == 1:
        return known[0][::-1]
    return tuple([_broadcast_axis(set(sizes)) for sizes in zip_longest(*known, fillvalue=1)])[::-1]


def _broadcast_axis(sizes: set[int | None]) -> int | None:
    longest = max(filter(None, sizes), default=1)
    return None if longest == 1 and sizes != {1} else longest
