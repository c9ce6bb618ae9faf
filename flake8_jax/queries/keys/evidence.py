"""Whether the code shows that a reuse does harm. docs/rules/key-reuse.md lists the same cases."""

import enum

import libcst as cst

from flake8_jax.dataflow import conditions, order, origins, uses, variation
from flake8_jax.dataflow.building import graph_of, node_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op, Slot
from flake8_jax.dataflow.variation import Variance
from flake8_jax.library import randomness
from flake8_jax.library.transforms import Traces
from flake8_jax.model.frames import Call, Loop, Step, stores_in
from flake8_jax.model.values import Container, is_jax, is_key, is_plain
from flake8_jax.queries.keys import excuses, results
from flake8_jax.queries.keys.collisions import Collision, Overlap
from flake8_jax.queries.keys.consumers import Usage
from flake8_jax.queries.keys.forks import Branch
from flake8_jax.queries.keys.key_uses import KeyUse
from flake8_jax.queries.keys.repeats import Redraw, Repeater, sources_in
from flake8_jax.queries.keys.slips import are_near


class Verdict(enum.IntEnum):
    MEANT = enum.auto()  # a new key would break the program, or change nothing
    UNPROVEN = enum.auto()  # true, but not shown to matter
    HARMFUL = enum.auto()


def of_collision(collision: Collision, *, is_slip: bool) -> Verdict:
    """`is_slip` says that a key was split off for one of the two uses, and is never read."""
    first, second, is_one_pass = collision.first.use, collision.second.use, not collision.carry
    if is_one_pass and (
        excuses.are_aligned(first, second) or excuses.are_alternatives(first, second)
    ):
        return Verdict.MEANT
    if is_slip and Overlap.KEY in collision.overlaps:
        return Verdict.HARMFUL
    if is_one_pass and first.node is second.node:
        return Verdict.MEANT  # such as one key for all of Flax's streams
    if Overlap.BITS in collision.overlaps:
        matters = not _is_a_copy(collision)
    else:
        matters = _is_a_sampler(collision.first) and _is_a_sampler(collision.second)
    matters = matters and first.is_needed and second.is_needed and not _are_apart(collision)
    return Verdict.HARMFUL if matters else Verdict.UNPROVEN


def _is_a_sampler(branch: Branch) -> bool:
    is_written = branch.is_direct and not branch.use.node.via
    return is_written and branch.use.usage in (Usage.SAMPLE, Usage.UNSEEN)


def _is_a_copy(collision: Collision) -> bool:
    """Whether the second use is a network's target, another module, or the first's gradient."""
    first, second = collision.first.use, collision.second.use
    if Usage.INIT in (first.usage, second.usage):
        return collision.first.is_direct
    if first.node.syntax is second.node.syntax:
        return _is_differentiated(first) != _is_differentiated(second)
    callees = [each.node.input(Slot.CALLEE) for each in (first, second)]
    return first.usage is Usage.STREAM and len({n and n.site.text for n in callees}) > 1


def _is_differentiated(use: KeyUse) -> bool:
    rows = (each.transformed.transform for call in use.node.via for each in call.crossings)
    return any(row.traces is Traces.DIFFERENTIATED for row in rows)


def _are_apart(collision: Collision) -> bool:
    """Whether each use belongs to an experiment of its own, whose results never meet."""
    first, second = collision.first.use, collision.second.use
    if collision.carry:
        loop = collision.carry.loop or first.step.context.loop
        return not conditions.on_every_pass(first.step, loop)
    is_read = any(results.readings(first.node))
    anchors = (each.anchor for each in results.readings(first.node))
    if is_read and not any(_shares_a_path(each, second.step) for each in anchors):
        return True
    is_a_run = not _is_a_sampler(collision.first) or first.usage is Usage.UNSEEN
    if not are_near(collision.first.taker.node.anchor, collision.second.taker.node.anchor):
        is_apart = is_a_run or is_read
    else:
        is_over = (
            is_read
            and first.step.frame.function is None
            and (is_a_run or any(map(uses.is_computation, results.readings(first.node))))
            and all(each.anchor.index < second.step.index for each in results.readings(first.node))
        )
        is_apart = is_over or _try_settings(first, second)
        is_apart = is_apart and results.is_only_shown(first.node)
    return is_apart and not results.meet(first.node, second.node)


def _shares_a_path(one: Step, other: Step) -> bool:
    is_elsewhere = one is other or one.frame.steps is not other.frame.steps
    return is_elsewhere or order.can_follow(one, other) or order.can_follow(other, one)


def _try_settings(first: KeyUse, second: KeyUse) -> bool:
    """Whether one function is called again with other arguments, only to show the result."""
    if not (first.result and second.result) or first.node.syntax is not second.node.syntax:
        return False
    is_varied = not all(map(origins.same, first.result.inputs, second.result.inputs))
    return is_varied and results.is_only_shown(second.node)


def of_repeat(repeat: Redraw) -> Verdict:
    return max(_of_loop(repeat.branch.use, loop) for loop in repeat.loops)


def _of_loop(use: KeyUse, loop: Repeater) -> Verdict:
    if excuses.aligns_its_items(use, loop):
        return Verdict.MEANT
    matters = use.is_needed and (isinstance(loop, Call) or _each_pass_counts(use, loop))
    return Verdict.HARMFUL if matters else Verdict.UNPROVEN


def _each_pass_counts(use: KeyUse, loop: Loop) -> bool:
    """False for a sweep, an evaluation with a fixed key, and a benchmark."""
    if use.step in _feeding_the_next_pass(loop.head):
        return True
    varying = {
        label: node
        for label, node in use.node.labelled()
        if variation.variance(node, loop) is Variance.VARIES
    }
    if _is_over_settings(loop):  # unless they are the shapes of layers
        has_shapes = any(type(node.value) is Container for node in varying.values())
        return has_shapes and _is_collected(use.step, loop)
    if Slot.CALLEE in varying or _measures_carried_state(use, loop):
        return False
    found = results.final_uses(results.consequences(use.node))
    read = (each for each in found if not results.binds_a_name(each))
    return any(each.anchor.context.within(loop) for each in read) or _is_collected(use.step, loop)


def _is_collected(step: Step, loop: Loop) -> bool:
    return isinstance(loop.node, cst.BaseComp) or step in _collected(loop.head)


@memoised()
def _feeding_the_next_pass(head: Step) -> set[Step]:
    """The steps of a loop whose numbers a later pass computes with. A list of them is not so."""
    loop, found = head.context.loop, set()
    assert loop
    for carry in (each for each in graph_of(head.frame).nodes if each.loop is loop and each.next):
        users = [user for _, user in uses.users(carry) if isinstance(user, Node)]
        inside = {each.op for each in users if each.step.context.within(loop)}
        if inside - {Op.PHI, Op.CARRY} and Op.UPDATE not in inside:
            sources = (each for fed in carry.next for each in sources_in(fed, loop))
            found |= {each.anchor for each in sources if not is_key(each.value)}
    return found


@memoised()
def _collected(head: Step) -> set[Step]:
    """The steps of a loop whose numbers each pass adds to a list, a dict or an array."""
    loop, assignments = head.context.loop, graph_of(head.frame).assignments
    assert loop
    stores = (assignments[each] for each in stores_in(loop.steps) if each in assignments)
    added = (each.value for each in stores if each.key is Slot.ANY)
    return {source.anchor for value in added for source in sources_in(value, loop)}


def _is_over_settings(loop: Loop) -> bool:
    """Whether a loop goes through values that the code lists, and not over a count or data."""
    header = node_of(loop.head.frame, loop.header)
    while header and (call := (header := origins.resolve(header)).call):
        if call.name in randomness.GRIDS:
            return True
        is_view = call.name in randomness.ITERATING or call.method_name in ("items", "values")
        header = header.input(Slot.RECEIVER, 0) if is_view else None
    return any(
        each.op is Op.RECORD
        and each.inputs
        and Slot.ANY not in each.labels
        and not is_jax(each.value)
        for each in (origins.origins(header) if header else ())
    )


def _measures_carried_state(use: KeyUse, loop: Loop) -> bool:
    """Whether a function is given what the loop is training."""
    if use.result is None or (use.usage is Usage.SAMPLE and not use.node.via):
        return False
    given = (each for node in use.result.inputs for each in sources_in(node, loop))
    carried = (each.value for each in given if each.op is Op.CARRY and each.loop is loop)
    return any(not is_key(value) and not is_plain(value) for value in carried)
