"""JAX401: one random key is consumed twice."""

import libcst as cst

from flake8_jax.analysis import deliberate, paths
from flake8_jax.analysis.facts import Facts
from flake8_jax.analysis.keys import Reuse
from flake8_jax.analysis.repetition import is_test
from flake8_jax.rules.base import Rule, callee_name


class KeyReuse(Rule):
    code = "JAX401"
    raises = True

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return not facts.module.is_test

    def visit_Call(self, node: cst.Call) -> None:
        for reuse in self.facts.keys.reuses(self.call(node)):
            if not is_test(self.frame) and not deliberate.repeats_a_draw(self.facts.spans, reuse):
                self.report(node, self._message(reuse))
                return

    def _message(self, reuse: Reuse) -> str:
        first, second = reuse.first, reuse.second
        key = f"`{paths.spelled(second.places[0])}`"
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
