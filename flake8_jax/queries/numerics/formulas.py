"""A value as mathematics: `a + b`, `jnp.add(a, b)` and `lax.add(a, b)` are one formula."""

from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.building import written_as
from flake8_jax.dataflow.nodes import Node, Op, Slot
from flake8_jax.library import numerics
from flake8_jax.library.arrays import ARRAY_METHODS
from flake8_jax.library.names import last_part
from flake8_jax.model.values import NONE, Array, Const, External, Library, Scalar, is_active

_OPERATORS: dict[object, str] = {
    cst.Add: "add",
    cst.Subtract: "subtract",
    cst.Multiply: "multiply",
    cst.Divide: "divide",
    cst.Power: "power",
    cst.MatrixMultiply: "matmul",
    cst.BitAnd: "logical_and",
    cst.BitOr: "logical_or",
    cst.BitInvert: "logical_not",
    cst.Minus: "negative",
    cst.Equal: "equal",
    cst.NotEqual: "not_equal",
    cst.GreaterThan: "greater",
    cst.GreaterThanEqual: "greater_equal",
    cst.LessThan: "less",
    cst.LessThanEqual: "less_equal",
}
_COMMUTING = ("add", "multiply", "maximum", "minimum")


class Formula(NamedTuple):
    name: str  # jax.numpy's; empty for anything else
    node: Node
    operands: tuple[Node, ...] = ()  # those given by position, a method's receiver first

    def operand(self, position: int = 0, *keywords: str) -> Node | None:
        if position < len(self.operands):
            return self.operands[position]
        return self.node.input(*(keywords if keywords or position else ("x", "a")))

    def pairs(self) -> list[tuple[Node, Node]]:
        """Its two operands, in both orders if that makes no difference."""
        left, right = self.operand(0), self.operand(1)
        if not left or not right:
            return []
        return [(left, right), (right, left)] if self.name in _COMMUTING else [(left, right)]


def function_name(name: str) -> str:
    """The formula that a library function stands for, or ""."""
    module, _, function = name.rpartition(".")
    return numerics.SYNONYMS.get(name) or (function if module in numerics.MATH_MODULES else "")


def formula_of(node: Node) -> Formula:
    """The formula that makes a value."""
    node = origins.resolve(node)
    if node.op is Op.OPERATOR and len(node.inputs) <= 2:
        return Formula(_OPERATORS.get(node.detail, ""), node, node.inputs)
    call = node.call
    if call is None or call.targets or call.arguments.is_open:
        return Formula("", node)
    operands = tuple([each for label, each in node.labelled() if type(label) is int])
    receiver = node.input(Slot.RECEIVER)
    if receiver and call.method_name in ARRAY_METHODS:
        is_numpy = type(receiver.value) is Array and receiver.value.library is Library.NUMPY
        return Formula("" if is_numpy else call.method_name, node, (receiver, *operands))
    return Formula(function_name(call.name), node, operands)


def formula(node: Node | None, *names: str) -> Formula | None:
    """The formula that makes a value, if it is one of these."""
    found = formula_of(node) if node else None
    return found if found and found.name in names else None


def carries_gradient(node: Node | None) -> bool:
    return node is not None and (is_active(node.value) or is_active(origins.resolve(node).value))


def number(node: Node | None) -> float | None:
    """The constant that a value is, also when it has been made an array."""
    if node is None or is_active(node.value):
        return None
    value = node.value if type(node.value) is Const else origins.resolve(node).value
    if type(value) is Const:
        return value.value if isinstance(value.value, int | float) else None
    made = formula(node, "array", "asarray", "float32")
    return number(made.operand()) if made else None


def is_setting(node: Node) -> bool:
    """Whether this is a number that the code does not state, as `eps` or `self.eps` may be."""
    value = node.value
    return type(value) is Scalar or not (isinstance(value, Array | Const) or is_active(value))


def power_of(found: Formula) -> tuple[Node, float] | None:
    """The base and the exponent of `x ** 2`, `x * x`, `square(x)`, `sqrt(x)` and their kin."""
    base, second = found.operand(), found.operand(1)
    exponent = {"square": 2, "sqrt": 0.5, "rsqrt": -0.5, "reciprocal": -1}.get(found.name)
    if found.name == "power":
        exponent = number(second)
    elif found.name == "multiply" and base and second and origins.same(base, second):
        exponent = 2
    return (base, exponent) if base and exponent is not None else None


def rearranged(node: Node) -> Node | None:
    """The array whose elements this only reshapes, stacks or picks from."""
    made = formula_of(node)
    node = made.node
    if node.op in (Op.INDEX, Op.STACK, Op.ITEM) or type(node.key) is int or node.key == "T":
        return node.input(0)
    return made.operand() if made.name in numerics.REARRANGING else None


def spelled(operand: Node, made: Formula) -> str:
    """An operand's text as the formula writes it, for a message."""
    expression = written_as(operand, made.node)
    return (made.node.frame.site(expression) if expression else operand.site).brief


def is_new_axis(index: Node) -> bool:
    return index.value == NONE or getattr(index.value, "name", "").endswith("numpy.newaxis")


def is_complex(node: Node) -> bool:
    """Whether a complex number, dtype or function is among what a value is computed from."""
    for each in origins.derivation(node):
        named = each.value.name if type(each.value) is External else each.name
        name = each.call.method_name if each.call and not named else last_part(named)
        if type(each.syntax) is cst.Imaginary or name in numerics.COMPLEX_MAKERS:
            return True
    return False
