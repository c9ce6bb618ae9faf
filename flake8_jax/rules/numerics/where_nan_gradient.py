"""JAX601: `where` hides a singular value, but not its gradient."""

from functools import partial

import libcst as cst

from flake8_jax.dataflow.building import node_of
from flake8_jax.fixes import numerics
from flake8_jax.library.numerics import SELECTIONS
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.numerics import formulas, gradients, masking
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule, callee_name


class WhereNanGradient(Rule):
    code = "JAX601"
    spares_tests = True
    calls = Calls.TRACED
    callees = frozenset(SELECTIONS)

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        is_used = not SELECTIONS.isdisjoint(facts.program.library_calls)
        return is_used and bool(facts[gradients.differentiated_frames])

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        is_differentiated = self.frame in self.facts[gradients.differentiated_frames]
        made = node_of(self.frame, node) if is_differentiated else None
        if made is None:
            return
        where = formulas.formula_of(made)
        found = masking.singularities(where)
        if found and gradients.may_reach_the_loss(self.facts, made):
            what, singular = found[0].what, found[0].made.node.site
            name = formulas.spelled(found[0].operand, found[0].made)
            related = (
                [] if node in singular.ancestors() else [Stop(singular, f"the {what} is here")]
            )
            self.report(
                node,
                f"`{callee_name(call)}` hides the {what} {'by' if what == 'division' else 'of'} "
                f"`{name}` where it is not finite, but the gradient there is still NaN. Replace "
                f"`{name}` in it with a second `where` that gives 1 there",
                partial(numerics.mask_operands, self.facts, where, found),
                related=[*related, *gradients.trail(self.facts, self.frame)],
            )
