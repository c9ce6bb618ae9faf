"""A `where` whose branch is singular at the very inputs that its test keeps out.

The test and the branch are computed, as formulas of the value that the test looks at, at the edge
of the test and at 0. In `where(r < 1, sqrt(1 - r**2), 0)`, r = 1 fails the test and roots a zero.
A number that the value cannot be, as 0 for `x**2 + eps`, is not tried.
"""

import math
import operator
from collections.abc import Callable, Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.library import arrays, numerics
from flake8_jax.limits import MAX_FORMULA_DEPTH
from flake8_jax.queries.numerics import formulas
from flake8_jax.queries.numerics.formulas import (
    Formula,
    carries_gradient,
    formula,
    formula_of,
    is_setting,
    number,
)
from flake8_jax.queries.numerics.intervals import SETTING, interval_of

_COMPARISONS: dict[str, Callable[..., float]] = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "less": operator.lt,
    "less_equal": operator.le,
    "isclose": operator.eq,
}
_FUNCTIONS: dict[str, Callable[..., float]] = {
    **_COMPARISONS,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": math.pow,
    "negative": operator.neg,
    "logical_not": operator.not_,
    "abs": abs,
    "square": lambda x: x * x,
    "maximum": max,
    "minimum": min,
    **{name: getattr(math, name) for name in ("sqrt", "exp", "expm1", "sin", "cos", "tanh")},
}
_SCALING = ("multiply", "divide", "matmul", "dot", "einsum")
_ELEMENTWISE = arrays.ELEMENTWISE.union(_FUNCTIONS, numerics.LOGARITHMS, ("rsqrt", "reciprocal"))
_ELEMENTWISE -= {"softmax", "log_softmax"}
_STEP = 1e-12  # past an edge: far less than any epsilon that guards float32
_STEP_FROM_ZERO = 1e-50  # there, any epsilon that float32 can hold is a guard


class Singularity(NamedTuple):
    what: str  # "square root", "log", "power" or "division"
    made: Formula
    operand: Node
    is_else: bool
    is_elementwise: bool  # no sum or product on the way to the `where` mixes its elements


class _Point:
    """A number for the subject of a test, and so for the formulas that depend on it alone."""

    def __init__(self, subject: Node, at: float, bound: Node | None, limit: float) -> None:
        self.subject = subject
        self._known = [(subject, at), *([(bound, limit)] if bound else [])]
        self.reads = 0  # of the subject

    def value(self, node: Node | None, depth: int = MAX_FORMULA_DEPTH) -> float | None:
        if node is None or not depth:
            return None
        node = _unshaped(node)
        for known, value in self._known:
            if origins.same(node, known):
                self.reads += known is self.subject
                return value
        made = formula_of(node)
        if (constant := number(node)) is not None:
            return constant
        if not made.name and is_setting(node):
            self._known.append((node, SETTING * math.sqrt(len(self._known) + 1)))
            return self._known[-1][1]
        return _apply(made.name, [self.value(each, depth - 1) for each in made.operands])


def _apply(name: str, values: list[float | None]) -> float | None:
    if name in ("logical_and", "logical_or"):
        decisive = name == "logical_or"
        is_decided = any(each is not None and bool(each) == decisive for each in values)
        return decisive if is_decided else None if None in values else not decisive
    if name not in _FUNCTIONS or None in values:
        return None
    try:
        return _FUNCTIONS[name](*values)
    except (ArithmeticError, TypeError, ValueError):
        return None


def _unshaped(node: Node) -> Node:
    """The `x` of `x[:, None]` or `x.reshape(...)`, which holds every element of it."""
    made = formula_of(node)
    node, inner = made.node, made.operand() if made.name in numerics.RESHAPING else None
    if node.op is Op.INDEX and type(node.syntax) is cst.Subscript:
        indices = [each for each in node.inputs[1:] if type(each.syntax) is not cst.Ellipsis]
        inner = node.inputs[0] if indices and all(map(formulas.is_new_axis, indices)) else None
    return _unshaped(inner) if inner else node


def singularities(where: Formula) -> list[Singularity]:
    """Each operation in a branch whose derivative is not finite where the branch is not chosen."""
    test = where.operand(0, "condition", "pred")
    branches = (where.operand(1, "x", "on_true"), where.operand(2, "y", "on_false"))
    found: dict[tuple[Node, bool], Singularity] = {}
    for is_else, branch in enumerate(branches):
        risky = list(_risky(branch, bool(is_else))) if test and branch else []
        for point in _points(test) if test and risky else ():
            chosen = point.value(test)
            if chosen is not None and bool(chosen) == bool(is_else):
                failing = [each for each, exponent in risky if _fails(each, exponent, point)]
                found |= {(each.made.node, each.is_elementwise): each for each in failing}
    return list(found.values())


def _points(test: Node, depth: int = MAX_FORMULA_DEPTH) -> Iterator[_Point]:
    made = formula_of(_unshaped(test))
    if made.name.startswith("logical_") and depth:
        for part in made.operands:
            yield from _points(part, depth - 1)
    elif made.name not in _COMPARISONS:
        yield _Point(made.node, 0, None, 0)
    for left, right in made.pairs() if made.name in _COMPARISONS else ():
        for side, bound in ((left, right), (right, left)):
            if number(side) is None:
                yield from _points_around(_unshaped(side), bound, made.name)


def _points_around(side: Node, bound: Node, comparison: str) -> Iterator[_Point]:
    stated = number(bound)
    limit = SETTING if stated is None else stated
    step = _STEP * abs(limit) or _STEP_FROM_ZERO
    edges = [limit, limit - step, limit + step]
    is_threshold = stated is not None or (
        is_setting(bound) and comparison.startswith(("greater", "less"))
    )
    size, unstated = formula(side, "abs"), _unshaped(bound) if stated is None else None
    for subject in filter(None, [side, size and size.operand()]):
        possible = interval_of(_unshaped(subject))
        for at in filter(possible.holds, [*edges, 0.0] if is_threshold else edges):
            yield _Point(_unshaped(subject), at, unstated, limit)


def _risky(branch: Node, is_else: bool) -> Iterator[tuple[Singularity, float]]:
    """The roots, logs, powers and divisions that a gradient meets, each with its exponent."""
    # Each value, whether an active one multiplies it on the way, whether its elements stay apart.
    queue, seen = [(branch, False, True, 0)], set()
    for node, is_scaled, is_elementwise, depth in queue:
        made = formula_of(node)
        if (made.node, is_scaled, is_elementwise) in seen or depth == MAX_FORMULA_DEPTH:
            continue
        seen.add((made.node, is_scaled, is_elementwise))
        if made.name in ("where", "stop_gradient", "nan_to_num") or _has_own_derivative(made.node):
            continue
        if found := _singular_part(made, is_scaled):
            what, operand, exponent = found
            yield Singularity(what, made, operand, is_else, is_elementwise), exponent
        for part in made.operands if made.name else filter(None, [formulas.rearranged(node)]):
            others = (each for each in made.operands if each is not part)
            scales = made.name in _SCALING and any(map(carries_gradient, others))
            stays_apart = is_elementwise and made.name in _ELEMENTWISE
            queue.append((part, is_scaled or scales, stays_apart, depth + 1))


def _has_own_derivative(node: Node) -> bool:
    """Whether it is computed inside a `custom_jvp` or `custom_vjp`, whose rule runs instead."""
    functions = (target.frame.function for call in node.via for target in call.targets)
    return any(each and each.has_own_derivative for each in functions)


def _singular_part(made: Formula, is_scaled: bool) -> tuple[str, Node, float] | None:
    """What the operation is, its operand, and the power of that which it behaves like."""
    operand, exponent, what = made.operand(), -1.0, "log"
    if made.name == "divide":
        is_scaled = is_scaled or carries_gradient(operand)
        operand, what = made.operand(1), "division"
    elif power := formulas.power_of(made):
        exponent, what = power[1], "square root" if "sqrt" in made.name else "power"
    elif made.name not in numerics.LOGARITHMS:
        return None
    is_smooth = exponent >= 0 and exponent % 1 == 0
    matters = operand and not is_smooth and (is_scaled or carries_gradient(operand))
    return (what, operand, exponent) if operand and matters else None


def _fails(found: Singularity, exponent: float, point: _Point) -> bool:
    point.reads = 0
    value = point.value(found.operand)
    if value is None or not point.reads:
        return False
    if value == 0:
        # For a constant operand only the result matters, and a root of 0 is finite.
        return exponent < 0 or (exponent < 1 and carries_gradient(found.operand))
    return value < 0 and exponent % 1 != 0
