"""JAX502: a traced value is used where Python, NumPy or a shape needs a concrete one."""

from functools import partial

import libcst as cst

from flake8_jax.analysis import concretization
from flake8_jax.analysis.concretization import Concretization, Need
from flake8_jax.fixes import arrays
from flake8_jax.library.arrays import DATA_DEPENDENT_SIZE
from flake8_jax.rules.base import Calls, Rule, callee_name
from flake8_jax.source import syntax

_REMEDIES = {
    Need.NUMBER: "Keep it as an array, or make the argument static",
    Need.RANGE: "Use lax.fori_loop, or make the argument static",
    Need.COMPARISON: "Use its jax.numpy counterpart",
    Need.MATH: "Use jax.numpy",
    Need.NUMPY: "Use jax.numpy",
    Need.SCIPY: "Use jax.scipy, or jax.pure_callback",
    Need.SIZE: "Compute it from shapes or Python numbers, or make the argument static",
    Need.SLICE: "Use lax.dynamic_slice, or a mask",
    Need.MASK: "Use jnp.where",
    Need.HOST_INDEX: "Index a JAX array instead",
}
_SUBSCRIPTS = {
    Need.SLICE: "a slice",
    Need.MASK: "a boolean mask",
    Need.HOST_INDEX: "indexing a list or NumPy array",
}


class ConcretizedTracer(Rule):
    code = "JAX502"
    calls = Calls.TRACED
    raises = True
    follows_imports = True

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        found = concretization.in_call(call)
        if found is None:
            return
        user = f"`{callee_name(call)}`"
        if found.need is Need.RESULT_SIZE:
            remedy = f"Fix the size of the result with `{DATA_DEPENDENT_SIZE[call.name]}=`"
            self.report(node, self._message(user, found, remedy))
        else:
            fix = partial(arrays.use_jax_numpy, self.facts, call)
            message = self._message(user, found, _REMEDIES[found.need])
            self.report(node, message, fix if found.need is Need.NUMPY else None)

    def visit_Subscript(self, node: cst.Subscript) -> None:
        if found := concretization.in_subscript(self.frame, node):
            self.report(node, self._message(_SUBSCRIPTS[found.need], found, _REMEDIES[found.need]))

    def visit_Assign(self, node: cst.Assign | cst.AugAssign) -> None:
        target = node.targets[0].target if isinstance(node, cst.Assign) else node.target
        if concretization.in_store(self.frame, target, node.value):
            found, remedy = (
                Concretization(Need.NUMPY, node.value),
                "Use a JAX array and .at[].set()",
            )
            self.report(node, self._message("storing into a NumPy array", found, remedy))

    visit_AugAssign = visit_Assign

    def _message(self, user: str, found: Concretization, remedy: str) -> str:
        what = f"`{syntax.brief(found.node)}`" if found.node else "this array"
        return (
            f"{user} needs the value of {what}, which is traced under {self.transform}, "
            f"so it raises. {remedy}"
        )
