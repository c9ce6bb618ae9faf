"""Keys that were split off, given a name, and then never read."""

from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import uses
from flake8_jax.dataflow.building import graph_of, written_as
from flake8_jax.dataflow.graph import Assignment
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op, Variable
from flake8_jax.library.randomness import SPLIT
from flake8_jax.model.frames import Step, Store
from flake8_jax.queries.keys.tree import Lineage
from flake8_jax.source import cells, syntax


class Unread(NamedTuple):
    store: Store
    name: str


@memoised()
def unread_halves(split: Node) -> list[Unread]:
    """The variables that a split is unpacked into and that nothing reads, `_` included."""
    halves = [
        user for _, user in uses.users(split) if isinstance(user, Node) and user.key is not None
    ]
    return [
        Unread(user.store, user.store.node.value)
        for half in halves
        for _, user in uses.users(half)
        if isinstance(user, Assignment) and type(user.store.node) is cst.Name
        if user.store.path and not _is_read(half, user.store)
    ]


def _is_read(half: Node, store: Store) -> bool:
    """A variable of the module is there for others, but that is no evidence that they read it."""
    is_local = not store.frame.outer_names.intersection([store.name])
    return any(not (use.step is store and is_local) for use in uses.uses(half))


def forgotten(split: Node, near: list[Step]) -> Unread | None:
    """An unread half with a name of its own, if the split is in the function or cell of a step."""
    while split.original and split.home.steps is not near[0].frame.steps:
        split = split.original
    if split.name != SPLIT or split.via or not any(are_near(split.step, each) for each in near):
        return None
    parent = syntax.dotted(written_as(split.input(0, "key"), split))
    return next((e for e in unread_halves(split) if e.name.strip("_") and e.name != parent), None)


def maker(key: Lineage) -> Node | None:
    """The call that made a key from another."""
    made = (each.node for each in key.chain() if each.node.op is Op.CALL and each.parent)
    return next(made, None)


def are_near(one: Step, other: Step) -> bool:
    """Whether two steps are in one function, or no boundary of a notebook's cell parts them."""
    return one.frame.steps is other.frame.steps and cells.in_one_cell(
        one.frame.unit, other.frame.unit
    )


def is_at_hand(unread: Unread, step: Step) -> bool:
    """Whether a step that runs once for each split could read the key by its name."""
    store, graph = unread.store, graph_of(step.frame)
    if store not in graph.assignments or step.context.loop is not store.context.loop:
        return False
    _, _, variable, half = graph.assignments[store]
    return isinstance(variable, Variable) and graph.bound(variable, step.index - 1) is half
