"""JAX104: a static argument that is hashed by identity is built anew for each call."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import hoisting
from flake8_jax.queries.jit import hashing, rebuilding
from flake8_jax.queries.jit.arguments import JitArgument, cache_keys
from flake8_jax.queries.jit.rebuilding import Rebuilt
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule


class FreshStatic(Rule):
    code = "JAX104"
    calls = Calls.TRANSFORMING
    callers_decide = True

    def visit_Call(self, node: cst.Call) -> None:
        for static, part in cache_keys(self.facts, self.call(node)):
            is_new = hashing.is_new_each_time(part) and not static.crossing.context.staged
            if is_new and (rebuilt := rebuilding.rebuilt(self.facts.project, static.call, part)):
                self._report(static, rebuilt)

    def _report(self, static: JitArgument, rebuilt: Rebuilt) -> None:
        value, birth = rebuilt.fresh.value, rebuilt.fresh.birth
        assert birth
        verb = "is" if value is static.value or static.field else "holds"
        made = birth.frame.site(birth.node)
        is_passed_on = made.unit.module is not static.site.unit.module
        self.report(
            rebuilt.way[0].site if is_passed_on else static.site,
            f"{static.label} {verb} {hashing.describe(value)}, made anew {rebuilt.when} and "
            f"compared by identity, so it compiles {rebuilt.how_often}. Make it once, and pass "
            "what changes as an ordinary argument",
            partial(hoisting.argument, self.facts, static, rebuilt.fresh),
            related=[Stop(made, "it is made here"), *rebuilt.stops],
            strict=not rebuilt.is_costly,
            # With no loop in sight, what the calls share is the function's static parameter.
            cause=birth.node if rebuilt.repeat else static.crossing.transformed.site.node,
        )
