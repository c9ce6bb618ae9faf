"""JAX509: traced code changes state that its transform does not carry out."""

from functools import partial

import libcst as cst

from flake8_jax.finding import Severity
from flake8_jax.fixes import lifting
from flake8_jax.library.state import RAW_TRANSFORMS
from flake8_jax.model.frames import Call, Role, Target
from flake8_jax.model.values import Transformed
from flake8_jax.queries.classes.lost_updates import Kind, Lost, LostUpdates
from flake8_jax.queries.frequency import tests_an_error
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule

_SAME_KEY = (
    "runs once, while {label} traces, so every {each} gets the same key. Split one key outside, "
    "and give each {each} its own"
)
_TRACED_PARAMETER = (
    "creates a parameter inside {label}, so `init` returns a tracer for it. Create it before the "
    "loop, or use "
)
_EFFECTS = {
    Kind.PYTREE: "is set on {label}'s copy of `{root}`, so the caller never sees it. Return the "
    "new value, or `{root}`",
    Kind.NNX: "changes only {label}'s copy of `{root}`, so the update is lost. Use `nnx.{lifted}`",
    Kind.NNX_OUTSIDE: "changes `{root}`, which was made outside this {label}, so nnx raises. Pass "
    "it as an argument of `nnx.{lifted}`",
    Kind.HAIKU_KEY: _SAME_KEY,
    Kind.LINEN_KEY: _SAME_KEY,
    Kind.HAIKU_STATE: "leaves a tracer of {label} in the state, and not the new value. {haiku}",
    Kind.HAIKU_PARAMETER: _TRACED_PARAMETER + "`hk.scan`",
    Kind.LINEN_PARAMETER: _TRACED_PARAMETER + "`nn.scan`",
}


class LostUpdate(Rule):
    code = "JAX509"
    calls = Calls.TRANSFORMING

    def visit_Decorator(self, node: cst.Decorator | cst.Call) -> None:
        call = self.call(node)
        if call.control_flow and call.name.startswith("jax.lax."):
            bodies = [(call, each) for each in call.targets if each.role is Role.LOOP_BODY]
            self._check(call, bodies, call.control_flow[0].label)
        elif call.name in RAW_TRANSFORMS and type(made := call.result) is Transformed:
            self._check(call, self._traces(made), made.transform.label)

    visit_Call = visit_Decorator

    def _traces(self, made: Transformed) -> list[tuple[Call, Target]]:
        tops = self.facts.program.traces.get(made.site.node, ())
        found = [
            (call, target)
            for top in tops
            for call in top.callers
            if any(each.transformed.site.node is made.site.node for each in call.crossings)
            for target in call.targets
            if target.frame is top
        ]
        # Calls that share a frame and pass the same names differ in nothing that matters here.
        return list(
            {(t.frame, *map(type, c.arguments.values())): (c, t) for c, t in found}.values()
        )

    def _check(self, transform: Call, traces: list[tuple[Call, Target]], label: str) -> None:
        is_loop, is_mapped = transform.control_flow is not None, label == "vmap"
        for call, top in traces:
            if call.context.expects_error or tests_an_error(call.frame):
                continue
            lost = self.facts[LostUpdates].under(call, top, is_loop=is_loop, is_mapped=is_mapped)
            if lost:
                self.report(
                    transform.node,
                    self._message(lost, label, is_loop),
                    partial(lifting.lift, self.facts, transform, lost),
                    related=[Stop(lost.step.site, "the change is made here")],
                    level=Severity.ERROR if lost.kind is Kind.NNX_OUTSIDE else None,
                    strict=lost.is_used,
                )
                return

    def _message(self, lost: Lost, label: str, is_loop: bool) -> str:
        node = lost.step.node
        what = lost.step.frame.site(node.func if type(node) is cst.Call else node).brief
        effect = _EFFECTS[lost.kind].format(
            label=label,
            root=lost.owner.root if lost.owner else "",
            each="pass" if is_loop else "lane",
            lifted="scan" if label == "map" else label,
            haiku="Use `hk.scan`" if is_loop else "Return the value, and set the state outside",
        )
        return f"`{what}` ({self.line(lost.step.site)}) {effect}"
