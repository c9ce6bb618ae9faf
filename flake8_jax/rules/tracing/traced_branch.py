"""JAX501: Python asks for the truth of a traced value."""

import libcst as cst

from flake8_jax.model.lattice import element_of
from flake8_jax.model.values import Array, Container, Level, is_number, level_of
from flake8_jax.queries.tracing.branches import (
    could_be_static,
    decides_a_branch,
    is_surely_traced,
    logic_named,
)
from flake8_jax.rules.base import Rule

_BRANCH = "Use jnp.where or lax.cond"


class TracedBranch(Rule):
    code = "JAX501"
    needs_tracing = True
    no_fix = "jnp.where and lax.cond run or trace both sides, which the code may not allow"
    raises = True

    def visit_If(self, node: cst.If | cst.IfExp | cst.CompIf) -> None:
        self._check(node.test, "if", _BRANCH)

    visit_IfExp = visit_CompIf = visit_If

    def visit_While(self, node: cst.While) -> None:
        self._check(node.test, "while", "Use lax.while_loop")

    def visit_Assert(self, node: cst.Assert) -> None:
        self._check(node.test, "assert", "Check it outside, or use checkify")

    def visit_BooleanOperation(self, node: cst.BooleanOperation) -> None:
        if type(node.operator) is cst.And:
            self._check_logic(node, node.left, "and", "Use jnp.logical_and")
        else:
            remedy = "Use jnp.logical_or; for a default, test `is None`"
            self._check_logic(node, node.left, "or", remedy)

    def visit_UnaryOperation(self, node: cst.UnaryOperation) -> None:
        self._check_logic(node, node.expression, "not", "Use jnp.logical_not")

    def visit_Comparison(self, node: cst.Comparison) -> None:
        """`a < x < b` means `a < x and x < b`, and `x in (a, b)` means `x == a or x == b`."""
        link = node.comparisons[0]
        is_traced = self._is_traced(node.left) or self._is_traced(link.comparator)
        if isinstance(link.operator, cst.In | cst.NotIn):
            options = self.value(link.comparator)
            is_listed = type(options) is Container and options.kind in ("list", "tuple")
            is_numeric = type(options) is Container and is_number(element_of(options))
            if is_listed and is_numeric and level_of(self.value(node.left)) is Level.ABSTRACT:
                self._report(node.left, "`in`", "Use jnp.isin")
        elif is_traced and not isinstance(link.operator, cst.Is | cst.IsNot):
            self._report(node, "a chained comparison", "Compare twice and join with `&`")

    def _check_logic(
        self, node: cst.CSTNode, operand: cst.BaseExpression, keyword: str, remedy: str
    ) -> None:
        """Where a branch tests the result, a logical function would only move the error."""
        if any(map(self._is_traced, _operands(operand))):
            self._check(operand, keyword, _BRANCH if decides_a_branch(self.frame, node) else remedy)

    def _check(self, test: cst.BaseExpression, keyword: str, remedy: str) -> None:
        if type(test) is cst.Name and self.context.tracing:
            test = logic_named(self.frame, test) or test
        if type(test) is cst.BooleanOperation:
            # Only the last operand is left to test, and one finding for the line is enough.
            if not any(self._is_traced(each) for each in _operands(test)[:-1]):
                self._check(test.right, keyword, remedy)
        elif self._is_traced(test):
            self._report(test, f"`{keyword}`", remedy)

    def _is_traced(self, node: cst.BaseExpression) -> bool:
        value = self.value(node)
        return type(value) is Array and value.level is Level.ABSTRACT

    def _report(self, node: cst.BaseExpression, what: str, remedy: str) -> None:
        if not is_surely_traced(self.frame, node):
            return
        if name := could_be_static(self.frame, node):
            # A flag often goes on to code that needs it concrete too.
            is_flag = type(node) is cst.Name and what != "`or`"
            remedy = f"Make `{name}` static" if is_flag else f"{remedy}, or make `{name}` static"
        self.report(
            node,
            f"{what} needs the value of `{self.site(node).brief}`, which is traced under "
            f"{self.transform}, so it raises. {remedy}",
        )


def _operands(node: cst.BaseExpression) -> list[cst.BaseExpression]:
    if type(node) is cst.BooleanOperation:
        return [*_operands(node.left), *_operands(node.right)]
    return [node]
