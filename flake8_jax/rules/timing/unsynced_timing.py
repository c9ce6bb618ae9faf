"""JAX301: a clock is read while the timed JAX work may still be running."""

from functools import partial

from flake8_jax.fixes import waiting
from flake8_jax.model.frames import Call, Step
from flake8_jax.queries.timing.purpose import Purposes
from flake8_jax.queries.timing.regions import Region, Regions
from flake8_jax.queries.timing.unfinished_work import Effect, UnfinishedWork
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import callee_name
from flake8_jax.rules.timing.timing_rule import TimingRule


class UnsyncedTiming(TimingRule):
    code = "JAX301"

    def check(self, span: Region) -> None:
        works = self.facts[Regions].unfinished(span)
        if not works or self._times_dispatch_on_purpose(span):
            return
        work, purposes = works[0], self.facts[Purposes]
        if self._is_progress_stamp(span, work) or self.is_another_files_mistake(work):
            return
        name = callee_name(work) if type(work) is Call else work.site.brief
        what, when = f"`{name}`", "before the clock is read"
        if span.timeit:
            what, when = "the timed code", "in the function that is timed"
        elif span.duration is None:
            when = "inside the timed code"
        self.report(
            span.site,
            f"nothing waits for {what}, so this times JAX's dispatch and not the work. "
            f"Pass the result to jax.block_until_ready {when}",
            partial(waiting.wait, self.facts, span, works),
            related=[Stop(each.site, "this work may still be running") for each in works],
            strict=purposes.times_the_compile(span, work)
            or purposes.is_a_window(span)
            or self._waits_after_the_benchmark(span),
        )

    def _is_progress_stamp(self, span: Region, work: Step) -> bool:
        """Elapsed time logged in a loop, with the work long before it."""
        loop = span.closing.context.loop
        return (
            bool(loop) and not span.opening.context.within(loop) and not work.context.within(loop)
        )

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

    def _waits_after_the_benchmark(self, span: Region) -> bool:
        """A wait just outside google-benchmark's loop shows that dispatch is what it measures."""
        loop = span.opening.context.loop
        if loop is None or span != self.facts[Regions].of_loop(loop):
            return False
        later = span.closing.frame.steps[span.closing.index + 1 :]
        return Effect.MAY_WAIT in map(self.facts[UnfinishedWork].effect, later)
