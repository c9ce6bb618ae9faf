"""JAX110: an array sits in a static field, and JAX has to compare two of them."""

from functools import partial

from flake8_jax.finding import Severity
from flake8_jax.fixes import static_field
from flake8_jax.queries.classes.static_arrays import clashes
from flake8_jax.queries.frequency import tests_an_error
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule


class ArrayInStaticField(Rule):
    code = "JAX110"

    def finish(self) -> None:
        for field, instance, is_scalar, call, origins in clashes(self.facts):
            is_ours = field.site.unit.module is self.facts.module
            site = field.site
            is_expected = call.context.expects_error or tests_an_error(call.frame)
            if site.node in self.reports or is_expected:
                continue
            effect = "compiles again for each value" if is_scalar else "raises as it compares them"
            self.report(
                site,
                f"the array `{field.name}` is static in `{instance.cls.name}`, so when two "
                f"instances with their own arrays meet ({self.line(call.site)}), JAX {effect}. "
                "Make it a leaf, or store a tuple",
                partial(static_field.unmark, self.facts, instance.cls, field)
                if is_ours
                else "the class is in another file",
                related=[
                    Stop(field.site, "made static here"),
                    *[Stop(each.site, "an array is built here") for each in origins],
                    Stop(call.site, "the instances are compared here"),
                ],
                level=Severity.WARNING if is_scalar else None,
                strict=is_scalar and not is_ours,
            )
