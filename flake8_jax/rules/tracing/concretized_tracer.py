"""JAX502: a traced value is used where Python, NumPy or a shape needs a concrete one."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import jax_numpy
from flake8_jax.library.arrays import DATA_DEPENDENT_SIZE
from flake8_jax.queries.tracing import concretization
from flake8_jax.queries.tracing.branches import (
    could_be_static,
    is_a_host_option,
    is_assumed_input,
    is_surely_traced,
)
from flake8_jax.queries.tracing.concretization import Concretization, Requirement
from flake8_jax.rules.base import Calls, FixBuilder, Rule, callee_name

_REMEDIES = {
    Requirement.NUMBER: "Keep it as an array, and convert it outside",
    Requirement.RANGE: "Use lax.fori_loop",
    Requirement.COMPARISON: "Use its jax.numpy counterpart",
    Requirement.MATH: "Use jax.numpy",
    Requirement.NUMPY: "Use jax.numpy",
    Requirement.SCIPY: "Use jax.scipy, or jax.pure_callback",
    Requirement.SIZE: "Compute it from shapes or Python numbers, or use a fixed size and a mask",
    Requirement.RESULT_SIZE: "Fix the size of the result with `{keyword}=`",
    Requirement.SLICE: "Use lax.dynamic_slice, or a mask",
    Requirement.MASK: "Use jnp.where",
    Requirement.HOST_INDEX: "Index a JAX array instead",
}
_SUBSCRIPTS = {
    Requirement.SLICE: "a slice",
    Requirement.MASK: "a boolean mask",
    Requirement.HOST_INDEX: "indexing a list or NumPy array",
}
_COUNTS = (Requirement.SIZE, Requirement.RANGE, Requirement.SLICE, Requirement.HOST_INDEX)
_HAVE_TWINS = (Requirement.NUMPY, Requirement.MATH, Requirement.COMPARISON)


class ConcretizedTracer(Rule):
    code = "JAX502"
    needs_tracing = True
    calls = Calls.TRACED
    no_fix = "the code has to do without the value, and only its author can say how"
    raises = True

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        if (found := concretization.in_call(call)) and not self._shows_a_count(found):
            user, remedy = f"`{callee_name(call)}`", _REMEDIES[found.need]
            remedy = remedy.format(keyword=DATA_DEPENDENT_SIZE.get(call.name))
            fix = partial(jax_numpy.use_jax_numpy, self.facts, call)
            self._report(node, user, found.node, remedy, fix if found.need in _HAVE_TWINS else None)

    def visit_Subscript(self, node: cst.Subscript) -> None:
        found = concretization.in_subscript(self.frame, node)
        if found and not self._shows_a_count(found):
            self._report(node, _SUBSCRIPTS[found.need], found.node, _REMEDIES[found.need])

    def visit_Assign(self, node: cst.Assign | cst.AugAssign) -> None:
        target = node.targets[0].target if isinstance(node, cst.Assign) else node.target
        if concretization.in_store(self.frame, target, node.value):
            remedy = "Use a JAX array and .at[].set()"
            self._report(node, "storing into a NumPy array", node.value, remedy)

    visit_AugAssign = visit_Assign

    def _shows_a_count(self, found: Concretization) -> bool:
        """As in `__call__(self, length)`, where the use shows that callers pass no array."""
        is_count = found.need in _COUNTS
        return is_count and found.node is not None and is_assumed_input(self.frame, found.node)

    def _report(
        self,
        at: cst.CSTNode,
        user: str,
        traced: cst.CSTNode | None,
        remedy: str,
        fix: FixBuilder | None = None,
    ) -> None:
        place = at if at in self.frame.values else traced
        if place and is_surely_traced(self.frame, place):
            if traced and not fix and (name := could_be_static(self.frame, traced)):
                remedy = (
                    f"Make `{name}` static, or {remedy[0].lower()}{remedy[1:].split(', or ')[0]}"
                )
            what = f"`{self.site(traced).brief}`" if traced else "this array"
            cause = f"{user} needs the value of {what}, which is traced under {self.transform}"
            self.report(
                at, f"{cause}, so it raises. {remedy}", fix, strict=is_a_host_option(self.frame)
            )
