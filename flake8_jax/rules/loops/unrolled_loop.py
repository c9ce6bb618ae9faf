"""JAX202: a long Python loop of array work is unrolled in compiled code."""

from functools import partial

from flake8_jax.fixes.loops import rolling
from flake8_jax.model.frames import Loop
from flake8_jax.queries.loops import unrolling
from flake8_jax.queries.loops.unrolling import Loops
from flake8_jax.rules.base import Rule
from flake8_jax.source import syntax


class UnrolledLoop(Rule):
    code = "JAX202"
    needs_tracing = True

    def visit_For(self, node: syntax.Loop) -> None:
        loop = self.frame.loops[node]
        if not self.context.compiled or not self._is_long(loop):
            return
        if loop.outer and any(map(self._is_long, loop.outer.chain())):
            return
        if self.facts[Loops].has_split(loop):
            return  # JAX201 says more
        is_counted = unrolling.passes(loop) is not None
        extent = f"{unrolling.total_passes(loop)} passes" if is_counted else "a pass for each row"
        self.report(
            node,
            f"{self.transform} unrolls this Python loop ({extent}) and compiles every pass "
            "separately, which is slow. Use lax.scan, lax.fori_loop, vmap or array operations",
            partial(rolling.roll, self.facts, self.frame, loop),
        )

    visit_While = visit_ListComp = visit_GeneratorExp = visit_For

    def _is_long(self, loop: Loop) -> bool:
        limit, own = self.facts.settings.unroll_limit, unrolling.passes(loop)
        if own is None:
            is_long = unrolling.is_over_an_axis(loop)
        elif own < limit:
            # Short loops multiply, but one that is long by itself takes the finding.
            inner = unrolling.inner_loops(loop)
            is_long = unrolling.total_passes(loop) >= limit and not any(map(self._is_long, inner))
        else:
            is_long = True
        return (
            is_long
            and self.facts[Loops].has_array_work(loop)
            and not unrolling.is_over_layers(loop)
        )
