"""The reuses of keys in each frame, judged. JAX401 and JAX402 report them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.nodes import Node, root_and_path
from flake8_jax.model.frames import Frame, Role, Step
from flake8_jax.model.values import Instance
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys import evidence, excuses, keeping, slips
from flake8_jax.queries.keys.collisions import Collision, Collisions, Overlap
from flake8_jax.queries.keys.consumers import Usage
from flake8_jax.queries.keys.evidence import Verdict
from flake8_jax.queries.keys.forks import Handover, handover
from flake8_jax.queries.keys.key_uses import KeyUse, KeyUses
from flake8_jax.queries.keys.repeats import Redraw, repeats
from flake8_jax.queries.keys.slips import Unread
from flake8_jax.queries.keys.tree import KeyTree, steps_to
from flake8_jax.queries.testing import is_test
from flake8_jax.source.outline import CONSTRUCTORS


class Reuse(NamedTuple):
    cause: Collision | Redraw
    first: Handover
    second: Handover  # for a repeat, the first again
    verdict: Verdict
    spare: Unread | None = None  # a key that was split off for one of the two, and never read

    @property
    def is_kept(self) -> bool:
        return self.second.consumer.usage is Usage.KEEP

    @property
    def steps(self) -> tuple[Step, Step]:
        return self.first.step, self.second.step

    @property
    def uses(self) -> list[KeyUse]:
        cause = self.cause
        if isinstance(cause, Redraw):
            return [cause.branch.use]
        return [cause.first.use, cause.second.use]


class Mistakes:
    def __init__(self, facts: Facts) -> None:
        self._tree = facts[KeyTree]
        self._key_uses = facts[KeyUses]
        self._collisions: dict[Step, list[Collision]] = {}
        self._found: dict[Step, list[Reuse]] = {}
        self._reported: dict[Frame, list[Reuse]] = {}

    def reuses(self, frame: Frame) -> list[Reuse]:
        """Every reuse in a frame, even those that are meant."""
        if frame.steps[0] not in self._found:
            uses = self._key_uses.of(frame)
            found = [self._repeated(each) for each in repeats(uses) if not each.is_reseeded]
            found += map(self._collided, self._collisions_in(frame))
            self._found[frame.steps[0]] = found
        return self._found[frame.steps[0]]

    def _collisions_in(self, frame: Frame) -> list[Collision]:
        if frame.steps[0] not in self._collisions:
            uses = self._key_uses.of(frame)
            kept = list(keeping.kept_keys(self._key_uses, frame)) if uses else []
            self._collisions[frame.steps[0]] = list(Collisions(self._tree, uses, kept))
        return self._collisions[frame.steps[0]]

    def kept_to_report(self, frame: Frame) -> list[Reuse]:
        """Those of `to_report` that keep a spent key. Judging is dear, and few frames keep one."""
        if all(each.second.use.usage is not Usage.KEEP for each in self._collisions_in(frame)):
            return []
        return [each for each in self.to_report(frame) if each.is_kept]

    def to_report(self, frame: Frame) -> list[Reuse]:
        """The worst one for each place, but none that another mistake explains."""
        if frame not in self._reported:
            self._reported[frame] = []  # for a function that calls itself
            worst: dict[object, Reuse] = {}
            for reuse in sorted(self._causes(self.reuses(frame)), key=_rank):
                held = reuse.second.consumer.node.syntax
                worst.setdefault(held if reuse.is_kept else reuse.second.step, reuse)
            self._reported[frame] = [_excused(each, frame) for each in worst.values()]
        return self._reported[frame]

    def _causes(self, reuses: list[Reuse]) -> Iterator[Reuse]:
        # The splits that lead to draws which are meant to agree are no mistake either.
        meant = {each.steps for each in reuses if each.verdict is Verdict.MEANT}
        harmful = (each for each in reuses if each.verdict is Verdict.HARMFUL and not each.is_kept)
        reused = {use.step for each in harmful for use in each.uses}
        for reuse in reuses:
            if reuse.verdict is not Verdict.HARMFUL and reuse.steps in meant:
                continue
            if reuse.is_kept and (reuse.uses[0].step in reused or _is_seen_in_callers(reuse)):
                continue
            if not self._is_kept_in_a_callee(reuse):
                yield reuse

    def _is_kept_in_a_callee(self, reuse: Reuse) -> bool:
        """Whether the function that first uses the key also hands it back, which is JAX402."""
        home = reuse.uses[0].step.frame
        return any(
            each.verdict is Verdict.HARMFUL and each.first.step is step
            for step in steps_to(reuse.first.consumer.node)[:2]
            if step.frame.steps is not home.steps
            for each in self.kept_to_report(step.frame)
        )

    def _repeated(self, repeat: Redraw) -> Reuse:
        given = handover(self._tree, repeat.branch.taker, repeat.depth)
        return Reuse(repeat, given, given, evidence.of_repeat(repeat))

    def _collided(self, collision: Collision) -> Reuse:
        branches = (collision.first, collision.second)
        first, second = (handover(self._tree, each.taker, collision.depth) for each in branches)
        # Either both uses got one half of a split, or a draw got the key that was just split.
        is_drawn = collision.second.is_direct and collision.second.use.is_needed
        splits = [slips.maker(collision.key), collision.first.taker.node if is_drawn else None]
        spares = (slips.forgotten(each, [first.step, second.step]) for each in splits if each)
        spare = next(filter(None, spares), None)
        reuse = Reuse(collision, first, second, Verdict.MEANT, spare)
        judge = evidence.of_kept if reuse.is_kept else evidence.of_collision
        return reuse._replace(verdict=judge(collision, is_slip=spare is not None))

    def never_replaced(self, frame: Frame) -> Iterator[tuple[Handover, Unread]]:
        """Each split of `self.key` whose new key is forgotten, where nothing stores one."""
        if frame.function is None or frame.function.name in (*CONSTRUCTORS, "setup"):
            return
        for use in self._key_uses.of(frame):
            is_fixed = use.usage is Usage.SPLIT and _is_fixed(use.lineage.node)
            if is_fixed and (spare := slips.forgotten(use.node, [use.step])):
                yield handover(self._tree, use.consumer), spare


def _is_seen_in_callers(kept: Reuse) -> bool:
    """Whether a carry or a state goes to callers in sight, where its next use is checked."""
    frame = kept.second.step.frame
    roles = {t.role for call in frame.real_callers for t in call.targets if t.frame is frame}
    is_state = kept.second.consumer.labels == (keeping.IN_STATE,)
    return Role.LOOP_BODY in roles or (is_state and bool(roles))


def _excused(reuse: Reuse, frame: Frame) -> Reuse:
    is_excused = is_test(frame) or (not reuse.is_kept and excuses.is_another_modules(reuse.first))
    return reuse._replace(verdict=min(reuse.verdict, Verdict.UNPROVEN)) if is_excused else reuse


def _rank(reuse: Reuse) -> tuple[object, ...]:
    """The worst first, and then the one that has most to say, and the nearest."""
    shares_bits = type(reuse.cause) is not Collision or Overlap.BITS in reuse.cause.overlaps
    return -reuse.verdict, type(reuse.cause) is Collision, not shares_bits, -reuse.first.step.index


def _is_fixed(key: Node) -> bool:
    """Whether this is an attribute of `self` that only its constructor sets."""
    owner, path = root_and_path(key)
    is_self = owner is graph_of(key.home).receiver
    if not is_self or len(path) != 1 or type(owner.value) is not Instance:
        return False
    cls = owner.value.cls
    changed = (cls.changed_attributes, key.frame.unit.module.changed_attributes)
    return not cls.traits.fields and not any(path[0] in names for names in changed)


def groups(reuses: list[Reuse]) -> list[list[Reuse]]:
    """The reuses of each key, in the order of the code. A fix mends one group together."""
    found: list[list[Reuse]] = []
    group_of: dict[object, list[Reuse]] = {}
    for reuse in sorted(reuses, key=lambda each: each.second.step.index):
        shared = (reuse.cause.key, reuse.first.consumer, reuse.second.consumer)
        links = [(reuse.verdict, each) for each in shared]
        group = next((group_of[each] for each in links if each in group_of), None)
        if group is None:
            found.append(group := [])
        group.append(reuse)
        group_of.update(dict.fromkeys(links, group))
    return found
