"""JAX113: JAX rebuilds a pytree through a constructor that works on its leaves."""

from functools import partial

import libcst as cst

from flake8_jax.finding import Severity
from flake8_jax.fixes import unflattening
from flake8_jax.model.classes import Class
from flake8_jax.queries.pytrees.rebuilding import Fault, Rebuilding
from flake8_jax.queries.pytrees.registrations import Registrations
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule

_EFFECTS = {
    Fault.REFUSES: "with the fields as keywords, but it takes no `{leaf}`, so that raises",
    Fault.COMPUTES: "so `{leaf}` is computed again from its own value, in gradients too",
    Fault.NEEDS_NUMBERS: "so this needs the numbers in `{leaf}`, and raises under jit",
    Fault.CONVERTS: "so this raises when `{leaf}` is a placeholder, as {giver}",
    Fault.MEASURES: "so this raises when `{leaf}` is a placeholder, as {giver}",
}
_WITH_UNFLATTEN = "Unflatten with `object.__new__`, and set the attributes there"
_WITH_FIELDS = "Do this work in a classmethod, and let the constructor only store the fields"


class InitOnUnflatten(Rule):
    code = "JAX113"

    def visit_ClassDef(self, node: cst.ClassDef) -> None:
        cls = self.value(node.name)
        if type(cls) is not Class or not cls.is_pytree:
            return
        rerun = self.facts[Rebuilding].of(cls)
        if rerun is None:
            return
        fault, related = rerun.fault, [Stop(self.site(node.name), "this class is a pytree")]
        giver = self.facts[Rebuilding].given_placeholders(cls) if fault is Fault.CONVERTS else None
        related += [Stop(giver.site, "its leaves are placeholders here")] if giver else []
        effect = _EFFECTS[fault].format(
            leaf=rerun.leaf,
            giver=f"it is at {self.line(giver.site)}" if giver else "`tree.map` may make it",
        )
        remedy = _WITH_UNFLATTEN if self.facts[Registrations].flattening(cls) else _WITH_FIELDS
        self.report(
            rerun.site,
            f"JAX calls `{rerun.constructor}` each time it rebuilds a `{cls.name}`, {effect}. "
            f"{remedy}",
            partial(unflattening.skip_constructor, self.facts, cls),
            related=related,
            level=Severity.ERROR if fault is Fault.REFUSES else None,
            strict=fault >= Fault.CONVERTS and giver is None,
        )
