"""What a loop's body does with its item, and so whether a tracer could take the item's place."""

import enum
import itertools

import libcst as cst

from flake8_jax.library import arrays
from flake8_jax.library.names import last_part, words
from flake8_jax.library.randomness import FOLD_IN
from flake8_jax.model.frames import Call, Frame, Loop
from flake8_jax.model.values import (
    Array,
    Const,
    Container,
    Library,
    Member,
    Scalar,
    Value,
    integer,
    is_indexer,
    is_jax,
    is_text,
)
from flake8_jax.queries import concretization, liveness
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site

_ARITHMETIC = (cst.Add, cst.Subtract, cst.Multiply, cst.Divide, cst.FloorDivide, cst.Modulo)
_IDENTITY_TESTS = (cst.In, cst.NotIn, cst.Is, cst.IsNot)
# The others take an axis or a type as well as arrays.
_TAKE_ONLY_ARRAYS = arrays.ELEMENTWISE - words("astype gelu log_softmax round select softmax")
_NEED_PYTHON = words("builtins.int builtins.getattr operator.index")
# A Python integer never overflows, but a traced one has 32 bits.
_LARGEST_OPERAND = 10_000


class Use(enum.IntEnum):
    INDEX = enum.auto()  # it picks a part of a JAX array, or is folded into a key
    OPERAND = enum.auto()  # its type bears on that of an array
    PYTHON = enum.auto()  # as written, the code needs a Python value
    STATIC = enum.auto()  # it sets a shape or a static value, so the passes are other programs


def is_jax_array(value: Value) -> bool:
    return type(value) is Array and value.library is Library.JAX


def _is_an_array(value: Value) -> bool:
    """Or an argument that nothing is known of, which is taken for one where it is used as one."""
    return is_jax(value) and type(value) is not Container


def target_of(loop: Loop) -> cst.BaseExpression | None:
    node = loop.node
    if isinstance(node, cst.While):
        return None
    return node.target if isinstance(node, cst.For) else node.for_in.target


def header_of(loop: Loop) -> cst.BaseExpression:
    node = loop.node
    if isinstance(node, cst.While):
        return node.test
    return node.iter if isinstance(node, cst.For) else node.for_in.iter


def uses(loop: Loop) -> dict[Use, Site]:
    """The first use of each kind that is made of the loop's Python values."""
    node, target, frame = loop.node, target_of(loop), loop.steps[0].frame
    follower, scope = _Follower(loop.assigned), node.body if isinstance(node, cst.For) else node
    for name in syntax.variables(target) if target else ():
        if not isinstance(node, cst.For) or liveness.reads_first(_body(node), name.value):
            follower.variable(frame, scope, name.value)
    return follower.found


def _body(node: cst.For) -> list[syntax.Statement]:
    return syntax.statements(node.body)


class _Follower:
    """Follows a Python value, and those that are made of it, until they end in arrays."""

    def __init__(self, changing: set[str]) -> None:
        self._changing = changing
        self.found: dict[Use, Site] = {}
        self._seen: set[tuple[Frame, cst.CSTNode]] = set()

    def variable(self, frame: Frame, scope: cst.CSTNode, name: str) -> None:
        for read in liveness.reads(scope, name):
            self._read(frame, scope, read)

    def _read(self, frame: Frame, scope: cst.CSTNode, node: cst.CSTNode) -> None:
        if (frame, node) in self._seen or is_jax(frame.value(node)):
            return
        self._seen.add((frame, node))
        chain = [node, *frame.site(node).ancestors()]
        for child, parent in itertools.pairwise(chain):
            use = self._use(frame, scope, child, parent)
            if use:
                self.found.setdefault(use, frame.site(parent))
            is_end = not isinstance(parent, cst.BaseExpression) and not _is_inner_part(parent)
            if (
                is_end
                or parent is scope
                or (use and use is not Use.PYTHON)
                or is_jax(frame.value(parent))
            ):
                return

    def _use(
        self, frame: Frame, scope: cst.CSTNode, child: cst.CSTNode, parent: cst.CSTNode
    ) -> Use | None:
        """None if the parent only passes the value on."""
        if type(parent) is cst.Slice:
            return _as_a_bound(self._changing | syntax.assigned_names(scope), child, parent)
        if type(parent) is cst.Subscript and type(child) is cst.SubscriptElement:
            return _as_an_index(frame, child, parent)
        if type(parent) is cst.Call and type(child) is cst.Arg:
            call = frame.calls.get(parent)
            return self._argument(call, child) if call and not child.star else Use.PYTHON
        if type(parent) is cst.Assign:
            targets = liveness.targets_of(parent)
            for target in targets:
                if type(target) is cst.Name:
                    self.variable(frame, scope, target.value)
            return None if list(map(type, targets)) == [cst.Name] else Use.PYTHON
        if type(parent) is cst.AugAssign:
            return Use.OPERAND if _is_an_array(frame.value(parent.target)) else Use.PYTHON
        if _is_inner_part(parent):
            return None
        if not _is_arithmetic(frame, parent):
            return Use.PYTHON
        return Use.OPERAND if _is_an_array(frame.value(parent)) else None

    def _argument(self, call: Call, argument: cst.Arg) -> Use | None:
        node, name = argument.value, call.name
        static = [each for crossing in call.crossings for each in crossing.static.values()]
        if any(each.site and each.site.node is node for each in static):
            return Use.STATIC
        if name in _NEED_PYTHON or concretization.is_size(call, node):
            return Use.STATIC
        if type(call.callee) is Member and not call.targets:
            if is_indexer(call.callee.owner) and not argument.keyword:
                return Use.OPERAND
            return Use.STATIC if call.method_name == "reshape" else Use.PYTHON
        if name.startswith("jax.") and not call.targets:
            if syntax.dotted(argument.keyword) in ("shape", "axis"):
                return Use.STATIC
            if name == FOLD_IN:
                return Use.INDEX
            takes_arrays = last_part(name) in _TAKE_ONLY_ARRAYS and not argument.keyword
            return Use.OPERAND if takes_arrays else Use.PYTHON
        if call.crossings or call.control_flow:
            return Use.OPERAND if call.compilers() else Use.PYTHON
        reads = list(liveness.parameter_reads(call, node))
        for frame, read in filter(None, reads):
            if frame.function:
                self._read(frame, frame.function.node, read)
        # What a function of the project returns is no longer the item.
        return Use.PYTHON if None in reads else Use.INDEX


def _is_inner_part(node: cst.CSTNode) -> bool:
    kinds = (cst.Index, cst.SubscriptElement, cst.Arg, cst.Element, cst.ComparisonTarget)
    return isinstance(node, (*kinds, cst.Slice, cst.FormattedStringExpression))


def _as_a_bound(changing: set[str], bound: cst.CSTNode, part: cst.Slice) -> Use:
    """A window that slides keeps its size, and one with a fixed end does not."""
    other = part.upper if bound is part.lower else part.lower
    moving = syntax.names_in(bound) | changing
    return Use.PYTHON if other and moving & syntax.names_in(other) else Use.STATIC


def _as_an_index(frame: Frame, element: cst.SubscriptElement, node: cst.Subscript) -> Use:
    owner, index = frame.value(node.value), element.slice
    if type(index) is not cst.Index:
        return Use.PYTHON
    if is_text(frame.value(index.value)) or (type(owner) is Container and owner.kind == "dict"):
        return Use.STATIC
    is_array = _is_an_array(owner) or is_indexer(frame.value(node))
    return Use.INDEX if is_array else Use.PYTHON


def _is_arithmetic(frame: Frame, node: cst.CSTNode) -> bool:
    """Whether an operator gives the same for a traced integer as for a Python one."""
    if type(node) is cst.UnaryOperation:
        return type(node.operator) is cst.Minus
    if type(node) is cst.Comparison:
        link, *more = node.comparisons
        sides = [frame.value(node.left), frame.value(link.comparator)]
        is_plain = not more and not isinstance(link.operator, _IDENTITY_TESTS)
        return is_plain and all(_is_an_array(side) or _is_modest_number(side) for side in sides)
    if type(node) is not cst.BinaryOperation:
        return False
    left, right = frame.value(node.left), frame.value(node.right)
    if type(node.operator) is cst.Power:
        return isinstance(left, Const | Scalar) and left.kind is float
    if not isinstance(node.operator, _ARITHMETIC):
        return False
    if _is_an_array(left) or _is_an_array(right):
        return True
    may_overflow = type(node.operator) is cst.Multiply and _varies(left) and _varies(right)
    return _is_modest_number(left) and _is_modest_number(right) and not may_overflow


def _is_modest_number(value: Value) -> bool:
    """Not a bool either: JAX adds two of those as `or`."""
    is_number = isinstance(value, Const | Scalar) and value.kind in (int, float, None)
    return is_number and abs(integer(value) or 0) <= _LARGEST_OPERAND


def _varies(value: Value) -> bool:
    return type(value) is Scalar and value.kind is int and value.varies is not None
