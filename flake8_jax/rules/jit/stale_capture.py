"""JAX109: a value that jit has compiled in is changed, and the same program is called again."""

from flake8_jax.model import flow
from flake8_jax.model.frames import Call
from flake8_jax.model.values import Instance, Transformed
from flake8_jax.queries.classes import equality, paths
from flake8_jax.queries.classes.call_order import History, JitCalls
from flake8_jax.queries.classes.retracing import retraces
from flake8_jax.queries.classes.stale_attributes import StaleAttributes, attribute_reads
from flake8_jax.queries.classes.stale_variables import StaleVariables, may_be_no_change
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import is_test
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule
from flake8_jax.rules.jit.staleness import kept_by, site_in, stops_of, subject
from flake8_jax.source.piece import Site

_MAX_OBJECTS = 16  # that are compared with each other


class StaleCapture(Rule):
    code = "JAX109"
    no_fix = "the value must become an argument, which changes every call"

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return bool(facts[JitCalls].calls)

    def finish(self) -> None:
        for jit, read, history in self.facts[StaleVariables]:
            self._report(jit, read, history, "jit")
        attributes = self.facts[StaleAttributes]
        for uses in self.facts[JitCalls].calls.values():
            jit = uses[0][1]
            stale = attributes.of(jit, None) if attributes.holder(jit) is None else None
            if stale and stale.history:
                self._report(jit, stale.read, stale.history, kept_by(self.facts, stale, jit))
            else:
                self._compare_static_objects([call for call, _ in uses], jit)

    def _report(self, jit: Transformed, read: Site, history: History, keeper: str) -> None:
        change, second = history.change, history.second
        if change is None or second is None:
            return
        site = (
            jit.site if jit.site.unit.module is self.facts.module else site_in(self.facts, change)
        )
        if site:
            self.report(
                site,
                f"{subject(jit)} reads `{read.brief}`, which changes ({self.line(change.site)}) "
                f"between two calls, but {keeper} keeps the first value. Pass it as an argument",
                related=stops_of(jit, read, change, history),
                strict=is_test(second.frame) or may_be_no_change(history),
                cause=read.node,
            )

    def _compare_static_objects(self, calls: list[Call], jit: Transformed) -> None:
        seen: dict[tuple[str, object], tuple[Instance, Call]] = {}
        for call in calls:
            for name, argument in call.compilers()[0].static.items():
                if type(value := argument.value) is Instance and len(seen) < _MAX_OBJECTS:
                    for (other_name, _), (other, earlier) in seen.items():
                        if other_name == name and earlier.frame.steps is call.frame.steps:
                            self._compare(jit, other, value, earlier, call)
                    seen.setdefault((name, value.object), (value, call))

    def _compare(
        self, jit: Transformed, a: Instance, b: Instance, first: Call, second: Call
    ) -> None:
        names = equality.confused(self.facts, a, b)
        if not names or retraces(first, second) or flow.in_other_arms(first, second):
            return
        for read in attribute_reads(second.frames_reached()):
            name = read.node.attr.value
            if read.instance.object is b.object and name in names:
                for reading in paths.readings(read.frame, read.node):
                    site = jit.site if jit.site.unit.module is self.facts.module else second.site
                    self.report(
                        site,
                        f"{subject(jit)} reads `{reading.site.brief}`, but two `{a.cls.name}` that "
                        "differ only in it are equal, so jit runs the first one's program for "
                        f"both. Compare and hash `{name}` too",
                        "the class must decide when two instances are equal",
                        related=[
                            Stop(first.site, "compiled here"),
                            Stop(second.site, "called here with the other object"),
                        ],
                    )
