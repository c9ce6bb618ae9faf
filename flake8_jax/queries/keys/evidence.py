"""Whether the code shows that a reuse does harm. docs/rules/key-reuse.md lists the same cases."""

import enum

from flake8_jax.dataflow import conditions, origins
from flake8_jax.dataflow.nodes import Slot
from flake8_jax.model.frames import Call
from flake8_jax.queries.keys import alignment, excuses, meeting, passes, results
from flake8_jax.queries.keys.collisions import Collision, Overlap
from flake8_jax.queries.keys.consumers import Usage
from flake8_jax.queries.keys.forks import Branch
from flake8_jax.queries.keys.key_uses import KeyUse
from flake8_jax.queries.keys.repeats import Redraw, Repeater
from flake8_jax.queries.keys.slips import are_near
from flake8_jax.queries.loops import listing


class Verdict(enum.IntEnum):
    MEANT = enum.auto()  # a new key would break the program, or change nothing
    UNPROVEN = enum.auto()  # true, but not shown to matter
    HARMFUL = enum.auto()


def of_collision(collision: Collision, *, is_slip: bool) -> Verdict:
    """`is_slip` says that a key was split off for one of the two uses, and is never read."""
    first, second, is_one_pass = collision.first.use, collision.second.use, not collision.carry
    if is_one_pass and (
        alignment.are_aligned(first, second)
        or alignment.are_alternatives(first, second)
        or (_is_the_same_call(first, second) and alignment.take_different_parts(first, second))
    ):
        return Verdict.MEANT
    if is_slip and Overlap.KEY in collision.overlaps:
        return Verdict.HARMFUL
    if is_one_pass and first.node is second.node:
        return Verdict.MEANT  # such as one key for all of Flax's streams
    if Overlap.BITS in collision.overlaps:
        may_matter = not excuses.initialises(collision) and not _seed_two_modules(first, second)
    else:
        may_matter = _is_a_sampler(collision.first) and _is_a_sampler(collision.second)
    matters = may_matter and first.is_needed and second.is_needed and _belong_together(collision)
    return Verdict.HARMFUL if matters else Verdict.UNPROVEN


def _seed_two_modules(first: KeyUse, second: KeyUse) -> bool:
    """Flax hashes each layer's name into its key, so two modules or methods may share no bits."""
    if first.usage is not Usage.STREAM:
        return False
    ours, theirs = (each.node.input(Slot.RECEIVER, Slot.CALLEE) for each in (first, second))
    one, other = (each.node.input("method") for each in (first, second))
    are_one_method = origins.same(one, other) if one and other else one is other
    return not (ours and theirs and origins.same(ours, theirs) and are_one_method)


def _is_a_sampler(branch: Branch) -> bool:
    is_written = branch.is_direct and not branch.use.node.via
    return is_written and branch.use.usage in (Usage.SAMPLE, Usage.UNSEEN)


def _belong_together(collision: Collision) -> bool:
    """Whether two draws serve one computation, and not an experiment each."""
    first, second = collision.first.use, collision.second.use
    if collision.carry:
        loop = collision.carry.loop or first.step.context.loop
        return conditions.on_every_pass(first.step, loop)
    if second.usage is Usage.KEEP:
        return True  # whoever gets the key draws from it again
    is_plain = _is_written_out(first) and _is_written_out(second)
    is_plain = is_plain or _is_the_same_call(first, second)
    is_left_for_others = not results.is_read(first.node)
    if are_near(collision.first.taker.node.anchor, collision.second.taker.node.anchor):
        return is_plain or is_left_for_others or meeting.come_together(first.node, second.node)
    # A notebook's cells are stages, such as making a model and then its data, that share one key.
    is_one_kind = is_plain or first.node.syntax is second.node.syntax
    return (is_plain and is_left_for_others) or (
        is_one_kind and meeting.come_together(first.node, second.node)
    )


def _is_written_out(use: KeyUse) -> bool:
    return not use.node.via and use.usage is not Usage.UNSEEN


def _is_the_same_call(first: KeyUse, second: KeyUse) -> bool:
    """Whether one function is given the same arguments twice, so that nothing is compared."""
    ours, theirs = first.result, second.result
    if not (ours and theirs) or len(ours.inputs) != len(theirs.inputs):
        return False
    is_one_draw = first.node.syntax is second.node.syntax
    return is_one_draw and all(map(origins.same, ours.inputs, theirs.inputs))


def of_kept(collision: Collision, *, is_slip: bool) -> Verdict:
    """For a collision whose second use returns or stores the key."""
    first, kept = collision.first, collision.second.use
    if kept.step.frame.script or first.taker.usage in (Usage.FOLD, Usage.KEEP):
        return Verdict.MEANT
    if is_slip and Overlap.KEY in collision.overlaps:
        return Verdict.HARMFUL
    is_hashed = first.is_direct and first.use.usage in (Usage.INIT, Usage.STREAM)
    is_seen = first.use.usage is not Usage.UNSEEN and not is_hashed
    matters = is_seen and Overlap.BITS in collision.overlaps and first.use.is_needed
    return Verdict.HARMFUL if matters else Verdict.UNPROVEN


def of_repeat(repeat: Redraw) -> Verdict:
    """The worst for any of its loops."""
    use = repeat.branch.use
    loops = [each for each in repeat.loops if not alignment.aligns_its_items(use, each)]
    if not loops:
        return Verdict.MEANT
    matters = use.is_needed and any(_each_pass_counts(use, each) for each in loops)
    return Verdict.HARMFUL if matters else Verdict.UNPROVEN


def _each_pass_counts(use: KeyUse, loop: Repeater) -> bool:
    """False for a sweep, an evaluation, and a benchmark that reads only its last pass."""
    if isinstance(loop, Call) or passes.feeds_the_next(use.step, loop):
        return True
    if listing.is_over_settings(loop):  # unless they are the sizes of layers
        return passes.has_other_shapes(use.node, loop) and passes.is_collected(use.step, loop)
    if excuses.is_an_evaluation(use, loop):
        return False
    return passes.is_read_in_each(use.node, loop) or passes.is_collected(use.step, loop)
