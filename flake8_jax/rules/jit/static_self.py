"""JAX101: `self` is a static argument."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import pytree
from flake8_jax.library.objects import Hashing
from flake8_jax.library.transforms import Traces
from flake8_jax.queries.classes.attribute_changes import AttributeChanges
from flake8_jax.queries.classes.jitted_methods import JittedMethod, JittedMethods, jitted_method
from flake8_jax.queries.jit import hashing
from flake8_jax.rules.base import Calls, Rule

_REMEDY = "Make the class a pytree, or jit a function that takes what it needs as arguments"


class StaticSelf(Rule):
    code = "JAX101"
    calls = Calls.TRANSFORMING

    def visit_Decorator(self, node: cst.Decorator | cst.Call) -> None:
        method = jitted_method(self.call(node)) if self.frame.owner else None
        if method is None or not method.is_static or method.jit.transform.traces is Traces.ARRAYS:
            return
        if method.jit.transform.label == "nn.jit":
            return
        if self.facts[JittedMethods].stale(method.jit, method.cls):
            return  # JAX102 says more
        if harm := self._harm(method):
            message = f"`{method.name}` makes self static, {harm}. {_REMEDY}"
            self.report(node, message, partial(pytree.register, self.facts, method))

    visit_Call = visit_Decorator

    def _harm(self, method: JittedMethod) -> str | None:
        cls, state = method.cls, self.facts[JittedMethods]
        if field := state.unhashable_field(cls):
            held = hashing.describe(field[1])
            return (
                f"but `self.{field[0]}` holds {held}, which cannot be hashed, so every call raises"
            )
        if cls.traits.hashing not in (Hashing.IDENTITY, Hashing.UNHASHABLE):
            return None
        subclasses = self.facts[AttributeChanges].subclasses(cls)
        if subclasses and all(each.traits.hashing is not cls.traits.hashing for each in subclasses):
            return None  # a mixin of classes that hash in their own way
        if cls.traits.hashing is Hashing.UNHASHABLE:
            return f"but a `{cls.name}` cannot be hashed, so every call raises"
        arrays = ", ".join(f"`self.{name}`" for name in state.arrays_read(method)[:3])
        ignored = f"later changes to {arrays}" if arrays else "later changes to it"
        return f"so jit compiles again for each `{cls.name}`, keeps it alive and ignores {ignored}"
