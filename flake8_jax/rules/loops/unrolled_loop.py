"""JAX202: a long Python loop of array work is unrolled in compiled code."""

from functools import partial

from flake8_jax.fixes.loops import rolling
from flake8_jax.model.frames import Loop
from flake8_jax.queries.loops import unrolling
from flake8_jax.queries.loops.extent import Extents
from flake8_jax.queries.loops.unrolling import Loops
from flake8_jax.rules.base import Rule
from flake8_jax.source import syntax


class UnrolledLoop(Rule):
    code = "JAX202"
    spares_tests = True
    needs_tracing = True

    def visit_For(self, node: syntax.Loop) -> None:
        loop = self.frame.loops[node]
        if not self.context.compiled or not self._is_long(loop):
            return
        outer = loop.outer.chain() if loop.outer else ()
        if any(self._is_long(each) and not self._is_doubtful(each) for each in outer):
            return
        if self.facts[Loops].has_split(loop):
            return  # JAX201 says more
        if unrolling.passes(loop) is not None:
            extent = f"{unrolling.total_passes(loop)} passes"
        elif self.facts[Extents].axis(loop):
            extent = "a pass for each row"
        else:
            extent = "a pass for each part of an array"
        remedy = "Use lax.scan, lax.fori_loop, vmap or array operations"
        if unrolling.cannot_be_rolled(loop):
            remedy = "Give its passes one shape and no static values, so that lax.scan can run them"
        self.report(
            node,
            f"{self.transform} unrolls this Python loop ({extent}) and compiles every pass "
            f"separately, which is slow. {remedy}",
            partial(rolling.roll, self.facts, loop),
            strict=self._is_doubtful(loop),
        )

    visit_While = visit_ListComp = visit_GeneratorExp = visit_For

    def _is_long(self, loop: Loop) -> bool:
        limit, own = self.facts.settings.unroll_limit, unrolling.passes(loop)
        if own is None:
            extents = self.facts[Extents]
            is_long = extents.axis(loop) is not None or extents.fills_parts(loop)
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
            and not unrolling.takes_objects(loop)
        )

    def _is_doubtful(self, loop: Loop) -> bool:
        limit = self.facts.settings.unroll_limit
        if unrolling.passes(loop) is None and self.facts[Extents].seems_short(loop, limit):
            return True
        return unrolling.cannot_be_rolled(loop) or self.facts[Loops].is_for_eager_use(loop)
