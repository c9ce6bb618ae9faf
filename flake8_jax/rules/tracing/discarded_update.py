"""JAX504: the result of `x.at[...].set(...)` is thrown away."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import arrays
from flake8_jax.library.arrays import UPDATE_METHODS
from flake8_jax.model.values import UNKNOWN, Array, Library, Member, Tree
from flake8_jax.rules.base import Rule
from flake8_jax.source import syntax


class DiscardedUpdate(Rule):
    code = "JAX504"
    raises = True  # a call that is there only to raise

    def visit_Expr(self, node: cst.Expr) -> None:
        array, method = syntax.updated_array(node.value), self.call(node.value).method_name
        if array is None or method not in UPDATE_METHODS:
            return
        value = self.value(array)
        is_array = type(value) is Tree or (
            type(value) is Array and value.library is not Library.NUMPY
        )
        # On an object of unknown type, only a Python set in a pandas cell has an `add` like this.
        is_spelled_so = (value is UNKNOWN or type(value) is Member) and (
            method != "add" or self.context.tracing is not None
        )
        if is_array or (is_spelled_so and "ref" not in self.site(array).text.lower()):
            name = self.site(array).brief
            self.report(
                node,
                f"`.at[...].{method}(...)` returns a new array and leaves `{name}` as it was, so "
                f"this does nothing. Assign the result to `{name}`",
                partial(arrays.keep_update, self.facts, self.frame, node),
            )
