"""Whether a loop's carried variables keep their shapes, as lax's loops demand."""

import enum
from collections.abc import Sequence

import libcst as cst

from flake8_jax.analysis.frames import Call, Frame
from flake8_jax.analysis.values import Array, Const, Member, Scalar, Value
from flake8_jax.library import arrays, randomness
from flake8_jax.library.names import last_part
from flake8_jax.library.transforms import Traces
from flake8_jax.source import syntax


class Kind(enum.Enum):
    SCALAR = enum.auto()
    FIXED = enum.auto()  # the same on every pass, as long as the carries are
    UNKNOWN = enum.auto()


# A set names the carried variables whose broadcast shape this is; a list stands for a tuple.
Shape = Kind | frozenset[str] | list["Shape"]
_MAX_CALL_DEPTH = 4


def are_stable(
    frame: Frame, body: Sequence[syntax.Statement], carried: dict[str, Value], scalars: set[str]
) -> bool:
    shapes: dict[str, Shape] = {name: frozenset([name]) for name in carried}
    shapes.update(dict.fromkeys(scalars, Kind.SCALAR))
    integers = {n for n, v in carried.items() if type(v) is Array and v.dtype in ("int", "bool")}
    tracker = _Tracker(frame, shapes, integers - scalars, _MAX_CALL_DEPTH)
    tracker.run(body)
    for name in carried:
        final = shapes[name]
        if not (
            final is Kind.SCALAR
            if name in scalars
            else isinstance(final, frozenset) and name in final
        ):
            return False
    return True


class _Tracker:
    def __init__(
        self, frame: Frame, shapes: dict[str, Shape], integers: set[str], depth: int
    ) -> None:
        self._frame = frame
        self._shapes = shapes
        self._integers = integers  # arithmetic may turn these into floats
        self._depth = depth

    def run(self, statements: Sequence[syntax.Statement]) -> Shape:
        """Follows the assignments, and gives the shape that is returned."""
        for node in statements:
            if type(node) is cst.Assign:
                shape = self.of(node.value)
                for each in node.targets:
                    self._bind(each.target, shape)
            elif type(node) is cst.AugAssign:
                self._bind(
                    node.target, self._broadcast([self.of(node.target), self.of(node.value)])
                )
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
        if orelse := getattr(node, "orelse", None):
            self._maybe(orelse)

    def _bind(self, target: cst.BaseExpression, shape: Shape) -> None:
        if type(target) is cst.Name:
            self._shapes[target.value] = shape
        elif isinstance(target, cst.Tuple | cst.List):
            count = len(target.elements)
            if isinstance(shape, list):
                parts = shape * count if len(shape) == 1 else shape
            else:
                parts = [_part_of(shape)] * count
            for element, part in zip(
                target.elements, [*parts, *[Kind.UNKNOWN] * count], strict=False
            ):
                self._bind(element.value, part)

    def of(self, node: cst.BaseExpression) -> Shape:
        if type(node) is cst.Name and node.value in self._shapes:
            return self._shapes[node.value]
        value = self._frame.value(node)
        if isinstance(value, Const | Scalar) or (type(value) is Array and value.is_scalar):
            return Kind.SCALAR
        if type(node) is cst.Tuple:
            return [self.of(element.value) for element in node.elements]
        if type(node) is cst.UnaryOperation:
            return self.of(node.expression)
        if type(node) is cst.BinaryOperation:
            sides = [self.of(node.left), self.of(node.right)]
            return (
                self._product(sides)
                if type(node.operator) is cst.MatrixMultiply
                else self._broadcast(sides)
            )
        if type(node) is cst.Comparison:
            both = self._broadcast([self.of(node.left), self.of(node.comparisons[0].comparator)])
            return both if both is Kind.SCALAR else _part_of(both)
        if type(node) is cst.Subscript:
            return self._item(node)
        if type(node) is cst.Call and node in self._frame.calls:
            return self._call(self._frame.calls[node], node)
        if type(node) is cst.Attribute and node.attr.value in arrays.STATIC_ATTRIBUTES:
            return Kind.FIXED
        inner = [self._shapes.get(name, Kind.FIXED) for name in syntax.free_names(node)]
        return _independent(inner)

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
            receiver = node.func.value
            if getattr(call.callee.owner, "name", "") == "at[]" and call.callee.name != "get":
                return self.of(syntax.updated_array(node) or receiver)
            return self._function(call.callee.name, [self.of(receiver), *given], is_method=True)
        if call.name == randomness.SPLIT and not call.crossings and len(given) > 0:
            return [given[0]]
        if call.name in randomness.SAMPLERS and not call.crossings:
            return Kind.SCALAR if len(given) == 1 else Kind.FIXED
        if call.name == randomness.FOLD_IN and not call.crossings:
            return given[0]
        if call.name == "jax.tree.map" and len(given) > 1 and len(call.targets) == 1:
            leaves = dict(zip(call.targets[0].bound, given[1:], strict=False))
            return self._run(call.targets[0].frame, leaves)
        rows = [crossing.transformed for crossing in call.crossings]
        gradients = [each for each in rows if each.transform.traces is Traces.DIFFERENTIATED]
        if gradients:
            is_plain = len(gradients) == 1 and gradients[0].transform.label == "grad"
            return given[0] if is_plain and not gradients[0].options and given else Kind.UNKNOWN
        if (
            any(each.transform.traces is not Traces.NON_STATIC for each in rows)
            or call.control_flow
        ):
            return _independent(given)
        if len(call.targets) == 1:
            own = {each.value: shape for each, shape in zip(node.args, given, strict=True)}
            bound = call.targets[0].bound.items()
            shapes = {
                name: own.get(a.site.node, Kind.FIXED) if a.site else Kind.UNKNOWN
                for name, a in bound
            }  # type: ignore[call-overload]
            return self._run(call.targets[0].frame, shapes)
        return self._function(last_part(call.name), given)

    def _run(self, frame: Frame, shapes: dict[str, Shape]) -> Shape:
        if not self._depth or not frame.function:
            return Kind.UNKNOWN
        tracker, body = (
            _Tracker(frame, shapes, self._integers, self._depth - 1),
            frame.function.node.body,
        )
        return (
            tracker.of(body)
            if isinstance(body, cst.BaseExpression)
            else tracker.run(syntax.statements(body))
        )

    def _function(self, name: str, given: list[Shape], is_method: bool = False) -> Shape:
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
        if names:
            return names - self._integers or Kind.FIXED
        return Kind.FIXED if Kind.FIXED in shapes else Kind.SCALAR

    def _product(self, sides: list[Shape]) -> Shape:
        """A matrix that can be applied again and again is square."""
        carries = [side for side in sides if isinstance(side, frozenset)]
        return self._broadcast(sides) if len(carries) == 1 else _part_of(self._broadcast(sides))


def _part_of(shape: Shape) -> Kind:
    return Kind.UNKNOWN if shape is Kind.UNKNOWN else Kind.FIXED


def _independent(shapes: Sequence[Shape]) -> Kind:
    """The result of an operation that is not understood, which may reshape a carry."""
    flat = [part for shape in shapes for part in (shape if isinstance(shape, list) else [shape])]
    return Kind.FIXED if all(shape in (Kind.SCALAR, Kind.FIXED) for shape in flat) else Kind.UNKNOWN
