"""JAX102: jitted code reads an attribute that changes after it has been compiled in."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import pytree
from flake8_jax.model.classes import Class
from flake8_jax.model.values import Function, Instance, Method, Transformed, Value, unwrap
from flake8_jax.queries.classes.jitted_methods import JittedMethods, Stale, jitted_method
from flake8_jax.rules.base import Calls, FixBuilder, Rule
from flake8_jax.source.piece import Site


class StaleSelf(Rule):
    code = "JAX102"
    calls = Calls.TRANSFORMING

    def visit_Decorator(self, node: cst.Decorator | cst.Call) -> None:
        jit = self.call(node).result
        if type(jit) is not Transformed or jit.site.node is not node or not jit.transform.compiles:
            return
        state = self.facts[JittedMethods]
        if self.frame.owner:
            method = jitted_method(self.call(node))
            if method and method.is_static and (stale := state.stale(jit, method.cls)):
                fix = partial(pytree.register, self.facts, method)
                self._report(jit.site, method.name, stale, "with static self, ", fix)
        elif cls := self._class_held_by(jit):
            is_lasting = self.frame.function is None or state.is_kept(jit)
            stale = state.stale(jit, cls)
            if stale and (is_lasting or self._changes_while_in_use(stale)):
                name = getattr(unwrap(jit), "name", "lambda")
                self._report(jit.site, name, stale, "")

    visit_Call = visit_Decorator

    def visit_ClassDef(self, node: cst.ClassDef) -> None:
        """This class changes what a jitted method that it inherits from another file reads."""
        cls = self.value(node.name)
        for method in self.facts[JittedMethods].imported_methods(cls) if type(cls) is Class else ():
            stale = self.facts[JittedMethods].stale(method.jit, method.cls)
            if stale and stale.change.frame.unit.module is self.facts.module:
                self._report(stale.change.site, method.name, stale, "with static self, ")

    def _class_held_by(self, jit: Transformed) -> Class | None:
        """The class of the object that a jitted bound method or closure holds on to."""
        if jit.transform.lifts_modules or self.context.staged:
            return None
        inner: Value = jit
        while type(inner) is not Method and hasattr(inner, "function"):
            inner = inner.function
        if type(inner) is Method and type(inner.receiver) is Instance:
            cls = inner.receiver.cls
            return None if jit.transform.keeps_methods and cls.is_pytree else cls
        return inner.closure.method_of if type(inner) is Function else None

    def _changes_while_in_use(self, stale: Stale) -> bool:
        """Whether a jit made before a loop sees a change made in that loop."""
        changer, maker = stale.change.frame.function, self.frame.function
        is_here = changer is not None and maker is not None and changer.node is maker.node
        return is_here and stale.change.context.loop is not None and self.context.loop is None

    def _report(
        self, at: Site, name: str, stale: Stale, cause: str, fix: FixBuilder | None = None
    ) -> None:
        changer = stale.change.frame.function
        reader = "this lambda" if name == "lambda" else f"`{name}`"
        who = f"`{changer.name}` changes" if changer else "is changed"
        self.report(
            at,
            f"{reader} reads `{stale.read.site.brief}`, which {who} "
            f"({self.line(stale.change.site)}); {cause}jit keeps the first value. "
            "Pass it as an argument",
            fix,
        )
