"""JAX401: one random key is consumed twice."""

import libcst as cst

from flake8_jax.model import flow
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import is_test
from flake8_jax.queries.keys import intended_reuse
from flake8_jax.queries.keys.reuse import Keys, Reuse
from flake8_jax.queries.timing.regions import Regions
from flake8_jax.rules.base import Rule, callee_name


class KeyReuse(Rule):
    code = "JAX401"
    raises = True

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return not facts.module.is_test

    def visit_Call(self, node: cst.Call) -> None:
        for reuse in self.facts[Keys].reuses(self.call(node)):
            if not is_test(self.frame) and not intended_reuse.repeats_a_draw(
                self.facts[Regions], reuse
            ):
                self.report(node, self._message(reuse))
                return

    def _message(self, reuse: Reuse) -> str:
        first, second = reuse.first, reuse.second
        key = f"`{flow.spelled(second.places[0])}`"
        if first.call is second.call:
            where = (
                f"every step of {reuse.repeater}" if reuse.repeater else "every pass of the loop"
            )
            return (
                f"{key} is consumed by `{callee_name(first.call)}` on {where} unchanged, "
                "so each draws the same numbers. Keep a new key from split each time, or fold in "
                "this loop's index"
            )
        when = " on the pass before" if first.call.index > second.call.index else ""
        return (
            f"{key} was already consumed by `{callee_name(first.call)}`{when} "
            f"({self.line(first.call.site)}), so the random numbers repeat or are correlated. "
            "Split it, and use each new key once"
        )
