"""JAX103: a static argument cannot be hashed."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import hashable
from flake8_jax.library.objects import Hashing
from flake8_jax.model.values import Array, Container, Tree, Value
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.arguments import JitArgument, static_arguments
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule

_HASHABLE_TWINS = {"list": "a tuple", "set": "a frozenset"}


class UnhashableStatic(Rule):
    code = "JAX103"
    calls = Calls.TRANSFORMING
    raises = True

    def visit_Call(self, node: cst.Call) -> None:
        for static in static_arguments(self.call(node)):
            self._check(static)

    def _check(self, static: JitArgument) -> None:
        for part in hashing.hashed_parts(self.facts.program, static.value, static.transform):
            if hashing.hashing_of(part.value) is Hashing.UNHASHABLE:
                verb = "is" if part.value is static.value else "holds"
                message = (
                    f"{static.label} {verb} {hashing.describe(part.value)}, which cannot be "
                    f"hashed, so the call raises. {_remedy(static, part.value)}"
                    + (" in its place" if type(part.value) is Container and verb == "holds" else "")
                )
                jit = static.crossing.transformed
                self.report(
                    static.site,
                    message,
                    partial(hashable.convert, self.facts, static),
                    related=[Stop(jit.site, "it is made static here")],
                )
                return


def _remedy(static: JitArgument, value: Value) -> str:
    if isinstance(value, Array | Tree) or hashing.describe(value) == "a `TrainState`":
        row, jit = static.transform, static.crossing.transformed
        option = row.names if row.names and not jit.option(row.numbers) else row.numbers
        remedy = f"Take it out of {option}"
        if value is not static.value:
            return "Pass that as an argument of its own, which is not static"
        if type(value) is Array and value.dtype.kind not in ("key", "float"):
            remedy += ", or pass Python numbers if it sets a shape"
        return remedy
    if type(value) is Container:
        return f"Pass {_HASHABLE_TWINS.get(value.kind, 'a NamedTuple or a frozen dataclass')}"
    return "Use a NamedTuple or a frozen dataclass"
