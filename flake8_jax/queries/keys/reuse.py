"""Which uses of a random key come after it has been consumed."""

import itertools
from collections import Counter
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.randomness import KEY_CONSUMERS, NO_DROPOUT
from flake8_jax.model import flow
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Place, Return, Role, Step, Store
from flake8_jax.model.values import UNKNOWN, Argument, truth
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.single_use import SingleUse, Use
from flake8_jax.source import syntax

# flax folds each layer's path into a key in `rngs=`, so only the same call again repeats a draw.
_AS_STREAM = "<>"
_NEAREST = 8  # earlier uses to consider


class Reuse(NamedTuple):
    first: Use
    second: Use
    repeater: str = ""  # the library function that runs this code again, if one does


def _consumed(call: Call) -> list[tuple[Argument, Place]]:
    if call.name in KEY_CONSUMERS:
        argument = call.arguments.get(*KEY_CONSUMERS[call.name])
        return [(argument, ())] if argument else []
    streams = call.arguments.keywords.get("rngs")
    if not streams or not streams.site or not call.method_name.startswith("apply"):
        return []
    if any(truth(call.arguments.value(None, flag)) is off for flag, off in NO_DROPOUT.items()):
        return []
    written = streams.site.node
    nodes = [each.value for each in written.elements] if type(written) is cst.Dict else []
    return [(Argument(UNKNOWN, call.frame.site(node)), (_AS_STREAM,)) for node in nodes]


class Keys:
    def __init__(self, facts: Facts) -> None:
        self._single_use = SingleUse(facts, _consumed)
        self._definitions = facts[Definitions]
        self._counts: dict[int, Counter[Place]] = {}

    def reuses(self, call: Call) -> list[Reuse]:
        """The earlier uses of each key that this call consumes, nearest first."""
        found = []
        for use in self._single_use.uses(call):
            found += [Reuse(first, use) for first in self._earlier(use)]
            found += self._across_passes(use)
        return found

    def _earlier(self, use: Use) -> list[Use]:
        call, found = use.call, []
        for place in use.places:
            if call.context.loop or self._count(call.frame)[place] > 1:
                found += self._reaching(call, place)
        return [
            first
            for first in found
            if (self._repeats(use) if first.call is call else self._can_follow(first, use))
        ]

    def _count(self, frame: Frame) -> Counter[Place]:
        if id(frame.steps) not in self._counts:
            uses = [u for s in frame.steps if type(s) is Call for u in self._single_use.uses(s)]
            self._counts[id(frame.steps)] = Counter(p for use in uses for p in use.places)
        return self._counts[id(frame.steps)]

    def _reaching(self, step: Step, place: Place) -> list[Use]:
        """The uses of `place` from which a path leads to `step` with the key unchanged."""

        def uses_at(other: Step) -> list[Use]:
            uses = self._single_use.uses(other) if type(other) is Call else []
            return [use for use in uses if place in use.places]

        steps = flow.search(step, lambda other: bool(uses_at(other)) or self._renews(other, place))
        return list(itertools.islice((use for other in steps for use in uses_at(other)), _NEAREST))

    def _hands_back(self, store: Step, place: Place) -> bool:
        """Whether this is `x, key = f(key)`, and f returns the very key that it was given."""
        if type(store) is not Store or store.part is None or not store.source:
            return False
        call = store.frame.calls.get(store.source)
        if call is None or len(call.targets) != 1 or call.targets[0].role is not Role.CALLED:
            return False
        callee, bound, _ = call.targets[0]
        for step in callee.exits:
            node = step.node
            if type(step) is not Return or type(node) is not cst.Tuple:
                return False
            name = (
                syntax.dotted(node.elements[store.part].value)
                if store.part < len(node.elements)
                else None
            )
            site = bound[name].site if name in bound else None
            if not name or not site or self._definitions.stores(callee, name):
                return False
            if flow.place_of(store.frame, site.node) != place:
                return False
        return bool(callee.exits)

    def _repeats(self, use: Use) -> bool:
        """A use that meets itself around a loop, which renews the key on no pass at all."""
        loop = use.call.context.loop
        if loop is None or not flow.is_on_every_pass(use.call):
            return False
        steps = loop.steps[: flow.MAX_SEARCH * 10]
        return any(not any(self._renews(step, place) for step in steps) for place in use.places)

    def _renews(self, step: Step, place: Place) -> bool:
        place = place[:-1] if place[-1] == _AS_STREAM else place
        return self._single_use.renews(step, place) and not self._hands_back(step, place)

    def _can_follow(self, first: Use, second: Use) -> bool:
        if second.places[0][-1] == _AS_STREAM:
            return False
        if first.call.index > second.call.index:
            # Around a loop. A use under a condition may be the last pass's alone.
            return flow.is_on_every_pass(first.call) and flow.is_on_every_pass(second.call)
        return not flow.may_exclude(first.call, second.call)

    def _across_passes(self, use: Use) -> list[Reuse]:
        """Reuse from one call of a scan body, or the like, to the next."""
        frame = use.call.frame
        for caller in frame.callers:
            target = next((t for t in caller.targets if t.frame is frame), None)
            if target is None or target.role is not Role.LOOP_BODY:
                continue
            label = caller.control_flow[0].label if caller.control_flow else "tree.map"
            for place in use.places:
                if not self._single_use.comes_from_outside(use, place):
                    continue
                is_passed = place[0] in frame.parameters and place[0] != "self"
                if not is_passed and flow.is_on_every_pass(use.call):
                    return [Reuse(use, use, label)]
                if is_passed and label in ("scan", "fori_loop", "while_loop"):
                    carried = self._carried_spent(frame, use.places[0], label)
                    return [Reuse(first, use, label) for first in carried]
        return []

    def _carried_spent(self, frame: Frame, place: Place, label: str) -> list[Use]:
        found = []
        for step in frame.exits:
            carry = step.node
            if label == "scan":
                carry = carry.elements[0].value if type(carry) is cst.Tuple else cst.Tuple([])
            if type(step) is Return and isinstance(carry, cst.BaseExpression):
                if type(carry) is cst.Name and (carry.value,) != place:
                    # `carry = (key, x)` on a line of its own.
                    store = self._definitions.last_store(step, (carry.value,))
                    if store and type(store.source) is cst.Tuple and store.part is None:
                        step, carry = store, store.source
                for leaf in syntax.targets(carry):
                    if _holds(frame, leaf, place):
                        found += self._reaching(frame.calls.get(leaf, step), place)
        return [first for first in found if flow.is_on_every_pass(first.call)]


def _holds(frame: Frame, node: cst.BaseExpression, place: Place) -> bool:
    """Whether part of a carry is the key, or a record built or copied with the key in it."""
    own = flow.place_of(frame, node)
    if own:
        return place[: len(own)] == own
    call = frame.calls.get(node)
    if call and call.method_name in ("replace", "_replace"):
        is_kept = place[-1].removeprefix(".") not in call.arguments.keywords
        return is_kept and flow.place_of(frame, call.receiver) == place[:-1]
    is_record = call is not None and type(call.callee) is Class and call.callee.traits.fields
    parts = flow.own_arguments(call) if call and is_record else set()
    return any(flow.place_of(frame, part) == place for part in parts)
