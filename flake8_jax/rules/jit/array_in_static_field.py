"""JAX110: an array sits in a static field, and JAX has to compare two of them."""

from functools import partial

from flake8_jax.finding import Severity
from flake8_jax.fixes import static_field
from flake8_jax.queries.pytrees.static_arrays import StaticArrays
from flake8_jax.queries.testing import tests_an_error
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule


class ArrayInStaticField(Rule):
    code = "JAX110"

    def finish(self) -> None:
        for (_, cls, field, is_scalar), call, built in self.facts[StaticArrays].clashes():
            is_expected = call.context.expects_error or tests_an_error(call.frame)
            if is_expected or field.site.node in self.reports:
                continue
            effect = "compiles again for each value" if is_scalar else "raises as it compares them"
            self.report(
                field.site,
                f"the array `{field.name}` is static in `{cls.name}`, so when two instances with "
                f"their own arrays meet ({self.line(call.site)}), JAX {effect}. Make it a leaf, or "
                "store a tuple",
                partial(static_field.unmark, self.facts, cls, field),
                related=[
                    Stop(call.site, "the instances are compared here"),
                    *[Stop(each.site, "an array is built here") for each in built],
                ],
                level=Severity.WARNING if is_scalar else None,
            )
