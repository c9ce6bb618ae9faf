"""JAX604: the result of a softmax or a sigmoid is passed as logits."""

from functools import partial

import libcst as cst

from flake8_jax.dataflow import calls
from flake8_jax.dataflow.building import node_of
from flake8_jax.dataflow.nodes import Node
from flake8_jax.fixes import numerics
from flake8_jax.library.numerics import LOGITS
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.numerics import probabilities
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule, callee_name


class ProbabilitiesAsLogits(Rule):
    code = "JAX604"
    spares_tests = True
    callees = frozenset(LOGITS)

    def __init__(self, facts: Facts) -> None:
        super().__init__(facts)
        self._by_source: dict[Node, numerics.Uses[probabilities.Squashing]] = {}

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        called = facts.program.library_calls
        return not called.isdisjoint(LOGITS) and probabilities.has_exponentials(called)

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        argument = call.arguments.get(*LOGITS[call.name])
        site = argument.site if argument else None
        given = node_of(self.frame, site.node) if site else None
        if site is None or given is None:
            return
        for found in calls.matches(given, probabilities.squashing):
            siblings = self._by_source.setdefault(found.made.node, {})
            siblings[site.node] = found
            self.report(
                node,
                f"`{callee_name(call)}` takes logits, but `{site.brief}` has been through a "
                f"{found.kind}, so the distribution comes out too flat. Pass the input of the "
                f"{found.kind}",
                partial(numerics.pass_logits, self.facts, self.frame, site.node, siblings),
                related=[Stop(found.made.node.site, f"the {found.kind} is applied here")],
            )
