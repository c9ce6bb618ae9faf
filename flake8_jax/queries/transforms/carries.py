"""Whether the functions given to a lax loop or conditional return what it needs."""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.model.frames import Call, Return, Role
from flake8_jax.model.values import NONE, UNKNOWN, Container, Function, Value, unwrap
from flake8_jax.queries import origins
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.origins import Term
from flake8_jax.queries.transforms import flags, structure
from flake8_jax.queries.transforms.structure import Comparison, Difference


class Outcome(NamedTuple):
    value: Value
    term: Term  # what is returned, or the name of a function that returns nothing
    path: tuple[object, ...] = ()  # where the value lies in that

    def is_sure(self, path: tuple[object, ...] = ()) -> bool:
        is_implied = type(self.term.site.parent) is cst.FunctionDef
        return is_implied or structure.is_vouched_for(self.term, (*self.path, *path))


class Mismatch(NamedTuple):
    returned: Outcome
    # None if scan is not given a pair.
    other: Outcome | None = None
    difference: Difference | None = None


def mismatches(facts: Facts, call: Call) -> list[Mismatch]:
    # linen's conditionals pass a module first, and return what the branch does besides.
    if not call.control_flow or call.arguments.is_open or call.name.startswith("flax.linen"):
        return []
    if not all(structure.keeps_results(each.transformed) for each in call.crossings):
        return []
    row, functions = call.control_flow
    if row.label in ("cond", "switch"):
        found = list(_of_branches(facts, call, functions))
    else:
        found = list(_of_loop(facts, call, functions[-1])) if row.label != "map" else []
    given = [call.arguments.get(row.parameters.index(name), name) for name in row.functions]
    return [] if found and any(flags.may_be_ruled_out(facts, call, f) for f in given) else found


def _of_loop(facts: Facts, call: Call, body: Value) -> Iterator[Mismatch]:
    assert call.control_flow is not None
    row, outcomes = call.control_flow[0], _outcomes(facts, call, body, Role.LOOP_BODY)
    name = "init" if row.label == "scan" else "init_val"
    if row.label == "scan":
        if outcomes and not any(map(_may_be_pair, outcomes)):
            yield Mismatch(outcomes[0])
        outcomes = [Outcome(_carry(each.value), each.term, (0,)) for each in outcomes]
    argument = call.arguments.get(row.parameters.index(name), name)
    if start := origins.term_of(facts, call.frame, call.node).argument(argument):
        yield from _compared([Outcome(start.value, start)], outcomes, is_carry=True)


def _of_branches(facts: Facts, call: Call, functions: list[Value]) -> Iterator[Mismatch]:
    branches = [found for f in functions if (found := _outcomes(facts, call, f, Role.BRANCH))]
    for outcomes in branches[1:]:
        yield from _compared(branches[0], outcomes, is_carry=False)


def _compared(firsts: list[Outcome], others: list[Outcome], is_carry: bool) -> Iterator[Mismatch]:
    """Returns that differ by a flag may each go with another start, so all must differ."""
    pairs = [(a.value, b.value) for a in firsts for b in others]
    if pairs and all(Comparison(is_carry, True).difference(*pair) for pair in pairs):
        both = (*firsts, *others)
        is_settled = all(structure.is_settled(each.term) for each in both)
        found = [Comparison(is_carry, is_settled).difference(*pair) for pair in pairs]
        is_sure = all(
            each.is_sure(one.path) for one in found if one and one.is_of_kind for each in both
        )
        if all(found) and is_sure:
            yield Mismatch(others[0], firsts[0], found[0])


def _outcomes(facts: Facts, call: Call, function: Value, role: Role) -> list[Outcome]:
    inner = unwrap(function)
    frames = {t.frame for t in call.targets if t.role is role and t.frame.function == inner}
    if type(inner) is not Function or len(frames) != 1:
        return []
    frame = frames.pop()
    terms = [origins.term_of(facts, frame, each.node) for each in structure.returns_of(frame)]
    # A body that does some work, and has no `return`; a stub is there to be overridden.
    is_silent = frame.result == NONE and not any(type(step) is Return for step in frame.exits)
    if is_silent and len(frame.steps) > 2 and type(inner.node) is cst.FunctionDef:
        return [Outcome(NONE, origins.term_of(facts, frame, inner.node.name))]
    return [Outcome(term.value, term) for term in terms]


def _may_be_pair(outcome: Outcome) -> bool:
    """Any pytree with two children will do."""
    value = outcome.value
    if type(value) is not Container:
        return not (value == NONE or structure.is_leaf(value)) or not outcome.is_sure()
    is_fixed = value.kind == "tuple" or type(outcome.term.node) is cst.List
    return not is_fixed or value.items is None or len(value.items) == 2


def _carry(pair: Value) -> Value:
    if type(pair) is Container and pair.kind in ("tuple", "list") and pair.items:
        return pair.items[0] if len(pair.items) == 2 else UNKNOWN
    return UNKNOWN
