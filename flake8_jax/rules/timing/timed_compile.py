"""JAX302: the only timing of a jitted function includes its first call."""

import re

import libcst as cst

from flake8_jax.model import flow
from flake8_jax.model.frames import Call, stores_in
from flake8_jax.queries.frequency import Frequency
from flake8_jax.queries.timing.first_call import FirstCalls
from flake8_jax.queries.timing.regions import Region
from flake8_jax.rules.base import callee_name
from flake8_jax.rules.timing.timing_rule import TimingRule
from flake8_jax.source import syntax

_TEXTS = (cst.SimpleString, cst.FormattedStringText)
_SAYS_SO = re.compile(r"compil(e(?!d)|ation|ing)|warm|cold|first|jit.time", re.IGNORECASE)


class TimedCompile(TimingRule):
    code = "JAX302"

    def check(self, span: Region) -> None:
        call = self.facts[FirstCalls].cold_call(span)
        if call is None or self._is_a_job(span) or self._says_so(span):
            return
        name = (
            "the timed function"
            if call is span.timeit
            else f"`{callee_name(call)}` ({self.line(call.site)})"
        )
        self.report(
            span.site,
            f"this is the only timing of {name} and it includes the first call, so it measures "
            "compiling too. Call it once, and wait for it, before starting the clock",
        )

    def _is_a_job(self, span: Region) -> bool:
        """Code that feeds on its own results is doing work, whose total time rightly has it all."""
        steps = span.closing.frame.steps[span.opening.index + 1 : span.closing.index]
        if self.facts[Frequency].is_on_host(self.frame):
            steps = [step for step in steps if step.context.loop]
        stored = {store.name for store in stores_in(steps) if store.source}
        calls = [s for s in steps if type(s) is Call and (s.crossings or s.targets)]
        given = {syntax.dotted(node) for call in calls for node in flow.own_arguments(call)}
        return bool(stored & given - {None}) and not self._is_averaged(span)

    def _is_averaged(self, span: Region) -> bool:
        parent = span.duration.site.parent if span.duration else None
        if type(parent) is not cst.BinaryOperation or type(parent.operator) is not cst.Divide:
            return False
        return not isinstance(parent.right, cst.BaseNumber)

    def _says_so(self, span: Region) -> bool:
        """The statement that takes the duration calls it the compile time."""
        around = span.duration.site.ancestors() if span.duration else []
        statements = [node for node in around if isinstance(node, cst.BaseSmallStatement)]
        parts = [part for each in statements for part in syntax.walk(each)]
        labels = [part.value for part in parts if isinstance(part, _TEXTS)]
        labels += [self.site(part).text for part in parts if type(part) is cst.AssignTarget]
        return any(map(_SAYS_SO.search, labels))
