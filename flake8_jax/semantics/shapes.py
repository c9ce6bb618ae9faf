"""The shapes of results, as far as the code shows them."""

from collections.abc import Sequence
from itertools import zip_longest

from flake8_jax.model.lattice import element_of, shown_length
from flake8_jax.model.values import (
    ANY_SHAPE,
    AXIS,
    NO_AXES,
    Array,
    Const,
    Container,
    Scalar,
    Shape,
    Value,
    integer,
    is_number,
    parts_of,
)

_ONE = Const(1)


def shape_of(value: Value) -> Shape:
    """The shape of an array, or of what would become one."""
    if type(value) is Array:
        return value.shape
    if type(value) is not Container or value.kind not in ("list", "tuple", "range"):
        return NO_AXES if is_number(value) else ANY_SHAPE
    if value.items:
        return stacked(Const(len(value.items)), shape_of(value.items[0]))
    length = shown_length(value) if value.kind != "range" else value.length
    return stacked(length, shape_of(element_of(value)))


def numbers(value: Value) -> tuple[int | None, ...] | None:
    """The size of each axis where it is sure, or None if the rank is not known."""
    return shape_of(value).numbers


def as_size(value: Value) -> Value:
    """The size of an axis that is given by this value."""
    if type(value) is Scalar:
        return Scalar(int, is_axis=True, usual=value.usual)
    number = integer(value)
    return value if number is not None and number >= 0 else AXIS


def stated(argument: Value) -> Shape:
    """What a `shape` argument asks for."""
    if type(argument) is not Container:
        return Shape((as_size(argument),), is_whole=True) if is_number(argument) else ANY_SHAPE
    if argument.items is None:
        return Shape(tuple(map(as_size, argument.leading)))
    return Shape(tuple(map(as_size, argument.items)), is_whole=True)


def as_tuple(shape: Shape) -> Container:
    """What `x.shape` gives. No size is a constant, so that no branch is ruled out by one."""
    sizes = tuple([Scalar(int, is_axis=True, usual=integer(size)) for size in shape.sizes])
    if shape.is_whole and sizes:
        return Container("tuple", element=AXIS, length=Scalar(int, usual=len(sizes)), leading=sizes)
    return Container("tuple", element=AXIS, leading=sizes)


def first_size(trees: Sequence[Value]) -> Value:
    """The size of the first axis, which all the leaves share."""
    for tree in trees:
        size = first_size(parts_of(tree)) if type(tree) is Container else AXIS
        if type(tree) is Array and tree.length:
            size = tree.length
        if size != AXIS:
            return size
    return AXIS


def same(shape: Shape) -> Shape:
    return shape


def forgotten(shape: Shape) -> Shape:
    return ANY_SHAPE


def stacked(size: Value, shape: Shape) -> Shape:
    """With a new first axis."""
    return Shape((as_size(size), *shape.sizes), shape.is_whole)


def without_axis(axis: int, shape: Shape) -> Shape:
    if axis < 0 and shape.is_whole:
        axis += len(shape.sizes)
    if not 0 <= axis < len(shape.sizes):
        return Shape(shape.sizes) if axis > 0 else ANY_SHAPE
    return Shape(shape.sizes[:axis] + shape.sizes[axis + 1 :], shape.is_whole)


def transposed(shape: Shape) -> Shape:
    return Shape(shape.sizes[::-1], is_whole=True) if shape.is_whole else ANY_SHAPE


def product(left: Shape, right: Shape) -> Shape:
    """The shape of `left @ right`, where the right side is a vector or a matrix."""
    if not left.rank or right.rank not in (1, 2):
        return ANY_SHAPE
    return Shape(left.sizes[:-1] + right.sizes[1:], is_whole=True)


def tiled(shape: Shape, repeats: Shape) -> Shape:
    """The shape of `tile`, which lines its repeats up with the last axes."""
    if not shape.is_whole or not repeats.is_whole:
        return ANY_SHAPE
    sizes: list[Value] = []
    for size, times in zip_longest(shape.sizes[::-1], repeats.sizes[::-1], fillvalue=_ONE):
        one, other = integer(size), integer(times)
        count = None if one is None or other is None else one * other
        is_sure = type(size) is Const and type(times) is Const
        sizes.insert(0, Const(count) if is_sure else Scalar(int, is_axis=True, usual=count))
    return Shape(tuple(sizes), is_whole=True)


def broadcast(operands: Sequence[Value]) -> Shape:
    shapes = [shape for shape in map(shape_of, operands) if shape != NO_AXES]
    if len(shapes) <= 1:
        return shapes[0] if shapes else NO_AXES
    if not all(shape.is_whole for shape in shapes):
        return ANY_SHAPE
    axes = zip_longest(*[shape.sizes[::-1] for shape in shapes], fillvalue=_ONE)
    return Shape(tuple(map(_broadcast_axis, axes))[::-1], is_whole=True)


def _broadcast_axis(sizes: tuple[Value, ...]) -> Value:
    """Sizes other than one must agree, so the best known of them stands for all."""
    others = [size for size in sizes if size != _ONE]
    return max(others, key=lambda size: (type(size) is Const, integer(size) or 0), default=_ONE)
