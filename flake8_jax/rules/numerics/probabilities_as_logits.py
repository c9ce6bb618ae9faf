"""JAX604: the result of a softmax or a sigmoid is passed as logits."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import numerics
from flake8_jax.library.numerics import LOGITS
from flake8_jax.queries import origins
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.numerics import probabilities
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule, callee_name


class ProbabilitiesAsLogits(Rule):
    code = "JAX604"
    spares_tests = True

    def __init__(self, facts: Facts) -> None:
        super().__init__(facts)
        self._by_source: dict[object, dict[origins.Term, probabilities.Squashing]] = {}

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return not facts.program.library_calls.isdisjoint(LOGITS)

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        if call.name not in LOGITS:
            return
        for term in origins.for_each_caller(self.facts, self.frame, node):
            argument = term.argument(call.arguments.get(*LOGITS[call.name]))
            if argument and (found := probabilities.squashing(argument)):
                made = found.made.term.site
                siblings = self._by_source.setdefault((self.frame.steps[0], term.via, made), {})
                siblings[argument] = found
                self.report(
                    node,
                    f"`{callee_name(call)}` takes logits, but `{argument.site.brief}` has been "
                    f"through a {found.kind}, so the distribution comes out too flat. Pass the "
                    f"input of the {found.kind}",
                    partial(numerics.pass_logits, self.facts, argument, siblings),
                    related=[Stop(made, f"the {found.kind} is applied here")],
                )
