"""JAX506: traced code stores a traced value somewhere that outlives the trace."""

import libcst as cst

from flake8_jax.library.objects import CONTAINER_MUTATORS
from flake8_jax.model.values import Container, Instance, Level, Member, Value, level_of
from flake8_jax.rules.base import Calls, Rule
from flake8_jax.source import syntax

_PARTS = (cst.Attribute, cst.Subscript)


class LeakedTracer(Rule):
    code = "JAX506"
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
        method = self.call(node).callee
        if type(method) is Member and method.name in CONTAINER_MUTATORS - {"pop", "remove"}:
            stored = Container("tuple", tuple(self.call(node).arguments.values()))
            if self._is_traced(stored) and self._outlives(method.owner):
                self._report(node, self.call(node).receiver or node.func)

    def _check(self, node: cst.CSTNode, target: cst.BaseExpression, value: Value) -> None:
        if not self._is_traced(value):
            return
        if type(target) is cst.Name:
            if target.value in self.frame.outer_names and self._is_outer_variable(target.value):
                self._report(node, target)
        elif isinstance(target, _PARTS) and self._outlives(self.value(target.value)):
            self._report(node, target)

    def _is_traced(self, value: Value) -> bool:
        return level_of(value) > Level.CONCRETE

    def _is_outer_variable(self, name: str) -> bool:
        scopes = list(self.frame.enclosing())[1:]
        owner = next((s for s in scopes if name in s.variables and name not in s.outer_names), None)
        return owner is None or owner.context.depth < self.context.depth

    def _outlives(self, owner: Value) -> bool:
        if type(owner) is Container:
            return owner.depth is not None and owner.depth < self.context.depth
        if type(owner) is not Instance or owner.level is not None:
            return False
        cls, made = owner.cls, owner.object
        if not cls.is_fully_known or cls.traits.stateful or cls.defines("__setitem__"):
            return False
        return made.depth < self.context.depth and not cls.defines("__setattr__")

    def _report(self, node: cst.CSTNode, target: cst.CSTNode) -> None:
        self.report(
            node,
            f"this stores a value traced under {self.transform} in `{self.site(target).brief}`, "
            "which outlives the trace, so it holds a tracer and not the numbers. Return it instead",
        )
