"""JAX104: a static argument that is hashed by identity is built anew for each call."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import hoisting
from flake8_jax.queries.frequency import Runs
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.arguments import cache_keys
from flake8_jax.queries.jit.rebuilding import Rebuilding
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule


class FreshStatic(Rule):
    code = "JAX104"
    calls = Calls.TRANSFORMING

    def visit_Call(self, node: cst.Call) -> None:
        seen = set()
        for static, part in cache_keys(self.facts, self.call(node)):
            if static.crossing.context.staged or static.site in seen:
                continue
            is_new = hashing.is_new_each_time(part)
            rebuilt = self.facts[Rebuilding].rebuilt(static.call, part) if is_new else None
            if rebuilt is None or part.birth is None:
                continue
            seen.add(static.site)
            verb = "is" if part.value is static.value or static.field else "holds"
            made = part.birth.frame.site(part.birth.node)
            # Whoever builds a state and then trains it expects one compile for that run.
            is_expected = bool(static.field) and rebuilt.is_reused
            is_passed_on = made.unit.module is not static.site.unit.module
            self.report(
                rebuilt.way[0].site if is_passed_on else static.site,
                f"{static.label} {verb} {hashing.describe(part.value)}, made anew each time and "
                "compared by identity, so each one compiles again. Make it once, and pass what "
                "changes as an ordinary argument",
                partial(hoisting.argument, self.facts, static, part),
                related=[Stop(made, "it is made here"), *rebuilt.stops],
                strict=is_expected or not rebuilt.is_costly,
                # With no caller in sight, what the calls share is the function's static parameter.
                cause=static.crossing.transformed.site.node
                if rebuilt.repeat.runs is Runs.UNKNOWN
                else part.birth.node,
            )
