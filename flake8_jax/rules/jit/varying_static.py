"""JAX105: a static argument takes a new value on each pass of a loop."""

import libcst as cst

from flake8_jax.library.transforms import Traces
from flake8_jax.queries.jit import counters
from flake8_jax.queries.jit.arguments import JitArgument, cache_keys
from flake8_jax.queries.jit.rebuilding import head_of
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule


class VaryingStatic(Rule):
    code = "JAX105"
    calls = Calls.TRANSFORMING
    no_fix = "the function may need the value as a shape or in a branch"

    def visit_Call(self, node: cst.Call) -> None:
        call, asked = self.call(node), set()
        for static, part in cache_keys(self.facts, call):
            if loop := counters.varying_loop(part.value, call):
                self._report(static, static.label, Stop(head_of(loop), "this loop changes it"))
            elif (static.name, static.field) not in asked:
                asked.add((static.name, static.field))
                self._check_stored(static)

    def _check_stored(self, static: JitArgument) -> None:
        counter = counters.in_attribute(self.facts, static) or counters.in_state(self.facts, static)
        if counter:
            label = static._replace(field=counter.field).label
            self._report(static, label, Stop(counter.site, "it changes here"))

    def _report(self, static: JitArgument, label: str, change: Stop) -> None:
        remedy = "Let it be traced; if it is a size, pad to a few fixed ones"
        if static.transform.traces is Traces.ARRAYS:
            remedy = f"Make it an array, which {static.transform.label} traces"
        self.report(
            static.site,
            f"{label} takes a new value on each pass, so each pass compiles again. {remedy}",
            related=[change],
        )
