"""JAX302: the only timing of a jitted function includes its first call."""

from functools import partial

from flake8_jax.fixes import warming
from flake8_jax.queries.timing.first_call import FirstCalls
from flake8_jax.queries.timing.purpose import Purposes
from flake8_jax.queries.timing.regions import Region
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import callee_name
from flake8_jax.rules.timing.timing_rule import TimingRule


class TimedCompile(TimingRule):
    code = "JAX302"

    def check(self, span: Region) -> None:
        cold, purposes = self.facts[FirstCalls].cold_call(span), self.facts[Purposes]
        if cold is None or self.is_another_files_mistake(cold.step):
            return
        if purposes.is_a_job(span) and not purposes.is_divided(span):
            return
        call = cold.call
        name = "the function" if call is span.timeit else f"`{callee_name(call)}`"
        self.report(
            span.site,
            f"the only timing of {name} includes its first call, so it measures compiling too. "
            "Call it once on input of the same shape, and wait for it, before starting the clock",
            partial(warming.warm_up, self.facts, span, cold),
            related=[Stop(call.site, "compiled here")],
            strict=purposes.says_it_compiles(span) or not purposes.is_a_benchmark(span, cold),
        )
