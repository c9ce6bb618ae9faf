"""Values that may be used only once: keys that are consumed, and buffers that are donated."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import libcst as cst

from flake8_jax.library.names import words
from flake8_jax.library.transforms import ABSTRACT_CALLS
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Frame, Loop, Place, Step, Store, Target
from flake8_jax.queries import dataflow
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.guards import is_none_arm
from flake8_jax.queries.records import Records, is_certain
from flake8_jax.source import syntax

NEED_NO_DATA = words("len isinstance type id", "builtins.") | words(
    "shape ndim size zeros_like ones_like empty_like result_type", "jax.numpy."
)
_MAX_ALIASES = 6
_MAX_ORIGINS = 8


@dataclass(eq=False)
class Use:
    call: Call
    node: cst.CSTNode  # the argument, or the call if the callee reaches the value by itself
    places: tuple[Place, ...]  # as written, then what it is an alias of
    inner: tuple[Use, ...]  # the uses in the callee; none if the call itself spends it

    @cached_property
    def origins(self) -> tuple[Use, ...]:
        """The innermost uses."""
        found = dict.fromkeys(origin for each in self.inner for origin in each.origins)
        return tuple(found)[:_MAX_ORIGINS] or (self,)

    @property
    def is_written(self) -> bool:
        """Whether the argument is the value itself, and not something that holds it."""
        return flow.place_of(self.call.frame, self.node) == self.places[0]


class SingleUse:
    """Where a frame spends values, itself or through the functions it calls.

    With `by_value`, a copy of what is spent is spent too: a function may hand it back.
    """

    def __init__(
        self, facts: Facts, spent_by: Callable[[Call], list[cst.CSTNode]], *, by_value: bool
    ) -> None:
        facts.helpers.append(self)
        self._spent_by = spent_by
        self._uses: dict[Call, list[Use]] = {}
        self._summaries: dict[Frame, dict[Place, list[Use]]] = {}
        self._changes: dict[Frame, set[str]] = {}
        self._flows: dict[int, Spending] = {}
        self._definitions = facts[Definitions]
        self._records = facts[Records]
        self._source_of = partial(self._records.source_of, through_calls=by_value)

    def in_flow(self, frame: Frame) -> Spending:
        if id(frame.steps) not in self._flows:
            uses = [use for step in frame.steps if type(step) is Call for use in self.uses(step)]
            self._flows[id(frame.steps)] = Spending(self, frame.steps, uses)
        return self._flows[id(frame.steps)]

    def uses(self, call: Call) -> list[Use]:
        if call not in self._uses:
            self._uses[call] = []
            arguments = self._spent_by(call)
            if not arguments and not call.targets:
                return []
            spent: dict[tuple[cst.CSTNode, Place], list[Use]] = {}
            for argument in arguments:
                if found := self._written(call, argument, ()):
                    spent[found] = []
            is_run = call.name not in ABSTRACT_CALLS and not call.is_ahead_of_time
            for target in call.targets if is_run else ():
                for found, inner in self._through(call, target):
                    spent.setdefault(found, []).extend(inner)
            self._uses[call] = [
                Use(call, node, self.aliases(call, place), tuple(inner))
                for (node, place), inner in spent.items()
            ]
        return self._uses[call]

    def _written(
        self, call: Call, node: cst.CSTNode, path: Place
    ) -> tuple[cst.CSTNode, Place] | None:
        node, path = self._records.within(call.frame, node, path)
        place = flow.place_of(call.frame, node)
        is_constant = place is not None and place[0] in ("None", "True", "False")
        return (node, (*place, *path)) if place and not is_constant else None

    def _through(
        self, call: Call, target: Target
    ) -> Iterator[tuple[tuple[cst.CSTNode, Place], list[Use]]]:
        for place, inner in self.summary(target.frame).items():
            if place[0] in target.bound:
                site = target.bound[place[0]].site
                is_own = site is not None and site.node in flow.own_arguments(call)
                if site and is_own and (found := self._written(call, site.node, place[1:])):
                    yield found, inner
            elif place[0] not in target.frame.parameters and shares(call.frame, target, place[0]):
                yield (call.node, place), inner

    def summary(self, frame: Frame) -> dict[Place, list[Use]]:
        """The parameters and outer variables that a function spends and does not replace."""
        if frame not in self._summaries:
            self._summaries[frame] = {}
            found = defaultdict(list)
            for use in (use for call in frame.calls.values() for use in self.uses(call)):
                for place in use.places:
                    if self.comes_from_outside(use, place) and not _is_a_fallback(use):
                        found[place].append(use)
            self._summaries[frame] = dict(found)
        return self._summaries[frame]

    def comes_from_outside(self, use: Use, place: Place) -> bool:
        frame = use.call.frame
        if any(part[0] != "." and part[1:-1].isidentifier() for part in place[1:]):
            return False
        is_parameter = place[0] in frame.parameters
        if (len(place) > 1 or not is_parameter) and not self._changed_by(frame).isdisjoint(place):
            return False
        for store in self._definitions.stores(frame, place[0]):
            if not is_parameter and type(store.node) is cst.Name:
                return False
            if type(store.node) is not cst.Name:
                if flow.may_renew(store, place):
                    return False
            elif store.index > use.call.index:
                if len(place) == 1:
                    break
            elif not flow.in_other_arms(store, use.call) and self.renews(store, place):
                return False
        return True

    def aliases(self, step: Step, place: Place) -> tuple[Place, ...]:
        """A place, then those that it was copied from and that still hold the same value."""
        found, at = [place], step
        for _ in range(_MAX_ALIASES):
            store = self._definitions.last_store(at, place)
            original = self._source_of(store, place) if store else None
            if store is None or original is None or not is_certain(store, step):
                break
            since = self._definitions.last_store(step, original)
            is_rebound_later = step.context.loop and not store.context.within(step.context.loop)
            if not (since and since.index >= store.index) and not is_rebound_later:
                found.append(original)
            elif original != place:
                break
            at, place = store, original
        return tuple(dict.fromkeys(found))

    def renews(self, step: Step, place: Place) -> bool:
        """Whether a step may put a new value in `place`."""
        if type(step) is Store:
            return flow.may_renew(step, place) and self._source_of(step, place) != place
        if type(step) is not Call:
            return False
        if self.replaces(step, place):
            return True
        if len(place) == 1 or not (step.is_opaque or step.targets):
            return False
        if self._records.at(step.frame, step.node):
            return False
        handed = [flow.place_of(step.frame, node) for node in flow.own_arguments(step)]
        if not any(each and each != place and place[: len(each)] == each for each in handed):
            return False
        is_seen = not any(call.is_opaque for t in step.targets for call in t.frame.calls.values())
        return step.is_opaque or not is_seen or place[-1][0] != "."

    def replaces(self, call: Call, place: Place) -> bool:
        """Whether the callee is seen to store to `place`."""
        return any(not self._changed_by(t.frame).isdisjoint(place) for t in call.targets)

    def mentioned_by(self, step: Step) -> Iterable[str]:
        """A step can renew only a place that has one of these parts."""
        if type(step) is Store and isinstance(step.node, cst.BaseExpression):
            return [syntax.dotted(syntax.root_of(step.node)) or ""]
        if type(step) is not Call or not (step.is_opaque or step.targets):
            return ()
        handed = (flow.place_of(step.frame, node) for node in flow.own_arguments(step))
        changed = [self._changed_by(target.frame) for target in step.targets]
        return itertools.chain((place[0] for place in handed if place), *changed)

    def _changed_by(self, frame: Frame) -> set[str]:
        """The attributes (".key") and outer variables that calling a function may store."""
        if frame not in self._changes:
            found = self._changes[frame] = set(frame.outer_names)
            for step in frame.steps:
                if type(step) is Store and type(step.node) is not cst.Name:
                    place = flow.place_of(frame, step.node) or ("",)
                    found.add(place[-1])
                elif type(step) is Call and not self._records.at(frame, step.node):
                    for target in step.targets:
                        found |= self._changed_by(target.frame)
        return self._changes[frame]


class Spending:
    """The uses in one function or script, and how far each reaches before its place is renewed."""

    def __init__(self, single_use: SingleUse, steps: list[Step], uses: list[Use]) -> None:
        self._single_use = single_use
        self._steps = steps
        self.uses = uses
        self._facts = [(use, place) for use in self.uses for place in use.places]
        self._of_place: dict[Place, int] = defaultdict(int)
        for number, (_, place) in enumerate(self._facts):
            self._of_place[place] |= 1 << number
        self._killed_in: dict[Loop, int] = {}

    @cached_property
    def _transfers(self) -> dict[Step, dataflow.Transfer]:
        by_part: dict[str, list[Place]] = defaultdict(list)
        for place in self._of_place:
            for part in {*place, *[part[1:-1] for part in place[1:] if part[0] != "."]}:
                by_part[part].append(place)
        made: dict[Step, int] = defaultdict(int)
        for number, (use, place) in enumerate(self._facts):
            if not self._single_use.replaces(use.call, place):
                made[use.call] |= 1 << number
        found = {}
        for step in self._steps:
            kill = 0
            for part in self._single_use.mentioned_by(step):
                for place in by_part.get(part, ()):
                    if self._single_use.renews(step, place):
                        kill |= self._of_place[place]
            if kill or step in made:
                found[step] = dataflow.Transfer(made.get(step, 0), kill)
        return found

    @cached_property
    def _reaching(self) -> dataflow.Reaching:
        return dataflow.solve(self._steps, self._transfers)

    @property
    def places(self) -> Iterable[Place]:
        return self._of_place

    def of(self, place: Place) -> Iterator[Use]:
        numbers = dataflow.members(self._of_place.get(place, 0))
        return (self._facts[number][0] for number in numbers)

    def is_shared(self, place: Place) -> bool:
        """Whether more than one use names a place."""
        return self._of_place.get(place, 0).bit_count() > 1

    def reaching(
        self, step: Step, places: Iterable[Place], *, looping: bool = False
    ) -> Iterator[Use]:
        """The uses of these places that are still in force at a step, earliest first.

        With `looping`, those that get there only by going round a loop.
        """
        wanted = 0
        for place in places:
            wanted |= self._of_place.get(place, 0)
        if wanted:
            facts = self._reaching.in_one_pass[step.index]
            if looping:
                facts = self._reaching.ever[step.index] & ~facts
            uses = (self._facts[number][0] for number in dataflow.members(facts & wanted))
            yield from (use for use, _ in itertools.groupby(uses))

    def comes_round(self, use: Use, place: Place) -> bool:
        """Whether a use can meet itself on a later pass."""
        return use in self.reaching(use.call, [place], looping=True)

    def is_renewed_in(self, loop: Loop, place: Place) -> bool:
        if loop not in self._killed_in:
            self._killed_in[loop] = 0
            for transfer in filter(None, map(self._transfers.get, loop.steps)):
                self._killed_in[loop] |= transfer.kill
        return bool(self._killed_in[loop] & self._of_place.get(place, 0))


def _is_a_fallback(use: Use) -> bool:
    """`if start is None: start = sample(key)`, which a caller may well have ruled out."""
    tests = [guard.test for guard in flow.guards_of(use.call) if is_none_arm(guard)]
    return any(test and use.places[0][0] not in syntax.names_in(test) for test in tests)


def shares(caller: Frame, target: Target, name: str) -> bool:
    """Whether an outer variable of the callee is the caller's variable of that name."""

    def owner(frame: Frame) -> object:
        scopes = (f for f in frame.enclosing() if f.function and name in f.variables)
        return next(scopes, frame.unit.module)

    return owner(caller) is owner(target.frame)
