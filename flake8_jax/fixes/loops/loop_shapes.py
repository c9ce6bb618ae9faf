"""Whether a loop's carried variables keep their shapes, as lax's loops demand.

Real shapes are rarely written down, so this takes it that an array which broadcasts against a
carry is no larger than the carry. Where that is wrong, lax raises while tracing.
"""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import libcst as cst

from flake8_jax.fixes.loops import loop_origins
from flake8_jax.fixes.loops.loop_origins import is_scalar
from flake8_jax.library import arrays, randomness
from flake8_jax.library.names import last_part
from flake8_jax.library.transforms import Traces
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.values import Const, Container, Member, Scalar, Transformed, Value
from flake8_jax.source import syntax


class Kind(enum.Enum):
    SCALAR = enum.auto()
    FIXED = enum.auto()  # the same on every pass, as long as the carries are
    UNKNOWN = enum.auto()


# A set names the carried variables whose broadcast shape this is, a number is the rank of a
# fixed shape that is written out, and a list stands for a tuple.
Shape = Kind | int | frozenset[str] | list["Shape"]
_MAX_CALL_DEPTH = 4


class _Starts(NamedTuple):
    """What is known of the carries before the first pass."""

    narrow: set[str]  # arithmetic may change their type or shape
    ranks: dict[str, int | None]


def are_stable(frame: Frame, node: cst.For, carried: list[str], index: set[str]) -> bool:
    starts = _Starts(
        {name for name in carried if loop_origins.is_narrow(frame, node, name)},
        {name: loop_origins.rank(frame, node, name) for name in carried},
    )
    shapes: dict[str, Shape] = dict.fromkeys(index, Kind.SCALAR)
    for name in carried:
        value = loop_origins.first_value(frame, node, name)
        shapes[name] = frozenset([name]) if name in starts.narrow else _start(name, value)
    before = dict(shapes)
    _Tracker(frame, shapes, starts, _MAX_CALL_DEPTH).run(syntax.statements(node.body))
    return all(_is_kept(before[name], shapes[name]) for name in carried)


def _start(name: str, value: Value) -> Shape:
    if type(value) is Container and value.kind == "tuple" and len(value.items or ()) > 1:
        return [_start(f"{name}[{i}]", item) for i, item in enumerate(value.items or ())]
    return Kind.SCALAR if is_scalar(value) else frozenset([name])


def _is_kept(before: Shape, after: Shape) -> bool:
    if isinstance(before, list) and isinstance(after, list):
        return len(before) == len(after) and all(map(_is_kept, before, after))
    if isinstance(before, frozenset) and isinstance(after, frozenset):
        return before <= after
    return before == after


class _Tracker:
    def __init__(self, frame: Frame, shapes: dict[str, Shape], starts: _Starts, depth: int) -> None:
        self._frame = frame
        self._shapes = shapes
        self._starts = starts
        self._depth = depth

    def run(self, statements: Sequence[syntax.Statement]) -> Shape:
        """Follows the assignments, and gives the shape that is returned."""
        for node in statements:
            if type(node) is cst.Assign:
                shape = self.of(node.value)
                for each in node.targets:
                    self._bind(each.target, shape)
            elif type(node) is cst.AugAssign:
                self._bind(node.target, self._operation(node.operator, node.target, node.value))
            elif type(node) is cst.Return and node.value:
                return self.of(node.value)
            elif isinstance(node, cst.For | cst.If):
                if any(type(part) is cst.Return for part in syntax.walk(node)):
                    break
                self._maybe(node)
            elif isinstance(node, cst.BaseCompoundStatement) and type(node) is not cst.FunctionDef:
                break
        return Kind.UNKNOWN

    def _maybe(self, node: cst.For | cst.If | cst.Else) -> None:
        """Code that may or may not run leaves a shape known only if it keeps it."""
        before = dict(self._shapes)
        if type(node) is cst.For:
            is_number = isinstance(self._frame.value(node.target), Scalar)
            self._bind(node.target, Kind.SCALAR if is_number else _part_of(self.of(node.iter)))
        self.run(syntax.statements(node.body))
        for name, old in before.items():
            new = self._shapes[name]
            if isinstance(old, frozenset) and isinstance(new, frozenset):
                self._shapes[name] = old & new or Kind.UNKNOWN
            elif old != new:
                self._shapes[name] = Kind.UNKNOWN
        if not isinstance(node, cst.Else) and node.orelse:
            self._maybe(node.orelse)

    def _bind(self, target: cst.BaseExpression, shape: Shape) -> None:
        if type(target) is cst.Name:
            self._shapes[target.value] = shape
        elif isinstance(target, cst.Tuple | cst.List):
            parts = _unpacked(shape, len(target.elements))
            for element, part in zip(target.elements, parts, strict=True):
                self._bind(element.value, part)

    def of(self, node: cst.BaseExpression) -> Shape:
        if type(node) is cst.Name and node.value in self._shapes:
            return self._shapes[node.value]
        if is_scalar(self._frame.value(node)):
            return Kind.SCALAR
        if type(node) is cst.Tuple:
            return [self.of(element.value) for element in node.elements]
        if type(node) is cst.UnaryOperation:
            return self.of(node.expression)
        if type(node) is cst.BinaryOperation:
            return self._operation(node.operator, node.left, node.right)
        if type(node) is cst.Comparison:
            both = self._broadcast([self.of(node.left), self.of(node.comparisons[0].comparator)])
            return both if both is Kind.SCALAR else _part_of(both)  # its type is no carry's
        if type(node) is cst.Subscript:
            return self._item(node)
        if type(node) is cst.Call and node in self._frame.calls:
            return self._call(self._frame.calls[node], node)
        if type(node) is cst.Attribute and node.attr.value in arrays.STATIC_ATTRIBUTES:
            return Kind.FIXED
        inner = [self._shapes.get(name, Kind.FIXED) for name in syntax.free_names(node)]
        return _independent(inner)

    def _operation(self, operator: cst.CSTNode, *operands: cst.BaseExpression) -> Shape:
        sides = [self.of(each) for each in operands]
        is_product = isinstance(operator, cst.MatrixMultiply | cst.MatrixMultiplyAssign)
        return self._product(sides) if is_product else self._broadcast(sides)

    def _item(self, node: cst.Subscript) -> Shape:
        owner, index = self.of(node.value), self._frame.value(syntax.sole_index(node))
        if isinstance(owner, list) and type(index) is Const and isinstance(index.value, int):
            return owner[index.value % len(owner)]
        adds_axis = any(
            name.value == "None" for part in node.slice for name in syntax.variables(part)
        )
        return Kind.UNKNOWN if adds_axis and isinstance(owner, frozenset) else _part_of(owner)

    def _call(self, call: Call, node: cst.Call) -> Shape:
        given = [self.of(each.value) for each in node.args]
        if type(call.callee) is Member and type(node.func) is cst.Attribute:
            updated = syntax.updated_array(node)
            if updated and call.callee.name != "get":
                return self.of(updated)
            return self._function(call.callee.name, [self.of(node.func.value), *given])
        rows = [crossing.transformed for crossing in call.crossings]
        gradients = [each for each in rows if each.transform.traces is Traces.DIFFERENTIATED]
        if gradients:
            return _gradient(gradients, given)
        if call.control_flow or any(r.transform.traces is not Traces.NON_STATIC for r in rows):
            return _independent(given)
        if len(call.targets) != 1:
            return loop_origins.stated_rank(call) or self._library(call.name, given)
        frame, bound, _ = call.targets[0]
        if call.name == "jax.tree.map":
            return self._run(frame, dict(zip(bound, given[1:], strict=False)))
        written: dict[cst.CSTNode, Shape] = {
            each.value: shape for each, shape in zip(node.args, given, strict=True)
        }
        shapes = {
            name: written.get(each.site.node, Kind.FIXED) if each.site else Kind.UNKNOWN
            for name, each in bound.items()
        }
        return self._run(frame, shapes)

    def _run(self, frame: Frame, shapes: dict[str, Shape]) -> Shape:
        if not self._depth or not frame.function:
            return Kind.UNKNOWN
        tracker = _Tracker(frame, shapes, self._starts, self._depth - 1)
        body = frame.function.node.body
        if isinstance(body, cst.BaseExpression):
            return tracker.of(body)
        return tracker.run(syntax.statements(body))

    def _library(self, name: str, given: list[Shape]) -> Shape:
        if name == randomness.SPLIT and given:
            return [given[0]]  # any number of keys like the first
        if name == randomness.FOLD_IN and given:
            return given[0]
        if name in randomness.SAMPLERS:
            return Kind.SCALAR if len(given) == 1 else Kind.FIXED
        return self._function(last_part(name), given)

    def _function(self, name: str, given: list[Shape]) -> Shape:
        if not given or name == "astype":
            return _independent(given)
        if name in arrays.ELEMENTWISE:
            return self._broadcast(given)
        if name in arrays.SAME_SHAPE:
            return given[0]
        if name in arrays.PRODUCTS:
            return self._product(given[:2])
        if name in arrays.REDUCTIONS:
            return Kind.SCALAR if len(given) == 1 and name != "trace" else _part_of(given[0])
        return _independent(given)

    def _broadcast(self, shapes: list[Shape]) -> Shape:
        if any(shape is Kind.UNKNOWN or isinstance(shape, list) for shape in shapes):
            return Kind.UNKNOWN
        names = frozenset().union(*[shape for shape in shapes if isinstance(shape, frozenset)])
        rank = max((shape for shape in shapes if isinstance(shape, int)), default=0)
        stretched = {name for name, own in self._starts.ranks.items() if own and own < rank}
        if names:
            return names - self._starts.narrow - stretched or Kind.FIXED
        return rank or (Kind.FIXED if Kind.FIXED in shapes else Kind.SCALAR)

    def _product(self, sides: list[Shape]) -> Shape:
        """A matrix that can be applied again and again is square."""
        sides = [Kind.FIXED if isinstance(side, int) else side for side in sides]
        carries = [side for side in sides if isinstance(side, frozenset)]
        return self._broadcast(sides) if len(carries) == 1 else _part_of(self._broadcast(sides))


def _gradient(gradients: list[Transformed], given: list[Shape]) -> Shape:
    if len(gradients) > 1 or gradients[0].options or not given:
        return Kind.UNKNOWN
    results: dict[str, Shape] = {"grad": given[0], "value_and_grad": [Kind.SCALAR, given[0]]}
    return results.get(gradients[0].transform.label, Kind.UNKNOWN)


def _unpacked(shape: Shape, count: int) -> list[Shape]:
    if not isinstance(shape, list):
        return [_part_of(shape)] * count
    if len(shape) == 1:
        return shape * count
    return shape if len(shape) == count else [Kind.UNKNOWN] * count


def _part_of(shape: Shape) -> Kind:
    return Kind.UNKNOWN if shape is Kind.UNKNOWN else Kind.FIXED


def _independent(shapes: Sequence[Shape]) -> Kind:
    """The result of an operation that is not understood, which may reshape a carry."""
    flat = [part for shape in shapes for part in (shape if isinstance(shape, list) else [shape])]
    is_fixed = all(isinstance(shape, int) or shape in (Kind.SCALAR, Kind.FIXED) for shape in flat)
    return Kind.FIXED if is_fixed else Kind.UNKNOWN
