"""What operators and subscripts make of abstract values."""

import operator as python
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import libcst as cst

from flake8_jax.limits import MAX_FOLDED_EXPONENT, MAX_FOLDED_NUMBER, MAX_FOLDED_TEXT
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Context
from flake8_jax.model.lattice import as_setting, element_of, widen
from flake8_jax.model.values import (
    ANY_DTYPE,
    ANY_SHAPE,
    BOOL,
    NO_AXES,
    NONE,
    UNKNOWN,
    Array,
    Clock,
    Const,
    Container,
    DType,
    Either,
    External,
    Instance,
    Level,
    Library,
    Member,
    Scalar,
    Shape,
    Tree,
    Value,
    integer,
    is_active,
    is_jax,
    is_number,
    is_ref,
    is_text,
    is_unknown,
    level_of,
    made_of,
    parts_of,
)
from flake8_jax.semantics import dtypes, shapes, tracers
from flake8_jax.semantics.containers import container, with_item

SLICE = External("builtins.slice()")
ELLIPSIS = External("builtins.Ellipsis")

_OF_TEXT = (cst.Add, cst.Multiply, cst.Modulo)

# Of each operator, as in the `operator` module and in the special methods.
NAMES: dict[type, str] = {
    cst.Add: "add",
    cst.Subtract: "sub",
    cst.Multiply: "mul",
    cst.MatrixMultiply: "matmul",
    cst.Divide: "truediv",
    cst.FloorDivide: "floordiv",
    cst.Modulo: "mod",
    cst.Power: "pow",
    cst.BitAnd: "and_",
    cst.BitOr: "or_",
    cst.BitXor: "xor",
    cst.LeftShift: "lshift",
    cst.RightShift: "rshift",
}
_FOLDED: dict[type, Callable[[Any, Any], object]] = {
    cst.Add: python.add,
    cst.Subtract: python.sub,
    cst.Multiply: python.mul,
    cst.Divide: python.truediv,
    cst.FloorDivide: python.floordiv,
    cst.Modulo: python.mod,
    cst.Power: python.pow,
}
_COMPARED: dict[type, Callable[[Any, Any], object]] = {
    cst.Equal: python.eq,
    cst.NotEqual: python.ne,
    cst.LessThan: python.lt,
    cst.LessThanEqual: python.le,
    cst.GreaterThan: python.gt,
    cst.GreaterThanEqual: python.ge,
}
_OF_ARRAYS = ("jax", "numpy", "chex")
_BITWISE = (cst.BitAnd, cst.BitOr, cst.BitXor)


def computed(operands: list[Value], context: Context, dtype: DType = ANY_DTYPE) -> Array:
    """The result of a JAX operation."""
    tracing = context.tracing
    if tracing and tracing.staged:
        level = Level.ABSTRACT
    else:
        level = max(map(level_of, operands), default=Level.CONCRETE)
    active = tracing is not None and any(map(is_active, operands))
    made = Array(level, Library.JAX, dtype, ANY_SHAPE, active)
    if dtype.kind not in (None, "float"):
        tracers.cut_gradient(made)
    return made


def array_result(
    operands: list[Value], context: Context, dtype: DType = ANY_DTYPE, shape: Shape = ANY_SHAPE
) -> Value:
    """The result of an operator, which NumPy or JAX may have handled."""
    libraries = {each.library if type(each) is Array else type(each) for each in operands}
    if Library.JAX in libraries or Tree in libraries:
        made = computed(operands, context, dtype)
        made.shape = shape
        return made
    if Library.DECLARED in libraries:
        return Array(library=Library.DECLARED, dtype=DType(dtype.kind))
    if libraries <= {Library.NUMPY, Const, Scalar}:
        return Array(library=Library.NUMPY, dtype=DType(dtype.kind), shape=shape)
    return UNKNOWN


def row_of(array: Array, context: Context) -> Value:
    """What one index, or iteration, gives."""
    return array_result([array], context, dtypes.of(array), shapes.without_axis(0, array.shape))


def is_duration(operator: type, left: Value, right: Value) -> bool:
    return operator is cst.Subtract and type(left) is Clock and type(right) is Clock


def arithmetic(operator: type, left: Value, right: Value, context: Context) -> Value:
    if isinstance(left, Const | Scalar) and isinstance(right, Const | Scalar):
        return _scalar_arithmetic(operator, left, right)
    if is_text(left) or is_text(right):
        # With any other operator, as in `path / "name"`, the other side decides what comes out.
        return Scalar(str) if operator in _OF_TEXT else made_of(left, right)
    if type(left) is Clock or type(right) is Clock:
        return Scalar(float)
    if type(left) is Container or type(right) is Container:
        return _sequence_arithmetic(operator, left, right, context)
    if isinstance(left, Instance | Either) or isinstance(right, Instance | Either):
        return made_of(left, right)
    if type(left) is Array or type(right) is Array:
        return _array_arithmetic(operator, [left, right], context)
    if type(left) is Tree or type(right) is Tree:
        result = computed([left, right], context, dtypes.promoted([left, right]))
        could_be_sequences = operator is cst.Add and not is_number(left) and not is_number(right)
        return Tree(result.level, result.active) if could_be_sequences else result
    return made_of(left, right)


def _array_arithmetic(operator: type, operands: list[Value], context: Context) -> Value:
    dtype = dtypes.promoted(operands)
    if operator is cst.Divide:
        dtype = dtypes.floating(dtype)
    elif operator is cst.Power and dtype.weak:
        dtype = dtype._replace(weak=None)
    elif dtype.kind == "bool" and operator not in _BITWISE:
        dtype = ANY_DTYPE
    if operator is not cst.MatrixMultiply:
        return array_result(operands, context, dtype, shapes.broadcast(operands))
    # The product of two NumPy vectors is a number.
    shape = shapes.product(*map(shapes.shape_of, operands))
    product = array_result(operands, context, dtype, shape)
    return product if is_jax(product) else UNKNOWN


def _scalar_arithmetic(operator: type, left: Const | Scalar, right: Const | Scalar) -> Value:
    if type(left) is Const and type(right) is Const and operator in _FOLDED:
        a, b = left.value, right.value
        if isinstance(a, str) and isinstance(b, str) and operator is cst.Add:
            return concatenated([left, right])
        if isinstance(a, int | float) and isinstance(b, int | float):
            most = MAX_FOLDED_EXPONENT if operator is cst.Power else MAX_FOLDED_NUMBER
            is_modest = abs(a) < MAX_FOLDED_NUMBER and abs(b) < most
            try:
                return Const(_FOLDED[operator](a, b)) if is_modest else Scalar()
            except ArithmeticError:
                return Scalar()
    kinds = {left.kind, right.kind}
    kind = str if str in kinds else float if float in kinds or operator is cst.Divide else None
    scalars = [each for each in (left, right) if type(each) is Scalar]
    is_offset = operator in (cst.Add, cst.Subtract) and len(scalars) == 1
    return Scalar(
        int if kinds == {int} and not kind else kind,
        is_axis=is_offset and scalars[0].is_axis,
        usual=_usual(operator, integer(left), integer(right)),
    )


def concatenated(parts: list[Value]) -> Value:
    texts = [str(each.value) for each in parts if type(each) is Const and each.kind is str]
    is_known = len(texts) == len(parts) and sum(map(len, texts)) < MAX_FOLDED_TEXT
    return Const("".join(texts)) if is_known else Scalar(str)


def _usual(operator: type, a: int | None, b: int | None) -> int | None:
    is_whole = operator in (cst.Add, cst.Subtract, cst.Multiply, cst.FloorDivide)
    if not is_whole or not a or not b or max(abs(a), abs(b)) > MAX_FOLDED_NUMBER:
        return None
    return integer(Const(_FOLDED[operator](a, b)))


def _sequence_arithmetic(operator: type, left: Value, right: Value, context: Context) -> Value:
    if type(left) is Container and type(right) is Container and left.kind == right.kind:
        if operator is cst.Add and left.items is not None and right.items is not None:
            return container(left.kind, left.items + right.items, context.depth)
        return with_item(left, element_of(right))
    sequence, other = (left, right) if type(left) is Container else (right, left)
    if type(sequence) is Container and operator is cst.Multiply and is_number(other):
        count, size = integer(other), len(sequence.items or ())
        length = Scalar(int, usual=count * size) if count and size else UNKNOWN
        return replace(
            with_item(sequence, element_of(sequence)), length=length, depth=context.depth
        )
    return UNKNOWN


def unary(operator: type, value: Value, context: Context) -> Value:
    if type(value) is Const and isinstance(value.value, int | float) and operator is cst.Minus:
        return Const(-value.value)
    if isinstance(value, Const | Scalar):
        return Scalar(value.kind)
    if isinstance(value, Array | Tree):
        return array_result([value], context, dtypes.of(value), shapes.shape_of(value))
    return made_of(value)


def compare(operator: type, left: Value, right: Value, context: Context, is_exact: bool) -> Value:
    if operator in (cst.Is, cst.IsNot):
        if type(left) is Const and type(right) is Const:
            return Const((left == right) == (operator is cst.Is))
        is_something = is_exact and type(left) not in (Value, Tree, Member, External, Either)
        return Const(operator is cst.IsNot) if right == NONE and is_something else BOOL
    if operator not in _COMPARED:
        if type(left) is Const and type(right) is Container and right.kind == "tuple":
            items = right.items or (UNKNOWN,)
            if all(type(item) is Const for item in items):
                found = any(type(item) is Const and item.value == left.value for item in items)
                return Const(found == (operator is cst.In))
        return BOOL
    if type(left) is Const and type(right) is Const:
        try:
            return Const(_COMPARED[operator](left.value, right.value))
        except TypeError:
            return BOOL
    sides = [left, right]
    if not any(isinstance(side, Array | Tree) for side in sides):
        is_open = any(map(is_unknown, sides)) and not any(map(is_text, sides))
        return made_of(*sides) if is_open else BOOL
    if operator in (cst.Equal, cst.NotEqual):
        # `x == "a"` and `x == None` are plain False, and two pytrees may be containers.
        if not all(isinstance(side, Array | Tree) or is_number(side) for side in sides):
            return BOOL if NONE in sides or any(map(is_text, sides)) else UNKNOWN
        if type(left) is Tree and type(right) is Tree:
            return UNKNOWN
    return array_result(sides, context, dtypes.BOOLEAN, shapes.broadcast(sides))


def subscript(owner: Value, indices: list[Value], context: Context) -> Value:
    index = indices[0] if len(indices) == 1 else SLICE
    if type(owner) is Array:
        if owner.library is Library.NUMPY:
            return Array(library=Library.NUMPY) if SLICE in indices else UNKNOWN
        if shapes.shape_of(index) == NO_AXES and dtypes.of(index).kind != "bool":
            return row_of(owner, context)
        return array_result([owner], context, dtypes.of(owner))
    if is_ref(owner):
        return owner if is_text(index) else computed([], context)
    if type(owner) is Tree:
        return computed([owner], context) if len(indices) > 1 and SLICE in indices else owner
    if type(owner) is Member and owner.name == "at" and is_jax(owner.owner):
        return Member(owner.owner, "at[]")
    if type(owner) is not Container:
        return made_of(owner)
    if index is SLICE and owner.kind != "dict":
        return Container(owner.kind, element=widen(element_of(owner)))
    if owner.leading and type(index) is Const and type(index.value) is int:
        is_whole = integer(owner.length) == len(owner.leading)
        if (-len(owner.leading) if is_whole else 0) <= index.value < len(owner.leading):
            return owner.leading[index.value]
    if owner.items is not None and type(index) is Const:
        if owner.keys is not None:
            known = dict(zip(owner.keys, owner.items, strict=True))
            return as_setting(known.get(index.value, UNKNOWN))
        if isinstance(index.value, int) and -len(owner.items) <= index.value < len(owner.items):
            item = owner.items[index.value]
            return item if owner.kind == "tuple" else widen(item)
    element = widen(element_of(owner))
    # A name picks one field of a record, and not any function that lies under another.
    is_record = type(element) is Either and UNKNOWN in element.options
    return UNKNOWN if is_record and type(index) is Const and index.kind is str else element


def sliced(owner: Value, bounds: list[Value], context: Context) -> Value | None:
    """`items[a:b:c]`, if its length is known."""
    numbers: list[Any] = [each.value for each in bounds if type(each) is Const]
    is_plain_slice = all(each is None or type(each) is int for each in numbers)
    if len(numbers) < len(bounds) or not is_plain_slice or numbers[2] == 0:
        return None
    part = slice(*numbers)
    if type(owner) is Array and (count := _count(owner.length, part)):
        shape = shapes.stacked(count, shapes.without_axis(0, owner.shape))
        return array_result([owner], context, owner.dtype, shape)
    if type(owner) is not Container or owner.kind == "dict":
        return None
    if owner.items is not None and owner.kind == "tuple":
        return Container("tuple", owner.items[part])
    count = _count(owner.length if owner.items is None else Const(len(owner.items)), part)
    return count and Container(owner.kind, element=widen(element_of(owner)), length=count)


def _count(length: Value | None, part: slice) -> Scalar | None:
    number = integer(length)
    if number is None or number > MAX_FOLDED_NUMBER:
        return None
    return Scalar(int, usual=len(range(number)[part]))


def inspects_type(call: Call) -> bool:
    """Whether a call in a test may be asking what kind of object it was given."""
    if isinstance(call.result, Array | Tree | Const):
        return False
    return call.name not in ("builtins.len", "jax.numpy.ndim", "jax.numpy.issubdtype")


def asks_structure(call: Call) -> bool:
    """Whether this is a test like `isinstance(x, tuple)`, which cannot tell what is a tracer."""
    kinds = call.arguments.value(1)
    return call.name == "builtins.isinstance" and all(
        type(kind) is Class or (type(kind) is External and not kind.name.startswith(_OF_ARRAYS))
        for kind in (parts_of(kinds) if type(kinds) is Container else (kinds,))
    )
