"""JAX111: a loop gives a jitted function an array of another length on each pass."""

import libcst as cst

from flake8_jax.dataflow import variation
from flake8_jax.model.values import FEW
from flake8_jax.queries import frequency
from flake8_jax.queries.jit import lengths, rebuilding
from flake8_jax.queries.jit.arguments import array_arguments
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule


class VaryingShape(Rule):
    code = "JAX111"
    calls = Calls.TRANSFORMING
    no_fix = "the function has to learn to leave out the padding"

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        repeats = frequency.repeats(call) if call.compilers() and not call.is_ahead_of_time else ()
        if not repeats or (variation.passes(repeats[0].loop) or FEW + 1) <= FEW:
            return
        jit, repeat = call.compilers()[0].transformed, repeats[0]
        rebuilt = rebuilding.under_jit(self.facts.project, call, jit)
        if rebuilt and rebuilt.repeat and repeat.loop in rebuilt.repeat.loops:
            return  # it compiles each time whatever the shape
        for argument in array_arguments(call):
            given = argument.node and repeat.seen_from_loop(argument.node)
            if given and (length := lengths.varying_length(given, repeat.loop)):
                self.report(
                    argument.site,
                    f"`{argument.site.brief}` {length.how} on each pass, and {jit.transform.label} "
                    "compiles again for each shape. Pad it to a fixed length, and pass a mask",
                    related=[Stop(length.site, "its length changes here")],
                    cause=node,
                )
