"""JAX106: jit or control flow is given a new function each time, so its cache never hits."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import hoisting
from flake8_jax.model.frames import Call
from flake8_jax.model.values import Transformed, Value
from flake8_jax.queries import frequency
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import hashing, rebuilding
from flake8_jax.queries.jit.packages import package_of
from flake8_jax.queries.jit.rebuilding import Rebuilt
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule


class RebuiltJit(Rule):
    code = "JAX106"
    calls = Calls.TRANSFORMING

    def __init__(self, facts: Facts) -> None:
        super().__init__(facts)
        # One demonstration of a package's function does not show how often its users call it.
        self.callers_decide = package_of(facts.project, facts.module) is None

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        compilers = call.compilers()
        if not (compilers or call.control_flow) or not frequency.minds_recompiles(self.frame):
            return
        if compilers:
            jit = compilers[0].transformed
            if rebuilt := rebuilding.under_jit(self.facts.project, call, jit):
                self._report_jit(call, jit, rebuilt)
        elif rebuilt := rebuilding.in_control_flow(self.facts.project, call):
            self._report_control_flow(call, rebuilt)

    def _report_jit(self, use: Call, jit: Transformed, rebuilt: Rebuilt) -> None:
        label, function, site = jit.transform.label, rebuilt.fresh.value, jit.site
        # A wrapper that jits whatever it is given is not where the mistake lies.
        made = rebuilt.fresh.birth
        is_wrapper = made and jit.birth and made.node is not jit.birth.node
        if jit.birth and (is_wrapper or site.unit.module is not jit.birth.frame.unit.module):
            site = jit.birth.frame.site(jit.birth.node)
        cause = "is applied" if function is jit else _given(function)
        is_inline = type(use.node) is cst.Call and use.node.func is site.node
        self.report(
            site,
            f"{label} {cause} {rebuilt.when}, so it compiles {rebuilt.how_often}. Apply {label} "
            "once, and pass what changes as arguments",
            partial(hoisting.jit, self.facts, jit, use),
            related=[*rebuilt.stops, *([] if is_inline else [Stop(use.site, "it is used here")])],
            strict=not rebuilt.is_costly,
            cause=_maker(rebuilt),
        )

    def _report_control_flow(self, call: Call, rebuilt: Rebuilt) -> None:
        assert call.control_flow
        row = call.control_flow[0]
        cause = "runs" if row.always_recompiles else _given(rebuilt.fresh.value)
        # Jitting the caller itself would fail on `self`, and on any argument that is no array.
        place = (
            "a jitted function outside the class" if self.frame.method_of else "a jitted function"
        )
        remedy = f"Move it into {place}, and pass that the arrays it needs"
        if not row.always_recompiles:
            remedy = f"Make its function once, or move the call into {place}"
        self.report(
            call.node,
            f"{row.label} {cause} {rebuilt.when} outside jit, so it compiles "
            f"{rebuilt.how_often}. {remedy}",
            partial(hoisting.bodies, self.facts, call),
            related=rebuilt.stops,
            strict=not rebuilt.is_costly,
            cause=_maker(rebuilt),
        )


def _maker(rebuilt: Rebuilt) -> object:
    """All that one function makes anew on each call has one cause: the function is not jitted."""
    birth = rebuilt.fresh.birth
    function = birth.frame.function if birth and not birth.loop else None
    return function and function.node


def _given(function: Value) -> str:
    return f"is given {hashing.describe(function)}, made anew"
