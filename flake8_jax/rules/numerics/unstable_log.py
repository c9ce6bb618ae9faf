"""JAX603: the log of a softmax, a sigmoid or a sum of exponentials."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import numerics
from flake8_jax.library.names import words
from flake8_jax.queries import origins
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.numerics import formulas, probabilities
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule

_LOGS = words("log log1p", "jax.numpy.") | words("log log1p", "jax.lax.")


class UnstableLog(Rule):
    code = "JAX603"
    spares_tests = True

    def __init__(self, facts: Facts) -> None:
        super().__init__(facts)
        self._by_source: dict[object, dict[origins.Term, probabilities.UnstableLog]] = {}

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return not _LOGS.isdisjoint(facts.program.library_calls)

    def visit_Call(self, node: cst.Call) -> None:
        if self.call(node).name not in _LOGS:
            return
        for log in origins.for_each_caller(self.facts, self.frame, node):
            found = probabilities.unstable_log(formulas.written(log))
            if found and probabilities.can_overflow(found) and not probabilities.is_selected(log):
                made = found.made.term.site
                is_apart = node not in made.ancestors()
                x = found.exponent.site.brief
                x = x if found.is_direct and x.isidentifier() else "x"
                siblings = self._by_source.setdefault((self.frame.steps[0], log.via, made), {})
                siblings[log] = found
                sign = "-" * found.is_negated
                self.report(
                    node,
                    f"this is `{found.shape.format(x)}`, which is infinite for extreme values and "
                    f"makes gradients NaN. Use `jax.nn.{found.stable}({sign}{x})`",
                    partial(numerics.stabilise, self.facts, log, siblings),
                    related=[Stop(made, "the value is made here")] if is_apart else [],
                    cause=made,
                )
