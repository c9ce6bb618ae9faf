"""JAX602: a gradient is taken where a norm, a root or an arc function has none."""

from functools import partial

import libcst as cst

from flake8_jax.dataflow.building import node_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.fixes import numerics
from flake8_jax.model.frames import Call, Frame, Operation, Step
from flake8_jax.model.values import Const
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.numerics import formulas, gradients, singular_points
from flake8_jax.queries.numerics.singular_points import Hazard, SingularPoint
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Rule

_SINGULAR = ("arccos", "arcsin", "norm", "power", "sqrt")
_OUTERMOST = (*_SINGULAR, "divide", "multiply", "square")
_HALF = Const(0.5)
_OPERATORS = (cst.Power, cst.Divide, cst.Multiply, cst.PowerAssign, cst.DivideAssign)
# The message, and what the related place shows.
_WORDS = {
    Hazard.ALL_PAIRS: (
        "each point is at distance 0 from itself, where the gradient of {} is NaN, even if it is "
        "masked later. Add an epsilon to the sum of squares before the root",
        "every pair is subtracted here",
    ),
    Hazard.SQUARED_NORM: (
        "the gradient of {} is NaN at 0, even once it is squared. Sum the squares instead",
        "it is squared here",
    ),
    Hazard.GUARDED_NORM: (
        "the guard comes after {}, whose gradient is still NaN at 0. Put it inside, as in "
        "`sqrt(sum(v**2) + eps**2)`",
        "it is a guarded divisor here",
    ),
    Hazard.CLAMPED_ROOT: (
        "the gradient of {} is not finite at the 0 that its input is clamped to. Clamp to a small "
        "positive number",
        "it is clamped here",
    ),
    Hazard.CLIPPED_ARC: (
        "the gradient of {} is not finite at the -1 or 1 that its input is clipped to. Clip a "
        "little inside them",
        "it is clipped here",
    ),
}


class SingularGradient(Rule):
    code = "JAX602"
    spares_tests = True

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        return bool(facts[gradients.differentiated_frames])

    def finish(self) -> None:
        """Operators are not visited, so this goes through the steps of differentiated code."""
        for frame in self.facts[gradients.differentiated_frames]:
            steps = filter(_may_be_outermost, frame.steps) if _reaches_a_root(frame) else ()
            for step in steps:
                node = node_of(frame, step.node)
                if node and (found := singular_points.singular_point(formulas.formula_of(node))):
                    self._report(found)

    def _report(self, found: SingularPoint) -> None:
        node, (message, shown) = found.made.node, _WORDS[found.hazard]
        if not gradients.may_reach_the_loss(self.facts, node):
            return
        self.frame, self.context = node.frame, node.frame.context
        fix = partial(numerics.sum_squares, self.facts, found)
        self.report(
            node.syntax,
            message.format(f"`{node.site.brief}`"),
            fix
            if found.hazard is Hazard.SQUARED_NORM
            else "the size of the margin is yours to choose",
            related=[Stop(found.evidence.site, shown), *gradients.trail(self.facts, node.frame)],
        )


def _may_be_outermost(step: Step) -> bool:
    if type(step) is Call:
        return formulas.function_name(step.name) in _OUTERMOST
    return type(step) is Operation and isinstance(getattr(step.node, "operator", None), _OPERATORS)


@memoised(meanwhile=False)
def _reaches_a_root(frame: Frame) -> bool:
    """Whether a frame or its callees take a norm, a root or an arc. Most do not."""
    for step in frame.steps:
        if type(step) is Call:
            is_root = formulas.function_name(step.name) in _SINGULAR
            if is_root or any(_reaches_a_root(target.frame) for target in step.targets):
                return True
        elif type(step) is Operation and frame.value(getattr(step.node, "right", None)) == _HALF:
            return True
    return False
