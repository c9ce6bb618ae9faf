"""JAX509: traced code changes state that its transform does not carry out."""

from functools import partial

import libcst as cst

from flake8_jax.finding import Severity
from flake8_jax.fixes import lifting
from flake8_jax.library.state import NNX, NNX_NAMESAKES, RAW_TRANSFORMS
from flake8_jax.model.frames import Call, Role, Step
from flake8_jax.model.values import UNKNOWN, Transformed
from flake8_jax.queries.pytrees.lost_updates import Loss, Lost, LostUpdates
from flake8_jax.queries.pytrees.module_state import Hidden, HiddenUse, failing_use
from flake8_jax.queries.pytrees.older_objects import TracedCall
from flake8_jax.queries.testing import tests_an_error
from flake8_jax.queries.trails import Stop
from flake8_jax.queries.transforms import applications
from flake8_jax.rules.base import Calls, Rule

_SAME_KEY = (
    "runs once, while {label} traces, so every {each} gets the same key. Split one key outside, "
    "and give each {each} its own"
)
_TRACED_PARAMETER = (
    "creates a parameter inside {label}, so `init` returns a tracer for it. Create it before the "
    "loop, or use "
)
_OF_OBJECTS = {
    Loss.PYTREE: "is set on {label}'s copy of `{root}`, so the caller never sees it. Return the "
    "new value, or `{root}`",
    Loss.NNX: "changes only {label}'s copy of `{root}`, so the update is lost. Use `nnx.{lifted}`",
    Loss.NNX_OUTSIDE: "changes `{root}`, which was made outside this {label}, so nnx raises. Pass "
    "it as an argument of `nnx.{lifted}`",
}
_OF_MODULES = {
    Hidden.HAIKU_KEY: _SAME_KEY,
    Hidden.LINEN_KEY: _SAME_KEY,
    Hidden.HAIKU_STATE: "leaves a tracer of {label} in the state, and not the new value. {haiku}",
    Hidden.HAIKU_PARAMETER: _TRACED_PARAMETER + "`hk.scan`",
    Hidden.LINEN_PARAMETER: _TRACED_PARAMETER + "`nn.scan`",
}


class LostUpdate(Rule):
    code = "JAX509"
    calls = Calls.TRANSFORMING

    def visit_Decorator(self, node: cst.Decorator | cst.Call) -> None:
        call = self.call(node)
        self._check(call, self._traces(call))
        for crossing in call.crossings:
            # No rule is shown the top-level code of an imported module, where this one may lie.
            made = applications.maker(self.facts, crossing.transformed)
            if made and made.frame.unit.module is not self.facts.module and not made.frame.callers:
                self._check(made, [each for each in self._traces(made) if each.call is call])

    visit_Call = visit_Decorator

    def _check(self, call: Call, traces: list[TracedCall]) -> None:
        label = call.name.rpartition(".")[2]
        if label not in NNX_NAMESAKES or not call.name.startswith(("jax.", NNX)):
            return
        is_raw_loop = call.name.startswith("jax.lax.") and label not in ("cond", "switch")
        wanted = {Loss.NNX_OUTSIDE}
        if is_raw_loop or call.name in RAW_TRANSFORMS:
            wanted |= {Loss.NNX} if is_raw_loop or label == "vmap" else {Loss.NNX, Loss.PYTREE}
        for trace in traces:
            if trace.call.context.expects_error or tests_an_error(trace.call.frame):
                continue
            if lost := self.facts[LostUpdates].under(trace, wanted):
                return self._report_object(call, trace, label, lost)
            is_repeated = is_raw_loop or call.name == "jax.vmap"
            if is_repeated and (use := failing_use(self.facts, trace)):
                return self._report_module(call, label, use)

    def _traces(self, transform: Call) -> list[TracedCall]:
        made = transform.result
        if transform.control_flow or type(made) is not Transformed:
            bodies = [each for each in transform.targets if each.role is not Role.CALLED]
            given = transform.control_flow[1] if transform.control_flow else []
            return [TracedCall(transform, each.frame, [*given, UNKNOWN][0]) for each in bodies]
        return [
            TracedCall(call, top, made.function)
            for top in self.facts.program.traces.get(made.site.node, ())
            for call in dict.fromkeys(top.callers)
            if any(each.transformed.site.node is made.site.node for each in call.crossings)
        ]

    def _report_object(self, transform: Call, trace: TracedCall, label: str, lost: Lost) -> None:
        effect = _OF_OBJECTS[lost.loss].format(
            label=label, root=lost.root, lifted=NNX_NAMESAKES[label]
        )
        is_apart = trace.call.frame.unit.module is not transform.frame.unit.module
        related = [Stop(trace.call.site, "it is called here")] if is_apart else []
        self.report(
            transform.site,
            f"{self._subject(lost.step)} {effect}",
            partial(lifting.to_nnx, self.facts, transform, lost.loss),
            related=[Stop(lost.step.site, "the change is made here"), *related],
            level=Severity.ERROR if lost.loss is Loss.NNX_OUTSIDE else None,
            strict=lost.may_be_meant,
        )

    def _report_module(self, transform: Call, label: str, use: HiddenUse) -> None:
        is_loop = transform.control_flow is not None
        effect = _OF_MODULES[use.hidden].format(
            label=label,
            each="pass" if is_loop else "lane",
            haiku="Use `hk.scan`" if is_loop else "Return the value, and set the state outside",
        )
        self.report(
            transform.site,
            f"{self._subject(use.step)} {effect}",
            partial(lifting.to_haiku, self.facts, transform, use.hidden),
            related=[Stop(use.step.site, "the change is made here")],
        )

    def _subject(self, step: Step) -> str:
        node = step.node.func if type(step.node) is cst.Call else step.node
        return f"`{step.frame.site(node).brief}` ({self.line(step.site)})"
