"""JAX507: a buffer is read after it was donated."""

import libcst as cst

from flake8_jax.queries.facts import Facts
from flake8_jax.queries.tracing import donation
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule, callee_name


class UseAfterDonate(Rule):
    code = "JAX507"
    spares_tests = True
    raises = True
    no_fix = "a copy would undo the saving that donation is for"

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return facts.program.donates

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        if not call.crossings and not call.targets:
            return
        if shared := donation.given_twice(call):
            self.report(
                node,
                f"`{callee_name(call)}` gets one buffer twice and donates it, which raises. Make "
                "one of the two a copy, with jnp.copy or jax.tree.map(jnp.copy, ...)",
                related=[Stop(shared.site, "both come from here")],
            )
        for each in donation.donations(call):
            for read in donation.later_reads(each):
                self.report(
                    read,
                    f"`{read.brief}` was donated to `{callee_name(call)}` "
                    f"({self.line(call.site)}), which deletes its buffer, so reading it raises. "
                    "Use the result in its place, or do not donate it",
                    related=[Stop(call.site, "it is donated here")],
                    cause=(node, each.buffer.syntax),
                    strict=each.is_a_batch or each.is_optional,
                )
