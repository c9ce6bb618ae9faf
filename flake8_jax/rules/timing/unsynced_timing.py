"""JAX301: a clock is read while the timed JAX work may still be running."""

from functools import partial

from flake8_jax.fixes import waiting
from flake8_jax.model.frames import Call
from flake8_jax.queries.timing import excuses, figures, regions, unfinished_work
from flake8_jax.queries.timing.evidence import Evidence
from flake8_jax.queries.timing.regions import Region
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import callee_name
from flake8_jax.rules.timing.timing_rule import TimingRule


class UnsyncedTiming(TimingRule):
    code = "JAX301"

    def check(self, region: Region) -> None:
        works = regions.unfinished(region)
        if not works or self.facts[Evidence].times_dispatch_on_purpose(region):
            return
        work = works[0]
        name = callee_name(work) if type(work) is Call else work.site.brief
        what, when = f"`{name}`", "before the clock is read"
        if region.timeit:
            what, when = "the timed code", "in the function that is timed"
        elif region.duration is None:
            when = "inside the timed code"
        has_callback = all(map(unfinished_work.calls_the_host, works))
        effect = "times JAX's dispatch and not the work"
        if has_callback:
            effect = "may miss the work on an accelerator, though its callback makes a CPU finish"
        self.report(
            region.site,
            f"nothing waits for {what}, so this {effect}. "
            f"Pass the result to jax.block_until_ready {when}",
            partial(waiting.wait, self.facts, region, works),
            related=[Stop(each.site, "this work may still be running") for each in works],
            strict=has_callback or not self._misleads(region),
            cause=work.node,
        )

    def _misleads(self, region: Region) -> bool:
        """Whether the figure is read, and the work that it misses is much of what it stands for."""
        if region.duration and not figures.is_read_after_the_first_pass(region.duration):
            return False
        return not excuses.is_a_warm_up(self.facts, region) and not excuses.is_a_window(region)
