"""Whether a loop's index, a Python integer, can become a tracer without changing anything."""

import itertools

import libcst as cst

from flake8_jax.library import arrays
from flake8_jax.library.names import last_part, words
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.values import (
    Array,
    Const,
    Library,
    Member,
    Scalar,
    Value,
    integer,
    is_indexer,
)
from flake8_jax.queries import liveness
from flake8_jax.source import syntax

_ARITHMETIC = (cst.Add, cst.Subtract, cst.Multiply, cst.Divide, cst.FloorDivide, cst.Modulo)
_IDENTITY_TESTS = (cst.In, cst.NotIn, cst.Is, cst.IsNot)
# The others take an axis or a type as well as arrays.
_TAKE_ONLY_ARRAYS = arrays.ELEMENTWISE - words("astype gelu log_softmax round select softmax")
# A Python integer never overflows, but a traced one has 32 bits.
_LARGEST_OPERAND = 10_000


def is_jax_array(value: Value) -> bool:
    return type(value) is Array and value.library is Library.JAX


def can_be_traced(frame: Frame, body: cst.BaseSuite, names: set[str]) -> bool:
    """Whether every use of these numbers, and of numbers made from them, takes a tracer too."""
    follower, statements = _Follower(), syntax.statements(body)
    read = [name for name in names if liveness.reads_first(statements, name)]
    return all(follower.variable(frame, body, name) for name in read)


class _Follower:
    """Each method is true if the number only ends up in arrays."""

    def __init__(self) -> None:
        self._seen: set[tuple[Frame, cst.CSTNode]] = set()

    def variable(self, frame: Frame, scope: cst.CSTNode, name: str) -> bool:
        return all(self._use(frame, scope, each) for each in liveness.reads(scope, name))

    def _use(self, frame: Frame, scope: cst.CSTNode, node: cst.CSTNode) -> bool:
        if (frame, node) in self._seen:
            return True
        self._seen.add((frame, node))
        for parent, above in itertools.pairwise(frame.site(node).ancestors()):
            if type(parent) is cst.Index:
                return _indexes_an_array(frame, above)
            if type(parent) is cst.Arg:
                call = frame.calls.get(above)
                return call is not None and not parent.star and self._argument(call, parent)
            if type(parent) is cst.Assign:
                target, *others = (each.target for each in parent.targets)
                if others or type(target) is not cst.Name:
                    return False
                return self.variable(frame, scope, target.value)
            if type(parent) is cst.AugAssign:
                return is_jax_array(frame.value(parent.target))
            if not _is_arithmetic(frame, parent):
                return False
            if is_jax_array(frame.value(parent)):
                return True
        return False

    def _argument(self, call: Call, argument: cst.Arg) -> bool:
        if call.crossings or call.control_flow:
            return False
        if type(call.callee) is Member:
            return is_indexer(call.callee.owner) and not argument.keyword
        if call.name.startswith(("jax.numpy.", "jax.nn.", "jax.random.")):
            return last_part(call.name) in _TAKE_ONLY_ARRAYS and not argument.keyword
        for read in liveness.parameter_reads(call, argument.value):
            function = read[0].function if read else None
            if not read or not function or not self._use(read[0], function.node.body, read[1]):
                return False
        return True


def _indexes_an_array(frame: Frame, element: cst.CSTNode) -> bool:
    subscript = cst.ensure_type(frame.site(element).parent, cst.Subscript)
    return is_jax_array(frame.value(subscript.value)) or is_indexer(frame.value(subscript))


def _is_arithmetic(frame: Frame, node: cst.CSTNode) -> bool:
    """Whether an operator gives the same for a traced integer as for a Python one."""
    if type(node) is cst.UnaryOperation:
        return type(node.operator) is cst.Minus
    if type(node) is cst.ComparisonTarget:
        return True  # judged with the whole comparison
    if type(node) is cst.Comparison:
        link, *more = node.comparisons
        sides = [frame.value(node.left), frame.value(link.comparator)]
        is_plain = not more and not isinstance(link.operator, _IDENTITY_TESTS)
        return is_plain and all(is_jax_array(side) or _is_modest_number(side) for side in sides)
    if type(node) is not cst.BinaryOperation:
        return False
    left, right = frame.value(node.left), frame.value(node.right)
    if type(node.operator) is cst.Power:
        return isinstance(left, Const | Scalar) and left.kind is float
    if not isinstance(node.operator, _ARITHMETIC):
        return False
    if is_jax_array(left) or is_jax_array(right):
        return True
    may_overflow = type(node.operator) is cst.Multiply and _varies(left) and _varies(right)
    return _is_modest_number(left) and _is_modest_number(right) and not may_overflow


def _is_modest_number(value: Value) -> bool:
    """Not a bool either: JAX adds two of those as `or`."""
    is_number = isinstance(value, Const | Scalar) and value.kind in (int, float, None)
    return is_number and abs(integer(value) or 0) <= _LARGEST_OPERAND


def _varies(value: Value) -> bool:
    return type(value) is Scalar and value.kind is int and value.varies is not None
