"""The least and the greatest that a value can be, as far as its own formula shows."""

import math
from typing import NamedTuple

from flake8_jax.dataflow.nodes import Node
from flake8_jax.limits import MAX_FORMULA_DEPTH
from flake8_jax.queries.numerics import formulas
from flake8_jax.queries.numerics.formulas import Formula

SETTING = 1e-3  # stands for a number that the code does not state, such as `eps`


class Interval(NamedTuple):
    low: float = -math.inf
    high: float = math.inf

    def holds(self, number: float) -> bool:
        return self.low <= number <= self.high


_POSITIVE = Interval(1e-30)
_OF_FUNCTIONS = {
    **dict.fromkeys(("abs", "norm", "relu", "std", "var"), Interval(0)),
    **dict.fromkeys(("exp", "softplus", "cosh"), _POSITIVE),
    **dict.fromkeys(("sigmoid", "softmax"), Interval(0, 1)),  # float32 rounds to both ends
    **dict.fromkeys(("sin", "cos", "tanh"), Interval(-1, 1)),
}


def interval_of(node: Node | None, depth: int = MAX_FORMULA_DEPTH) -> Interval:
    """Bounds for every element of a value."""
    if node is None or not depth:
        return Interval()
    if (number := formulas.number(node)) is not None:
        return Interval(number, number)
    made = formulas.formula_of(node)
    if made.name in _OF_FUNCTIONS:
        return _OF_FUNCTIONS[made.name]
    if power := formulas.power_of(made):
        return _of_power(interval_of(power[0], depth - 1), power[1])
    if inner := formulas.rearranged(node):
        return interval_of(inner, depth - 1)
    if made.name == "where":  # as in `where(x > 0, x, 1)`, which is how a value is kept positive
        fillers = [formulas.number(made.operand(position)) for position in (1, 2)]
        return _POSITIVE if any(each and each > 0 for each in fillers) else Interval()
    if made.name in ("multiply", "divide"):
        are_positive = all(interval_of(made.operand(i), depth - 1).low > 0 for i in (0, 1))
        return _POSITIVE if are_positive else Interval()
    if made.name in ("add", "maximum", "minimum", "clip"):
        return _of_several(made, depth - 1)
    if made.name in ("sum", "mean"):
        each = interval_of(made.operand(), depth - 1)
        if made.name == "mean":
            return each
        return Interval(each.low) if each.low >= 0 else Interval()
    return Interval()


def _of_power(base: Interval, exponent: float) -> Interval:
    if 0 < exponent < 1:
        return Interval(max(base.low, 0) ** exponent)
    if base.low > 0:
        return _POSITIVE
    return Interval(0) if exponent % 2 == 0 else Interval()


def _of_several(made: Formula, depth: int) -> Interval:
    def part(node: Node | None) -> Interval:
        is_unstated = node and formulas.is_setting(node) and not formulas.formula_of(node).name
        return Interval(SETTING) if is_unstated else interval_of(node, depth)

    first = part(made.operand())
    if made.name == "clip":
        lower = part(made.operand(1, "min", "a_min"))
        upper = part(made.operand(2, "max", "a_max"))
        return Interval(max(first.low, lower.low), min(first.high, upper.high))
    second = part(made.operand(1))
    if made.name == "add":
        return Interval(first.low + second.low, first.high + second.high)
    pick = max if made.name == "maximum" else min
    return Interval(pick(first.low, second.low), pick(first.high, second.high))
