"""JAX703: a transform must trace a string, a function, a dtype or an object that is no pytree."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import specs, transform_calls
from flake8_jax.library.contracts import Leaves
from flake8_jax.library.names import last_part, words
from flake8_jax.model.values import External, Function, Instance, Value, is_text
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.arguments import JitArgument
from flake8_jax.queries.trails import Stop
from flake8_jax.queries.transforms import applications, leaves
from flake8_jax.queries.transforms.applications import Application
from flake8_jax.queries.transforms.leaves import BadLeaf
from flake8_jax.rules.base import Calls, FixBuilder, Rule
from flake8_jax.semantics import dtypes
from flake8_jax.semantics.equinox import is_equinox

_TURNING_JIT_OFF = words("disable_jit jax_disable_jit JAX_DISABLE_JIT")


class NonArrayArgument(Rule):
    code = "JAX703"
    no_fix = "the argument must be taken apart, which changes the function"
    calls = Calls.TRANSFORMING
    raises = True

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        """With jit turned off, a function may be given anything."""
        return all(_TURNING_JIT_OFF.isdisjoint(unit.words) for unit in facts.module.all_units())

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        for application in applications.applications(call):
            for demand in leaves.demands(application):
                leaf = leaves.untraceable_leaf(self.facts, call, demand)
                # No test could choose jit to suit such a value, as it might choose `in_axes`.
                is_traced = demand.leaves is Leaves.ARRAYS
                if leaf and (is_traced or applications.is_sure(self.facts, application)):
                    self._report(application, leaf)

    def _report(self, application: Application, leaf: BadLeaf) -> None:
        call, made, given = application.call, application.transformed, leaf.demand.argument
        name, label = application.name_of(leaf.demand.key), made.transform.label
        site = given.site or call.site
        argument = JitArgument(name, given.value, site, call, application.crossing)
        remedy, fix = self._remedy(application, argument, leaf)
        self.report(
            site,
            f"{argument.label} {'holds' if leaf.path else 'is'} {_describe(leaf.value)}, which "
            f"{label} cannot trace, so the call raises. {remedy}",
            fix,
            related=[Stop(made.site, f"{label} is applied here")],
            cause=(made.site.node, name),
        )

    def _remedy(
        self, application: Application, argument: JitArgument, leaf: BadLeaf
    ) -> tuple[str, FixBuilder | None]:
        row, twin = argument.transform, application.contract.filtering_twin
        if twin and is_equinox(argument.value):
            fix = partial(transform_calls.use_filtering_twin, self.facts, application)
            return f"Use `{twin}`", fix
        if leaf.demand.leaves is Leaves.FLOATS:
            return "Pass it in an argument that is not differentiated", None
        if leaf.demand.leaves is Leaves.MAPPED:
            fix = partial(transform_calls.mend_leaf, self.facts, application, leaf)
            return (
                "Bind it with `partial` first, or give it `None` in `in_axes`",
                fix,
            )
        if hashing.is_hashed_by_value(self.facts.program, argument.value):
            remedy = f"Name it in {row.names or row.numbers}"
        elif type(leaf.value) is Instance:
            remedy = f"Register `{leaf.value.cls.name}` as a pytree, or pass the arrays in it"
        elif is_text(leaf.value) or dtypes.is_dtype(leaf.value):
            remedy = "Leave it out, or pass it as a static argument of its own"
        else:
            remedy = "Wrap it in jax.tree_util.Partial, or make it static, and make it only once"
        return remedy, partial(specs.make_static, self.facts, argument)


def _describe(leaf: Value) -> str:
    if type(leaf) is Instance:
        return f"a plain `{leaf.cls.name}`"
    if dtypes.is_dtype(leaf):
        return "a dtype"
    if type(leaf) is External and leaf.name.endswith("()"):
        return f"an `eqx.nn.{last_part(leaf.name[:-2])}`, with a function among its leaves"
    if isinstance(leaf, Function | External) and leaf.name != "lambda":
        return f"the function `{last_part(leaf.name)}`"
    return "a string" if is_text(leaf) else hashing.describe(leaf)
