"""JAX404: every member of a batch, or every device, draws the same noise."""

from functools import partial

from flake8_jax.fixes.keys.members import vary_by_member
from flake8_jax.model.frames import Call
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys.consumers import Usage
from flake8_jax.queries.keys.forks import handover
from flake8_jax.queries.keys.key_uses import KeyUses, may_use_keys
from flake8_jax.queries.keys.members import SharedDraw, shared_draws
from flake8_jax.queries.keys.tree import KeyTree
from flake8_jax.queries.testing import is_test
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule, callee_name


class SharedKey(Rule):
    code = "JAX404"

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return may_use_keys(facts)

    def finish(self) -> None:
        frames = self.facts.frames
        own = (call for frame in frames for call in frame.calls.values() if call.crossings)
        imagined = (call for frame in frames for call in frame.callers if call.is_imagined)
        for call in dict.fromkeys([*own, *imagined]):
            if call.frame.unit.module is self.facts.module:
                for shared in shared_draws(self.facts[KeyUses], call):
                    self._report(call, shared)

    def _report(self, call: Call, shared: SharedDraw) -> None:
        use, transformed = shared.use, shared.crossing.transformed
        given, label = handover(self.facts[KeyTree], use.consumer), transformed.transform.label
        # A device folds its index in where it draws. A batch gets its keys from the call.
        step = given.step if shared.is_on_devices else call
        members, remedy = "member", "Map over keys from split"
        if shared.is_on_devices:
            members, remedy = "device", "Fold `lax.axis_index` into the key"
        assert use.node.call
        draw = f"`{callee_name(use.node.call)}`"
        if use.node.step is not step:
            draw += f" ({self.line(use.node.site)})"
        verb = "may draw" if use.usage is Usage.UNSEEN else "draws"
        related = [
            Stop(use.node.site, "the bits are drawn here"),
            Stop(call.site, f"{label} runs it"),
        ]
        if shared.replicated_by:
            related.append(Stop(shared.replicated_by.site, "this gives every device the same key"))
        # An imagined call takes whatever is mapped for data, so a call in sight knows better.
        runs = self.facts.program.traces.get(transformed.site.node, ())
        is_assumed = call.is_imagined and any(each.real_callers for each in runs)
        self.frame, self.context = step.frame, step.context
        self.report(
            step.site,
            f"`{given.name}` is the same in every {members} of {label}, so {draw} {verb} the same "
            f"numbers for each. {remedy}",
            partial(vary_by_member, self.facts, call, shared, given),
            related=[each for each in related if each.site != step.site],
            strict=not shared.is_harmful or is_assumed or is_test(call.frame),
            cause=transformed.site.node,
        )
