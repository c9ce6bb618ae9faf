"""JAX102: jitted code reads an attribute that changes after it has been compiled in."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import static_self
from flake8_jax.model.classes import Class
from flake8_jax.model.values import Transformed
from flake8_jax.queries.classes.call_order import JitCalls
from flake8_jax.queries.classes.jitted_methods import JittedMethod, JittedMethods, jitted_method
from flake8_jax.queries.classes.stale_attributes import Stale, StaleAttributes
from flake8_jax.rules.base import Calls, FixBuilder, Rule
from flake8_jax.rules.jit.staleness import kept_by, site_in, stops_of, subject
from flake8_jax.source.piece import Site

_ELSEWHERE = "the jitted code is in another file"


class StaleSelf(Rule):
    code = "JAX102"
    spares_tests = True
    calls = Calls.TRANSFORMING
    no_fix = "the attribute must become an argument, which changes every call"

    def visit_Decorator(self, node: cst.Decorator | cst.Call) -> None:
        jit = self.call(node).result
        if type(jit) is not Transformed or jit.site.node is not node or not jit.transform.compiles:
            return
        attributes = self.facts[StaleAttributes]
        cls = attributes.holder(jit)
        if cls and (stale := attributes.of(jit, cls)):
            method = jitted_method(self.call(node))
            fix = partial(static_self.for_method, self.facts, method) if method else None
            self._report(jit.site, jit, stale, fix)

    visit_Call = visit_Decorator

    def visit_ClassDef(self, node: cst.ClassDef) -> None:
        """This class changes what a jitted method that it inherits from another file reads."""
        cls = self.value(node.name)
        for method in self._imported_methods(cls) if type(cls) is Class else ():
            stale = self.facts[StaleAttributes].of(method.jit, method.cls)
            if stale and stale.change.store.frame.unit.module is self.facts.module:
                self._report(stale.change.store.site, method.jit, stale, _ELSEWHERE)

    def finish(self) -> None:
        """This file changes an object between two calls of its imported jit."""
        attributes = self.facts[StaleAttributes]
        for (_, jit), *_ in self.facts[JitCalls].calls.values():
            cls = attributes.holder(jit) if jit.site.unit.module is not self.facts.module else None
            stale = attributes.of(jit, cls) if cls else None
            if cls and stale and stale.history and stale.history.change:
                is_ours = stale.change.store.frame.unit.module is self.facts.module
                site = site_in(self.facts, stale.history.change)
                if site and (is_ours or not attributes.is_plain_to_its_module(stale, cls)):
                    self._report(site, jit, stale, _ELSEWHERE)

    def _imported_methods(self, cls: Class) -> list[JittedMethod]:
        bases = [base for base in cls.lineage if base.frame.unit.module is not self.facts.module]
        return [m for base in bases for m in self.facts[JittedMethods].of(base) if m.is_static]

    def _report(
        self, at: Site, jit: Transformed, stale: Stale, fix: FixBuilder | str | None
    ) -> None:
        change = (stale.history and stale.history.change) or stale.change.store
        changer = change.frame.function
        who = f"`{changer.name}` changes" if changer else "is changed"
        keeper = kept_by(self.facts, stale, jit)
        effect = (
            f", but {keeper} keeps the first value"
            if stale.is_likely
            else f"; if that follows a call, {keeper} keeps the old value"
        )
        self.report(
            at,
            f"{subject(jit)} reads `{stale.read.brief}`, which {who} ({self.line(change.site)})"
            f"{effect}. Pass it as an argument",
            fix,
            related=stops_of(jit, stale.read, change, stale.history),
            strict=not stale.is_likely,
        )
