"""JAX506: traced code stores a traced value somewhere that outlives the trace."""

import libcst as cst

from flake8_jax.library.objects import CONTAINER_MUTATORS
from flake8_jax.model.values import Container, Member, Value
from flake8_jax.queries import leaks
from flake8_jax.rules.base import Calls, Rule
from flake8_jax.source import syntax

_PARTS = (cst.Attribute, cst.Subscript)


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
                self._check(node, target, self.value(target))

    def visit_AugAssign(self, node: cst.AugAssign | cst.AnnAssign) -> None:
        if self.context.tracing:
            self._check(node, node.target, self.value(node.value))

    visit_AnnAssign = visit_AugAssign

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        method = call.callee
        if type(method) is Member and method.name in CONTAINER_MUTATORS - {"pop", "remove"}:
            stored = Container("tuple", tuple(call.arguments.values()))
            is_traced = leaks.holds_a_tracer(stored, self.context)
            if is_traced and leaks.outlives(method.owner, stored, self.context):
                self._report(node, call.receiver or node.func)

    def _check(self, node: cst.CSTNode, target: cst.BaseExpression, value: Value) -> None:
        if not leaks.holds_a_tracer(value, self.context):
            return
        if type(target) is cst.Name and target.value in self.frame.outer_names:
            home = leaks.home_of(self.frame, target.value)
            if home is None or leaks.is_newer(value, home.context.depth, self.context):
                self._report(node, target)
        elif isinstance(target, _PARTS) and leaks.outlives(
            self.value(target.value), value, self.context
        ):
            self._report(node, target)

    def _report(self, node: cst.CSTNode, target: cst.CSTNode) -> None:
        remedy = "Return it instead"
        if self.context.guard and "None" in syntax.names_in(self.context.guard.test or target):
            remedy = "Build it before the trace, or inside jax.ensure_compile_time_eval()"
        is_scratch = type(node) is cst.Assign and leaks.is_scratch(
            self.facts, self.frame, self.context, target
        )
        self.report(
            node,
            f"this stores a value traced under {self.transform} in `{self.site(target).brief}`, "
            f"which outlives the trace, so it holds a tracer and not the numbers. {remedy}",
            cause=(self.frame.unit, self.site(target).text),
            strict=is_scratch or leaks.is_put_back(self.frame, target),
        )
