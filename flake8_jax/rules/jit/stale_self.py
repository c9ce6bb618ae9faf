"""JAX102: jitted code reads an attribute that changes after it has been compiled in."""

from functools import partial

from flake8_jax.fixes import static_self
from flake8_jax.queries.staleness.histories import Histories, Stale
from flake8_jax.queries.staleness.jits import Jits
from flake8_jax.queries.staleness.jitted_methods import jitted_method
from flake8_jax.queries.testing import is_test
from flake8_jax.rules.base import Rule
from flake8_jax.rules.jit.staleness import kept_by, stops_of, subject


class StaleSelf(Rule):
    code = "JAX102"
    no_fix = "the attribute must become an argument, which changes every call"

    def finish(self) -> None:
        for jit in self.facts[Jits].made():
            if stale := self.facts[Histories].of_self(jit):
                self._report(stale)

    def _report(self, stale: Stale) -> None:
        jit, store = stale.jit, stale.change.store
        method = jitted_method(self.facts[Jits].makers[jit.site.node][0])
        who = f"`{store.frame.function.name}` changes" if store.frame.function else "is changed"
        keeper = kept_by(self.facts, stale)
        effect = (
            f" between two calls, but {keeper} keeps the first value"
            if stale.second
            else f"; if that follows a call, {keeper} keeps the old value"
        )
        self.report(
            jit.site,
            f"{subject(jit)} reads `{stale.read.brief}`, which {who} ({self.line(store.site)})"
            f"{effect}. Pass it as an argument",
            partial(static_self.for_method, self.facts, method) if method else None,
            related=stops_of(stale),
            strict=not stale.is_likely or is_test(stale.store[0].frame),
            cause=(store.node, subject(jit)),  # the overrides of one method are one finding
        )
