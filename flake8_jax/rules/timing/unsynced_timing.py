"""JAX301: a clock is read while the timed JAX work may still be running."""

from functools import partial

from flake8_jax.fixes import waiting
from flake8_jax.model.frames import Call, Step
from flake8_jax.queries.timing.regions import Region, Regions
from flake8_jax.queries.timing.unfinished_work import UnfinishedWork
from flake8_jax.rules.base import callee_name
from flake8_jax.rules.timing.timing_rule import TimingRule


class UnsyncedTiming(TimingRule):
    code = "JAX301"
    follows_imports = True

    def check(self, span: Region) -> None:
        works = self.facts[Regions].unfinished(span)
        if not works or self._times_dispatch_on_purpose(span):
            return
        work = works[0]
        if self._is_progress_stamp(span, work) or self._is_another_files_mistake(work):
            return
        name = callee_name(work) if type(work) is Call else work.site.brief
        what = "the timed code" if span.timeit else f"`{name}` ({self.line(work.site)})"
        self.report(
            span.site,
            f"nothing waits for {what}, so this times JAX's dispatch and not the work. "
            "Pass the result to jax.block_until_ready before the clock is read",
            partial(waiting.wait, self.facts, span, works),
        )

    def _is_progress_stamp(self, span: Region, work: Step) -> bool:
        """Elapsed time logged in a loop, with the work long before it."""
        loop = span.closing.context.loop
        return (
            bool(loop) and not span.opening.context.within(loop) and not work.context.within(loop)
        )

    def _is_another_files_mistake(self, work: Step) -> bool:
        """An imported timing helper concerns this file only if it times what it was handed."""
        if work.frame.unit.module is self.facts.module:
            return False
        return type(work) is not Call or work.callee not in work.frame.parameters.values()

    def _times_dispatch_on_purpose(self, span: Region) -> bool:
        """The same start is also measured to just after a wait, with no more work between."""
        spans = self.facts[Regions]
        return any(
            other.opening is span.opening
            and other.closing.index > span.closing.index
            and not spans.unfinished(other)
            and not self.facts[UnfinishedWork].starts_work(span.closing, other.closing)
            and other.closing.context.loop is span.closing.context.loop
            for other in spans.opened_by(span.opening)
        )
