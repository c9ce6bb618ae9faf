"""Keys made from a constant seed where new numbers were wanted."""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.library import randomness
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Frame, Loop, Role
from flake8_jax.model.values import Const
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import is_sweep
from flake8_jax.queries.keys.consumption import Keys, Kind, is_key_value, kind_of, kinds_of
from flake8_jax.queries.keys.keeping import repeats_on_purpose
from flake8_jax.queries.keys.results import Results, assigned_by, statement_of
from flake8_jax.queries.keys.reuse import header_of, label_of
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site

_MAX_DEPTH = 4  # of calls between the loop and the key
_MAX_DERIVED = 32  # keys


class Repetition(NamedTuple):
    site: Site
    label: str  # "the loop", or the name of a lax function


class ConstantKeys:
    def __init__(self, facts: Facts) -> None:
        self._keys = facts[Keys]
        self._results = facts[Results]

    def draws(self, seeder: Call) -> list[Call]:
        """The calls that draw from a constant key, with nothing that varies folded in."""
        if type(seeder.arguments.value(0, "seed")) is not Const or _is_a_fallback(seeder):
            return []
        found: list[Call] = []
        makers = [seeder]
        for maker in makers:
            for frame, node in self._results.mentions(maker):
                calls = (frame.calls.get(each) for each in frame.site(node).ancestors())
                taker = next(filter(None, calls), None)
                if taker is None or taker in makers or len(makers) > _MAX_DERIVED:
                    continue
                is_fixed = type(taker.arguments.value(1, "data")) is Const
                if taker.name == randomness.SPLIT or (
                    taker.name == randomness.FOLD_IN and is_fixed
                ):
                    makers.append(taker)
                elif self._draws_from(taker, node):
                    found.append(taker)
        return found

    def _draws_from(self, call: Call, node: cst.CSTNode) -> bool:
        around = {node, *call.frame.site(node).ancestors()}
        for use in self._keys.uses.uses(call):
            if use.node in around:
                is_known = not kinds_of(use).isdisjoint((Kind.DRAW, Kind.STREAM, Kind.SPLIT))
                return is_known and not self._results.is_unread(use)
        # A key that is made in the argument itself has no place, and so no use.
        if not around.isdisjoint(self._keys.surely_consumed(call)):
            return kind_of(call) in (Kind.DRAW, Kind.STREAM)
        return any(
            (site := target.bound[place[0]].site) is not None and site.node in around
            for target in call.targets
            for place, uses in self._keys.uses.summary(target.frame).items()
            if place[0] in target.bound and call.method_name not in randomness.INIT_METHODS
            if any(not kinds_of(u).isdisjoint((Kind.DRAW, Kind.STREAM, Kind.SPLIT)) for u in uses)
        )

    def repetition(self, seeder: Call, draws: list[Call]) -> Repetition | None:
        """What runs the key's code again, if the draws feed state that it carries."""
        found = (
            each
            for draw in draws
            for each in self._repetitions(seeder.context.loop, draw, _picks_data(draw), 0)
        )
        return next(found, None)

    def _repetitions(
        self, loop: Loop | None, call: Call, picks: bool, depth: int
    ) -> Iterator[Repetition]:
        frame = call.frame
        if repeats_on_purpose(frame) or depth > _MAX_DEPTH:
            return
        fed = [each.node for each in self._results.statements_fed(call)]
        written = {syntax.dotted(syntax.root_of(t)) for each in fed for t in assigned_by(each)}
        for each in loop.chain() if loop else ():
            carried = self._results.in_flow(frame).carried(each)
            if not is_sweep(each) and (picks or not carried.isdisjoint(written)):
                yield Repetition(frame.site(header_of(each)), "the loop")
        returns: list[cst.CSTNode] = [
            each for each in fed if isinstance(each, cst.Return | cst.Lambda)
        ]
        for caller in frame.real_callers if returns or "self" in written else ():
            is_body = any(t.frame is frame and t.role is Role.LOOP_BODY for t in caller.targets)
            if is_body and caller.control_flow and label_of(caller) != "map":
                if picks or self._feeds_the_carry(call, returns, label_of(caller)):
                    yield Repetition(caller.site, label_of(caller))
            else:
                changes = picks or "self" in written
                yield from self._repetitions(caller.context.loop, caller, changes, depth + 1)

    def _feeds_the_carry(self, call: Call, returns: list[cst.CSTNode], label: str) -> bool:
        fed = [each.node for each in self._results.statements_fed(call)]
        names = {syntax.dotted(target) for each in fed for target in assigned_by(each)}
        for statement in returns:
            result = getattr(statement, "value", None) or getattr(statement, "body", None)
            carry = result.elements[0] if label == "scan" and type(result) is cst.Tuple else result
            if carry and (call.node in syntax.walk(carry) or names & syntax.names_in(carry)):
                return True
        return False

    def displaced(self, seeder: Call) -> str | None:
        """The key that the function was given, if the constant one overwrites or replaces it."""
        frame = seeder.frame
        if seeder.context.guard or frame.function is None or repeats_on_purpose(frame):
            return None
        targets = map(syntax.dotted, assigned_by(statement_of(frame, seeder.node)))
        overwritten = set(targets) if type(seeder.site.parent) is cst.Assign else set()
        for name, value in frame.parameters.items():
            if name in overwritten and (is_key_value(value) or self._is_spent(frame, name, seeder)):
                return name
            if is_key_value(value) and name not in syntax.names_in(frame.function.node.body):
                return None if name.startswith("_") else name
        return None

    def _is_spent(self, frame: Frame, name: str, before: Call) -> bool:
        uses = self._keys.uses.in_flow(frame).of((name,))
        return any(use.call.index < before.index for use in uses)


def _is_a_fallback(seeder: Call) -> bool:
    """`if key is None: key = ...`, and `key or ...`."""
    guards = flow.guards_of(seeder)
    return any(
        type(guard.branch) is cst.BooleanOperation
        or (guard.test is not None and "None" in syntax.names_in(guard.test))
        for guard in guards
    )


def _picks_data(draw: Call) -> bool:
    calls = [draw, *[each for frame in draw.frames_reached() for each in frame.calls.values()]]
    samplers = [call.name for call in calls if call.name in randomness.SAMPLERS]
    return bool(samplers) and randomness.PAIRING_SAMPLERS.issuperset(samplers)
