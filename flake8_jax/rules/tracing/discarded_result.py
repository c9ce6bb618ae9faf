"""JAX508: a call whose only effect is its result stands alone."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import arrays
from flake8_jax.library import numerics
from flake8_jax.queries.frequency import is_on_host
from flake8_jax.queries.tracing import discarding
from flake8_jax.rules.base import Rule, callee_name
from flake8_jax.source import cells


class DiscardedResult(Rule):
    code = "JAX508"
    spares_tests = True
    callers_decide = True
    raises = True  # a call that is there only to raise

    def visit_Expr(self, node: cst.Expr) -> None:
        call, site = self.call(node.value), self.site(node)
        if not discarding.has_only_a_result(self.facts, call):
            return
        if (
            cells.is_shown(site)
            or discarding.is_attempted(site)
            or discarding.is_timed(self.facts, call)
        ):
            return
        name, updated = callee_name(call), discarding.updated_by(call)
        cause = f"`{name}` returns its result and changes nothing, so this has no effect"
        if call.name in numerics.ERROR_CHECKS:
            if not self.context.tracing and is_on_host(self.frame):
                return  # run eagerly, it raises at once
            cause = f"jit drops the check of `{name}` unless its result is used"
        if call.name == numerics.PURE_CALLBACK:
            if self.context.staged:  # run eagerly, it calls the function at once
                self.report(
                    node,
                    f"jit drops a `{name}` whose result is not used, so the callback never runs. "
                    "Use jax.debug.callback or jax.experimental.io_callback",
                    "the other callbacks take other arguments",
                )
            return
        if updated is None:
            remedy, fix = "Use the result", "the code does not show where the result belongs"
            self.report(node, f"{cause}. {remedy}", fix)
            return
        self.report(
            node,
            f"{cause}. {discarding.remedy(self.frame, updated)}",
            partial(arrays.keep_result, self.facts, self.frame, node, updated),
        )
