"""Values that may be used only once: keys that are consumed, and buffers that are donated."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.transforms import ABSTRACT_CALLS
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Frame, Place, Step, Store, Target
from flake8_jax.model.values import Argument
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax


class Use(NamedTuple):
    call: Call
    node: cst.CSTNode
    places: tuple[Place, ...]  # as written, then what it is an alias of


class SingleUse:
    """Where a frame spends values, itself or through the functions it calls."""

    def __init__(
        self, facts: Facts, spent_by: Callable[[Call], Iterable[tuple[Argument, Place]]]
    ) -> None:
        self._spent_by = spent_by
        self._uses: dict[Call, list[Use]] = {}
        self._summaries: dict[Frame, list[Place]] = {}
        self._changes: dict[Frame, set[str]] = {}
        self._definitions = facts[Definitions]

    def uses(self, call: Call) -> list[Use]:
        if not (call.targets or call.crossings or call.name or call.arguments.keywords):
            return []
        if call not in self._uses:
            self._uses[call] = []
            spent: list[tuple[cst.CSTNode, Place | None]] = []
            for argument, rest in self._spent_by(call):
                spent += self._written(call, argument, rest)
            is_run = call.name not in ABSTRACT_CALLS and not call.is_ahead_of_time
            for target in call.targets if is_run else ():
                spent += self._through(call, target)
            found = {place: node for node, place in spent if place}
            self._uses[call] = [Use(call, n, self._aliases(call, p)) for p, n in found.items()]
        return self._uses[call]

    def _written(
        self, call: Call, argument: Argument, rest: Place
    ) -> list[tuple[cst.CSTNode, Place | None]]:
        if argument.site is None or argument.site.node not in flow.own_arguments(call):
            return []
        node = argument.site.node
        while type(node) is cst.Tuple and rest and rest[0][1:-1].isdigit():
            index = int(rest[0][1:-1])
            if index >= len(node.elements):
                return []
            node, rest = node.elements[index].value, rest[1:]
        place = flow.place_of(call.frame, node)
        return [(node, place and (*place, *rest))]

    def _through(self, call: Call, target: Target) -> list[tuple[cst.CSTNode, Place | None]]:
        found = []
        for place in self.summary(target.frame):
            if place[0] in target.bound:
                found += self._written(call, target.bound[place[0]], place[1:])
            elif place[0] not in target.frame.parameters and _shares(call.frame, target, place[0]):
                found.append((call.node, place))
        return found

    def summary(self, frame: Frame) -> list[Place]:
        """The parameters and outer variables that a function spends and does not replace."""
        if frame not in self._summaries:
            self._summaries[frame] = []
            places = [
                place
                for call in frame.calls.values()
                for use in self.uses(call)
                for place in use.places
                if self.comes_from_outside(use, place) and not _is_a_fallback(use)
            ]
            self._summaries[frame] = list(dict.fromkeys(places))
        return self._summaries[frame]

    def comes_from_outside(self, use: Use, place: Place) -> bool:
        frame = use.call.frame
        if any(part[0] != "." and part[1:-1].isidentifier() for part in place[1:]):
            return False
        stores = [s for s in self._definitions.stores(frame, place[0]) if flow.may_renew(s, place)]
        if len(place) > 1 or place[0] not in frame.parameters:
            outlives = [s for s in stores if type(s.node) is not cst.Name]
            if place[0] not in frame.parameters:
                outlives = stores
            if outlives or not self._changed_by(frame).isdisjoint(place):
                return False
        return not any(
            store.index < use.call.index and not flow.in_other_arms(store, use.call)
            for store in stores
        )

    def _aliases(self, call: Call, place: Place) -> tuple[Place, ...]:
        found = [place]
        while len(found) < 4 and (store := self._definitions.last_store(call, found[-1])):
            target = flow.place_of(store.frame, store.node)
            source = flow.place_of(store.frame, store.source)
            if not source or not target or found[-1][: len(target)] != target:
                break
            if store.context.guard not in (None, *flow.guards_of(call)):
                break
            part = () if store.part is None else (f"[{store.part}]",)
            original = (*source, *part, *found[-1][len(target) :])
            since = self._definitions.last_store(call, original)
            is_rebound_later = call.context.loop and not store.context.within(call.context.loop)
            if (since and since.index >= store.index) or is_rebound_later:
                break
            found.append(original)
        return tuple(found)

    def renews(self, step: Step, place: Place) -> bool:
        """Whether a step may put a new value in `place`."""
        if type(step) is Store:
            return flow.may_renew(step, place)
        if type(step) is not Call:
            return False
        if any(not self._changed_by(t.frame).isdisjoint(place) for t in step.targets):
            return True
        if len(place) == 1 or not (step.is_opaque or step.targets):
            return False
        handed = [flow.place_of(step.frame, node) for node in flow.own_arguments(step)]
        holders = [each for each in handed if each and len(each) < len(place)]
        is_seen = not any(call.is_opaque for t in step.targets for call in t.frame.calls.values())
        is_attribute = place[-1][0] == "."
        return any(place[: len(each)] == each for each in holders) and (
            step.is_opaque or not is_seen or not is_attribute
        )

    def _changed_by(self, frame: Frame) -> set[str]:
        """The attributes (".key") and outer variables that calling a function may store."""
        if frame not in self._changes:
            found = self._changes[frame] = set(frame.outer_names)
            for step in frame.steps:
                if type(step) is Store and type(step.node) is not cst.Name:
                    place = flow.place_of(frame, step.node) or ("",)
                    found.add(place[-1])
                elif type(step) is Call:
                    for target in step.targets:
                        found |= self._changed_by(target.frame)
        return self._changes[frame]


def _is_a_fallback(use: Use) -> bool:
    """`if start is None: start = sample(key)`, which a caller may well have ruled out."""
    tests = [guard.test for guard in flow.guards_of(use.call) if guard.test]
    mentioned = [syntax.names_in(test) for test in tests]
    return any("None" in names and use.places[0][0] not in names for names in mentioned)


def _shares(caller: Frame, target: Target, name: str) -> bool:
    """Whether an outer variable of the callee is the caller's variable of that name."""

    def owner(frame: Frame) -> object:
        scopes = (f for f in frame.enclosing() if f.function and name in f.variables)
        return next(scopes, frame.unit.module)

    return owner(caller) is owner(target.frame)
