"""Where two uses of a key part ways, and how the code spells the key at that place."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import conditions, order, records
from flake8_jax.dataflow.building import node_of
from flake8_jax.dataflow.nodes import Key, Node, Op, is_from_outside, root_and_path
from flake8_jax.model.frames import Call, Step, Store
from flake8_jax.model.values import Argument, Container
from flake8_jax.queries.keys.consumers import Consumer, consumers
from flake8_jax.queries.keys.key_uses import KeyUse
from flake8_jax.queries.keys.tree import KeyTree, Lineage, steps_to
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site

_Path = tuple[Key, ...]


class Branch(NamedTuple):
    """The way from a key down to one of its uses."""

    use: KeyUse
    below: list[Lineage]  # those after the key, from the top

    @property
    def taker(self) -> Consumer:
        """The first call on the way: a split, a fold, or the use itself."""
        made = (each.node for each in self.below if each.node.op is Op.CALL)
        return next((c for node in made for c in consumers(node)), self.use.consumer)

    @property
    def is_direct(self) -> bool:
        return self.taker == self.use.consumer

    def places(self) -> list[tuple[Step, ...]]:
        """What must run for the key to take this way."""
        arms = [(*each.node.via, each.arm) for each in self.below if each.arm]
        return [steps_to(self.use.node), *arms]


def fork(one: KeyUse, other: KeyUse) -> tuple[Lineage, Branch, Branch]:
    """The last key that two uses have in common, and the way from there to each."""
    ours, theirs = ([*use.lineage.chain()][::-1] for use in (one, other))
    shared = sum(a is b for a, b in zip(ours, theirs, strict=False))
    return ours[shared - 1], Branch(one, ours[shared:]), Branch(other, theirs[shared:])


def can_both_run(one: tuple[Step, ...], other: tuple[Step, ...]) -> bool:
    """Whether one run can pass two places, each given as the steps that lead down to it."""
    for ours, theirs in zip(one, other, strict=False):
        if ours is not theirs:
            if not order.reaches(ours, theirs) and not order.reaches(theirs, ours):
                return False
            break
    return not conditions.excludes(_path(one), _path(other))


def _path(steps: tuple[Step, ...]) -> list[conditions.Condition]:
    via = tuple(step for step in steps[:-1] if type(step) is Call)
    return conditions.path_through(via, steps[-1])


class Handover(NamedTuple):
    """A key, as the code of one frame gives it to a call, or returns or stores it."""

    consumer: Consumer  # with that frame as its home
    name: str  # such as `state.key`
    expression: cst.CSTNode | None  # the key itself, if it is written there

    @property
    def step(self) -> Step:
        return self.consumer.node.anchor


def handover(tree: KeyTree, consumer: Consumer, depth: int = 0) -> Handover:
    """As it looks `depth` calls down from the consumer's home."""
    for _ in range(depth):
        consumer = consumer.in_callee()
    node, step = consumer.node, consumer.node.anchor
    if type(step) is Store and step.path:
        return Handover(consumer, step.site.brief, None)
    if type(step) is not Call:
        return Handover(consumer, node.site.brief, node.syntax)
    name, argument, path = _argument(tree, consumer, step)
    if argument is None or argument.site is None:
        return Handover(consumer, name + _spelled(path, None), None)
    written = argument.site.node
    while path and (part := _written_part(step, written, path[0])):
        written, path = part, path[1:]
    is_here = not path and written in syntax.walk(step.node)
    name = Site(written, argument.site.unit).brief + _spelled(path, node_of(step.frame, written))
    return Handover(consumer, name, written if is_here else None)


def _argument(tree: KeyTree, consumer: Consumer, call: Call) -> tuple[str, Argument | None, _Path]:
    """The callee's name for what holds the key, the argument for that, and the way from there."""
    if not consumer.node.via:
        label, *rest = (each for each in consumer.labels if isinstance(each, int | str))
        return "key", dict(call.arguments.items()).get(label), tuple(rest)
    root, path = root_and_path(entry(tree, consumer))
    name = root.variable.name if root.variable else root.site.brief
    targets = (each for each in call.targets if each.frame is root.frame)
    argument = next((each.bound.get(name) for each in targets if root.op is Op.PARAMETER), None)
    if argument and argument.packed and path:
        return name, argument.packed.get(path[0]), path[1:]
    return name, argument, path


def entry(tree: KeyTree, consumer: Consumer) -> Node:
    """The callee's parameter, outer variable or field of one that has an inlined consumer's key."""
    inner = consumer.in_callee()
    nodes = [n.node for each in tree.lineages(inner.key, inner.node) for n in each.chain()]
    return next(filter(is_from_outside, nodes), nodes[-1])


def _written_part(step: Step, written: cst.CSTNode, key: Key) -> cst.CSTNode | None:
    """The expression that a record, which the frame makes, was given for one of its parts."""
    record = node_of(step.frame, written)
    if record is None or record.frame is not step.frame or records.parts_of(record) is None:
        return None
    part = records.part(record, key)
    found = [each for each in syntax.walk(record.syntax) if node_of(step.frame, each) is part]
    found.sort(key=lambda each: step.frame.site(each).range)
    before = itertools.takewhile(lambda pair: pair[0] != key, records.parts_of(record) or ())
    return next(iter(found[sum(each is part for _, each in before) :]), None) if part else None


def _spelled(path: _Path, owner: Node | None) -> str:
    is_dict = owner is not None and type(owner.value) is Container
    return "".join(f"[{key!r}]" if is_dict or type(key) is int else f".{key}" for key in path)
