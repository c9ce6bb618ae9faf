"""JAX104: a static argument that is hashed by identity is built anew for each call."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import hoisting
from flake8_jax.model.values import Birth
from flake8_jax.queries.frequency import Frequency, Runs, is_sweep
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.static_arguments import cache_keys
from flake8_jax.rules.base import Calls, Rule
from flake8_jax.source import syntax


class FreshStatic(Rule):
    code = "JAX104"
    calls = Calls.TRANSFORMING

    def visit_Call(self, node: cst.Call) -> None:
        for static in cache_keys(self.call(node), self.facts[Frequency]):
            if static.crossing.context.staged:
                continue
            for part in hashing.hashed_parts(self.facts.program, static.value, static.transform):
                if hashing.is_new_each_time(part) and part.birth and self._is_rebuilt(part.birth):
                    verb = "is" if part.value is static.value else "holds"
                    message = (
                        f"{static.label} {verb} {hashing.describe(part.value)}, made anew each "
                        "time and hashed by identity, so each one compiles again. Make it once, "
                        "and pass what changes as an ordinary argument"
                    )
                    self.report(
                        static.site, message, partial(hoisting.argument, self.facts, static)
                    )
                    break

    def _is_rebuilt(self, birth: Birth) -> bool:
        is_here = birth.frame is self.frame
        loop = birth.loop
        while is_here and loop and not self.context.within(loop):
            loop = loop.outer
        if loop and is_sweep(loop) and loop.assigned & self._swept_names(birth):
            return False  # each setting is a program of its own
        runs = self.facts[Frequency].runs_in(birth.frame, loop)
        if self.context.loop is not (loop if is_here else None):
            return runs is Runs.MANY  # each one is at least used for a whole loop
        return runs > Runs.UNKNOWN

    def _swept_names(self, birth: Birth) -> set[str]:
        node = birth.loop.node if birth.loop else None
        targets = syntax.names_in(node.target) if type(node) is cst.For else set()
        return targets & syntax.names_in(birth.node)
