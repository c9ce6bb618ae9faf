"""JAX510: jax.numpy computes a size from Python numbers, which fails once someone jits it."""

from functools import partial

import libcst as cst

from flake8_jax.dataflow.building import node_of
from flake8_jax.fixes import sizes
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.tracing import static_sizes
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule, callee_name


class JnpOnStatic(Rule):
    code = "JAX510"
    raises = True

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return any(name.startswith("jax.numpy.") for name in facts.program.library_calls)

    def visit_Call(self, node: cst.Call) -> None:
        if self.frame.function and not self.context.staged:
            for size in static_sizes.sizes_in_call(self.call(node)):
                self._check(node, size)

    def visit_Subscript(self, node: cst.Subscript) -> None:
        if self.frame.function and not self.context.staged:
            for size in static_sizes.sizes_in_subscript(self.frame, node):
                self._check(node, size)

    def _check(self, user: cst.Call | cst.Subscript, size: cst.CSTNode) -> None:
        node, function = node_of(self.frame, size), self.frame.function
        runs = self.facts.program.runs[function.node] if function else []
        # Where the function is seen to be traced, this is JAX502.
        is_traced = any(each.context.staged for each in runs)
        calls = static_sizes.static_calls(node) if node and not is_traced else []
        if calls and not any(map(static_sizes.is_evaluated_eagerly, calls)):
            made, is_apart = calls[0], user not in calls[0].site.ancestors()
            assert made.call is not None
            self.report(
                user,
                f"under jit `{callee_name(made.call)}` gives a tracer even for Python numbers and "
                "shapes, so this raises once the function is jitted. Use `math` or NumPy for sizes",
                partial(sizes.compute_on_host, self.facts, self.frame, user, calls),
                related=[Stop(made.site, "the size is computed here")] if is_apart else [],
                cause=made.site,
            )
