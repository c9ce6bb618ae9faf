"""Draws that must agree, or of which only one counts. A new key would be wrong advice."""

from collections.abc import Iterator

import libcst as cst

from flake8_jax.dataflow import order, origins, uses
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Key, Node, Op, Slot
from flake8_jax.dataflow.uses import Use, UseKind
from flake8_jax.library import randomness
from flake8_jax.model.frames import Call
from flake8_jax.model.values import Array, Container, is_key, is_plain
from flake8_jax.queries.keys import passes, results
from flake8_jax.queries.keys.key_uses import KeyUse
from flake8_jax.queries.keys.repeats import Repeater, label_of


def are_alternatives(first: KeyUse, second: KeyUse) -> bool:
    """Whether only one result is kept, or two runs of one function make a finite difference."""
    ours, theirs = first.result, second.result
    if not (ours and theirs and first.consumer.draws and second.consumer.draws):
        return False
    users = uses.takers(ours)
    if users and all(_is_choice_of(user, theirs) for user in users):
        return True  # `x = normal(key)`, and then `if flat: x = uniform(key)`
    one, other = _only_use(ours), _only_use(theirs)
    if not (one and other and one.user) or one.user is not other.user:
        return False
    if one.user.name in randomness.SELECTIONS:
        return one.user.input(0) not in (one.node, other.node)
    return one.user.detail is cst.Subtract and first.node.syntax is second.node.syntax


def take_different_parts(first: KeyUse, second: KeyUse) -> bool:
    """Whether each result gives another of its parts, as in `load(key)[0], load(key)[1]`."""
    ours, theirs = (_parts_taken(use.result) if use.result else None for use in (first, second))
    return bool(ours and theirs and None not in ours | theirs and ours.isdisjoint(theirs))


def _parts_taken(result: Node) -> set[Key | None]:
    """None stands for a use of the whole, or of a part of an array."""
    if type(result.value) is not Container:
        return {None}
    return {each.key if isinstance(each, Node) else None for each in uses.takers(result)}


def _is_choice_of(user: object, node: Node) -> bool:
    return isinstance(user, Node) and user.op is Op.PHI and node in user.inputs


def _only_use(result: Node) -> Use | None:
    found = [each for each in uses.uses(result) if not results.binds_a_name(each)]
    return found[0] if len(found) == 1 else None


def are_aligned(first: KeyUse, second: KeyUse) -> bool:
    """Whether one shuffle, crop or flip is applied to two arrays that belong together."""
    ours, theirs = first.result, second.result
    is_one_sampler = first.node.syntax is second.node.syntax or (
        first.node.name == second.node.name and first.node.name in randomness.SHUFFLES
    )
    is_alike = is_one_sampler and first.node.labels == second.node.labels
    return bool(ours and theirs and is_alike and _selects(first.node) and _are_peers(ours, theirs))


@memoised()
def _are_peers(ours: Node, theirs: Node) -> bool:
    """Whether the second call is given other data than the first, and none that the first made."""
    new = [each for each in _data(theirs) if not any(origins.same(each, n) for n in ours.inputs)]
    sources = results.sources(new, lambda each: order.reaches(ours.step, each.anchor))
    return (ours is theirs or bool(new)) and not any(n.anchor is ours.step for n in sources)


def aligns_its_items(use: KeyUse, loop: Repeater) -> bool:
    """Whether a loop goes over the arrays of one data set, to pick the same rows of each."""
    if isinstance(loop, Call):
        return label_of(loop) == "tree.map" and _selects(use.node)
    is_counted = loop.header is None or getattr(loop.iterable, "kind", "") == "range"
    if is_counted or use.result is None or use.node.name not in randomness.SHUFFLES:
        return False
    given = passes.sources_in(_data(use.result), loop)
    return any(each.op is Op.ITEM and each.loop is loop for each in given)


def _data(call: Node) -> Iterator[Node]:
    """The arguments of a call that may be arrays, other than keys."""
    for label, each in call.labelled():
        is_number = is_plain(each.value) and type(each.value) is not Array
        if not isinstance(label, Slot) and not is_number and not is_key(each.value):
            yield each


@memoised()
def _selects(draw: Node) -> bool:
    """Whether a draw only picks rows, or makes one choice for a whole array."""

    def is_computed_beside_it(use: Use) -> bool:
        return use.kind is UseKind.OPERAND and use.via[: len(draw.via)] == draw.via

    if draw.name not in randomness.DECISIONS:
        return draw.name in randomness.SHUFFLES
    is_for_each_item = any(origins.resolve(each).key == "shape" for each in draw.inputs)
    return not is_for_each_item and any(map(_is_selection, uses.uses(draw, is_computed_beside_it)))


def _is_selection(use: Use) -> bool:
    if use.user and use.user.name in randomness.SELECTIONS:
        return use.user.input(0) is use.node
    if use.user and use.user.name in randomness.REARRANGING:
        return use.user.input(0) is not use.node
    return use.kind in (UseKind.INDEX, UseKind.TEST)
