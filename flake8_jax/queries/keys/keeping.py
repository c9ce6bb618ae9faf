"""Keys that outlive a function although it has consumed them."""

import enum
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.library import randomness
from flake8_jax.library.names import words
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Frame, Place, Return, Role, Step, Store, stores_in
from flake8_jax.model.values import Function
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys.consumption import HASHED, Keys, Kind, kinds_of
from flake8_jax.queries.keys.results import Path, Results
from flake8_jax.queries.keys.siblings import Sibling, Siblings
from flake8_jax.queries.records import Leaf, Records
from flake8_jax.queries.single_use import Spending, Use
from flake8_jax.source import syntax
from flake8_jax.source.outline import CONSTRUCTORS

# Functions that start again, or evaluate, repeat their numbers on purpose.
_REPEATING = randomness.EVALUATING_WORDS | words("reset test")
_MAX_CALLERS = 32


class Form(enum.Enum):
    STORED = enum.auto()
    RETURNED = enum.auto()
    UNCHANGED = enum.auto()  # in the state that the function was given, and returns
    DROPPED = enum.auto()  # the new half of an attribute's key is not stored back


class Kept(NamedTuple):
    form: Form
    use: Use
    leaf: Leaf  # the key, or the state that holds it
    exit: Step  # the store or the return
    is_harmless: bool = False


class Keeping:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._keys = facts[Keys]
        self._records = facts[Records]
        self._definitions = facts[Definitions]
        self._results = facts[Results]
        self._siblings = facts[Siblings]

    def in_function(self, frame: Frame) -> list[Kept]:
        if frame.function is None or not (spending := self._keys.uses.in_flow(frame)).uses:
            return []
        returned = [k for step in frame.exits for k in self._returned(spending, step)]
        stored = [k for store in stores_in(frame.steps) for k in self._stored(spending, store)]
        dropped = self._dropped(spending, frame, frame.function)
        return [*stored, *returned, *self._unchanged(spending, frame), *dropped]

    def sibling(self, kept: Kept) -> Sibling | None:
        """A key that was split off to be kept, or to be used in its place, and then forgotten."""
        siblings, (step, node, _) = self._siblings, kept.leaf
        return siblings.left_by(kept.use.call, step) or siblings.made_with(step, node)

    def _spenders(self, spending: Spending, step: Step, place: Place) -> list[Use]:
        uses = spending.reaching(step, self._keys.uses.aliases(step, place))
        return [
            u for u in uses if kinds_of(u) != {Kind.FOLD} and not flow.may_exclude(u.call, step)
        ]

    def _consumer(self, spending: Spending, leaf: Leaf) -> Use | None:
        """The use of the key in a record, before or after the record was made."""
        step, place = leaf.step, flow.place_of(leaf.step.frame, leaf.node)
        if place is None:
            return None
        uses = self._spenders(spending, step, place)
        if not uses and type(step) is Store:
            held = self._definitions.last_store(step, place)
            uses = [
                use
                for use in spending.of(place)
                if use.call.index > step.index
                and self._definitions.last_store(use.call, place) is held
                and kinds_of(use) != {Kind.FOLD}
                and not flow.in_other_arms(step, use.call)
                and not flow.may_exclude(step, use.call)
            ]
        uses = [use for use in uses if use.node is not leaf.node]
        return next((use for use in uses if not self._results.is_unread(use)), None)

    def _returned(self, spending: Spending, step: Step) -> Iterator[Kept]:
        if type(step) is not Return or not isinstance(step.node, cst.BaseExpression):
            return
        for leaf in self._records.leaves(step, step.node):
            if (use := self._consumer(spending, leaf)) and not self._callers_drop(step, leaf):
                yield Kept(Form.RETURNED, use, leaf, step, self._is_harmless(use, leaf))

    def _stored(self, spending: Spending, store: Store) -> Iterator[Kept]:
        frame, source = store.frame, store.source
        holder = flow.place_of(frame, store.node)
        if type(store.node) is cst.Name or not holder or not source or store.part is not None:
            return
        is_local = holder[0] not in frame.parameters and holder[0] in frame.variables
        if is_local and not any(holder[0] in syntax.names_in(s.node) for s in frame.exits):
            return
        for leaf in self._records.leaves(store, source):
            use = self._consumer(spending, leaf)
            if use and not self._is_renewed_after(store, (*holder, ".")):
                is_idle = holder[-1][0] == "." and not self._is_put_to_use(holder[-1][1:])
                yield Kept(Form.STORED, use, leaf, store, is_idle or self._is_harmless(use, leaf))

    def _is_harmless(self, use: Use, leaf: Leaf) -> bool:
        if not use.is_written:
            return True  # a first state that is run from, and returned too
        is_hashed = kinds_of(use) <= HASHED
        sibling = self._siblings.made_with(leaf.step, leaf.node)
        return is_hashed and (sibling is None or sibling.is_parent)

    def _is_renewed_after(self, store: Store, place: Place) -> bool:
        renews = self._keys.uses.renews
        later = (
            s for s in store.frame.steps[store.index + 1 :] if not flow.in_other_arms(s, store)
        )
        return any(
            self._keys.uses.replaces(step, place) if type(step) is Call else renews(step, place)
            for step in later
        )

    def _is_put_to_use(self, attribute: str) -> bool:
        reads = self._attribute_reads.get(attribute, {})
        return not all(self._results.is_only_inspected(f, node) for node, f in reads.items())

    @cached_property
    def _attribute_reads(self) -> dict[str, dict[cst.CSTNode, Frame]]:
        found: dict[str, dict[cst.CSTNode, Frame]] = {}
        for frame in self._facts.frames:
            stored = {store.node for store in stores_in(frame.steps) if store.frame is frame}
            for node in frame.values:
                if type(node) is cst.Attribute and node not in stored:
                    found.setdefault(node.attr.value, {})[node] = frame
        return found

    def _callers(self, frame: Frame) -> list[Call]:
        runs = self._facts.program.runs[frame.function.node] if frame.function else []
        return [call for run in runs for call in run.real_callers][:_MAX_CALLERS]

    def _callers_drop(self, step: Step, leaf: Leaf) -> bool:
        """Whether the function has callers, and they at most log or compare the key."""
        calls, path = self._callers(step.frame), _path_to(step.node, leaf.node)
        return bool(calls) and all(self._drops(call, path) for call in calls)

    def _drops(self, call: Call, path: Path) -> bool:
        if any(target.role is Role.LOOP_BODY for target in call.targets):
            is_output = call.name.endswith("scan") and path[:1] == (1,)
            return is_output or call.name == "jax.tree.map"
        is_direct = len(call.crossings) == len(call.compilers())
        return self._results.is_only_inspected(call.frame, call.node, path if is_direct else ())

    def _unchanged(self, spending: Spending, frame: Frame) -> Iterator[Kept]:
        if repeats_on_purpose(frame) or not frame.exits:
            return
        for place, uses in self._keys.uses.summary(frame).items():
            uses = [use for use in uses if not kinds_of(use) <= {Kind.FOLD, Kind.INIT}]
            if len(place) == 1 or place[0] not in frame.parameters or not uses:
                continue
            found = [self._state_in(step, place) for step in frame.exits]
            if not all(found) or self._callers_renew(frame, place[-1], set()):
                continue
            for step, leaf in zip(frame.exits, found, strict=True):
                reaching = self._spenders(spending, leaf.step, place) if leaf else []
                use = next((each for each in uses if each in reaching), None)
                is_read = use is not None and not self._results.is_unread(use)
                if leaf and use and is_read and not self._callers_drop(step, leaf):
                    yield Kept(Form.UNCHANGED, use, leaf, step)

    def _state_in(self, step: Step, place: Place) -> Leaf | None:
        """The returned state, if it still has the key that is at `place`."""
        if type(step) is not Return or not isinstance(step.node, cst.BaseExpression):
            return None
        for leaf in self._records.leaves(step, step.node):
            own = flow.place_of(step.frame, leaf.node)
            if not own or own == place or place[: len(own)] != own:
                continue
            changes = [change for record in leaf.replaced for change in record.parts.items()]
            if not any(n == place[len(own)] or self._keys.is_key(step, v) for n, v in changes):
                return leaf
        return None

    def _callers_renew(self, frame: Frame, field: str, seen: set[Frame]) -> bool:
        """Whether every visible caller, or each of its own callers, sets a field of this name."""

        def renews(caller: Frame) -> bool:
            if caller in seen:
                return False
            seen.add(caller)
            for step in caller.steps:
                record = self._records.at(step.frame, step.node) if type(step) is Call else None
                target = flow.place_of(step.frame, step.node) if type(step) is Store else None
                is_copy = record is not None and record.base is not None and field in record.parts
                if is_copy or (target and target[-1] == field):
                    return True
                if type(step) is Call and any(
                    renews(t.frame) for t in step.targets if t.frame is not frame
                ):
                    return True
            return self._callers_renew(caller, field, seen)

        callers = list(dict.fromkeys(call.frame for call in self._callers(frame)))
        return bool(callers) and any(renews(caller) for caller in callers)

    def _dropped(self, spending: Spending, frame: Frame, function: Function) -> Iterator[Kept]:
        cls = frame.method_of
        if not cls or function.name in (*CONSTRUCTORS, "setup") or repeats_on_purpose(frame):
            return
        for use in spending.uses:
            node, place = use.node, use.places[0]
            if type(node) is not cst.Attribute or place[:-1] != ("self",):
                continue
            is_named = any(each.name.strip("_") for each in self._siblings.unread(use.call))
            name = node.attr.value
            is_fixed = is_named and name not in cls.changed_attributes and name not in self._changed
            if is_fixed and not self._results.is_unread(use):
                yield Kept(Form.DROPPED, use, Leaf(use.call, node), use.call)

    @cached_property
    def _changed(self) -> set[str]:
        """The attributes that this file stores outside a constructor, or replaces in a copy."""
        calls = [call for frame in self._facts.frames for call in frame.calls.values()]
        records = filter(None, (self._records.at(call.frame, call.node) for call in calls))
        replaced = {name[1:] for record in records if record.base for name in record.parts}
        return replaced | self._facts.module.changed_attributes


def repeats_on_purpose(frame: Frame) -> bool:
    names = [each.function.name for each in frame.enclosing() if each.function]
    return any(not _REPEATING.isdisjoint(name.split("_")) for name in names)


def _path_to(whole: cst.CSTNode, node: cst.CSTNode) -> Path:
    """How far tuples lead from a returned expression towards a node in it."""
    for index, element in enumerate(whole.elements if type(whole) is cst.Tuple else ()):
        if node in syntax.walk(element.value):
            return (index, *_path_to(element.value, node))
    return ()
