"""JAX101: `self` is a static argument."""

from functools import partial

import libcst as cst

from flake8_jax.finding import Severity
from flake8_jax.fixes import static_self
from flake8_jax.model.classes import Class
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.staleness.jitted_methods import JittedMethod
from flake8_jax.queries.staleness.static_self import Harm, StaticSelves
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule

_REMEDY = "Jit a function that takes what it needs as arguments, or make the class a pytree"


class StaticSelf(Rule):
    code = "JAX101"

    def visit_ClassDef(self, node: cst.ClassDef) -> None:
        cls, selves = self.value(node.name), self.facts[StaticSelves]
        methods = selves.methods(cls) if type(cls) is Class else []
        harm = selves.harm(methods[0].cls) if methods else None
        if harm is None:
            return
        rest = [method for method in methods if not self._report_evidence(method, harm)]
        if rest:
            others = [Stop(each.jit.site, f"`{each.name}` does the same") for each in rest[1:]]
            self.report(
                rest[0].jit.site,
                self._cost(rest[0], len(others)),
                partial(static_self.for_class, self.facts, rest),
                related=others,
                strict=selves.follows_its_base(rest[0].cls),
            )
        for method in rest[1:] if self.facts.settings.strict else ():
            fix = partial(static_self.for_method, self.facts, method)
            self.report(method.jit.site, self._cost(method, 0), fix, strict=True)

    def _report_evidence(self, method: JittedMethod, harm: Harm) -> bool:
        name, related, level = method.cls.name, [], Severity.ERROR
        if harm.attribute:
            held = hashing.describe(harm.attribute[1])
            effect = (
                f"but `self.{harm.attribute[0]}` holds {held}, which cannot be hashed, so every "
                "call raises"
            )
        elif harm.raises:
            effect = f"but a `{name}` cannot be hashed, so every call raises"
        elif built := self.facts[StaticSelves].built_in_a_loop(method):
            effect = (
                f"so it compiles again for each `{name}` that a loop builds ({self.line(built)})"
            )
            related, level = [Stop(built, "built here, again and again")], Severity.WARNING
        else:
            return False
        message = f"`{method.name}` makes self static, {effect}. {_REMEDY}"
        fix = partial(static_self.for_method, self.facts, method)
        self.report(method.jit.site, message, fix, related=related, level=level)
        return True

    def _cost(self, method: JittedMethod, others: int) -> str:
        who = f"`{method.name}` makes"
        if others:
            who = f"`{method.name}` and {others} other method{'s' * (others > 1)} make"
        arrays = self.facts[StaticSelves].arrays_read(method)[:3]
        changed = ", ".join(f"`self.{name}`" for name in arrays) or "it"
        return (
            f"{who} self static, so jit compiles again for each `{method.cls.name}`, keeps it "
            f"alive and ignores later changes to {changed}. {_REMEDY}"
        )
