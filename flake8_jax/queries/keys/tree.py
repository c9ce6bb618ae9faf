"""Every key is a path in a tree.

    first, second = split(key)      # key.0 and key.1
    third = fold_in(key, 1)         # key.1 again
    for each in split(first, n):    # key.0.(0..n)

An **address** is a place in the tree. Its root is a value that was made from no other key: a
parameter, a seed, or the result of unseen code. Two addresses are **twins** if they may hold the
same key, as `key.1` and `key.(0..n)` do.

A **lineage** says how one node got to its address. `second` and `third` have twin addresses, and
lineages that fork at `key`: that is the value which was used twice.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import calls, conditions, origins, variation
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.library import randomness
from flake8_jax.library.samplers import KeyPath
from flake8_jax.limits import MAX_KEY_CHOICES
from flake8_jax.model.frames import Call, Loop, Step
from flake8_jax.model.signatures import declared_signature
from flake8_jax.model.values import UNKNOWN, Const, integer
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax

_ENDLESS = sys.maxsize
_ALL = range(_ENDLESS)
_SPLIT, _FOLD, _PART = "split", "fold", "part"


class Edge(NamedTuple):
    """From a key to some of those below it."""

    kind: str  # split, fold, a part of an array of keys, or a word from a `KeyPath`
    numbers: range | None = _ALL  # None if the code does not show them
    picker: Node | None = None  # what picks one of them, if that is no constant

    def varies_in(self, loop: Loop | Call) -> bool:
        """Whether it may lead to other keys on another pass. A counter runs afresh each time."""
        if self.picker is None or self.numbers is not None:
            return self.picker is not None and self.picker.detail is loop
        return variation.variance(self.picker, loop) is not variation.Variance.SAME


@dataclass(eq=False, slots=True)
class Address:
    parent: Address | None = None
    edge: Edge = Edge("")  # noqa: RUF009  (it is immutable)
    depth: int = 0

    def edges(self) -> list[Edge]:
        """The way down from the root."""
        found, address = [], self
        while address.parent:
            found.append(address.edge)
            address = address.parent
        return found[::-1]


@dataclass(eq=False, slots=True)
class Lineage:
    node: Node
    address: Address
    root: Node
    parent: Lineage | None = None
    is_batch: bool = False  # it is all the keys at its address, as `split` returns them
    arm: Step | None = None  # for a PHI, the end of the path that is taken

    def chain(self) -> Iterator[Lineage]:
        """This, and each one above it."""
        lineage: Lineage | None = self
        while lineage:
            yield lineage
            lineage = lineage.parent

    def then(self, node: Node, address: Address, *, is_batch: bool = False) -> Lineage:
        return Lineage(node, address, self.root, self, is_batch)


def steps_to(node: Node) -> tuple[Step, ...]:
    """The calls that lead from a node's home down to it, and then its own step."""
    return (*node.via, node.step)


class KeyTree:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._roots: dict[object, Lineage] = {}
        self._lineages: dict[Node, list[Lineage]] = {}
        self._children: dict[Address, dict[Edge, Address]] = {}

    def lineages(self, key: Node, user: Node) -> list[Lineage]:
        """One for each key that `user` may get from a node. A loop is seen on its first pass."""
        key = origins.resolve(key)
        left: set[Node] = set()
        while key.loop and key.op is Op.CARRY and not _runs_inside(user, key):
            left.add(key)
            renewed = [each for each in map(origins.resolve, key.next) if each not in left]
            if len(renewed) != 1:
                return [self._root(key)]
            key = renewed[0]
        if key not in self._lineages:
            # What a loop leaves may be made from itself.
            self._lineages[key] = [self._root(key)]
            found = self._derived(key)
            self._lineages[key] = found if 0 < len(found) <= MAX_KEY_CHOICES else [self._root(key)]
        return self._lineages[key]

    def _root(self, node: Node) -> Lineage:
        is_default = node.op is Op.PARAMETER and bool(node.via) and _is_left_out(node)
        identity = (node.home.steps[0], node.syntax) if is_default else node
        if identity not in self._roots:
            self._roots[identity] = Lineage(node, Address(), node)
        return self._roots[identity]

    def _derived(self, node: Node) -> list[Lineage]:
        if node.op is Op.PHI:
            return [
                replace(each, node=node, parent=each, arm=arm)
                for arm, given in node.labelled()
                if isinstance(arm, Step)
                for each in self.lineages(given, node)
            ]
        if node.op is Op.CALL:
            return self._made_by(node)
        if node.op is Op.CARRY and node.inputs:
            first = self.lineages(node.inputs[0], node)
            return [each.then(node, each.address, is_batch=each.is_batch) for each in first]
        is_part = node.op in (Op.INDEX, Op.ITEM) or type(node.key) is int
        wholes = self.lineages(node.inputs[0], node) if is_part and node.inputs else []
        return [part for whole in wholes if (part := self._part(node, whole))]

    def _made_by(self, node: Node) -> list[Lineage]:
        assert node.call
        key = node.input(0, "key")
        if key is None or any(map(calls.maps, node.call.crossings)):
            return []
        if node.name in randomness.SAME_KEYS:
            return self.lineages(key, node)
        if node.name not in (randomness.SPLIT, randomness.FOLD_IN):
            return []
        edge, is_batch = edge_of(node), node.name == randomness.SPLIT
        return [
            each.then(node, self.child(each.address, edge), is_batch=is_batch)
            for each in self.lineages(key, node)
        ]

    def _part(self, node: Node, whole: Lineage) -> Lineage | None:
        """An item or a slice of an array of keys."""
        above, edge = whole.address, Edge(_PART)
        if whole.is_batch and whole.address.parent:
            above, edge = whole.address.parent, whole.address.edge
        among, is_batch = edge.numbers or _ALL, type(node.detail) is slice
        if type(node.detail) is slice:
            edge = Edge(edge.kind, among[node.detail])
        elif node.op is Op.ITEM:
            edge = Edge(edge.kind, among[: _items_reached(node.loop)], node)
        elif type(node.key) is int:
            edge = Edge(edge.kind, among[node.key :][:1])
        elif type(node.syntax) is cst.Subscript and syntax.sole_index(node.syntax):
            numbers, index = _numbers(node.inputs[1], node)
            edge = Edge(edge.kind, numbers and among[numbers.start : numbers.stop], index)
        else:
            return None
        return whole.then(node, self.child(above, edge), is_batch=is_batch)

    def child(self, address: Address, edge: Edge) -> Address:
        children = self._children.setdefault(address, {})
        if edge not in children:
            children[edge] = Address(address, edge, address.depth + 1)
        return children[edge]

    def below(self, address: Address, path: KeyPath) -> Address:
        for step in path:
            edge = Edge(step) if isinstance(step, str) else Edge(_SPLIT, range(step, step + 1))
            address = self.child(address, edge)
        return address

    def twins(self, address: Address, known: dict[Address, list[Address]]) -> list[Address]:
        """Those in the tree so far, itself included. `known` keeps the answers."""
        if address.parent is None:
            return [address]
        if address not in known:
            known[address] = [
                child
                for parent in self.twins(address.parent, known)
                for edge, child in self._children.get(parent, {}).items()
                if child is address or self._overlap(edge, address.edge)
            ]
        return known[address]

    def _overlap(self, one: Edge, other: Edge) -> bool:
        kinds = {one.kind, other.kind}
        if len(kinds) > 1 and (kinds != {_SPLIT, _FOLD} or not self._folding_is_splitting):
            return False
        if one.picker and other.picker and origins.same(one.picker, other.picker):
            return True
        if one.numbers is None or other.numbers is None:
            return False
        ours, theirs = one.numbers, other.numbers
        if _FOLD in kinds:  # a constant that is folded in may well lie past an unknown count
            ours, theirs = (each[:2] if each.stop == _ENDLESS else each for each in (ours, theirs))
        return any(each in b for a, b in ((ours, theirs), (theirs, ours)) for each in a[:2])

    @cached_property
    def _folding_is_splitting(self) -> bool:
        # Reading pins takes libraries that are slow to import, and few files need them.
        from flake8_jax.project.pins.targets import jax_target

        target = jax_target(self._facts.module, self._facts.settings, self._facts.project)
        return target.release >= randomness.FOLD_IS_SPLIT_SINCE


def edge_of(node: Node) -> Edge:
    """The keys that a call of `split` or `fold_in` makes."""
    given = node.input(1, "num", "data")
    if node.name == randomness.FOLD_IN:
        return Edge(_FOLD, *_numbers(given, node)) if given else Edge(_FOLD, None, node)
    count = _constant(given) if given else 2
    return Edge(_SPLIT, _ALL if count is None else range(count))


def _numbers(index: Node, user: Node) -> tuple[range | None, Node | None]:
    """The values that an index surely takes, and the index itself unless it is constant."""
    index = origins.resolve(index)
    if (number := _constant(index)) is not None and number >= 0:
        return range(number, number + 1), None
    if index.op is not Op.ITEM or (index.loop and not _is_on_every_pass(user, index)):
        return None, index
    if index.inputs:
        counted = origins.resolve(index.inputs[0])
        bounds = [each for label, each in counted.labelled() if type(label) is int]
        if counted.name not in randomness.COUNTING:
            return None, index
    elif type(index.detail) is Call:  # `fori_loop`
        limits = index.detail.arguments.values()[:2]
        return (_first_two(0) if limits[:1] == [Const(0)] else None), index
    else:
        return _first_two(0), index  # `enumerate`
    start = _constant(bounds[0]) if len(bounds) == 2 else 0
    if start is None or start < 0 or len(bounds) not in (1, 2):
        return None, index
    stop = _constant(bounds[-1])
    return range(start, stop) if stop else _first_two(start), index


def _items_reached(loop: Loop | None) -> int | None:
    """How many keys a loop takes, since a `zip` may stop short. None if it takes them all."""
    if loop is None or getattr(loop.iterable, "kind", "") != "iterator":
        return None
    return integer(loop.length) or (len(_first_two(0)) if loop.length is UNKNOWN else None)


def _first_two(start: int) -> range:
    """What a counter of unknown length is taken to reach. It may well stop short of `keys[-1]`."""
    return range(start, start + 2)


def _constant(node: Node) -> int | None:
    value = origins.resolve(node).value
    return value.value if type(value) is Const and type(value.value) is int else None


def _is_on_every_pass(user: Node, item: Node) -> bool:
    steps = steps_to(user)[len(item.via) :]
    return _runs_inside(user, item) and conditions.on_every_pass(steps[0], item.loop)


def _runs_inside(user: Node, looping: Node) -> bool:
    """Whether a node is made in the Python loop of a CARRY or an ITEM."""
    depth = len(looping.via)
    return user.via[:depth] == looping.via and steps_to(user)[depth].context.within(looping.loop)


def _is_left_out(parameter: Node) -> bool:
    """Whether the call that an inlined parameter is seen through leaves it at its default."""
    call, variable = parameter.via[-1], parameter.variable
    targets = [each for each in call.targets if each.frame is parameter.frame]
    function = parameter.frame.function
    if variable is None or function is None or call.arguments.is_open:
        return False
    is_optional = variable.name in declared_signature(function.node).optional
    return is_optional and not any(variable.name in each.bound for each in targets)
