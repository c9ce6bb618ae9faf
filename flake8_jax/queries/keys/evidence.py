"""Whether the code shows that shared bits do harm, or that they are meant."""

from __future__ import annotations

import enum
from collections.abc import Iterator

import libcst as cst

from flake8_jax.dataflow import conditions, origins, uses, variation
from flake8_jax.dataflow.building import call_node, graph_of, node_of
from flake8_jax.dataflow.graph import Assignment
from flake8_jax.dataflow.nodes import Node, Op, Slot
from flake8_jax.dataflow.uses import UseKind
from flake8_jax.library import randomness
from flake8_jax.library.transforms import Traces
from flake8_jax.model.frames import Call, Loop, Step
from flake8_jax.model.values import Array, Container, is_key, is_plain
from flake8_jax.queries.keys import results
from flake8_jax.queries.keys.collisions import Collision, Overlap
from flake8_jax.queries.keys.consumers import Action
from flake8_jax.queries.keys.key_uses import KeyUse
from flake8_jax.queries.keys.repeats import Repeat, Repeater, label_of
from flake8_jax.queries.keys.slips import are_near

_PASSING_ON = (Op.PHI, Op.CARRY, Op.UPDATE, Op.METHOD)


class Verdict(enum.IntEnum):
    MEANT = enum.auto()  # a new key would break the program, or change nothing
    UNPROVEN = enum.auto()  # true, but not shown to matter
    HARMFUL = enum.auto()


def of_collision(collision: Collision, *, is_slip: bool) -> Verdict:
    """`is_slip` says that a key was split off for one of the two uses, and is never read."""
    first, second = collision.first.use, collision.second.use
    if not collision.carry and (_are_aligned(collision) or _are_alternatives(first, second)):
        return Verdict.MEANT
    if is_slip and Overlap.KEY in collision.overlaps:
        return Verdict.HARMFUL
    if first.node is second.node and not collision.carry:
        return Verdict.MEANT  # such as one key for all of Flax's streams
    if not first.is_needed or not second.is_needed or _are_separate_runs(collision):
        return Verdict.UNPROVEN
    if Overlap.BITS not in collision.overlaps:
        are_samplers = all(
            each.is_direct
            and each.use.action in (Action.SAMPLE, Action.UNSEEN)
            and not each.use.node.via
            for each in (collision.first, collision.second)
        )
        return Verdict.HARMFUL if are_samplers else Verdict.UNPROVEN
    if first.node.syntax is second.node.syntax and _is_differentiated(first) != _is_differentiated(
        second
    ):
        return Verdict.UNPROVEN  # a value, and its gradient
    actions = {first.action, second.action}
    # Flax hashes each layer's name into the key, and a copy of a network is often its target.
    if Action.INIT in actions and collision.first.is_direct:
        return Verdict.UNPROVEN
    if actions == {Action.STREAM} and not _run_one_function(first.node, second.node):
        return Verdict.UNPROVEN
    return Verdict.HARMFUL


def of_repeat(repeat: Repeat) -> Verdict:
    return max(_of_loop(repeat.branch.use, loop) for loop in repeat.loops)


def _of_loop(use: KeyUse, loop: Repeater) -> Verdict:
    if _shuffles_alike(use, loop):
        return Verdict.MEANT
    if not use.is_needed:
        return Verdict.UNPROVEN
    if isinstance(loop, Call):
        return Verdict.HARMFUL
    inside = [
        each for each in results.consequences(use.node) if _step_of(each).context.within(loop)
    ]
    if _feeds_the_next_pass(use, loop):
        return Verdict.HARMFUL
    if _is_over_settings(loop):
        sizes = [each for label, each in use.node.labelled() if label not in use.consumer.labels]
        is_sized = any(type(each.value) is Container and _varies(each, loop) for each in sizes)
        return Verdict.HARMFUL if is_sized and _is_collected(use.node, loop) else Verdict.UNPROVEN
    callee = use.node.input(Slot.CALLEE)
    if _measures_carried_state(use, loop) or (callee and _varies(callee, loop)):
        return Verdict.UNPROVEN
    is_consumed = any(
        each.kind is not UseKind.METADATA
        and not uses.is_computation(each)
        and not results.binds_a_name(each)
        for each in inside
    )
    return Verdict.HARMFUL if is_consumed or _is_collected(use.node, loop) else Verdict.UNPROVEN


def _step_of(use: uses.Use) -> Step:
    return use.via[0] if use.via else use.step


def _varies(node: Node, loop: Repeater) -> bool:
    return variation.variance(node, loop) is variation.Variance.VARIES


def _is_carried(node: Node, loop: Loop) -> bool:
    """Whether a pass reads this as the pass before it left it."""
    return any(each.op is Op.CARRY and each.loop is loop for each in (node, origins.resolve(node)))


def _feeds_the_next_pass(use: KeyUse, loop: Loop) -> bool:
    for carry in (each for each in graph_of(use.step.frame).nodes if each.loop is loop):
        readers = (user for _, user in uses.users(carry) if isinstance(user, Node))
        if any(each.step.context.within(loop) and each.op not in _PASSING_ON for each in readers):
            sources = (each for fed in carry.next for each in _made_in(fed, loop))
            if any(each.anchor is use.step and not is_key(each.value) for each in sources):
                return True
    return False


def _made_in(node: Node, loop: Loop) -> Iterator[Node]:
    """What one pass computes a node from."""
    return origins.derivation(node, lambda n: variation.is_made_in(n, loop) and n.loop is not loop)


def _is_collected(draw: Node, loop: Loop) -> bool:
    """Whether the result of each pass goes into one list, dict or array."""
    if isinstance(loop.node, cst.BaseComp):
        return True
    return any(Slot.ANY in each.path for each in results.consequences(draw))


def _is_over_settings(loop: Loop) -> bool:
    """Whether a loop goes through values that the code lists, and not over a count or data."""
    header = node_of(loop.head.frame, loop.header)
    while header and (header := origins.resolve(header)).call:
        if header.name in randomness.GRIDS:
            return True
        is_view = header.name in randomness.ITERATING or header.call.method_name in (
            "items",
            "values",
        )
        header = (header.input(Slot.RECEIVER) or header.input(0)) if is_view else None
    return header is not None and any(
        each.op is Op.RECORD and Slot.ANY not in each.labels and bool(each.inputs)
        for each in origins.origins(header)
    )


def _measures_carried_state(use: KeyUse, loop: Loop) -> bool:
    """Whether a call gets what the loop is training, and gives nothing back to it."""
    call = _result(use)
    if call is None or (use.action is Action.SAMPLE and not use.node.via):
        return False
    inside = (n for each in call.inputs for n in _made_in(each, loop))
    return any(
        _is_carried(each, loop) and not is_key(each.value) and not is_plain(each.value)
        for each in inside
    )


def _are_separate_runs(collision: Collision) -> bool:
    """Whether each use belongs to an experiment of its own, whose results never meet."""
    first, second = collision.first.use, collision.second.use
    if collision.carry:
        loop = collision.carry.loop or first.step.context.loop
        return not conditions.on_every_pass(first.step, loop)
    is_near = are_near(collision.first.taker.node.anchor, collision.second.taker.node.anchor)
    is_worked = any(not results.binds_a_name(each) for each in results.consequences(first.node))
    is_apart = not is_near and (is_worked or not collision.first.is_direct or bool(first.node.via))
    is_apart = is_apart or _is_over_by_then(first, second) or _try_two_settings(first, second)
    return is_apart and not results.meet(first.node, second.node)


def _is_over_by_then(first: KeyUse, second: KeyUse) -> bool:
    """Whether a script has worked a draw into a result, and shown it, before the next."""
    found = results.consequences(first.node) if first.step.frame.script else []
    is_worked = first.action is not Action.SAMPLE or any(map(uses.is_computation, found))
    is_over = all(_step_of(each).index < second.step.index for each in found)
    return bool(found) and is_worked and is_over and results.is_only_shown(first.node)


def _try_two_settings(first: KeyUse, second: KeyUse) -> bool:
    """Whether one function is called with other arguments, and each result is only shown."""
    ours, theirs = _result(first), _result(second)
    if ours is None or theirs is None or first.node.syntax is not second.node.syntax:
        return False
    is_varied = not all(map(origins.same, ours.inputs, theirs.inputs))
    return is_varied and results.is_only_shown(first.node) and results.is_only_shown(second.node)


def _is_differentiated(use: KeyUse) -> bool:
    rows = (each.transformed.transform for call in use.node.via for each in call.crossings)
    return any(row.traces is Traces.DIFFERENTIATED for row in rows)


def _run_one_function(one: Node, other: Node) -> bool:
    callees = [each.input(Slot.CALLEE) for each in (one, other)]
    return len({each and each.site.text for each in callees}) == 1


def _are_alternatives(first: KeyUse, second: KeyUse) -> bool:
    """Whether only one result is kept, or two runs of one function make a finite difference."""
    if not first.consumer.draws or not second.consumer.draws:
        return False
    if _is_overwritten(first, second):
        return True
    ours, theirs = (_only_user(each) for each in (first, second))
    if ours is None or theirs is None or ours.user is None or ours.user is not theirs.user:
        return False
    if ours.user.name in randomness.SELECTIONS:
        return ours.user.input(0) not in (ours.node, theirs.node)
    return ours.user.detail is cst.Subtract and first.node.syntax is second.node.syntax


def _is_overwritten(first: KeyUse, second: KeyUse) -> bool:
    """`x = normal(key)`, and then `if flat: x = uniform(key)`."""
    ours, theirs = (_result(each) for each in (first, second))
    users = (
        [user for _, user in uses.users(ours) if not isinstance(user, Assignment)] if ours else []
    )
    are_choices = (isinstance(e, Node) and e.op is Op.PHI and theirs in e.inputs for e in users)
    return bool(users) and all(are_choices)


def _result(use: KeyUse) -> Node | None:
    """That of the call through which a use's home reaches it."""
    return call_node(use.step) if type(use.step) is Call else None


def _only_user(use: KeyUse) -> uses.Use | None:
    result = _result(use)
    found = [each for each in uses.uses(result) if not results.binds_a_name(each)] if result else []
    return found[0] if len(found) == 1 else None


def _are_aligned(collision: Collision) -> bool:
    """Whether one shuffle, crop or flip is applied to two arrays that belong together."""
    first, second = collision.first.use, collision.second.use
    if first.node.name != second.node.name or not _selects(first.node):
        return False
    if first.node.name not in randomness.SHUFFLES and first.node.syntax is not second.node.syntax:
        return False
    ours, theirs = (_result(each) for each in (first, second))
    if ours is None or theirs is None or ours is theirs:
        return ours is not None
    fresh = [each for each in _data(theirs) if not any(origins.same(each, a) for a in ours.inputs)]
    is_chained = any(
        n.anchor is first.step
        for each in fresh
        for n in origins.derivation(each, lambda n: n.anchor.index >= first.step.index)
    )
    return bool(fresh) and not is_chained


def _data(call: Node) -> Iterator[Node]:
    """The arguments of a call that may be arrays, other than keys."""
    for label, each in call.labelled():
        is_number = is_plain(each.value) and type(each.value) is not Array
        if not isinstance(label, Slot) and not is_number and not is_key(each.value):
            yield each


def _shuffles_alike(use: KeyUse, loop: Repeater) -> bool:
    """Whether the loop goes over the arrays of one data set, to pick the same rows of each."""
    if isinstance(loop, Call):
        return label_of(loop) == "tree.map" and _selects(use.node)
    is_counted = loop.header is None or getattr(loop.iterable, "kind", "") == "range"
    call = _result(use)
    if is_counted or call is None or use.node.name not in randomness.SHUFFLES:
        return False
    given = (n for each in _data(call) for n in _made_in(each, loop))
    return any(each.op is Op.ITEM and each.loop is loop for each in given)


def _selects(draw: Node) -> bool:
    """Whether a draw only picks rows, or makes one choice for a whole array."""
    if draw.name in randomness.SHUFFLES:
        return True
    if draw.name not in randomness.DECISIONS:
        return False
    if any(origins.resolve(each).key == "shape" for each in draw.inputs):
        return False
    return any(
        map(
            _is_selection,
            uses.uses(
                draw,
                lambda use: use.kind is UseKind.OPERAND and use.via[: len(draw.via)] == draw.via,
            ),
        )
    )


def _is_selection(use: uses.Use) -> bool:
    if use.kind in (UseKind.INDEX, UseKind.TEST):
        return True
    user = use.user
    if user is not None and user.name in randomness.SELECTIONS:
        return user.input(0) is use.node
    return (
        user is not None and user.name in randomness.REARRANGING and user.input(0) is not use.node
    )
