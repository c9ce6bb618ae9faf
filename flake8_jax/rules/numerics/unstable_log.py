"""JAX603: the log of a softmax, a sigmoid or a sum of exponentials."""

from functools import partial

import libcst as cst

from flake8_jax.dataflow import calls
from flake8_jax.dataflow.building import node_of
from flake8_jax.dataflow.nodes import Node
from flake8_jax.fixes import numerics
from flake8_jax.library.names import words
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.numerics import formulas, probabilities
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule

_LOGS = words("log log1p", "jax.numpy.") | words("log log1p", "jax.lax.")


class UnstableLog(Rule):
    code = "JAX603"
    spares_tests = True
    callers_decide = True
    callees = frozenset(_LOGS)

    def __init__(self, facts: Facts) -> None:
        super().__init__(facts)
        self._by_source: dict[Node, numerics.Uses[probabilities.Overflow]] = {}

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        called = facts.program.library_calls
        return not _LOGS.isdisjoint(called) and probabilities.has_exponentials(called)

    def visit_Call(self, node: cst.Call) -> None:
        log = node_of(self.frame, node)
        if log is None:
            return
        for found in calls.matches(log, probabilities.overflow):
            if not probabilities.is_unbounded(found) or probabilities.is_guarded(log):
                continue
            made = found.made.node.site
            x = formulas.spelled(found.exponent, found.inner) if found.is_direct else ""
            x = x if x.isidentifier() else "x"
            siblings = self._by_source.setdefault(found.made.node, {})
            siblings[node] = found
            self.report(
                node,
                f"this is `{found.shape.format(x)}`, which is infinite for extreme values and "
                f"makes gradients NaN. Use `jax.nn.{found.remedy.format(x)}`",
                partial(numerics.stabilise, self.facts, self.frame, node, siblings),
                related=[] if node in made.ancestors() else [Stop(made, "the value is made here")],
                # A sampler takes minus infinity for what it is, and has no gradient.
                strict=probabilities.is_only_sampled(log),
                cause=made,
            )
