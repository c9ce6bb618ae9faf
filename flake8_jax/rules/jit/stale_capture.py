"""JAX109: a value that jit has compiled in is changed, and the same program is called again."""

from flake8_jax.model.values import Transformed
from flake8_jax.queries.staleness import equality
from flake8_jax.queries.staleness.histories import Histories, Stale
from flake8_jax.queries.staleness.jits import Jits
from flake8_jax.queries.testing import is_test
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule
from flake8_jax.rules.jit.staleness import kept_by, stops_of, subject


class StaleCapture(Rule):
    code = "JAX109"
    no_fix = "the value must become an argument, which changes every call"

    def finish(self) -> None:
        for stale in self.facts[Histories].of_captures():
            self._report_change(stale)
        for calls in self.facts[Jits].calls.values():
            for confusion in equality.confusions(self.facts, list(calls)):
                self._report_confusion(calls[confusion.second], confusion)

    def _report_change(self, stale: Stale) -> None:
        changes = "changes" if stale.is_likely else "is assigned"
        self.report(
            stale.jit.site,
            f"{subject(stale.jit)} reads `{stale.read.brief}`, which {changes} "
            f"({self.line(stale.change.store.site)}) between two calls, but "
            f"{kept_by(self.facts, stale)} keeps the first value. Pass it as an argument",
            related=stops_of(stale),
            strict=not stale.is_likely or is_test(stale.store[0].frame),
            cause=stale.read.node,
        )

    def _report_confusion(self, jit: Transformed, confusion: equality.Confusion) -> None:
        cls, attribute, read, first, second = confusion
        self.report(
            jit.site,
            f"{subject(jit)} reads `{read.brief}`, but two `{cls.name}` that differ only in it "
            f"are equal, so jit runs the first one's program for both. Compare and hash "
            f"`{attribute}` too",
            "the class must decide when two instances are equal",
            related=[
                Stop(first.site, "compiled here"),
                Stop(second.site, "called here with the other object"),
            ],
        )
