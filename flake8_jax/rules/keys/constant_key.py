"""JAX403: a key is made from a constant seed where new numbers were wanted."""

from flake8_jax.library.randomness import SEEDERS
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.keys import constants
from flake8_jax.queries.keys.key_uses import KeyUse, KeyUses
from flake8_jax.queries.keys.repeats import label_of, site_of
from flake8_jax.queries.testing import is_test
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule


class ConstantKey(Rule):
    code = "JAX403"
    no_fix = "where the key should be made, or passed in from, is a matter of design"

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return not SEEDERS.isdisjoint(facts.program.library_calls)

    def finish(self) -> None:
        key_uses = self.facts[KeyUses]
        for frame in (each for each in key_uses.frames() if not is_test(each)):
            uses = key_uses.of(frame)
            given = constants.given_key(frame, uses)
            for use in constants.constant_draws(uses) if given else ():
                assert given and given.variable
                name = given.variable.name
                self._report(
                    use,
                    f"is drawn from although the function is given `{name}`, so "
                    f"these numbers ignore the caller's seed. Split `{name}` instead",
                )
            for repeat in constants.reseeded(uses) if self.facts.settings.strict else ():
                loop = site_of(repeat.loops[0])
                self._report(
                    repeat.branch.use,
                    f"is the same key on every pass of {label_of(repeat.loops[0]) or 'the loop'} "
                    f"({self.line(loop)}), so each pass draws the same numbers. "
                    "Make it once outside and split it, or fold the step into it",
                    Stop(loop, "this runs it again"),
                )

    def _report(self, use: KeyUse, clause: str, loop: Stop | None = None) -> None:
        seeder = use.lineage.root
        self.frame, self.context = seeder.frame, seeder.step.context
        related = [Stop(use.node.site, "it is drawn from here"), *filter(None, [loop])]
        self.report(
            seeder.site, f"`{seeder.site.brief}` {clause}", related=related, strict=bool(loop)
        )
