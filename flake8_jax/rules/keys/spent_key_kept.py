"""JAX402: a key is used, and also stored or returned for someone to use again."""

from functools import partial

from flake8_jax.fixes.keys import kept
from flake8_jax.model.frames import Call, Store
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys.evidence import Verdict
from flake8_jax.queries.keys.keeping import IN_STATE
from flake8_jax.queries.keys.key_uses import KeyUses, may_use_keys
from flake8_jax.queries.keys.mistakes import Mistakes, Reuse
from flake8_jax.queries.testing import is_test
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule, callee_name


class SpentKeyKept(Rule):
    code = "JAX402"
    callers_decide = True

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return may_use_keys(facts)

    def finish(self) -> None:
        mistakes = self.facts[Mistakes]
        for frame in self.facts[KeyUses].frames():
            self.frame, self.context = frame, frame.context
            for reuse in mistakes.kept_to_report(frame):
                self.report(
                    reuse.second.consumer.node.site,
                    self._message(reuse),
                    partial(kept.keep_a_new_key, self.facts, reuse),
                    related=[Stop(reuse.first.step.site, "the key is used here")],
                    strict=reuse.verdict is Verdict.UNPROVEN,
                    cause=reuse.first.step.node,
                )
            for given, spare in mistakes.never_replaced(frame):
                self.report(
                    given.step.node,
                    f"`{given.name}` is split but never replaced, so every call gets the same "
                    f"keys. Store the unused `{spare.name}` in `{given.name}`",
                    partial(kept.store_the_new_key, self.facts, given, spare),
                    strict=is_test(frame),
                    cause=given.step.node,
                )

    def _message(self, reuse: Reuse) -> str:
        used, held = reuse.first, reuse.second
        assert type(used.step) is Call
        taker = f"it went to `{callee_name(used.step)}` ({self.line(used.step.site)})"
        if held.consumer.labels == (IN_STATE,):
            return (
                f"the returned state still holds `{used.name}`, although {taker}, so the next call "
                "draws the same numbers. Split it, and return the state with the new key"
            )
        how = "returned"
        if type(held.step) is Store:
            how = "kept" if held.expression is None else f"stored in `{held.step.site.brief}`"
        remedy = "Split it first, and keep a new key"
        if reuse.spare:
            remedy = f"`{reuse.spare.name}` is never used: keep one of the two, and use the other"
        return (
            f"`{held.name}` is {how} although {taker}, so its next user gets a spent key. {remedy}"
        )
