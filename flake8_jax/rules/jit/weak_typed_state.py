"""JAX112: a state starts weakly typed and comes back strongly typed, so its step compiles twice."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import strong_types
from flake8_jax.library.transforms import Traces
from flake8_jax.model.frames import Call
from flake8_jax.model.values import Array, Const, Scalar
from flake8_jax.queries.frequency import Frequency, Runs
from flake8_jax.queries.jit import carried_state
from flake8_jax.queries.jit.arguments import static_arguments, traced_arguments
from flake8_jax.queries.jit.carried_state import Carry, Leaf
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule, callee_name
from flake8_jax.semantics import dtypes


class WeakTypedState(Rule):
    code = "JAX112"
    calls = Calls.TRANSFORMING

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        if not call.compilers() or not self.facts[Frequency].minds_recompiles(self.frame):
            return
        filters = call.compilers()[0].transformed.transform.traces is Traces.ARRAYS
        for argument in static_arguments(call) if filters else traced_arguments(call):
            carry = carried_state.carry_of(self.facts, argument)
            for leaf in carry.leaves(self.facts) if carry else ():
                is_weak = (
                    isinstance(leaf.first, Array | Const | Scalar) and dtypes.of(leaf.first).weak
                )
                is_strong = type(leaf.returned) is Array and leaf.returned.dtype.weak is False
                if carry and is_weak and is_strong and self._is_made_again(carry):
                    self._report(carry, leaf)

    def _is_made_again(self, carry: Carry) -> bool:
        call = carry.argument.call
        if call.context.loop:
            return True
        is_attribute = type(carry.store.node) is cst.Attribute
        if is_attribute and self.facts[Frequency].runs(self.frame) > Runs.UNKNOWN:
            return True
        later = call.frame.steps[call.index + 1 :]
        return any(type(step) is Call and step.callee == call.callee for step in later)

    def _report(self, carry: Carry, leaf: Leaf) -> None:
        first, is_exact = carried_state.first_value(self.facts, carry, leaf.path)
        site, call = first.site, carry.argument.call
        if site.unit.module is not self.facts.module:
            site, is_exact = carry.argument.site, False
        assert type(leaf.returned) is Array
        fix = partial(strong_types.give_dtype, self.facts, first, leaf.returned)
        self.report(
            site,
            f"{carried_state.spelled(carry.argument.site.brief, leaf.path)} starts weakly typed "
            f"and comes back from `{callee_name(call)}` with a dtype, so that compiles twice. "
            "Start with an array of that dtype",
            fix if is_exact else "its first value is written elsewhere",
            related=[Stop(call.site, "the state goes through jit here")],
        )
