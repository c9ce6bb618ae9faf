"""JAX202: a long Python loop of array work is unrolled in compiled code."""

from functools import partial

from flake8_jax.dataflow import conditions
from flake8_jax.fixes.loops import rolling
from flake8_jax.model.frames import Loop
from flake8_jax.queries.loops import counting, items, unrolling
from flake8_jax.queries.loops.items import Need
from flake8_jax.rules.base import Rule
from flake8_jax.source import syntax


class UnrolledLoop(Rule):
    code = "JAX202"
    spares_tests = True
    needs_tracing = True
    callers_decide = True

    def visit_For(self, node: syntax.Loop) -> None:
        loop = self.frame.loops[node]
        if not self.context.compiled or not unrolling.has_array_work(loop):
            return
        if counting.has_a_traced_bound(loop):
            return
        count, is_long = counting.passes(loop), self._is_long(loop)
        may_be_long = count is None and counting.is_counted(loop)
        if not (is_long or (may_be_long and self.facts.settings.strict)):
            return
        outer = loop.outer.chain() if loop.outer else ()
        if any(self._is_long(each) and not _is_over_objects(each) for each in outer):
            return
        if unrolling.has_split(loop) or conditions.is_ruled_out(loop.head):
            return  # JAX201 says more of a split
        if count is not None:
            extent = f"{unrolling.copies(loop)} passes"
        else:
            extent = "a pass for each row" if is_long else "its length is not known"
        self.report(
            node,
            f"{self.transform} unrolls this Python loop ({extent}) and compiles every pass "
            f"separately, which is slow{'' if is_long else ' if there are many'}. {_remedy(loop)}",
            partial(rolling.roll, self.facts, loop),
            strict=not is_long or _is_over_objects(loop),
        )

    visit_While = visit_ListComp = visit_GeneratorExp = visit_For

    def _is_long(self, loop: Loop) -> bool:
        limit, count = self.facts.settings.unroll_limit, counting.passes(loop)
        if count is None:
            # Another axis may hold a few components, unless the loop walks along it.
            axis = counting.open_axis(loop)
            return axis == 0 or (bool(axis) and axis != -1 and Need.INDEX in items.needs(loop))
        if count >= limit or unrolling.copies(loop) < limit:
            return count >= limit
        # Short loops multiply, but an inner one that is long by itself takes the finding.
        return all(unrolling.copies(each) < limit for each in counting.inner_loops(loop))


def _is_over_objects(loop: Loop) -> bool:
    return unrolling.is_over_layers(loop) or Need.OBJECT in items.needs(loop)


def _remedy(loop: Loop) -> str:
    if _is_over_objects(loop):
        return "If its layers or objects are alike, stack their arrays and use lax.scan"
    if unrolling.has_unlike_passes(loop):
        return "Give its passes one shape and no static values, so that lax.scan can run them"
    return "Use lax.scan, lax.fori_loop, vmap or array operations"
