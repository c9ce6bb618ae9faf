"""Each use of a key in a frame, with those of the functions that it calls, placed in the tree."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from flake8_jax.dataflow import calls, origins, uses
from flake8_jax.dataflow.building import call_node
from flake8_jax.dataflow.nodes import Node, Op, is_from_outside
from flake8_jax.library import randomness
from flake8_jax.limits import MAX_KEY_USES
from flake8_jax.model.frames import Call, Frame, Step
from flake8_jax.model.values import Const, is_key
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys import results
from flake8_jax.queries.keys.consumers import (
    Consumer,
    Usage,
    consumers,
    initialises_a_module,
    may_consume,
)
from flake8_jax.queries.keys.tree import Address, KeyTree, Lineage


@dataclass(eq=False, slots=True)
class KeyUse:
    consumer: Consumer
    lineage: Lineage  # of the key that it gets
    carry: Node | None = None  # if it is seen on the second pass of a loop, that loop's CARRY

    @property
    def node(self) -> Node:
        return self.consumer.node

    @property
    def usage(self) -> Usage:
        return self.consumer.usage

    @property
    def step(self) -> Step:
        """Where it happens in its home."""
        return self.node.anchor

    @property
    def result(self) -> Node | None:
        """That of the call through which its home reaches it."""
        return call_node(self.step) if type(self.step) is Call else None

    @property
    def is_needed(self) -> bool:
        """Whether it draws numbers that the program goes on to use, or hands the key on."""
        return self.usage is Usage.KEEP or (self.consumer.draws and results.is_needed(self.node))


def may_use_keys(facts: Facts) -> bool:
    called = facts.program.library_calls
    if not called.isdisjoint(randomness.KEY_MAKERS | randomness.KEY_TAKERS):
        return True
    return re.search(r"rngs|Key", facts.module.text) is not None


class KeyUses:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._tree = facts[KeyTree]
        self._found: dict[Step, list[KeyUse]] = {}
        self._outer: dict[Frame, list[KeyUse]] = {}

    def frames(self) -> list[Frame]:
        """Those that the checked file runs and that use keys. One stands for all of a script's."""
        module = self._facts.module
        run = (each for each in self._facts.frames if each.unit.module is module or each.callers)
        starts = dict.fromkeys(each.steps[0].frame for each in run if each.steps)
        return [each for each in starts if self.of(each)]

    def of(self, frame: Frame) -> list[KeyUse]:
        """In the order in which they run."""
        if not frame.steps:
            return []
        start = frame.steps[0]
        if start not in self._found:
            self._found[start] = []  # for a function that calls itself
            seen = [c for step in frame.steps if type(step) is Call for c in self._at(step)]
            placed = {consumer: self.placed(consumer) for consumer in seen}
            for consumer in _given_to_unseen_code(itertools.chain(*placed.values())):
                placed[consumer] = self.placed(consumer)
            found = itertools.chain(*placed.values())
            self._found[start] = sorted(found, key=lambda use: use.step.index)
        return self._found[start]

    def placed(self, consumer: Consumer) -> list[KeyUse]:
        """One use for each key that a consumer may get. None is no key."""
        lineages = self._tree.lineages(consumer.key, consumer.node)
        return [KeyUse(consumer, each) for each in lineages if type(each.root.value) is not Const]

    def _at(self, call: Call) -> Iterator[Consumer]:
        if may_consume(call) and (node := call_node(call)):
            yield from consumers(node)
        if initialises_a_module(call):
            return  # what the module draws from its other arguments is thrown away
        for frame in dict.fromkeys(target.frame for target in calls.targets_run(call)):
            yield from dict.fromkeys(use.consumer.inlined(call) for use in self.outer(frame))

    def outer(self, frame: Frame) -> list[KeyUse]:
        """The uses that a caller must know of: those of a key that it gives, or of a seed."""
        if frame not in self._outer:
            found: dict[tuple[Address, Usage, str], KeyUse] = {}
            for use in self.of(frame):
                root = use.lineage.root
                is_seeded = root.name in randomness.SEEDERS and use.consumer.draws
                if is_seeded or is_from_outside(root):
                    found.setdefault((use.lineage.address, use.usage, use.node.name), use)
            nearest = sorted(found.values(), key=lambda use: use.lineage.address.depth)
            kept = set(nearest[:MAX_KEY_USES])
            self._outer[frame] = [use for use in found.values() if use in kept]
        return self._outer[frame]


def _given_to_unseen_code(seen: Iterable[KeyUse]) -> Iterator[Consumer]:
    """The other uses of values that only these uses show to be keys."""
    nodes = (origins.resolve(use.consumer.key) for use in seen)
    merged = (each for node in nodes for each in (node.inputs if node.op is Op.PHI else [node]))
    keys = dict.fromkeys(each for each in merged if each.op is not Op.PHI)
    for key in (each for each in keys if not is_key(each.value) and not each.via):
        for use in uses.uses(key):
            is_run = use.anchor.frame.steps is key.home.steps and all(
                map(calls.targets_run, use.via)
            )
            if is_run and use.user and not use.path and use.user.name not in randomness.KEY_TAKERS:
                for consumer in consumers(use.user, known=use.node):
                    yield functools.reduce(Consumer.inlined, reversed(use.via), consumer)
