"""JAX503: item assignment on a JAX array."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import arrays
from flake8_jax.model.values import Array, Level, Library, Tree, is_text
from flake8_jax.rules.base import Rule
from flake8_jax.source import syntax


class ArrayMutation(Rule):
    code = "JAX503"
    raises = True

    def visit_Assign(self, node: cst.Assign) -> None:
        for each in node.targets:
            for target in syntax.targets(each.target):
                self._check(node, target)

    def visit_AugAssign(self, node: cst.AugAssign) -> None:
        self._check(node, node.target)

    def _check(self, node: cst.Assign | cst.AugAssign, target: cst.BaseExpression) -> None:
        if type(target) is cst.Subscript and self._is_jax_array(target):
            name = self.site(target.value).brief
            self.report(
                node,
                f"`{name}` is a JAX array, which cannot be changed in place, so this raises. "
                f"Write `{name} = {name}.at[...].set(...)`",
                partial(arrays.update_functionally, self.facts, self.frame, node),
            )

    def _is_jax_array(self, target: cst.Subscript) -> bool:
        owner = self.value(target.value)
        if is_text(self.value(syntax.sole_index(target))):
            return False  # a dict, whatever its annotation says
        if type(owner) is Tree and owner.level > Level.CONCRETE:
            # No dict or list takes `x[:, 0]`.
            return len(target.slice) > 1 and any(type(e.slice) is cst.Slice for e in target.slice)
        return type(owner) is Array and owner.library is Library.JAX
