"""A `where` whose branch is singular at the very inputs that its test keeps out."""

import operator
from collections.abc import Iterator
from typing import NamedTuple

from flake8_jax.library.numerics import LOGARITHMS
from flake8_jax.limits import MAX_FORMULA_DEPTH
from flake8_jax.queries.numerics import formulas
from flake8_jax.queries.numerics.formulas import Formula, formula, is_same, is_setting, number
from flake8_jax.queries.numerics.gradients import carries_gradient
from flake8_jax.queries.origins import Term

_COMPARISONS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "less": operator.lt,
    "less_equal": operator.le,
}
_SCALING = ("multiply", "divide", "matmul", "dot", "einsum")
_TINY, _HUGE = 1e-30, 1e30


class Excluded(NamedTuple):
    """The values of `subject` that a branch is not chosen for."""

    subject: Term
    zero: bool
    negative: bool = False
    positive: bool = False


class Singularity(NamedTuple):
    what: str  # "square root", "log", "power" or "division"
    operand: Term
    subject: Term  # what the test looks at
    is_else: bool


def singularities(where: Formula) -> list[Singularity]:
    test = where.operand(0)
    branches = (where.operand(1, "x", "on_true"), where.operand(2, "y", "on_false"))
    found = {}
    for is_else, branch in enumerate(branches):
        for excluded in _excluded(test, holds=not is_else) if test and branch else ():
            for what, operand in _singular(branch, excluded):
                found[operand.node] = Singularity(what, operand, excluded.subject, bool(is_else))
    return list(found.values())


def _excluded(
    test: Term | None, *, holds: bool, depth: int = MAX_FORMULA_DEPTH // 2
) -> Iterator[Excluded]:
    """What is ruled out where a test holds, or where it fails."""
    if test is None or not depth:
        return
    made = formulas.written(test.origin())
    if made.name == "logical_not":
        yield from _excluded(made.operand(), holds=not holds, depth=depth - 1)
    elif made.name == ("logical_and" if holds else "logical_or"):
        yield from _excluded(made.operand(0), holds=holds, depth=depth - 1)
        yield from _excluded(made.operand(1), holds=holds, depth=depth - 1)
    elif made.name == "isclose":
        pairs = [] if holds else made.pairs()
        yield from (Excluded(a, zero=True) for a, b in pairs if number(b) == 0)
    elif made.name in _COMPARISONS:
        yield from _compared(made, holds)
    elif holds:
        yield Excluded(test, zero=True)


def _compared(made: Formula, holds: bool) -> Iterator[Excluded]:
    compare = _COMPARISONS[made.name]
    for left, right in made.pairs():
        for subject, bound in ((left, right), (right, left)):
            limit = number(bound)
            if limit is None and is_setting(bound) and made.name not in ("equal", "not_equal"):
                limit = _TINY
            if limit is None or number(subject) is not None:
                continue
            zero, negative, positive = (
                (compare(x, limit) if subject is left else compare(limit, x)) != holds
                for x in (0, -_HUGE, _HUGE)
            )
            yield Excluded(subject, zero, negative, positive)
            if (size := formula(subject, "abs")) and (inner := size.operand()):
                yield Excluded(inner, zero)


def _singular(branch: Term | None, excluded: Excluded) -> Iterator[tuple[str, Term]]:
    # Each term, whether an active value is multiplied by it before the `where`, and its depth.
    queue, seen = [(branch, False, 0)], set()
    for term, is_scaled, depth in queue:
        origin = term.origin() if term and depth < MAX_FORMULA_DEPTH else None
        if origin is None or (origin, is_scaled) in seen or is_same(origin, excluded.subject):
            continue
        seen.add((origin, is_scaled))
        made = formulas.written(origin)
        if made.name in ("where", "stop_gradient", "nan_to_num"):
            continue
        if found := _at(made, excluded, is_scaled):
            yield found
        parts = [origin.argument(each) for each in made.arguments.positional] if made.name else []
        for part in parts or [formulas.rearranged(origin)]:
            others = (each for each in parts if each is not part)
            scales = made.name in _SCALING and any(map(carries_gradient, others))
            queue.append((part, is_scaled or scales, depth + 1))


def _at(made: Formula, excluded: Excluded, is_scaled: bool) -> tuple[str, Term] | None:
    operand, exponent, what = made.operand(), -1.0, "log"
    if made.name == "divide":
        is_scaled = is_scaled or carries_gradient(operand)
        operand, what = made.operand(1), "division"
    elif power := formulas.power_of(made):
        exponent, what = power[1], "square root" if "sqrt" in made.name else "power"
    elif made.name not in LOGARITHMS:
        return None
    is_own = carries_gradient(operand)
    sign = _multiple(operand, excluded.subject) if operand and (is_own or is_scaled) else None
    if operand is None or sign is None:
        return None
    # A constant matters only if the result itself is not finite, and a root of 0 is.
    fails_at_zero = exponent < 0 or (0 < exponent < 1 and is_own)
    is_negative = (sign > 0 and excluded.negative) or (sign < 0 and excluded.positive)
    fails_below = exponent % 1 != 0 and is_negative and not _is_never_negative(operand)
    return (what, operand) if (fails_at_zero and excluded.zero) or fails_below else None


def _multiple(
    term: Term | None, subject: Term, depth: int = MAX_FORMULA_DEPTH // 2
) -> float | None:
    """The sign of the constant that makes `term` of `subject`; 0 if it only vanishes with it."""
    if term is None or not depth:
        return None
    if is_same(term, subject):
        return 1
    origin = term.origin()
    made = formulas.written(origin)
    power = formulas.power_of(made)
    if made.name == "abs" or (power and power[1] >= 1):
        return None if _multiple(made.operand(), subject, depth - 1) is None else 0
    factors = [(made.operand(), -1.0)] if made.name == "negative" else []
    if made.name in ("multiply", "divide"):
        factors = [(a, number(b) or 0) for a, b in made.pairs() if number(b) or is_setting(b)]
    for rest, factor in factors:
        if (sign := _multiple(rest, subject, depth - 1)) is not None:
            return sign * factor
    return None


def _is_never_negative(term: Term | None, depth: int = MAX_FORMULA_DEPTH // 2) -> bool:
    made = formula(term, "abs", "norm", "exp", "sum", "mean", "add", "square", "power", "multiply")
    if made is None or made.name in ("abs", "norm", "exp"):
        return made is not None
    if made.name in ("sum", "mean", "add"):
        parts = [made.operand(index) for index in range(1 + (made.name == "add"))]
        return depth > 0 and all(_is_never_negative(part, depth - 1) for part in parts)
    power = formulas.power_of(made)
    return power is not None and power[1] % 2 == 0
