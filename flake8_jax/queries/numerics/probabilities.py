"""Where probabilities are made, and the logs that undo an exponential too late."""

from functools import partial
from typing import NamedTuple

import libcst as cst

from flake8_jax.library import numerics
from flake8_jax.model.values import External, is_plain
from flake8_jax.queries.numerics import formulas
from flake8_jax.queries.numerics.formulas import Formula, formula, number
from flake8_jax.queries.origins import Term


class Squashing(NamedTuple):
    """A softmax or a sigmoid."""

    kind: str
    made: Formula
    logits: Term
    is_direct: bool = True  # a call of the library's function, whose whole result is used


class UnstableLog(NamedTuple):
    shape: str  # for a message to format
    stable: str  # the function of jax.nn to use
    made: Formula  # the call that `stable` takes its options from
    exponent: Term
    is_direct: bool = True
    is_negated: bool = False


def squashing(term: Term | None, seen: tuple[cst.CSTNode, ...] = ()) -> Squashing | None:
    """The softmax or sigmoid that a value comes from, unchanged and on every path."""
    return term.always(partial(_squashing, seen=seen)) if term else None


def _squashing(term: Term, seen: tuple[cst.CSTNode, ...]) -> Squashing | None:
    made = formulas.written(term)
    if made.name in ("softmax", "sigmoid") and (logits := made.operand()):
        return Squashing(made.name, made, logits)
    if made.name == "divide":
        return _written_out(made)
    if term.node in seen:
        return None
    found = squashing(formulas.rearranged(term), (*seen, term.node))
    return found and found._replace(is_direct=False)


def _written_out(division: Formula) -> Squashing | None:
    """`1 / (1 + exp(-x))`, or `e / sum(e)` with `e = exp(x)`."""
    for above, below in division.pairs():
        if number(above) == 1 and (exponent := _exponent(_after_one(below))):
            return Squashing("sigmoid", division, exponent, is_direct=False)
        total = formula(below, "sum")
        if total and formulas.is_same(above, total.operand()) and (exponent := _exponent(above)):
            return Squashing("softmax", division, exponent, is_direct=False)
    return None


def _after_one(term: Term | None, operation: str = "add") -> Term | None:
    """The `x` of `1 + x`, or of `1 - x`."""
    found = formula(term, operation)
    return next((b for a, b in found.pairs() if number(a) == 1), None) if found else None


def _exponent(term: Term | None) -> Term | None:
    found = formula(term, "exp")
    return found.operand() if found else None


def unstable_log(log: Formula) -> UnstableLog | None:
    operand = log.operand()
    if log.name == "log1p":
        negative = formula(operand, "negative")
        added, taken = operand, negative and negative.operand()
    else:
        added, taken = _after_one(operand), _after_one(operand, "subtract")
        if found := squashing(operand):
            shape, stable = f"log({found.kind}({{}}))", f"log_{found.kind}"
            return UnstableLog(shape, stable, found.made, found.logits, found.is_direct)
        if (total := formula(operand, "sum")) and (exponent := _exponent(total.operand())):
            return UnstableLog("log(sum(exp({})))", "logsumexp", total, exponent)
    if (found := squashing(taken)) and found.kind == "sigmoid":
        shape = "log(1 - sigmoid({}))"
        return UnstableLog(shape, "log_sigmoid", found.made, found.logits, found.is_direct, True)
    if (power := formula(added, "exp")) and (exponent := power.operand()):
        return UnstableLog("log(1 + exp({}))", "softplus", power, exponent)
    return None


def can_overflow(found: UnstableLog) -> bool:
    """Whether the exponent comes from data, with no sign that its author has bounded it."""

    def keeps_bounds(term: Term) -> bool:
        """Weights undo the bound that a hidden layer's activation puts on the logits."""
        call = term.call
        is_layer = call is not None and (call.is_opaque or call.name.endswith("()"))
        is_product = formulas.written(term).name in numerics.MATRIX_PRODUCTS
        return not (is_layer or is_product) or not found.stable.startswith("log_")

    is_data = False
    for term in found.exponent.derivation(keeps_bounds):
        if formulas.written(term).name in numerics.BOUNDING:
            return False
        is_data = is_data or not keeps_bounds(term) or _is_data(term)
    return is_data and not _is_negated_square(found) and not formulas.is_complex(found.exponent)


def _is_data(term: Term) -> bool:
    if is_plain(term.value) or (type(term.value) is External and "()" not in term.value.name):
        return False
    return type(term.node) is cst.Param or (type(term.node) is cst.Name and not term.inputs())


def _is_negated_square(found: UnstableLog) -> bool:
    """`log(1 + exp(-x**2))` cannot overflow, though a sum of such terms can vanish."""
    negative = formula(found.exponent, "negative") if found.stable == "softplus" else None
    square = formula(negative and negative.operand(), "power", "square", "multiply")
    power = formulas.power_of(square) if square else None
    return power is not None and power[1] == 2


def is_selected(log: Term) -> bool:
    """Whether a `where` around it uses it only for some inputs."""
    calls = (log.frame.calls.get(each) for each in log.site.ancestors())
    return any(call and formulas.function_name(call.name) == "where" for call in calls)
