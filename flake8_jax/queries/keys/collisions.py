"""Pairs of uses that get the same key, or take their bits from the same one."""

from __future__ import annotations

import enum
import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from flake8_jax.dataflow import conditions, origins
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.limits import MAX_EARLIER_KEY_USES
from flake8_jax.model.frames import Call, Loop
from flake8_jax.model.values import Instance
from flake8_jax.queries.keys import results
from flake8_jax.queries.keys.consumers import Usage
from flake8_jax.queries.keys.forks import Branch, can_both_run, entry, fork
from flake8_jax.queries.keys.key_uses import KeyUse
from flake8_jax.queries.keys.tree import Address, KeyTree, Lineage, edge_of, steps_to


class Overlap(enum.Enum):
    BITS = enum.auto()  # two draws take their bits from one key
    KEY = enum.auto()  # two calls are given one key
    CHILD = enum.auto()  # a split or a fold makes a key that another has made


class Collision(NamedTuple):
    key: Lineage  # the value that is used twice
    first: Branch
    second: Branch  # a kept key comes second, wherever it is written
    overlaps: frozenset[Overlap]

    @property
    def carry(self) -> Node | None:
        """The CARRY of a loop, if the second use is on the pass after the first."""
        carry = self.second.use.carry
        return carry if carry and _runs_in(self.first.use, carry) else None

    @property
    def depth(self) -> int:
        """How many calls down the two ways part: in the body of a scan, if they span two steps."""
        ours, theirs = (steps_to(each.taker.node) for each in (self.first, self.second))
        same = map(operator.is_, ours[:-1], theirs[:-1])
        return sum(itertools.takewhile(bool, same)) if self.carry else 0


class Collisions:
    """Those among the uses of one frame."""

    def __init__(self, tree: KeyTree, uses: list[KeyUse], kept: list[KeyUse]) -> None:
        self._tree = tree
        self._uses = uses
        self._kept = kept
        self._later = [later for use in uses for later in self._on_the_next_pass(use)]
        self._marks = {use: self._marks_of(use) for use in (*uses, *self._later, *kept)}
        self._twins: dict[Address, list[Address]] = {}

    def __iter__(self) -> Iterator[Collision]:
        earlier: dict[tuple[Overlap, Address], list[KeyUse]] = defaultdict(list)
        for use in (*self._uses, *self._later):
            met: dict[KeyUse, set[Overlap]] = defaultdict(set)
            for overlap, address in self._marks[use]:
                for twin in self._tree.twins(address, self._twins):
                    for other in earlier[overlap, twin][: -MAX_EARLIER_KEY_USES - 1 : -1]:
                        met[other].add(overlap)
            for other, overlaps in met.items():
                yield from self._collision(other, use, overlaps)
            for mark in self._marks[use] if use.carry is None else ():
                earlier[mark].append(use)
        for position, kept in enumerate(self._kept):
            twins = self._tree.twins(kept.lineage.address, self._twins)
            deeper = [e for e in self._kept[position:] if e.lineage.address.depth > twins[0].depth]
            others = (*self._uses, *self._kept[:position], *deeper)
            spent = (use for use in others if _is_under(use, twins))
            for use in itertools.islice(spent, MAX_EARLIER_KEY_USES):
                yield from self._collision(use, kept, self._overlaps_with_kept(use, kept))

    def _marks_of(self, use: KeyUse) -> list[tuple[Overlap, Address]]:
        address = use.lineage.address
        found = [(Overlap.BITS, self._tree.below(address, path)) for path in use.consumer.sources]
        if use.usage in (Usage.SPLIT, Usage.FOLD):
            found.append((Overlap.CHILD, self._tree.child(address, edge_of(use.node))))
        return found if use.usage is Usage.FOLD else [*found, (Overlap.KEY, address)]

    def _collision(self, one: KeyUse, other: KeyUse, overlaps: set[Overlap]) -> Iterator[Collision]:
        if one.consumer == other.consumer and other.carry is None:
            return
        if _keeps_it_for(one, other):
            return
        key, first, second = fork(one, other)
        theirs = second.places()
        if other.carry is None:
            if one.step is other.step and not self._get_it_separately(first, second):
                return
        elif _runs_in(one, other.carry):
            theirs = theirs[1:]  # the use itself is on another pass, where tests are made anew
        elif any(each.node is other.carry for each in one.lineage.chain()):
            return  # it has the key that the last pass left
        pairs = itertools.product(first.places(), theirs)
        if first.taker != second.taker and all(itertools.starmap(can_both_run, pairs)):
            found = Collision(key, first, second, frozenset(overlaps))
            is_in_order = first.taker.node.anchor.index <= second.taker.node.anchor.index
            stays = is_in_order or found.carry or second.taker.usage is Usage.KEEP
            yield found if stays else found._replace(first=second, second=first)

    def _get_it_separately(self, first: Branch, second: Branch) -> bool:
        """Whether one call gets the key twice. If not, the callee's own check has the pair."""
        takers = (first.taker, second.taker)
        if not all(each.node.via[:1] == (first.use.step,) for each in takers):
            return True
        return entry(self._tree, takers[0]) != entry(self._tree, takers[1])

    def _on_the_next_pass(self, use: KeyUse) -> Iterator[KeyUse]:
        """The use again, with what each loop around it has put in its key's variable."""
        if use.step.context.loop is None and not use.node.via:
            return
        below: list[Lineage] = []
        for lineage in use.lineage.chain():
            carry = lineage.node
            if carry.op is Op.CARRY and not carry.via and _runs_on_every_pass(use, carry):
                renewed = {origins.resolve(each) for each in carry.next}
                starts = self._tree.lineages(renewed.pop(), use.node) if len(renewed) == 1 else ()
                for start in starts:
                    if start.address is not lineage.address and start.root is lineage.root:
                        yield from self._replayed(use, carry, start, below[::-1])
            below.append(lineage)

    def _replayed(
        self, use: KeyUse, carry: Node, start: Lineage, below: list[Lineage]
    ) -> Iterator[KeyUse]:
        assert isinstance(carry.detail, Loop | Call)
        for old in below:
            assert old.parent
            address, edge = start.address, old.address.edge
            if old.arm or edge.varies_in(carry.detail):
                return
            if old.address is not old.parent.address:
                is_sibling = old.address.depth == old.parent.address.depth and address.parent
                address = self._tree.child(is_sibling or address, edge)
            start = replace(old, address=address, parent=start)
        yield KeyUse(use.consumer, start, carry)

    def _overlaps_with_kept(self, use: KeyUse, kept: KeyUse) -> set[Overlap]:
        """Whoever gets a kept key is taken to treat it as this function treats the one it got."""
        found = {Overlap.KEY} if use.lineage.address.depth == kept.lineage.address.depth else set()
        if use.usage is Usage.KEEP or (found and use.usage is Usage.UNSEEN):
            return found | {Overlap.BITS}
        drawn = {address for overlap, address in self._marks[use] if overlap is Overlap.BITS}
        for other in (each for each in self._uses if each.lineage.root is kept.lineage.root):
            for address in (a for overlap, a in self._marks[other] if overlap is Overlap.BITS):
                again = kept.lineage.address
                for edge in address.edges():
                    again = self._tree.child(again, edge)
                if not drawn.isdisjoint(self._tree.twins(again, {})):
                    return found | {Overlap.BITS}
        return found


def _keeps_it_for(constructor: KeyUse, use: KeyUse) -> bool:
    """Whether an object counts as a draw since it stores its key, and a use is that very draw."""
    made, call = constructor.node, use.result
    if constructor.usage is not Usage.UNSEEN or type(made.value) is not Instance or call is None:
        return False
    given = results.sources(call.inputs, lambda each: each.op is not Op.CALL)
    return bool(use.node.via) and constructor.result in given


def _is_under(use: KeyUse, twins: list[Address]) -> bool:
    address = use.lineage.address
    while address.parent and address.depth > twins[0].depth:
        address = address.parent
    return address in twins and use.usage is not Usage.FOLD


def _runs_in(use: KeyUse, carry: Node) -> bool:
    if carry.loop:
        return use.step.context.within(carry.loop)
    return use.node.via[:1] == (carry.detail,)


def _runs_on_every_pass(use: KeyUse, carry: Node) -> bool:
    if not _runs_in(use, carry):
        return False
    return conditions.on_every_pass(steps_to(use.node)[0 if carry.loop else 1], carry.loop)
