"""Comparing the pytree structure and the kind of dtype of two values, as far as they are known."""

import enum
from collections.abc import Iterator
from typing import NamedTuple

from flake8_jax.library.transforms import Traces
from flake8_jax.model.values import (
    NONE,
    UNKNOWN,
    Array,
    Container,
    Instance,
    Library,
    Transformed,
    Value,
    is_number,
)
from flake8_jax.semantics import dtypes

PYTREES = ("tuple", "list", "dict")
_DTYPES: dict[str | None, str] = {"bool": "a bool", "int": "an integer", "float": "a float"}


class Contrast(enum.Enum):
    KIND = enum.auto()  # such as a tuple for an array
    PARTS = enum.auto()  # a length, or the keys
    DTYPE = enum.auto()


class Difference(NamedTuple):
    path: tuple[object, ...]  # the indices and keys that lead to it
    first: str
    second: str
    contrast: Contrast


def differences(
    a: Value, b: Value, is_carry: bool, path: tuple[object, ...] = ()
) -> Iterator[Difference]:
    """Where two values differ. JAX promotes a weakly typed carry, but not a branch's result."""
    kinds = _kind(a), _kind(b)
    if None in kinds:
        return
    if kinds[0] != kinds[1]:
        yield Difference(path, described(a), described(b), Contrast.KIND)
    elif type(a) is Container and type(b) is Container:
        yield from _of_containers(a, b, is_carry, path)
    else:
        ours, theirs = dtypes.of(a), dtypes.of(b)
        is_promoted = is_carry and (ours.weak is not False or theirs.kind != "float")
        is_known = ours.kind in _DTYPES and theirs.kind in _DTYPES
        if is_known and ours.kind != theirs.kind and not is_promoted:
            yield Difference(path, _DTYPES[ours.kind], _DTYPES[theirs.kind], Contrast.DTYPE)


def _of_containers(
    a: Container, b: Container, is_carry: bool, path: tuple[object, ...]
) -> Iterator[Difference]:
    if a.items is None or b.items is None:
        return
    if a.kind == "dict" and ((a.items and a.keys is None) or (b.items and b.keys is None)):
        return
    ours = dict(zip(a.keys or range(len(a.items)), a.items, strict=True))
    theirs = dict(zip(b.keys or range(len(b.items)), b.items, strict=True))
    if ours.keys() == theirs.keys():
        for key, each in ours.items():
            yield from differences(each, theirs[key], is_carry, (*path, key))
    elif a.kind != "dict":
        yield Difference(path, described(a), described(b), Contrast.PARTS)
    else:
        key = next(each for each in [*ours, *theirs] if (each in ours) != (each in theirs))
        has, lacks = f"a dict with {key!r}", f"a dict without {key!r}"
        yield Difference(path, *((has, lacks) if key in ours else (lacks, has)), Contrast.PARTS)


def _kind(value: Value) -> str | None:
    if type(value) is Container:
        return value.kind if value.kind in PYTREES else None
    if type(value) is Instance:
        return "record" if value.cls.is_pytree and not value.object.is_generic else None
    return "none" if value == NONE else "leaf" if is_leaf(value) else None


def is_leaf(value: Value) -> bool:
    """An annotation alone does not show it, since `Array` is often written for a pytree."""
    return is_number(value) or (type(value) is Array and value.library is not Library.DECLARED)


def keeps_results(transformed: Transformed) -> bool:
    """Whether a transform returns the structure that its function does."""
    row = transformed.transform
    is_plain = row.traces in (Traces.NON_STATIC, Traces.MAPPED, Traces.ARRAYS)
    return is_plain and not row.is_loop and row.label != "make_jaxpr"


def may_be_pair(value: Value) -> bool:
    """Any pytree with two children may do, and other code may change the length of a list."""
    if type(value) is Container:
        return value.kind != "tuple" or value.items is None or len(value.items) == 2
    return not (value == NONE or is_leaf(value))


def first_of_pair(value: Value) -> Value:
    if type(value) is Container and value.kind in ("tuple", "list") and value.items:
        return value.items[0] if len(value.items) == 2 else UNKNOWN
    return UNKNOWN


def described(value: Value) -> str:
    if type(value) is Container:
        is_counted = value.items is not None and value.kind != "dict"
        return f"a {value.kind}" + (f" of {len(value.items or ())}" if is_counted else "")
    if type(value) is Instance:
        return f"a `{value.cls.name}`"
    return "None" if value == NONE else "a single value"
