"""JAX105: a static argument takes a new value on each pass of a loop."""

import libcst as cst

from flake8_jax.library.transforms import Traces
from flake8_jax.model.frames import Loop
from flake8_jax.model.values import Scalar
from flake8_jax.queries.frequency import Frequency
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.static_arguments import StaticArgument, cache_keys
from flake8_jax.queries.loops import unrolling
from flake8_jax.rules.base import Calls, Rule


class VaryingStatic(Rule):
    code = "JAX105"
    calls = Calls.TRANSFORMING

    def visit_Call(self, node: cst.Call) -> None:
        for static in cache_keys(self.call(node), self.facts[Frequency]):
            for part in hashing.hashed_parts(self.facts.program, static.value, static.transform):
                varies = part.value.varies if type(part.value) is Scalar else None
                if (
                    varies
                    and unrolling.keeps_changing(varies)
                    and self._is_once_a_pass(varies.loop)
                ):
                    self._report(static, varies.loop)
                    break

    def _report(self, static: StaticArgument, loop: Loop) -> None:
        remedy = "Let it be traced; if it is a size, pad to a few fixed ones"
        if static.transform.traces is Traces.ARRAYS:
            remedy = "Pass it as an array"
        self.report(
            static.site,
            f"{static.label} takes a new value on each pass of the loop "
            f"({self.line(loop.steps[0].site)}), so each pass compiles again. {remedy}",
        )

    def _is_once_a_pass(self, loop: Loop) -> bool:
        """With an inner loop, each compiled version is reused, as in a sweep over sizes."""
        if loop.steps[0].frame is self.frame:
            return self.context.loop is loop
        return self.context.loop is None
