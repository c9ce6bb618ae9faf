"""JAX601: `where` hides a singular value, but not its gradient."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import numerics
from flake8_jax.library.names import words
from flake8_jax.queries import origins
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.numerics import formulas, gradients, masking
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule, callee_name

_SELECTIONS = words("jax.numpy.where jax.lax.select")


class WhereNanGradient(Rule):
    code = "JAX601"
    spares_tests = True
    calls = Calls.TRACED

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        is_used = not _SELECTIONS.isdisjoint(facts.program.library_calls)
        return is_used and bool(facts[gradients.differentiated_frames])

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        if (
            call.name not in _SELECTIONS
            or self.frame not in self.facts[gradients.differentiated_frames]
        ):
            return
        where = formulas.written(origins.term_of(self.facts, self.frame, node))
        found = masking.singularities(where)
        if found and not self.facts[gradients.OffTheLoss].holds(where.term):
            what, operand = found[0].what, found[0].operand.site
            name, is_apart = operand.brief, node not in operand.ancestors()
            related = [Stop(operand, f"the {what} is here")] if is_apart else []
            self.report(
                node,
                f"`{callee_name(call)}` hides the {what} {'by' if what == 'division' else 'of'} "
                f"`{name}` where it is not finite, but the gradient there is still NaN. Replace "
                f"`{name}` in it with a second `where` that gives 1 there",
                partial(numerics.mask_operands, self.facts, where, found),
                related=[*related, *gradients.trail(self.facts, self.frame)],
            )
