"""Whether the functions given to a lax loop or conditional return what it needs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.building import argument_node, graph_of
from flake8_jax.dataflow.nodes import Node
from flake8_jax.model.frames import Call, Return, Role
from flake8_jax.model.values import NONE, Function, Value, unwrap
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.transforms import evidence, structure
from flake8_jax.queries.transforms.structure import Contrast, Difference
from flake8_jax.source.piece import Site


class Side(NamedTuple):
    """What a carry starts as, or what one `return` gives."""

    value: Value
    site: Site
    # Gives None for a function that returns nothing. Most sides agree, and so never need a graph.
    node: Callable[[], Node | None]


class Mismatch(NamedTuple):
    returned: Side
    # None if scan is not given a pair.
    other: Side | None = None
    difference: Difference | None = None


def mismatches(facts: Facts, call: Call) -> list[Mismatch]:
    """Each surely makes the call raise."""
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
    nodes = (argument_node(call, each) for each in given)
    return [] if found and any(evidence.may_be_ruled_out(call, n) for n in nodes) else found


def _of_loop(facts: Facts, call: Call, body: Value) -> Iterator[Mismatch]:
    assert call.control_flow is not None
    row, sides = call.control_flow[0], _sides(call, body, Role.LOOP_BODY)
    name = "init" if row.label == "scan" else "init_val"
    if row.label == "scan":
        if sides and not any(map(_may_be_pair, sides)):
            yield Mismatch(sides[0])
        sides = list(map(_carry_of, sides))
    start = call.arguments.get(row.parameters.index(name), name)
    if start and start.site:
        first = Side(start.value, start.site, partial(argument_node, call, start))
        found = _compared(facts, call, [first], sides, is_carry=True)
        yield from (each for each in found if first.node())


def _carry_of(pair: Side) -> Side:
    def node() -> Node | None:
        whole = pair.node()
        return whole and origins.field_of(whole, 0)

    return Side(structure.first_of_pair(pair.value), pair.site, node)


def _of_branches(facts: Facts, call: Call, functions: list[Value]) -> Iterator[Mismatch]:
    branches = [found for f in functions if (found := _sides(call, f, Role.BRANCH))]
    for sides in branches[1:]:
        yield from _compared(facts, call, branches[0], sides, is_carry=False)


def _compared(
    facts: Facts, call: Call, firsts: list[Side], others: list[Side], is_carry: bool
) -> Iterator[Mismatch]:
    """Returns that differ by a flag may each go with another start, so all must differ."""

    def sure_difference(a: Side, b: Side) -> Difference | None:
        found = structure.differences(a.value, b.value, is_carry)
        return next((each for each in found if _is_sure(facts, call, each, (a, b))), None)

    found = [sure_difference(a, b) for a in firsts for b in others]
    if found and all(found):
        yield Mismatch(others[0], firsts[0], found[0])


def _is_sure(facts: Facts, call: Call, difference: Difference, sides: tuple[Side, ...]) -> bool:
    path, contrast = difference.path, difference.contrast
    followed = [call.frame, *[target.frame for target in call.targets]]
    # The parts of a container are as sure as anything that lies in it.
    inside = (*path, 0) if contrast is Contrast.PARTS else path
    for node in filter(None, [each.node() for each in sides]):
        if contrast is not Contrast.DTYPE and not evidence.is_shown(evidence.part_of(node, path)):
            return False
        if not evidence.is_unedited_along(facts, node, inside, call, followed):
            return False
    return True


def _sides(call: Call, function: Value, role: Role) -> list[Side]:
    """One for each `return`. Nothing if the function may also run off its end."""
    inner = unwrap(function)
    frames = {t.frame for t in call.targets if t.role is role and t.frame.function == inner}
    if type(inner) is not Function or len(frames) != 1:
        return []
    frame = frames.pop()
    returns = [step for step in frame.exits if type(step) is Return]
    # A body that does some work, and has no `return`; a stub is there to be overridden.
    is_silent = frame.result == NONE and not returns and len(frame.steps) > 2
    if is_silent and type(inner.node) is cst.FunctionDef:
        return [Side(NONE, frame.site(inner.node.name), lambda: None)]
    if len(returns) < len(frame.exits) or frame.is_generator:
        return []
    return [Side(frame.value(s.node), s.site, partial(_returned_by, s)) for s in returns]


def _returned_by(step: Return) -> Node:
    return graph_of(step.frame).returns[step]


def _may_be_pair(side: Side) -> bool:
    if structure.may_be_pair(side.value):
        return True
    node = side.node()
    return node is not None and not evidence.is_shown(node)
