"""JAX302: the only timing of a jitted function includes its first call."""

from functools import partial

from flake8_jax.fixes import warming
from flake8_jax.queries.timing import excuses
from flake8_jax.queries.timing.evidence import Evidence
from flake8_jax.queries.timing.first_call import FirstCalls
from flake8_jax.queries.timing.regions import Region
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import callee_name
from flake8_jax.rules.timing.timing_rule import TimingRule


class TimedCompile(TimingRule):
    code = "JAX302"

    def check(self, region: Region) -> None:
        cold = self.facts[FirstCalls].only_timing(region)
        if cold is None:
            return
        is_a_benchmark = self.facts[Evidence].is_a_benchmark(region, cold)
        name = "the function" if cold.call is region.timeit else f"`{callee_name(cold.call)}`"
        self.report(
            region.site,
            f"the only timing of {name} includes its first call, so it measures compiling too. "
            "Call it once on input of the same shape, and wait for it, before starting the clock",
            partial(warming.warm_up, self.facts, region, cold),
            related=[Stop(cold.call.site, "compiled here")],
            strict=not is_a_benchmark or excuses.is_a_training_run(region),
        )
