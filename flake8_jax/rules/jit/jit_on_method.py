"""JAX108: jit traces the `self` of a class that is not a pytree."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import static_self
from flake8_jax.library.transforms import Traces
from flake8_jax.model.classes import Class
from flake8_jax.model.signatures import declared_signature
from flake8_jax.queries.pytrees.registrations import Registrations
from flake8_jax.queries.staleness.jitted_methods import JittedMethods, jitted_method
from flake8_jax.rules.base import Calls, Rule

_HOOKS = ("tree_flatten", "_tree_flatten", "__init_subclass__")


class JitOnMethod(Rule):
    code = "JAX108"
    calls = Calls.TRANSFORMING

    def visit_Decorator(self, node: cst.Decorator | cst.Call) -> None:
        method = jitted_method(self.call(node)) if self.frame.owner else None
        if method is None or method.is_static:
            return
        row = method.jit.transform
        if row.traces is not Traces.NON_STATIC or row.label == "nn.jit":
            return
        if declared_signature(method.node).positional[0] != "self":
            return
        if not self._may_be_pytree(method.cls):
            self.report(
                node,
                f"{row.label} traces the self of `{method.name}`, but `{method.cls.name}` is not a "
                "pytree, so every call raises. Make the class a pytree, or jit a function that "
                "takes what it needs as arguments",
                partial(static_self.for_method, self.facts, method),
            )

    visit_Call = visit_Decorator

    def _may_be_pytree(self, cls: Class) -> bool:
        """Whether the class, or the subclasses that it is written for, may be registered."""
        family = self.facts[JittedMethods].family(cls)
        if any(each.is_pytree or not each.is_fully_known for each in family):
            return True
        if any(map(cls.defines, _HOOKS)):
            return True
        is_abstract = any("abstractmethod" in each.unit.words for each in cls.definitions)
        return (is_abstract and len(family) == 1) or self.facts[Registrations].may_register(cls)
