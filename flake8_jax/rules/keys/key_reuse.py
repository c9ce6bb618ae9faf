"""JAX401: two draws get the same random bits."""

from functools import cache, partial

from flake8_jax.fixes.keys.reuse import give_each_its_own
from flake8_jax.model.frames import Call
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys.collisions import Collision, Overlap
from flake8_jax.queries.keys.consumers import Usage
from flake8_jax.queries.keys.evidence import Verdict
from flake8_jax.queries.keys.forks import Handover
from flake8_jax.queries.keys.key_uses import KeyUse, KeyUses, may_use_keys
from flake8_jax.queries.keys.mistakes import Mistakes, Reuse, groups
from flake8_jax.queries.keys.repeats import Redraw, label_of, site_of
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule, callee_name

_REMEDIES = {
    "": "Split off a new key on each pass",
    "fori_loop": "Fold the loop's index into it, or carry it and split it on each step",
    "map": "Map over keys from split as well",
    "tree.map": "For independent numbers, map over a tree of keys from split as well",
}
_PLACES = {"": "on every pass of the loop", "tree.map": "for every leaf of tree.map"}


class KeyReuse(Rule):
    code = "JAX401"

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return may_use_keys(facts)

    def finish(self) -> None:
        for frame in self.facts[KeyUses].frames():
            if frame.unit.module is not self.facts.module:
                continue  # its own check sees its callees better
            found = [each for each in self.facts[Mistakes].to_report(frame) if not each.is_kept]
            for group in groups(found):
                fix = cache(partial(give_each_its_own, self.facts, frame, group))
                for reuse in group:
                    step, cause = reuse.second.step, reuse.cause
                    self.frame, self.context = step.frame, step.context
                    self.report(
                        step.node,
                        self._repeated(reuse, cause)
                        if isinstance(cause, Redraw)
                        else self._used_again(reuse, cause),
                        fix,
                        related=_stops(reuse),
                        strict=reuse.verdict is Verdict.UNPROVEN,
                        cause=group[0].first.step.node,
                    )

    def _repeated(self, reuse: Reuse, repeat: Redraw) -> str:
        use, label = repeat.branch.use, label_of(repeat.loops[0])
        where = _PLACES.get(label, f"on every step of {label}")
        if use.usage is Usage.UNSEEN:
            effect = "whatever that draws repeats"
        elif not use.consumer.draws:
            effect = "it makes the same keys each time"
        elif use.node.step is reuse.first.step:
            effect = "it draws the same numbers each time"
        else:
            effect = f"{self._draw(use)} draws the same numbers each time"
        remedy = _REMEDIES.get(label, "Split it on each step, and carry the new key")
        cause = f"`{reuse.first.name}` goes to {_callee(reuse.first)} unchanged {where}"
        return f"{cause}, so {effect}. {remedy}"

    def _used_again(self, reuse: Reuse, collision: Collision) -> str:
        first, second = reuse.first, reuse.second
        remedy = "Split it first, and use each new key once"
        if reuse.spare:
            remedy = f"`{reuse.spare.name}` is never used: give it to one of the two"
        effect = self._effect(reuse, collision)
        if first.step is second.step and not collision.carry:
            return f"`{second.name}` is given to {_callee(first)} twice, {effect}. {remedy}"
        when = ""
        if collision.carry:
            when = f" on the {'pass' if collision.carry.loop else 'step'} before"
        return (
            f"`{second.name}` already went to {_callee(first)}{when} "
            f"({self.line(first.step.site)}), {effect}. {remedy}"
        )

    def _effect(self, reuse: Reuse, collision: Collision) -> str:
        uses = (collision.first.use, collision.second.use)
        takers = {reuse.first.consumer.usage, reuse.second.consumer.usage}
        if Overlap.BITS in collision.overlaps and all(use.consumer.draws for use in uses):
            return f"so {self._sharing(reuse, uses)} from the same random bits"
        if takers == {Usage.SPLIT}:
            return "so both splits give the same keys"
        if takers == {Usage.FOLD}:
            return "so both give the same key"
        if takers == {Usage.SPLIT, Usage.FOLD}:
            return "and fold_in(key, i) gives the same key as split(key)[i]"
        return "and JAX allows a key one use, be it a draw or a split"

    def _sharing(self, reuse: Reuse, uses: tuple[KeyUse, KeyUse]) -> str:
        """Which draws share bits, in words that leave out what the message has named."""
        may = "may " if any(use.usage in (Usage.UNSEEN, Usage.STREAM) for use in uses) else ""
        first, second = (use.node.step not in reuse.steps and self._draw(use) for use in uses)
        if not first:
            return f"{second} {may}draw{'s' * (not may)}" if second else f"the two {may}draw"
        if first == second:
            return f"{first} {may}draw{'s' * (not may)} twice"
        return f"{first} and {second or 'this call'} {may}draw"

    def _draw(self, use: KeyUse) -> str:
        assert use.node.call
        return f"`{callee_name(use.node.call)}` ({self.line(use.node.site)})"


def _callee(given: Handover) -> str:
    assert type(given.step) is Call
    return f"`{callee_name(given.step)}`"


def _stops(reuse: Reuse) -> list[Stop]:
    cause, steps = reuse.cause, (reuse.first.step, reuse.second.step)
    if isinstance(cause, Redraw):
        found = [Stop(site_of(cause.loops[0]), "this loop does not renew it")]
    elif steps[0] is not steps[1]:
        found = [Stop(steps[0].site, "the key is first used here")]
    else:
        found = []
    if reuse.spare:
        found.append(Stop(reuse.spare.store.site, "this key is never used"))
    draws = (use.node for use in reuse.uses if use.consumer.draws and use.node.step not in steps)
    return found + [
        Stop(site, "the bits are drawn here") for site in dict.fromkeys(d.site for d in draws)
    ]
