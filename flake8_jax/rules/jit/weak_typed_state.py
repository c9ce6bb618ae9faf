"""JAX112: a state starts weakly typed and comes back strongly typed, so its step compiles twice."""

from functools import partial

import libcst as cst

from flake8_jax.dataflow.nodes import Key
from flake8_jax.fixes import strong_types
from flake8_jax.model.values import Array, Const, Scalar
from flake8_jax.queries import frequency
from flake8_jax.queries.jit import carried_state
from flake8_jax.queries.jit.arguments import JitArgument, array_arguments
from flake8_jax.queries.jit.carried_state import Carry
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule, callee_name
from flake8_jax.semantics import dtypes


class WeakTypedState(Rule):
    code = "JAX112"
    calls = Calls.TRANSFORMING

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        if not call.compilers() or not frequency.minds_recompiles(self.frame):
            return
        for argument in array_arguments(call):
            carry = carried_state.carry_of(argument)
            for path, first, returned in carry.leaves(self.facts.program) if carry else ():
                is_weak = isinstance(first, Array | Const | Scalar) and dtypes.of(first).weak
                if carry and is_weak and type(returned) is Array and returned.dtype.weak is False:
                    self._report(argument, carry, path, returned)

    def _report(
        self, argument: JitArgument, carry: Carry, path: tuple[Key, ...], returned: Array
    ) -> None:
        first, is_exact = carry.first_written(path)
        site, call = first.site, argument.call
        if site.unit.module is not argument.site.unit.module:
            site, is_exact = argument.site, False
        fix = partial(strong_types.give_dtype, self.facts, first, returned)
        self.report(
            site,
            f"{carried_state.spelled(argument.site.brief, path)} starts weakly typed and comes "
            f"back from `{callee_name(call)}` with a dtype, so that compiles twice. "
            "Start with an array of that dtype",
            fix if is_exact else "its first value is written elsewhere",
            related=[Stop(call.site, "the state goes through jit here")],
        )
