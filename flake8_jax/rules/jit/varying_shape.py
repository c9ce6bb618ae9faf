"""JAX111: a loop gives a jitted function an array of another length on each pass."""

import libcst as cst

from flake8_jax.library.transforms import Traces
from flake8_jax.queries.frequency import Frequency
from flake8_jax.queries.jit import hashing, lengths
from flake8_jax.queries.jit.arguments import static_arguments, traced_arguments
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule


class VaryingShape(Rule):
    code = "JAX111"
    calls = Calls.TRANSFORMING
    no_fix = "the function has to learn to leave out the padding"

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        if not call.compilers() or not self.facts[Frequency].minds_recompiles(self.frame):
            return
        jit = call.compilers()[0].transformed
        fresh = hashing.fresh_function(jit)
        if call.is_ahead_of_time or (
            fresh
            and fresh.birth
            and fresh.birth.loop is call.context.loop
            and fresh.birth.frame is self.frame
        ):
            return  # it compiles each time whatever the shape
        filters = jit.transform.traces is Traces.ARRAYS
        for argument in static_arguments(call) if filters else traced_arguments(call):
            if length := lengths.varying_length(self.facts, argument):
                self.report(
                    argument.site,
                    f"`{argument.site.brief}` {length.how} on each pass, and {jit.transform.label} "
                    "compiles again for each shape. Pad it to a fixed length, and pass a mask",
                    related=[Stop(length.site, "its length changes here")],
                    cause=node,
                )
