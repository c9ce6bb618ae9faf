"""JAX402: a key is consumed, and also stored or returned for someone to use again."""

from functools import partial

from flake8_jax.fixes.keys.kept import keep_a_new_key
from flake8_jax.model import flow
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import is_test
from flake8_jax.queries.keys.consumption import may_use_keys
from flake8_jax.queries.keys.keeping import Form, Keeping, Kept
from flake8_jax.queries.keys.mistakes import Mistakes
from flake8_jax.queries.keys.siblings import Siblings
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule, callee_name


class SpentKeyKept(Rule):
    code = "JAX402"

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return may_use_keys(facts)

    def finish(self) -> None:
        frames = [frame for frame in self.facts.frames if frame.unit.module is self.facts.module]
        found = [kept for frame in frames for kept in self.facts[Keeping].in_function(frame)]
        reused = self.facts[Mistakes].reported_nodes() if found else set()
        for kept in found:
            if kept.use.node in reused:
                continue
            call = kept.use.call
            self.frame, self.context = call.frame, call.context
            self.report(
                call.node if kept.form is Form.DROPPED else kept.leaf.node,
                self._message(kept),
                partial(keep_a_new_key, self.facts, kept),
                related=[Stop(call.site, "the key is consumed here")],
                strict=kept.is_harmless or is_test(call.frame),
                cause=kept.use.node,
            )

    def _message(self, kept: Kept) -> str:
        call, key = kept.use.call, f"`{flow.spelled(kept.use.places[0])}`"
        if kept.form is Form.DROPPED:
            half = next(s for s in self.facts[Siblings].unread(call) if s.name.strip("_"))
            return (
                f"{key} is split but never replaced, so every call gets the same keys. "
                f"Store the unused `{half.name}` in {key}"
            )
        consumer = f"`{callee_name(call)}` consumes it ({self.line(call.site)})"
        if kept.form is Form.UNCHANGED:
            return (
                f"the returned state still holds {key}, although {consumer}, so the next call "
                "draws the same numbers. Split it, and return the state with the new key"
            )
        kept_as = "returned"
        if kept.form is Form.STORED:
            kept_as = f"stored in `{kept.exit.site.brief}`"
        remedy = "Split it first, and keep a new key"
        if sibling := self.facts[Keeping].sibling(kept):
            remedy = f"`{sibling.name}` is never used: keep one of the two, and use the other"
        return (
            f"`{self.site(kept.leaf.node).brief}` is {kept_as} although {consumer}, "
            f"so its next user gets a spent key. {remedy}"
        )
