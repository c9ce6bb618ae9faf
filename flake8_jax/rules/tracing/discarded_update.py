"""JAX504: the result of `x.at[...].set(...)` is thrown away."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import arrays
from flake8_jax.library.arrays import UPDATE_METHODS
from flake8_jax.queries.tracing import discarding
from flake8_jax.rules.base import Rule
from flake8_jax.source import cells, syntax


class DiscardedUpdate(Rule):
    code = "JAX504"
    checks_test_files = True
    raises = True  # a call that is there only to raise

    def visit_Expr(self, node: cst.Expr) -> None:
        array, call = syntax.updated_array(node.value), self.call(node.value)
        if array is None or call.method_name not in UPDATE_METHODS:
            return
        if discarding.updates_an_array(self.facts, call, array):
            name = self.site(array).brief
            self.report(
                node,
                f"`.at[...].{call.method_name}(...)` returns a new array and leaves `{name}` as it "
                f"was, so this does nothing. {discarding.remedy(self.frame, array)}",
                partial(arrays.keep_result, self.facts, self.frame, node, array),
                strict=cells.is_shown(self.site(node)) or discarding.is_timed(self.facts, call),
            )
