"""Norms, roots and arc functions where the code itself shows that the singular point is reached."""

import enum
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import calls, origins
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.limits import MAX_FORMULA_DEPTH
from flake8_jax.model.frames import Call
from flake8_jax.model.signatures import spec_items
from flake8_jax.model.values import NONE, Argument, Const, Container, Value
from flake8_jax.queries.numerics import formulas
from flake8_jax.queries.numerics.formulas import (
    Formula,
    carries_gradient,
    formula,
    formula_of,
    number,
)
from flake8_jax.queries.numerics.intervals import interval_of
from flake8_jax.semantics import shapes

_LARGEST_EPSILON = 1e-2
_Axes = frozenset[object]


class Hazard(enum.Enum):
    ALL_PAIRS = enum.auto()
    SQUARED_NORM = enum.auto()
    GUARDED_NORM = enum.auto()
    CLAMPED_ROOT = enum.auto()
    CLIPPED_ARC = enum.auto()


class SingularPoint(NamedTuple):
    hazard: Hazard
    made: Formula  # the function whose gradient is not finite
    evidence: Node  # what shows that its input gets there


def singular_point(made: Formula) -> SingularPoint | None:
    """The hazard whose outermost operation this is, such as the square in `norm(v) ** 2`."""
    power = formulas.power_of(made)
    is_root = power is not None and power[1] == 0.5
    if not carries_gradient(made.operand()) and made.name != "divide":
        return None
    if made.name in ("arccos", "arcsin"):
        clip = _bounds(made.operand())
        is_at_edge = clip and (number(clip.lower) == -1 or number(clip.upper) == 1)
        return SingularPoint(Hazard.CLIPPED_ARC, made, clip.node) if clip and is_at_edge else None
    if is_root and (clip := _bounds(made.operand())) and number(clip.lower) == 0:
        return SingularPoint(Hazard.CLAMPED_ROOT, made, clip.node)
    if is_root or _is_euclidean(made):
        difference = _all_pairs(made)
        return SingularPoint(Hazard.ALL_PAIRS, made, difference) if difference else None
    if power and power[1] == 2 and (norm := _norm(power[0])):
        return SingularPoint(Hazard.SQUARED_NORM, norm, made.node)
    if made.name == "divide" and (norm := _guarded_norm(made.operand(1))):
        return SingularPoint(Hazard.GUARDED_NORM, norm, made.node)
    return None


class _Bounds(NamedTuple):
    node: Node
    inner: Node | None
    lower: Node | None
    upper: Node | None


def _bounds(node: Node | None, is_inner: bool = False) -> _Bounds | None:
    """`clip(x, a, b)`, or the same written with `maximum` and `minimum`."""
    made = formula(node, "clip", "clamp", "maximum", "minimum")
    if made is None:
        return None
    if made.name == "clip":
        lower, upper = made.operand(1, "min", "a_min"), made.operand(2, "max", "a_max")
        return _Bounds(made.node, made.operand(), lower, upper)
    if made.name == "clamp":
        return _Bounds(made.node, made.operand(1), made.operand(0), made.operand(2))
    for inner, bound in made.pairs():
        if carries_gradient(inner):
            found = None if is_inner else _bounds(inner, is_inner=True)
            found = found or _Bounds(made.node, inner, None, None)
            side = "lower" if made.name == "maximum" else "upper"
            return found._replace(node=made.node, **{side: bound})
    return None


def _is_euclidean(made: Formula) -> bool:
    if made.name != "norm" or not carries_gradient(made.operand()):
        return False
    order, axes = made.operand(1, "ord"), _axes(made, 2)
    if order is None or order.value in (NONE, Const("fro")):
        return True
    # Of a matrix, that is the spectral norm.
    shape = shapes.numbers(made.operands[0].value) if made.operands else None
    return order.value == Const(2) and len(axes or shape or ()) == 1


def _norm(node: Node | None) -> Formula | None:
    """`norm(v)` or `sqrt(sum(v**2))`, of an active value."""
    if node and not formula(node, "stop_gradient"):
        node = formulas.rearranged(node) or node
    made = formula(node, "norm", "sqrt", "power")
    if made is None or made.name == "norm":
        return made if made and _is_euclidean(made) and _may_be_zero(made.operand()) else None
    root = formulas.power_of(made)
    total = formula(root[0], "sum") if root and root[1] == 0.5 else None
    square = formula(total and total.operand(), "power", "square", "multiply")
    power = formulas.power_of(square) if square else None
    if power is None or power[1] != 2:
        return None
    return made if carries_gradient(power[0]) and _may_be_zero(power[0]) else None


def _may_be_zero(vector: Node | None) -> bool:
    """False for a positive vector, and for one that is nudged off 0, as `v + 1e-8` is."""
    total = formula(vector, "add")
    sizes = [number(each) for each in total.operands] if total else []
    is_nudged = any(size and 0 < size <= _LARGEST_EPSILON for size in sizes)
    return not is_nudged and interval_of(vector).holds(0)


def _guarded_norm(divisor: Node | None) -> Formula | None:
    pairs: list[tuple[Node | None, Node | None]] = []
    if total := formula(divisor, "add"):
        pairs += total.pairs()
    elif clip := _bounds(divisor):
        pairs.append((clip.inner, clip.lower))
    return next((norm for a, b in pairs if _is_epsilon(b) and (norm := _norm(a))), None)


def _is_epsilon(node: Node | None) -> bool:
    if (size := number(node)) is not None:
        return 0 < size <= _LARGEST_EPSILON
    return node is not None and formulas.is_setting(node)


def _all_pairs(made: Formula) -> Node | None:
    """The difference of an array with itself that makes a norm or a root 0 on the diagonal."""
    axes = _reduced(made, 2) if made.name == "norm" else frozenset()

    def find(view: Node) -> Node | None:
        return _difference(formula_of(view).operand(), axes, MAX_FORMULA_DEPTH // 2)

    return next(calls.matches(made.node, find), None)


def _axes(made: Formula, position: int) -> list[object] | None:
    axis = made.operand(position, "axis")
    return spec_items(Argument(axis.value) if axis else None)


def _reduced(made: Formula, position: int) -> _Axes:
    """The axes that a call reduces. None among them stands for every axis."""
    return frozenset(_axes(made, position) or [None])


def _difference(node: Node | None, axes: _Axes, depth: int) -> Node | None:
    if node is None or not depth:
        return None
    made = formula_of(node)
    power = formulas.power_of(made)
    if made.name == "subtract":
        return made.node if any(_are_all_pairs(*pair, axes) for pair in made.pairs()) else None
    if made.name in ("sum", "mean"):
        return _difference(made.operand(), axes | _reduced(made, 1), depth - 1)
    if made.name == "einsum" and made.operands and type(spec := made.operands[0].value) is Const:
        inputs, _, output = str(spec.value).replace(" ", "").partition("->")
        summed = {axis for axis, name in enumerate(inputs.split(",")[0]) if name not in output}
        return _difference(made.operand(1), axes | summed, depth - 1)
    if made.name in ("abs", "negative", "divide") or (power and power[1] >= 1):
        return _difference(made.operand(), axes, depth - 1)
    if made.name in ("add", "multiply"):
        left, right = (_difference(made.operand(index), axes, depth - 1) for index in (0, 1))
        return (left and right) if made.name == "add" else (left or right)
    return None


def _are_all_pairs(left: Node, right: Node, reduced: _Axes) -> bool:
    (a, ours, our_picks), (b, theirs, their_picks) = _spread(left), _spread(right)
    if ours or theirs:
        is_one_array = our_picks == their_picks and origins.same(a, b)
        return is_one_array and reduced.isdisjoint({None, *ours, *theirs})
    # With no new axes, each side must be a row of one array, from a vmap.
    are_rows = all(n.op is Op.ITEM and type(n.detail) is Call and n.inputs for n in (a, b))
    return are_rows and a is not b and origins.same(a.inputs[0], b.inputs[0])


class _Spread(NamedTuple):
    """The `x` of `x[:, None, 0]`, the axes that are added to it, and the indices that it picks."""

    array: Node
    added: _Axes = frozenset()
    picked: tuple[Value, ...] = ()


def _spread(node: Node) -> _Spread:
    made = formula_of(node)
    node, inner = made.node, made.operand()
    if made.name == "expand_dims" and inner:
        return _Spread(inner, _reduced(made, 1))
    if made.name == "reshape" and inner:
        sizes = [each.value for each in made.operands[1:]]
        sizes = list(sizes[0].items or ()) if sizes and type(sizes[0]) is Container else sizes
        ones = frozenset(axis for axis, size in enumerate(sizes) if size == Const(1))
        return _Spread(inner, ones, tuple(size for size in sizes if size != Const(1)))
    if node.op is not Op.INDEX or type(node.syntax) is not cst.Subscript:
        return _Spread(node)
    parts, indices = [each.slice for each in node.syntax.slice], iter(node.inputs[1:])
    added, picked, position = set(), [], 0
    for count, part in enumerate(parts):
        index = next(indices) if type(part) is cst.Index else None
        if index and type(index.syntax) is cst.Ellipsis:
            position = count - len(parts)
        elif index and formulas.is_new_axis(index):
            added.add(position)
        elif index and type(index.value) is Const and count == len(parts) - 1:
            picked.append(index.value)
        elif type(part) is not cst.Slice or part.lower or part.upper or part.step:
            return _Spread(node)
        position += 1
    return _Spread(node.inputs[0], frozenset(added), tuple(picked)) if added else _Spread(node)
