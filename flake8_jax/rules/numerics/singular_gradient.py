"""JAX602: a gradient is taken where a norm, a root or an arc function has none."""

from functools import partial

import libcst as cst

from flake8_jax.fixes import numerics
from flake8_jax.model.frames import Call, Operation, Step
from flake8_jax.queries import origins
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import is_test
from flake8_jax.queries.numerics import formulas, gradients, singular_points
from flake8_jax.queries.numerics.singular_points import Form, SingularPoint
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule

_OUTERMOST = ("arccos", "arcsin", "divide", "multiply", "norm", "power", "sqrt", "square")
_OPERATORS = (cst.Power, cst.Divide, cst.Multiply, cst.PowerAssign, cst.DivideAssign)
# The message, and what the related place shows.
_WORDS = {
    Form.ALL_PAIRS: (
        "each point is at distance 0 from itself, where the gradient of {} is NaN, even if it is "
        "masked later. Add an epsilon to the sum of squares before the root",
        "every pair is subtracted here",
    ),
    Form.SQUARED_NORM: (
        "the gradient of {} is NaN at 0, even once it is squared. Sum the squares instead",
        "it is squared here",
    ),
    Form.GUARDED_NORM: (
        "the guard comes after {}, whose gradient is still NaN at 0. Put it inside, as in "
        "`sqrt(sum(v**2) + eps**2)`",
        "it is a guarded divisor here",
    ),
    Form.CLAMPED_ROOT: (
        "the gradient of {} is not finite at the 0 that its input is clamped to. Clamp to a small "
        "positive number",
        "it is clamped here",
    ),
    Form.CLIPPED_ARC: (
        "the gradient of {} is not finite at the -1 or 1 that its input is clipped to. Clip a "
        "little inside them",
        "it is clipped here",
    ),
}


class SingularGradient(Rule):
    code = "JAX602"

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return bool(facts[gradients.differentiated_frames])

    def finish(self) -> None:
        """Operators are not visited, so this goes through the steps of differentiated code."""
        for frame in self.facts[gradients.differentiated_frames]:
            for step in filter(_may_be_outermost, frame.steps):
                for term in origins.for_each_caller(self.facts, frame, step.node):
                    if found := singular_points.singular_point(formulas.written(term)):
                        self._report(found)

    def _report(self, found: SingularPoint) -> None:
        term, (message, shown) = found.made.term, _WORDS[found.form]
        frames = self.facts[gradients.differentiated_frames]
        if term.frame not in frames or self.facts[gradients.OffTheLoss].holds(term):
            return
        self.frame, self.context = term.frame, term.frame.context
        fix = partial(numerics.sum_squares, self.facts, found)
        self.report(
            term.node,
            message.format(f"`{term.site.brief}`"),
            fix if found.form is Form.SQUARED_NORM else "the size of the margin is yours to choose",
            related=[Stop(found.evidence.site, shown), *gradients.trail(self.facts, term.frame)],
            strict=is_test(term.frame),
        )


def _may_be_outermost(step: Step) -> bool:
    if type(step) is Call:
        return formulas.function_name(step.name) in _OUTERMOST
    return type(step) is Operation and isinstance(getattr(step.node, "operator", None), _OPERATORS)
