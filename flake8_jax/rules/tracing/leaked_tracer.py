"""JAX506: traced code stores a traced value somewhere that outlives the trace."""

import libcst as cst

from flake8_jax.dataflow import conditions
from flake8_jax.dataflow.graph import Assignment
from flake8_jax.dataflow.nodes import Variable
from flake8_jax.model.frames import Frame
from flake8_jax.queries.pytrees import leaks
from flake8_jax.rules.base import Calls, Rule
from flake8_jax.source import syntax


class LeakedTracer(Rule):
    code = "JAX506"
    spares_tests = True
    no_fix = "the function's result and all of its callers would have to change"
    needs_tracing = True
    calls = Calls.TRACED
    raises = True

    def visit_Assign(self, node: cst.Assign) -> None:
        for each in node.targets if self.context.tracing else ():
            for target in syntax.targets(each.target):
                self._check(node, target)

    def visit_AugAssign(self, node: cst.AugAssign | cst.AnnAssign) -> None:
        if self.context.tracing:
            self._check(node, node.target)

    visit_AnnAssign = visit_AugAssign

    def visit_Call(self, node: cst.Call) -> None:
        if self.context.tracing and (receiver := self.call(node).receiver):
            self._check(node, receiver)

    def _check(self, node: cst.CSTNode, target: cst.CSTNode) -> None:
        if type(target) is cst.Name and type(node) is not cst.Call and not self.frame.outer_names:
            return
        stored = leaks.escaping(self.frame, target)
        if stored is None or leaks.is_cleared(stored):
            return
        self.report(
            node,
            f"this stores a value traced under {self.transform} in `{self.site(target).brief}`, "
            f"which outlives the trace, so it holds a tracer and not the numbers. "
            f"{_remedy(stored)}",
            cause=(self.frame.unit, self.site(target).text),
            strict=leaks.is_scratch(self.facts, stored),
        )


def _remedy(stored: Assignment) -> str:
    if conditions.first_time_only(stored.store):
        return "Build it before the trace, or inside jax.ensure_compile_time_eval()"
    if not leaks.is_returned(stored):
        return "Return it instead"
    if isinstance(stored.key, Variable):
        keyword = "nonlocal" if isinstance(stored.key.scope, Frame) else "global"
        return f"It is returned already, so drop the `{keyword}` store and use a local variable"
    return "It is returned already, so let the caller store it"
