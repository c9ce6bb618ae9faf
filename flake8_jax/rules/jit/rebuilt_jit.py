"""JAX106: jit or control flow is given a new function each time, so its cache never hits."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import hoisting
from flake8_jax.model.frames import Call
from flake8_jax.model.values import Transformed, Value
from flake8_jax.queries.frequency import Frequency
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.rebuilding import Rebuilding
from flake8_jax.queries.timing.regions import Regions
from flake8_jax.rules.base import Calls, Rule


class RebuiltJit(Rule):
    code = "JAX106"
    calls = Calls.TRANSFORMING

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        if call.is_ahead_of_time or not self.facts[Frequency].minds_recompiles(self.frame):
            return
        rebuilding = Rebuilding(call, self.facts[Frequency], self.facts[Regions])
        if compilers := call.compilers():
            if fresh := rebuilding.under_jit(compilers[0].transformed):
                self._report_jit(call, compilers[0].transformed, fresh.value)
        elif call.control_flow and (fresh := rebuilding.in_control_flow()):
            row = call.control_flow[0]
            cause = "runs" if row.always_recompiles else _given(fresh.value)
            self.report(
                node,
                f"{row.label} {cause} {self._each()} outside jit, so it compiles every time. "
                "Jit the function that calls it",
            )

    def _report_jit(self, call: Call, jit: Transformed, function: Value) -> None:
        label, made = jit.transform.label, self.site(jit.birth.node) if jit.birth else jit.site
        cause = "is applied" if function is jit else _given(function)
        use = "" if made.node is jit.site.node else f" ({self.line(call.site)})"
        self.report(
            jit.site if jit.site.unit.module is self.facts.module else made,
            f"{label} {cause} {self._each()} and used once{use}, so it compiles every time. "
            f"Apply {label} once and keep the result",
            partial(hoisting.jit, self.facts, self.frame, jit),
        )

    def _each(self) -> str:
        return "on each pass" if self.context.loop else "on each call"


def _given(function: Value) -> str:
    return f"is given {hashing.describe(function)}, made anew"
