"""JAX507: a buffer is read after it was donated."""

import libcst as cst

from flake8_jax.queries.donation import Donations
from flake8_jax.queries.facts import Facts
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
        call, donations = self.call(node), self.facts[Donations]
        for read, donation in donations.later_reads(call):
            self.report(
                read,
                f"`{read.brief}` was donated to `{callee_name(call)}` "
                f"({self.line(call.site)}), which deletes its buffer, so reading it raises. "
                "Use the result in its place, or do not donate it",
                related=[Stop(call.frame.site(donation.node), "it is donated here")],
                cause=donation.node,
                strict=donations.is_a_batch(donation) or donations.is_optional(donation),
            )
