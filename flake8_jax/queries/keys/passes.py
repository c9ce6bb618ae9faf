"""What becomes of the numbers that each pass of a Python loop draws."""

from collections.abc import Iterable

import libcst as cst

from flake8_jax.dataflow import uses, variation
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op, Slot
from flake8_jax.model.frames import Loop, Step, stores_in
from flake8_jax.model.values import Container, is_key
from flake8_jax.queries.keys import results


def sources_in(nodes: Iterable[Node], loop: Loop) -> list[Node]:
    """What one pass computes some nodes from."""
    return results.sources(nodes, lambda n: variation.is_made_in(n, loop) and n.loop is not loop)


def feeds_the_next(step: Step, loop: Loop) -> bool:
    """Whether a later pass computes with a step's numbers. Adding them to a list is not that."""
    return step in _feeding(loop.head, loop)


@memoised()
def _feeding(head: Step, loop: Loop) -> set[Step]:
    fed: list[Node] = []
    for carry in (each for each in graph_of(head.frame).nodes if each.loop is loop and each.next):
        users = [user for _, user in uses.users(carry) if isinstance(user, Node)]
        inside = {each.op for each in users if each.step.context.within(loop)}
        if inside - {Op.PHI, Op.CARRY} and Op.UPDATE not in inside:
            fed += carry.next
    return {each.anchor for each in sources_in(fed, loop) if not is_key(each.value)}


def is_collected(step: Step, loop: Loop) -> bool:
    """Whether each pass adds a step's numbers to a list, a dict or an array."""
    return isinstance(loop.node, cst.BaseComp) or step in _collected(loop.head, loop)


@memoised()
def _collected(head: Step, loop: Loop) -> set[Step]:
    assignments = graph_of(head.frame).assignments
    stores = (assignments[each] for each in stores_in(loop.steps) if each in assignments)
    added = [each.value for each in stores if each.key is Slot.ANY]
    return {source.anchor for source in sources_in(added, loop)}


def is_read_in_each(draw: Node, loop: Loop) -> bool:
    """Whether a pass shows, tests or stores what it draws, or passes it on."""
    found = results.final_uses(uses.uses(draw, results.may_compute))
    return any(not results.binds_a_name(use) and use.anchor.context.within(loop) for use in found)


def has_other_shapes(draw: Node, loop: Loop) -> bool:
    """Whether each pass gives a sampler a shape of its own."""
    shapes = (each for each in draw.inputs if type(each.value) is Container)
    return any(variation.variance(each, loop) is variation.Variance.VARIES for each in shapes)
