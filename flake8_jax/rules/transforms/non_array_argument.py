"""JAX703: jit is asked to trace a string, a function or an object that is no pytree."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import specs
from flake8_jax.model.values import Function, Instance, Value, is_text
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import hashing, leaves
from flake8_jax.queries.jit.arguments import JitArgument, traced_arguments
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule


class NonArrayArgument(Rule):
    code = "JAX703"
    calls = Calls.TRANSFORMING
    raises = True

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return "disable_jit" not in facts.module.text

    def visit_Call(self, node: cst.Call) -> None:
        for argument in traced_arguments(self.call(node)):
            jit = argument.crossing.transformed
            # A wrapper of the user's own may filter its arguments.
            if jit.transform.checks_spec and (
                leaf := leaves.untraceable_leaf(self.facts, argument)
            ):
                verb = "is" if leaf is argument.value else "holds"
                self.report(
                    argument.site,
                    f"{argument.label} {verb} {_describe(leaf)}, which {jit.transform.label} "
                    f"cannot trace, so the call raises. {self._remedy(argument, leaf)}",
                    partial(specs.make_static, self.facts, argument),
                    related=[Stop(jit.site, f"{jit.transform.label} is applied here")],
                    cause=(jit.site.node, argument.name),
                )

    def _remedy(self, argument: JitArgument, leaf: Value) -> str:
        row = argument.transform
        if hashing.is_hashed_by_value(self.facts.program, argument.value):
            return f"Name it in {row.names or row.numbers}"
        if type(leaf) is Instance:
            return f"Register `{leaf.cls.name}` as a pytree, or pass the arrays that it holds"
        if is_text(leaf):
            return "Leave the string out, or pass it as a static argument of its own"
        return "Wrap it in jax.tree_util.Partial, or make it static, and make it only once"


def _describe(leaf: Value) -> str:
    if type(leaf) is Instance:
        return f"a plain `{leaf.cls.name}`"
    if type(leaf) is Function and leaf.name != "lambda":
        return f"the function `{leaf.name}`"
    return "a string" if is_text(leaf) else hashing.describe(leaf)
