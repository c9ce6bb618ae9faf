"""Comparing the pytree structure and the kind of dtype of two values, as far as they are known."""

import itertools
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.names import is_jax
from flake8_jax.library.transforms import Traces
from flake8_jax.model.frames import Frame, Return
from flake8_jax.model.values import (
    NONE,
    Array,
    Container,
    Instance,
    Library,
    Transformed,
    Value,
    is_number,
)
from flake8_jax.queries import liveness
from flake8_jax.queries.origins import Term
from flake8_jax.semantics import dtypes
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site, piece_of

_PYTREES = ("tuple", "list", "dict")
_DTYPES = {"bool": "a bool", "int": "an integer", "float": "a float"}


class Difference(NamedTuple):
    path: tuple[object, ...]  # the indices and keys that lead to it
    first: str
    second: str
    is_of_kind: bool = False  # such as a tuple for an array


class Comparison(NamedTuple):
    is_carry: bool  # JAX promotes a weakly typed carry, but not the result of a branch
    is_settled: bool  # no list or dict may have been changed out of sight

    def difference(self, a: Value, b: Value, path: tuple[object, ...] = ()) -> Difference | None:
        kinds = _kind(a), _kind(b)
        if None in kinds:
            return None
        if kinds[0] != kinds[1]:
            return Difference(path, described(a), described(b), is_of_kind=True)
        if type(a) is Container and type(b) is Container:
            return self._of_containers(a, b, path)
        ours, theirs = dtypes.of(a), dtypes.of(b)
        if ours.kind == theirs.kind or ours.kind not in _DTYPES or theirs.kind not in _DTYPES:
            return None
        if self.is_carry and (ours.weak is not False or theirs.kind != "float"):
            return None
        return Difference(path, _DTYPES[ours.kind], _DTYPES[theirs.kind])

    def _of_containers(
        self, a: Container, b: Container, path: tuple[object, ...]
    ) -> Difference | None:
        if a.items is None or b.items is None or (a.kind != "tuple" and not self.is_settled):
            return None
        if a.kind == "dict" and ((a.items and a.keys is None) or (b.items and b.keys is None)):
            return None
        ours = dict(zip(a.keys or range(len(a.items)), a.items, strict=True))
        theirs = dict(zip(b.keys or range(len(b.items)), b.items, strict=True))
        if ours.keys() == theirs.keys():
            found = (self.difference(ours[key], theirs[key], (*path, key)) for key in ours)
            return next(filter(None, found), None)
        if a.kind != "dict":
            return Difference(path, described(a), described(b))
        key = next(each for each in [*ours, *theirs] if (each in ours) != (each in theirs))
        has, lacks = f"a dict with {key!r}", f"a dict without {key!r}"
        return Difference(path, *((has, lacks) if key in ours else (lacks, has)))


def _kind(value: Value) -> str | None:
    if type(value) is Container:
        return value.kind if value.kind in _PYTREES else None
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


def described(value: Value) -> str:
    if type(value) is Container:
        is_counted = value.items is not None and value.kind != "dict"
        return f"a {value.kind}" + (f" of {len(value.items or ())}" if is_counted else "")
    if type(value) is Instance:
        return f"a `{value.cls.name}`"
    return "None" if value == NONE else "a single value"


def is_vouched_for(term: Term, path: tuple[object, ...] = ()) -> bool:
    """Whether the code itself shows that a part of a value is None, or a single array.

    A stub returns None, and `Array` is often the annotation of a dict or a tuple.
    """
    for key in path:
        if (part := term.item(key)) is None:
            parts = term.derivation(lambda each: not is_leaf(each.value))
            return all(is_vouched_for(each) for each in parts if type(each.node) is not cst.Name)
        term = part
    origin = term.origin()
    if term.value == NONE:
        return syntax.dotted(origin.node) == "None"
    is_declared = type(origin.node) is cst.Attribute or getattr(origin.node, "annotation", None)
    is_taken = (
        type(origin.node) is cst.Subscript
        and type(origin.frame.value(origin.node.value)) is not Array
    )
    return type(term.value) is not Array or not (is_declared or is_taken)


def returns_of(frame: Frame) -> list[Return]:
    """Every `return` that was reached, or none if the function may also run off its end."""
    returns = [step for step in frame.exits if type(step) is Return]
    return returns if len(returns) == len(frame.exits) and not frame.is_generator else []


def is_settled(term: Term) -> bool:
    """Whether the evaluator has seen every change to the lists and dicts in a value."""
    for each in term.derivation(lambda part: not is_leaf(part.value)):
        value = each.value
        if type(value) is not Container or value.kind == "tuple":
            continue
        if isinstance(each.node, cst.Attribute | cst.Subscript):
            return False
        if type(each.node) is cst.Name and (each.bindings() == [None] or _is_shared(each)):
            return False
    return True


def _is_shared(name: Term) -> bool:
    """Whether a variable is handed on, or changed in a way that does not rebind its value."""
    word, frame = syntax.dotted(name.node) or "", name.frame
    owner = next((each for each in frame.enclosing() if word in each.variables), frame)
    for unit in [frame.unit] if owner.function else liveness.units_with(frame.unit.module, word):
        for mention in piece_of(unit).variables.get(word, ()):
            if mention is not name.node and not _is_only_read(owner, Site(mention, unit)):
                return True
    return False


def _is_only_read(frame: Frame, mention: Site) -> bool:
    parent, outer, *_ = mention.ancestors()
    if type(parent) is cst.Subscript:
        is_nested = isinstance(outer, cst.Subscript | cst.Attribute) and outer.value is parent
        is_stored = isinstance(outer, cst.AssignTarget | cst.Del)
        return not (is_nested and _is_changed(mention)) and not (
            is_stored and parent not in frame.values
        )
    if type(parent) is cst.Arg:
        return (call := frame.calls.get(outer)) is not None and is_jax(call.name)
    return isinstance(parent, cst.AssignTarget | cst.Param | cst.Return | cst.Element)


def _is_changed(mention: Site) -> bool:
    chain = itertools.dropwhile(
        lambda n: isinstance(n, cst.Subscript | cst.Attribute), mention.ancestors()
    )
    return isinstance(next(chain), cst.AssignTarget | cst.Del | cst.Call)
