"""Where probabilities are made, and the logs that undo an exponential too late."""

from typing import NamedTuple

from flake8_jax.dataflow import origins, uses
from flake8_jax.dataflow.nodes import Node, Op, is_from_outside
from flake8_jax.library import numerics
from flake8_jax.limits import MAX_FORMULA_DEPTH
from flake8_jax.model.values import Array, Callable, External, is_plain
from flake8_jax.queries.numerics import formulas
from flake8_jax.queries.numerics.formulas import Formula, formula, formula_of, number

_MASKS = ("equal", "not_equal", "greater", "greater_equal", "less", "less_equal")


class Squashing(NamedTuple):
    """A softmax or a sigmoid."""

    kind: str
    made: Formula
    logits: Node
    is_direct: bool = True  # a call of the library's function, whose whole result is used


class Overflow(NamedTuple):
    """A log that one stable function would replace."""

    shape: str  # for a message to format, like `remedy`
    remedy: str
    stable: str  # the function of jax.nn to use
    made: Formula  # the call that `stable` takes its options from
    inner: Formula  # the one whose operand is the exponent
    exponent: Node
    is_direct: bool = True


def has_exponentials(called: set[str]) -> bool:
    """Whether any of these library functions could make what this module looks for."""
    return any(formulas.function_name(name) in ("exp", "softmax", "sigmoid") for name in called)


def squashing(node: Node | None, depth: int = MAX_FORMULA_DEPTH) -> Squashing | None:
    """The softmax or sigmoid that a value comes from, unchanged and on every path."""
    options = origins.alternatives(node) if node and depth else []
    found = [_squashing(each, depth) for each in options]
    if not found or not all(found) or found[0] is None:
        return None
    return found[0] if len(found) == 1 else found[0]._replace(is_direct=False)


def _squashing(node: Node, depth: int) -> Squashing | None:
    made = formula_of(node)
    if made.name in ("softmax", "sigmoid") and (logits := made.operand()):
        return Squashing(made.name, made, logits)
    if made.name == "divide":
        return _written_out(made)
    found = squashing(formulas.rearranged(node), depth - 1)
    return found and found._replace(is_direct=False)


def _written_out(division: Formula) -> Squashing | None:
    """`1 / (1 + exp(-x))`, or `e / sum(e)` with `e = exp(x)`."""
    for above, below in division.pairs():
        if number(above) == 1 and (exponent := _exponent(_after_one(below))):
            return Squashing("sigmoid", division, exponent, is_direct=False)
        total = formula(below, "sum")
        summed = total.operand() if total else None
        if summed and origins.same(above, summed) and (exponent := _exponent(above)):
            return Squashing("softmax", division, exponent, is_direct=False)
    return None


def _after_one(node: Node | None, operation: str = "add") -> Node | None:
    """The `x` of `1 + x`, or of `1 - x`."""
    found = formula(node, operation)
    return next((b for a, b in found.pairs() if number(a) == 1), None) if found else None


def _exponent(node: Node | None) -> Node | None:
    found = formula(node, "exp")
    return found.operand() if found else None


def overflow(log: Node) -> Overflow | None:
    """The unstable form that a call of `log` or `log1p` completes."""
    made = formula_of(log)
    operand = made.operand()
    if made.name == "log1p":
        negative = formula(operand, "negative")
        added, taken = operand, negative and negative.operand()
    elif found := squashing(operand):
        stable = f"log_{found.kind}"
        return _of_squashing(found, f"log({found.kind}({{0}}))", f"{stable}({{0}})", stable)
    elif total := formula(operand, "sum", "mean"):
        return _of_total(total)
    else:
        added, taken = _after_one(operand), _after_one(operand, "subtract")
    if (found := squashing(taken)) and found.kind == "sigmoid":
        return _of_squashing(found, "log(1 - sigmoid({0}))", "log_sigmoid(-{0})", "log_sigmoid")
    if (power := formula(added, "exp")) and (exponent := power.operand()):
        return Overflow("log(1 + exp({0}))", "softplus({0})", "softplus", power, power, exponent)
    return None


def _of_squashing(found: Squashing, shape: str, remedy: str, stable: str) -> Overflow:
    return Overflow(shape, remedy, stable, found.made, found.made, found.logits, found.is_direct)


def _of_total(total: Formula) -> Overflow | None:
    power = formula(total.operand(), "exp")
    if power and (exponent := power.operand()):
        is_sum = total.name == "sum"
        remedy = "logsumexp({0})" if is_sum else "logsumexp({0}, b=1 / n)"
        shape = f"log({total.name}(exp({{0}})))"
        return Overflow(shape, remedy, "logsumexp", total, power, exponent, is_sum)
    found = squashing(_masked(total.operand())) if total.name == "sum" else None
    if found is None or found.kind != "softmax":
        return None
    shape, remedy = "log(sum(mask * softmax({0})))", "logsumexp(log_softmax({0}), where=mask)"
    return _of_squashing(found._replace(is_direct=False), shape, remedy, "log_softmax")


def _masked(node: Node | None) -> Node | None:
    """The `p` of `mask * p` or `where(mask, p, 0)`."""
    made = formula(node, "multiply", "where")
    if made and made.name == "where":
        return made.operand(1) if number(made.operand(2)) == 0 else None
    return next((p for mask, p in made.pairs() if _is_mask(mask)), None) if made else None


def _is_mask(node: Node) -> bool:
    def is_boolean(each: Node) -> bool:
        is_typed = type(each.value) is Array and each.value.dtype.kind == "bool"
        return is_typed or formula(each, *_MASKS) is not None

    return is_boolean(node) or all(map(is_boolean, origins.origins(node)))


def is_unbounded(found: Overflow) -> bool:
    """Whether the exponent comes from data, with no sign that its author has bounded it."""

    def keeps_bounds(node: Node) -> bool:
        """Weights undo the bound that a hidden layer's activation puts on the logits."""
        is_layer = node.call is not None and (node.call.is_opaque or node.name.endswith("()"))
        is_product = formula_of(node).name in numerics.MATRIX_PRODUCTS
        return not (is_layer or is_product) or not found.stable.startswith("log_")

    def goes_past(node: Node) -> bool:
        """A random draw is small, whatever its key."""
        return keeps_bounds(node) and not node.name.startswith("jax.random.")

    is_data = False
    for node in origins.derivation(found.exponent, goes_past):
        if formula_of(node).name in numerics.BOUNDING or _is_normalised(node):
            return False
        is_data = is_data or not keeps_bounds(node) or _is_data(node)
    return is_data and not _is_negated_square(found) and not formulas.is_complex(found.exponent)


def _is_normalised(node: Node) -> bool:
    """Whether this is `x / norm(x)`, perhaps with an epsilon, so that its products are cosines."""
    division = formula(node, "divide")
    for above, below in division.pairs() if division else ():
        padded = formula(below, "add")
        norms = [formula(each, "norm") for each in (padded.operands if padded else [below])]
        operands = [each.operand() for each in norms if each]
        return any(each and origins.same(each, above) for each in operands)
    return False


def _is_data(node: Node) -> bool:
    return is_from_outside(node) and _holds_data(node)


def _holds_data(node: Node) -> bool:
    """False for a constant, a module or a function."""
    if is_plain(node.value) or (type(node.value) is External and "()" not in node.value.name):
        return False
    return not isinstance(node.value, Callable)


def _is_negated_square(found: Overflow) -> bool:
    """`log(1 + exp(-x**2))` cannot overflow, though a sum of such terms can vanish."""
    negative = formula(found.exponent, "negative") if found.stable == "softplus" else None
    square = formula(negative and negative.operand(), "power", "square", "multiply")
    power = formulas.power_of(square) if square else None
    return power is not None and power[1] == 2


def is_only_sampled(log: Node) -> bool:
    """Whether a log goes to `jax.random.categorical` and nowhere else."""
    ends = _ends(log)
    return bool(ends) and all(end and end.name == "jax.random.categorical" for end in ends)


def is_guarded(log: Node) -> bool:
    """Whether a log goes only to selections, each with a test that may bear on its exponent."""
    ends = _ends(log)
    return bool(ends) and all(end and _may_guard(end, log) for end in ends)


def _may_guard(selection: Node, log: Node) -> bool:
    if selection.name not in numerics.SELECTIONS:
        return False
    test = selection.input(0, "condition", "pred")
    if test is None:
        return True
    sources = set(filter(_holds_data, origins.derivation(log)))
    return not sources.isdisjoint(origins.derivation(test))


def _ends(log: Node) -> list[Node | None]:
    """What takes a value, after any arithmetic. None stands for a return, a store or a test."""

    def is_arithmetic(use: uses.Use) -> bool:
        return use.user is not None and use.user.op is Op.OPERATOR

    found = uses.uses(log, is_arithmetic, into_callers=True)
    return [use.user for use in found if not is_arithmetic(use)]
