"""JAX403: a key is made from a constant seed where new numbers were wanted."""

import libcst as cst

from flake8_jax.library.randomness import SEEDERS
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import is_test
from flake8_jax.queries.keys.constants import ConstantKeys
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule


class ConstantKey(Rule):
    code = "JAX403"
    no_fix = "where the key should be made, or passed in from, is a matter of design"

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return not SEEDERS.isdisjoint(facts.program.library_calls)

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        if call.name not in SEEDERS or is_test(self.frame):
            return
        constants = self.facts[ConstantKeys]
        if not (draws := constants.draws(call)):
            return
        key, drawn = f"`{call.site.brief}`", Stop(draws[0].site, "it is drawn from here")
        if repetition := constants.repetition(call, draws):
            self.report(
                node,
                f"{key} is the same key on every pass of {repetition.label} "
                f"({self.line(repetition.site)}), so each pass draws the same numbers. "
                "Make it once outside and split it, or fold the step into it",
                related=[drawn, Stop(repetition.site, "this runs it again")],
            )
        elif name := constants.displaced(call):
            self.report(
                node,
                f"{key} takes the place of the `{name}` that the function was given, so its "
                f"numbers are the same whatever the caller's seed. Split `{name}` instead",
                related=[drawn],
            )
