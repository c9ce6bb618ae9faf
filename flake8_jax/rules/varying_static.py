"""JAX105: a static argument takes a new value on each pass of a loop."""

import libcst as cst

from flake8_jax.analysis import hashing, loops
from flake8_jax.analysis.frames import Loop
from flake8_jax.analysis.repetition import is_test
from flake8_jax.analysis.statics import static_arguments
from flake8_jax.analysis.values import Scalar
from flake8_jax.library.transforms import Traces
from flake8_jax.rules.base import Calls, Rule
from flake8_jax.source.piece import Site


class VaryingStatic(Rule):
    code = "JAX105"
    calls = Calls.TRANSFORMING

    def visit_Call(self, node: cst.Call) -> None:
        statics = static_arguments(self.call(node))
        if not statics or is_test(self.frame) or self.facts.repetition.may_be_compiled(self.frame):
            return
        for static in statics:
            for part in hashing.hashed_parts(self.facts.program, static.value, static.transform):
                varies = part.value.varies if type(part.value) is Scalar else None
                if varies and loops.keeps_changing(varies) and self._is_once_a_pass(varies.loop):
                    frame = varies.loop.steps[0].frame
                    is_filtered = static.transform.traces is Traces.ARRAYS
                    self.report(
                        static.site,
                        f"{static.label} takes a new value on each pass of the loop "
                        f"({self.line(Site(varies.loop.node, frame.unit))}), so each pass compiles "
                        f"again. {'Pass it as an array' if is_filtered else 'Let it be traced, or round it to a few sizes'}",
                    )
                    break

    def _is_once_a_pass(self, loop: Loop) -> bool:
        """With an inner loop, each compiled version is reused, as in a sweep over sizes."""
        if loop.steps[0].frame is self.frame:
            return self.context.loop is loop
        return self.context.loop is None
