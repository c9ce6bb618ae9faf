"""An expression as mathematics: `a + b`, `jnp.add(a, b)` and `lax.add(a, b)` are one formula."""

from typing import NamedTuple

import libcst as cst

from flake8_jax.library import numerics
from flake8_jax.library.arrays import ARRAY_METHODS
from flake8_jax.limits import MAX_FORMULA_DEPTH
from flake8_jax.model.frames import Call
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import Argument, Array, Const, Library, Scalar, Value, is_active
from flake8_jax.queries.origins import Term
from flake8_jax.source import syntax

_OPERATORS = {
    "Add": "add",
    "Subtract": "subtract",
    "Multiply": "multiply",
    "Divide": "divide",
    "Power": "power",
    "MatrixMultiply": "matmul",
    "BitAnd": "logical_and",
    "BitOr": "logical_or",
    "BitInvert": "logical_not",
    "Minus": "negative",
    "Equal": "equal",
    "NotEqual": "not_equal",
    "GreaterThan": "greater",
    "GreaterThanEqual": "greater_equal",
    "LessThan": "less",
    "LessThanEqual": "less_equal",
}


class Formula(NamedTuple):
    name: str  # jax.numpy's; empty for anything else
    term: Term
    arguments: Arguments  # a method's receiver comes first

    def operand(self, position: int = 0, *keywords: str) -> Term | None:
        given = self.arguments
        named = (given.keywords[each] for each in keywords or ("x", "a") if each in given.keywords)
        is_positional = position < len(given.positional) or (position > 0 and not keywords)
        return self.term.argument(given.get(position) if is_positional else next(named, None))

    def pairs(self) -> list[tuple[Term, Term]]:
        """Its two operands, in both orders if that makes no difference."""
        left, right = self.operand(0), self.operand(1)
        if not left or not right:
            return []
        commutes = self.name in ("add", "multiply", "maximum", "minimum")
        return [(left, right), (right, left)] if commutes else [(left, right)]


def function_name(name: str) -> str:
    """The formula that a library function stands for."""
    module, _, function = name.rpartition(".")
    return numerics.SYNONYMS.get(name) or (function if module in numerics.MATH_MODULES else "")


def written(term: Term) -> Formula:
    """The formula at this very place."""
    node = term.node
    if call := term.call:
        return _of_call(term, call)
    operator: cst.CSTNode | None = getattr(node, "operator", None)
    operands: list[cst.BaseExpression] = []
    if type(node) is cst.BinaryOperation:
        operands = [node.left, node.right]
    elif type(node) is cst.AugAssign:
        operands = [node.target, node.value]
    elif type(node) is cst.UnaryOperation:
        operands = [node.expression]
    elif type(node) is cst.Comparison and len(node.comparisons) == 1:
        operator, operands = (
            node.comparisons[0].operator,
            [node.left, node.comparisons[0].comparator],
        )
    name = _OPERATORS.get(type(operator).__name__.removesuffix("Assign"), "")
    return Formula(name, term, Arguments([_argument(term, each) for each in operands], {}))


def _of_call(term: Term, call: Call) -> Formula:
    receiver = call.receiver
    if call.targets or call.arguments.is_open:
        return Formula("", term, call.arguments)
    if receiver and call.method_name in ARRAY_METHODS and (not call.name or "()" in call.name):
        owner = _argument(term, receiver)
        is_numpy = type(owner.value) is Array and owner.value.library is Library.NUMPY
        return Formula("" if is_numpy else call.method_name, term, call.arguments.after(owner))
    return Formula(function_name(call.name), term, call.arguments)


def _argument(term: Term, node: cst.BaseExpression) -> Argument:
    return Argument(term.frame.value(node), term.frame.site(node))


def formula(term: Term | None, *names: str) -> Formula | None:
    """The formula that made a value, if it is one of these."""
    found = written(term.origin()) if term else None
    return found if found and found.name in names else None


def number(term: Term | None) -> float | None:
    if term is None or is_active(term.value):
        return None
    value = term.value if type(term.value) is Const else term.origin().value
    if type(value) is Const:
        return value.value if isinstance(value.value, int | float) else None
    made = formula(term, "array", "asarray", "float32")
    return number(made.operand()) if made else None


def is_setting(term: Term) -> bool:
    """Whether this is a number that the code does not state, as `eps` or `self.eps` may be."""
    value: Value = term.value
    return type(value) is Scalar or not (isinstance(value, Array | Const) or is_active(value))


def power_of(found: Formula) -> tuple[Term, float] | None:
    """The base and the exponent of `x ** 2`, `x * x`, `square(x)`, `sqrt(x)` and their kin."""
    base = found.operand()
    exponent = {"square": 2, "sqrt": 0.5, "rsqrt": -0.5, "reciprocal": -1}.get(found.name)
    if found.name == "power":
        exponent = number(found.operand(1))
    elif found.name == "multiply" and is_same(base, found.operand(1)):
        exponent = 2
    return (base, exponent) if base and exponent is not None else None


def rearranged(term: Term) -> Term | None:
    """The array whose elements this only reshapes or picks from."""
    if type(term.node) is cst.Subscript:
        return term.at(term.node.value)
    found = written(term)
    return found.operand() if found.name in numerics.REARRANGING else None


def is_complex(term: Term) -> bool:
    return any(
        type(each.node) is cst.Imaginary
        or (syntax.dotted(each.node) or "").rpartition(".")[2] in numerics.COMPLEX_MAKERS
        for each in term.derivation()
    )


def is_same(a: Term | None, b: Term | None, depth: int = MAX_FORMULA_DEPTH // 4) -> bool:
    """Whether two expressions surely have the same value."""
    if a is None or b is None:
        return False
    ours, theirs = a.path(), b.path()
    if not set(ours).isdisjoint(theirs):
        return True
    a, b = ours[-1], theirs[-1]
    if type(a.value) is Const or type(b.value) is Const:
        return a.value == b.value
    if type(a.node) is cst.Param:
        return a.node is b.node and a.frame is b.frame and not a.earlier()
    if type(a.node) is cst.Name and type(b.node) is cst.Name:
        is_one_scope = a.frame.steps is b.frame.steps or a.bindings() == [None]
        return a.node.value == b.node.value and is_one_scope and a.bindings() == b.bindings()
    if not depth or type(a.node) is cst.AugAssign or not a.node.deep_equals(b.node):
        return False
    pairs = zip(syntax.variables(a.node), syntax.variables(b.node), strict=True)
    return all(is_same(a.at(one), b.at(other), depth - 1) for one, other in pairs)
