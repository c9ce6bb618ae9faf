"""Which uses of a random key come after it has been consumed."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Frame, Loop, Place, Return, Role, Target
from flake8_jax.model.values import Const, integer
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys.consumption import Keys, Kind, kinds_of
from flake8_jax.queries.records import Records
from flake8_jax.queries.single_use import Use
from flake8_jax.source import syntax

_EARLIEST = 8  # earlier uses to consider
# The parameter for the first carry, and where the next one is in what the body returns.
_CARRIES: dict[str, tuple[str, Place]] = {
    "scan": ("init", ("[0]",)),
    "fori_loop": ("init_val", ()),
    "while_loop": ("init_val", ()),
}


class Reuse(NamedTuple):
    first: Use
    second: Use
    loops: tuple[Loop, ...] = ()  # that repeat the use with one key, innermost first
    repeater: Call | None = None  # the scan, or the like, that runs this code again
    carried: cst.CSTNode | None = None  # what hands the key on to the repeater's next step

    @property
    def repeats_itself(self) -> bool:
        return self.first is self.second

    @property
    def label(self) -> str:
        return label_of(self.repeater) if self.repeater else ""


def label_of(repeater: Call) -> str:
    return repeater.control_flow[0].label if repeater.control_flow else "tree.map"


def clause_of(loop: Loop) -> cst.For | cst.CompFor | None:
    """The `for ... in ...` of a loop or a comprehension."""
    node = loop.node
    return (
        node.for_in if isinstance(node, cst.BaseComp) else node if type(node) is cst.For else None
    )


def header_of(loop: Loop) -> cst.CSTNode:
    clause = clause_of(loop)
    return clause.iter if clause else cst.ensure_type(loop.node, cst.While).test


class Reuses:
    def __init__(self, facts: Facts) -> None:
        self._uses = facts[Keys].uses
        self._records = facts[Records]
        self._repeaters: dict[Frame, list[tuple[Call, Target]]] = {}

    def of(self, use: Use) -> list[Reuse]:
        """The uses of the same key that come before this one."""
        found = [*self._around_a_loop(use), *self._across_steps(use), *self._earlier(use)]
        return [reuse for reuse in found if _collide(reuse.first, reuse.second)]

    def _earlier(self, use: Use) -> Iterator[Reuse]:
        call, spending = use.call, self._uses.in_flow(use.call.frame)
        places = [place for place in use.places if spending.is_shared(place)]
        if not places:
            return
        for first in itertools.islice(spending.reaching(call, places), _EARLIEST):
            if not flow.may_exclude(first.call, call):
                yield Reuse(first, use)
        for first in itertools.takewhile(lambda other: other is not use, self._uses.uses(call)):
            if first.places[0] == use.places[0] and _both_run(first, use):
                yield Reuse(first, use)
        if not call.context.loop or not _is_on_every_pass(call):
            return
        for first in itertools.islice(spending.reaching(call, places, looping=True), _EARLIEST):
            # A use under a condition may be the last pass's alone.
            if first.call is not call and _is_on_every_pass(first.call) and _meet(first.call, call):
                yield Reuse(first, use)

    def _around_a_loop(self, use: Use) -> Iterator[Reuse]:
        """A use that meets itself around a loop, which renews the key on no pass at all."""
        loop, spending = use.call.context.loop, self._uses.in_flow(use.call.frame)
        if loop is None or not _is_on_every_pass(use.call):
            return
        for place in use.places:
            loops = [each for each in loop.chain() if not spending.is_renewed_in(each, place)]
            loops = [each for each in loops if each.length != Const(1)]
            if loops and spending.comes_round(use, place):
                yield Reuse(use, use, tuple(loops))
                return

    def _repeaters_of(self, frame: Frame) -> list[tuple[Call, Target]]:
        """The calls of scan, and the like, that have this frame as their body."""
        if frame not in self._repeaters:
            pairs = [(call, target) for call in frame.callers for target in call.targets]
            found = [(c, t) for c, t in pairs if t.frame is frame and t.role is Role.LOOP_BODY]
            self._repeaters[frame] = found[:_EARLIEST]
        return self._repeaters[frame]

    def _across_steps(self, use: Use) -> Iterator[Reuse]:
        """Reuse from one call of a scan body, or the like, to the next."""
        frame = use.call.frame
        for repeater, target in self._repeaters_of(frame):
            for place in use.places:
                if not self._uses.comes_from_outside(use, place):
                    continue
                given = target.bound.get(place[0])
                site = given.site if given else None
                is_fixed = site is not None and site.node not in flow.own_arguments(repeater)
                if place[0] not in frame.parameters or place[0] == "self" or is_fixed:
                    yield Reuse(use, use, repeater=repeater)
                elif site and site.node is _initial_carry(repeater):
                    yield from self._carried_spent(use, place[1:], repeater)

    def _carried_spent(self, use: Use, path: Place, repeater: Call) -> Iterator[Reuse]:
        frame = use.call.frame
        path = (*_CARRIES[label_of(repeater)][1], *path)
        for step in frame.exits:
            place = self._records.place_in(frame, step.node, path) if type(step) is Return else None
            if place:
                holder, _ = self._records.within(frame, step.node, path)
                places = self._uses.aliases(step, place)
                for first in self._uses.in_flow(frame).reaching(step, places):
                    yield Reuse(first, use, repeater=repeater, carried=holder)


def _initial_carry(repeater: Call) -> cst.CSTNode | None:
    row = repeater.control_flow[0] if repeater.control_flow else None
    if row is None or row.label not in _CARRIES:
        return None
    name = _CARRIES[row.label][0]
    argument = repeater.arguments.get(row.parameters.index(name), name)
    return argument.site.node if argument and argument.site else None


def _is_on_every_pass(call: Call) -> bool:
    """Whether, if one pass of its innermost loop makes a call, all do."""
    loop = call.context.loop
    if loop is None:
        return True
    for guard in itertools.takewhile(lambda each: each is not loop.guard, flow.guards_of(call)):
        parts = list(syntax.walk(guard.test)) if guard.test else []
        if not parts or any(type(part) is cst.Call for part in parts):
            return False
        read = {syntax.dotted(part) for part in parts}
        if not loop.assigned.isdisjoint(read):
            return False
        if any(type(part) is cst.Attribute for part in parts) and any(
            getattr(step, "name", None) in read - {None} for step in loop.steps
        ):
            return False
    return True


def _meet(one: Call, other: Call) -> bool:
    return not flow.in_other_arms(one, other) and not flow.may_exclude(one, other)


def _both_run(first: Use, second: Use) -> bool:
    """Whether a callee that gets one key for two parameters may use both."""
    if not first.inner and not second.inner:
        return True
    pairs = [(one.call, other.call) for one in first.inner for other in second.inner]
    return any(a.frame is b.frame and a is not b and _meet(a, b) for a, b in pairs)


def _collide(first: Use, second: Use) -> bool:
    """`fold_in` consumes nothing, but with a small number it repeats a key of `split`."""
    for fold, other in ((first, second), (second, first)):
        if kinds_of(fold) == {Kind.FOLD}:
            return any(
                _is_among(one.call, split.call)
                for one in fold.origins
                for split in other.origins
                if kinds_of(split) == {Kind.SPLIT}
            )
    return True


def _is_among(fold: Call, split: Call) -> bool:
    count = split.arguments.get(1, "num")
    number, limit = integer(fold.arguments.value(1, "data")), integer(count.value) if count else 2
    return number is None or limit is None or number < limit
