"""Which calls and subscripts need the concrete value of something that is traced."""

import enum
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.library import arrays
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.values import (
    Argument,
    Array,
    Container,
    Level,
    Library,
    Member,
    Tree,
    Value,
    is_jax,
    parts_of,
)


class Requirement(enum.Enum):
    """What the concrete value is needed for."""

    NUMBER = enum.auto()
    RANGE = enum.auto()
    COMPARISON = enum.auto()
    MATH = enum.auto()
    NUMPY = enum.auto()
    SCIPY = enum.auto()
    SIZE = enum.auto()
    RESULT_SIZE = enum.auto()
    SLICE = enum.auto()
    MASK = enum.auto()
    HOST_INDEX = enum.auto()


class Concretization(NamedTuple):
    need: Requirement
    node: cst.CSTNode | None  # the traced expression


def in_call(call: Call) -> Concretization | None:
    for need, arguments, level in needs(call):
        for argument in arguments:
            if _hides(argument.value, level):
                return Concretization(need, argument.site.node if argument.site else None)
    return None


def needs(call: Call) -> Iterator[tuple[Requirement, list[Argument], Level]]:
    """The arguments that a call needs concrete, and the least tracing that hides them."""
    name, given = call.name, call.arguments.positional
    module, _, function = name.partition(".")
    if type(call.callee) is Member:
        if call.callee.name in arrays.CONCRETIZING_METHODS:
            yield Requirement.NUMBER, [Argument(call.callee.owner)], Level.ABSTRACT
        elif call.callee.name == "reshape" and is_jax(call.callee.owner):
            yield Requirement.SIZE, given, Level.ABSTRACT
    elif module == "jax":
        yield from _size_needs(call)
    elif module == "numpy" and function in arrays.FROM_SIZES:
        yield Requirement.SIZE, given[:1], Level.ABSTRACT
    elif module == "numpy" and function in arrays.NUMPY_CONCRETIZING:
        yield Requirement.NUMPY, given, Level.DIFFERENTIATED
    elif name.startswith(arrays.SCIPY_MODULES):
        yield (
            Requirement.SCIPY,
            [each for each in given if type(each.value) is Array],
            Level.DIFFERENTIATED,
        )
    elif module == "math" and name not in arrays.MATH_ACCEPTING:
        is_rounding = name in arrays.MATH_ROUNDING
        yield Requirement.MATH, given, Level.ABSTRACT if is_rounding else Level.DIFFERENTIATED
    elif name in arrays.PYTHON_CONCRETIZING:
        level = Level.DIFFERENTIATED if function == "float" else Level.ABSTRACT
        yield Requirement.RANGE if function == "range" else Requirement.NUMBER, given, level
    elif name in arrays.PYTHON_COMPARING and "key" not in call.arguments.keywords:
        # A single argument is iterated, so only an array is sure to hold traced values.
        sure = [each for each in given if len(given) > 1 or type(each.value) is Array]
        yield Requirement.COMPARISON, sure, Level.ABSTRACT


def _size_needs(call: Call) -> Iterator[tuple[Requirement, list[Argument], Level]]:
    arguments = call.arguments
    is_overridden = not arrays.SIZE_OVERRIDES.isdisjoint(arguments.keywords)
    if arguments.is_open or call.crossings or is_overridden:
        return
    yield Requirement.SIZE, _sizes(call), Level.ABSTRACT
    keyword = arrays.DATA_DEPENDENT_SIZE.get(call.name)
    is_selection = call.name.endswith(".where") and len(arguments.all()) > 1
    if keyword and keyword not in arguments.keywords and not is_selection:
        yield Requirement.RESULT_SIZE, arguments.positional[:1], Level.ABSTRACT


def _sizes(call: Call) -> list[Argument]:
    sizes = [call.arguments.get(*where) for where in arrays.SIZE_PARAMETERS.get(call.name, ())]
    return [size for size in sizes if size]


def is_size(call: Call, argument: cst.CSTNode) -> bool:
    """Whether a library function takes this argument as a shape, a count or an axis."""
    return any(size.site and size.site.node is argument for size in _sizes(call))


def in_subscript(frame: Frame, node: cst.Subscript) -> Concretization | None:
    owner = frame.value(node.value)
    is_array = isinstance(owner, Array | Tree) or (type(owner) is Member and owner.name == "at")
    for part in (element.slice for element in node.slice):
        if type(part) is cst.Slice and (is_array or type(owner) is Container):
            for bound in (part.lower, part.upper, part.step):
                if _hides(frame.value(bound), Level.ABSTRACT):
                    return Concretization(Requirement.SLICE, bound)
        elif type(part) is cst.Index and _hides(index := frame.value(part.value), Level.ABSTRACT):
            if _is_host_sequence(owner) and type(index) is not Container:
                return Concretization(Requirement.HOST_INDEX, part.value)
            is_mask = type(index) is Array and index.dtype.kind == "bool" and not index.is_scalar
            if is_mask and is_array:
                return Concretization(Requirement.MASK, part.value)
    return None


def in_store(frame: Frame, target: cst.BaseExpression, value: cst.BaseExpression) -> bool:
    """Whether a traced value is put in a NumPy array."""
    owner = frame.value(target.value) if type(target) is cst.Subscript else None
    is_numpy = type(owner) is Array and owner.library is Library.NUMPY
    return is_numpy and _hides(frame.value(value), Level.DIFFERENTIATED)


def _hides(value: Value, level: Level) -> bool:
    """Whether this is, or holds, a value traced to at least `level`."""
    if type(value) is Container:
        return value.kind in ("tuple", "list") and any(_hides(p, level) for p in parts_of(value))
    return isinstance(value, Array | Tree) and value.level >= level


def _is_host_sequence(value: Value) -> bool:
    if type(value) is Container:
        return value.kind in ("list", "tuple")
    return type(value) is Array and value.library is Library.NUMPY
