"""Draws that get the same key on every pass of a loop."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import conditions, order, variation
from flake8_jax.dataflow.nodes import Op
from flake8_jax.library import randomness
from flake8_jax.model.frames import Call, Loop, Role
from flake8_jax.queries.keys.consumers import Usage
from flake8_jax.queries.keys.forks import Branch
from flake8_jax.queries.keys.key_uses import KeyUse
from flake8_jax.queries.keys.tree import Lineage, steps_to
from flake8_jax.source.piece import Site

# A Python loop, or the call of a scan, a tree.map or the like.
Repeater = Loop | Call


class Redraw(NamedTuple):
    key: Lineage  # the last that is made before the first of the loops, or else the seed
    branch: Branch
    loops: tuple[Repeater, ...]  # innermost first

    @property
    def is_reseeded(self) -> bool:
        """Whether each pass makes the key afresh, from one seed."""
        return variation.is_made_in(self.branch.use.lineage.root, self.loops[0])

    @property
    def depth(self) -> int:
        """How many calls down the loop's body is."""
        return int(type(self.loops[0]) is Call and bool(self.branch.taker.node.via))


def label_of(loop: Repeater) -> str:
    """The name of the function that loops. Empty for a Python loop."""
    if isinstance(loop, Loop):
        return ""
    if loop.control_flow:
        return loop.control_flow[0].label
    return "tree.map" if loop.name.startswith("jax.") else loop.name.removeprefix("builtins.")


def site_of(loop: Repeater) -> Site:
    if isinstance(loop, Call):
        return loop.site
    return loop.head.frame.site(loop.header or cst.ensure_type(loop.node, cst.While).test)


def repeats(uses: list[KeyUse]) -> Iterator[Redraw]:
    """Those among the uses of one frame. A split counts, as it makes the same keys each time."""
    choices: dict[object, list[KeyUse]] = {}
    for use in uses:
        if use.usage is not Usage.FOLD and (use.step.context.loop or _is_loop_call(use)):
            choices.setdefault(use.consumer, []).append(use)
    for use, *others in choices.values():
        loops = [
            loop
            for loop in _loops_around(use)
            if all(_is_unchanged(each.lineage, loop) for each in (use, *others))
            and _is_unconditional(use, loop)
        ]
        if loops:
            chain = [*use.lineage.chain()][::-1]
            made = sum(not variation.is_made_in(each.node, loops[0]) for each in chain) or 1
            yield Redraw(chain[made - 1], Branch(use, chain[made:]), tuple(loops))


def _is_loop_call(use: KeyUse) -> bool:
    steps = steps_to(use.node)
    targets = steps[0].targets if type(steps[0]) is Call and use.node.via else ()
    return any(each.role is Role.LOOP_BODY and each.frame is steps[1].frame for each in targets)


def _loops_around(use: KeyUse) -> list[Repeater]:
    loops = [each for each in order.repeating_loops(use.step) if variation.passes(each) != 1]
    return [use.node.via[0], *loops] if _is_loop_call(use) else [*loops]


def _is_unchanged(key: Lineage, loop: Repeater) -> bool:
    for lineage in key.chain():
        node = lineage.node
        if not variation.is_made_in(node, loop):
            return True
        if (node.op is Op.CARRY and node.detail is loop) or lineage.address.edge.varies_in(loop):
            return False
    return key.root.name in randomness.SEEDERS and not variation.variance(key.root, loop)


def _is_unconditional(use: KeyUse, loop: Repeater) -> bool:
    """Whether the arms that a use lies in are taken on every pass, if on any."""
    steps = steps_to(use.node)
    arms = {arm for step in steps if step.context.guard for arm in step.context.guard.chain()}
    if isinstance(loop, Loop) and loop.guard:
        arms -= set(loop.guard.chain())
    return not any(
        each.relation is conditions.Relation.OTHER
        or any(variation.variance(operand, loop) for operand in each.operands)
        for each in conditions.path_through(use.node.via, use.node.step)
        if each.guard in arms
    )
