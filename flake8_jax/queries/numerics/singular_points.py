"""Norms, roots and arc functions where the code itself shows that the singular point is reached."""

import enum
from typing import NamedTuple

import libcst as cst

from flake8_jax.limits import MAX_FORMULA_DEPTH
from flake8_jax.model.signatures import spec_items
from flake8_jax.model.values import NONE, Const, Container, Value
from flake8_jax.queries.numerics import formulas
from flake8_jax.queries.numerics.formulas import Formula, formula, number
from flake8_jax.queries.numerics.gradients import carries_gradient
from flake8_jax.queries.origins import Term
from flake8_jax.semantics import shapes

_LARGEST_EPSILON = 1e-2
_Axes = frozenset[object]


class Form(enum.Enum):
    ALL_PAIRS = enum.auto()
    SQUARED_NORM = enum.auto()
    GUARDED_NORM = enum.auto()
    CLAMPED_ROOT = enum.auto()
    CLIPPED_ARC = enum.auto()


class SingularPoint(NamedTuple):
    form: Form
    made: Formula  # the function whose gradient is not finite
    evidence: Term  # what shows that its input gets there


def singular_point(made: Formula) -> SingularPoint | None:
    """Given the outermost operation of a form."""
    power = formulas.power_of(made)
    is_root = power is not None and power[1] == 0.5
    if not carries_gradient(made.operand()) and made.name != "divide":
        return None
    if made.name in ("arccos", "arcsin"):
        clip = _bounds(made.operand())
        is_at_edge = clip and (number(clip.lower) == -1 or number(clip.upper) == 1)
        return SingularPoint(Form.CLIPPED_ARC, made, clip.term) if clip and is_at_edge else None
    if is_root and (clip := _bounds(made.operand())) and number(clip.lower) == 0:
        return SingularPoint(Form.CLAMPED_ROOT, made, clip.term)
    if is_root or _is_euclidean(made):
        difference = _all_pairs(made)
        return SingularPoint(Form.ALL_PAIRS, made, difference) if difference else None
    if power and power[1] == 2 and (norm := _norm(power[0])):
        return SingularPoint(Form.SQUARED_NORM, norm, made.term)
    if made.name == "divide" and (norm := _guarded_norm(made.operand(1))):
        return SingularPoint(Form.GUARDED_NORM, norm, made.term)
    return None


class _Bounds(NamedTuple):
    term: Term
    inner: Term | None
    lower: Term | None
    upper: Term | None


def _bounds(term: Term | None, is_inner: bool = False) -> _Bounds | None:
    """`clip(x, a, b)`, or the same written with `maximum` and `minimum`."""
    made = formula(term, "clip", "clamp", "maximum", "minimum")
    if made is None:
        return None
    if made.name == "clip":
        lower, upper = made.operand(1, "min", "a_min"), made.operand(2, "max", "a_max")
        return _Bounds(made.term, made.operand(), lower, upper)
    if made.name == "clamp":
        return _Bounds(made.term, made.operand(1), made.operand(0), made.operand(2))
    for inner, bound in made.pairs():
        if carries_gradient(inner):
            found = None if is_inner else _bounds(inner, is_inner=True)
            found = found or _Bounds(made.term, inner, None, None)
            side = "lower" if made.name == "maximum" else "upper"
            return found._replace(term=made.term, **{side: bound})
    return None


def _is_euclidean(made: Formula) -> bool:
    if made.name != "norm" or not carries_gradient(made.operand()):
        return False
    order, axes = made.arguments.get(1, "ord"), spec_items(made.arguments.get(2, "axis"))
    if order is None or order.value in (NONE, Const("fro")):
        return True
    # Of a matrix, that is the spectral norm.
    shape = shapes.numbers(made.arguments.value(0))
    return order.value == Const(2) and len(axes or shape or ()) == 1


def _norm(term: Term | None) -> Formula | None:
    """`norm(v)` or `sqrt(sum(v**2))`, of an active value."""
    if term and not formula(term, "stop_gradient"):
        term = formulas.rearranged(term.origin()) or term
    made = formula(term, "norm", "sqrt", "power")
    if made is None or made.name == "norm":
        return made if made and _is_euclidean(made) else None
    root = formulas.power_of(made)
    total = formula(root[0], "sum") if root and root[1] == 0.5 else None
    square = formula(total and total.operand(), "power", "square", "multiply")
    power = formulas.power_of(square) if square else None
    return made if power and power[1] == 2 and carries_gradient(power[0]) else None


def _guarded_norm(divisor: Term | None) -> Formula | None:
    pairs: list[tuple[Term | None, Term | None]] = []
    if total := formula(divisor, "add"):
        pairs += total.pairs()
    elif clip := _bounds(divisor):
        pairs.append((clip.inner, clip.lower))
    return next((norm for a, b in pairs if _is_epsilon(b) and (norm := _norm(a))), None)


def _is_epsilon(term: Term | None) -> bool:
    if (size := number(term)) is not None:
        return 0 < size <= _LARGEST_EPSILON
    return term is not None and formulas.is_setting(term)


def _all_pairs(made: Formula) -> Term | None:
    """The difference of an array with itself that makes a norm or a root 0 on the diagonal."""
    axes = _reduced(made, 2) if made.name == "norm" else frozenset()
    return _difference(made.operand(), axes, MAX_FORMULA_DEPTH // 2)


def _reduced(made: Formula, position: int) -> _Axes:
    """None among them stands for every axis."""
    return frozenset(spec_items(made.arguments.get(position, "axis")) or [None])


def _difference(term: Term | None, axes: _Axes, depth: int) -> Term | None:
    if term is None or not depth:
        return None
    made = formulas.written(term.origin())
    power = formulas.power_of(made)
    if made.name == "subtract":
        return made.term if any(_are_all_pairs(*pair, axes) for pair in made.pairs()) else None
    if made.name in ("sum", "mean"):
        return _difference(made.operand(), axes | _reduced(made, 1), depth - 1)
    if made.name == "einsum" and type(spec := made.arguments.value(0)) is Const:
        inputs, _, output = str(spec.value).replace(" ", "").partition("->")
        summed = {axis for axis, name in enumerate(inputs.split(",")[0]) if name not in output}
        return _difference(made.operand(1), axes | summed, depth - 1)
    if made.name in ("abs", "negative", "divide") or (power and power[1] >= 1):
        return _difference(made.operand(), axes, depth - 1)
    if made.name in ("add", "multiply"):
        left, right = (_difference(made.operand(index), axes, depth - 1) for index in (0, 1))
        return (left and right) if made.name == "add" else (left or right)
    return None


def _are_all_pairs(left: Term, right: Term, reduced: _Axes) -> bool:
    (a, ours, our_picks), (b, theirs, their_picks) = _spread(left), _spread(right)
    if our_picks != their_picks or not formulas.is_same(a, b):
        return False
    if ours or theirs:
        return reduced.isdisjoint({None, *ours, *theirs})
    # With no new axes, each side must be one row, from a vmap of its own.
    frames = {each.frame for each in (*a.path(), *b.path()) if type(each.node) is cst.Param}
    crossings = (each for frame in frames for call in frame.callers for each in call.crossings)
    maps = {c.transformed.site for c in crossings if "vmap" in c.transformed.transform.label}
    return len(maps) > 1


class _Spread(NamedTuple):
    """The `x` of `x[:, None, 0]`, the axes that are added to it, and the indices that it picks."""

    array: Term
    added: _Axes = frozenset()
    picked: tuple[Value, ...] = ()


def _spread(term: Term) -> _Spread:
    origin = term.origin()
    made = formula(origin, "expand_dims", "reshape")
    if made and (inner := made.operand()):
        if made.name == "expand_dims":
            return _Spread(inner, _reduced(made, 1))
        sizes = [each.value for each in made.arguments.positional[1:]]
        sizes = list(sizes[0].items or ()) if sizes and type(sizes[0]) is Container else sizes
        ones = frozenset(axis for axis, size in enumerate(sizes) if size == Const(1))
        return _Spread(inner, ones, tuple(size for size in sizes if size != Const(1)))
    if type(node := origin.node) is not cst.Subscript:
        return _Spread(term)
    added, picked, position = set(), [], 0
    for index, part in enumerate(element.slice for element in node.slice):
        value = origin.frame.value(part.value) if type(part) is cst.Index else None
        if type(part) is cst.Index and type(part.value) is cst.Ellipsis:
            position = index - len(node.slice)
        elif value and _is_new_axis(value):
            added.add(position)
        elif type(value) is Const and index == len(node.slice) - 1:
            picked.append(value)
        elif type(part) is not cst.Slice or part.lower or part.upper or part.step:
            return _Spread(term)
        position += 1
    return (
        _Spread(origin.at(node.value), frozenset(added), tuple(picked)) if added else _Spread(term)
    )


def _is_new_axis(value: Value) -> bool:
    return value == NONE or getattr(value, "name", "").endswith("numpy.newaxis")
