"""What a loop's body does with its item, and so whether a tracer could take the item's place."""

import enum

import libcst as cst

from flake8_jax.dataflow import calls, variation
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.dataflow.uses import Use, UseKind, uses
from flake8_jax.library import arrays
from flake8_jax.library.names import last_part, words
from flake8_jax.library.randomness import FOLD_IN
from flake8_jax.limits import MAX_TRACED_OPERAND
from flake8_jax.model.frames import Call, Loop, stores_in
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
from flake8_jax.queries.loops import counting
from flake8_jax.source.piece import Site

_ARITHMETIC = (cst.Add, cst.Subtract, cst.Multiply, cst.Divide, cst.FloorDivide, cst.Modulo)
_ORDERINGS = (cst.LessThan, cst.LessThanEqual, cst.GreaterThan, cst.GreaterThanEqual)
# The others take an axis or a type as well as arrays.
_TAKE_ONLY_ARRAYS = arrays.ELEMENTWISE - words("astype gelu log_softmax round select softmax")
_NEED_PYTHON = words("builtins.int builtins.getattr operator.index")


class Need(enum.IntEnum):
    """What one use asks of the item."""

    INDEX = enum.auto()  # it picks a part of a JAX array, or is folded into a key
    OPERAND = enum.auto()  # its type bears on that of an array
    PYTHON = enum.auto()  # as written, the code needs a Python value
    OBJECT = enum.auto()  # it picks one of some Python objects, which no array could hold
    STATIC = enum.auto()  # it sets a shape or a static value, so the passes are other programs


def is_jax_array(value: Value) -> bool:
    return type(value) is Array and value.library is Library.JAX


def is_comprehension(loop: Loop) -> bool:
    return not isinstance(loop.node, cst.For | cst.While)


def needs(loop: Loop) -> dict[Need, Site]:
    """The first use of each kind that the loop makes of its Python values."""
    frame, found = loop.head.frame, dict[Need, Site]()
    stores = [store for store in stores_in(loop.steps) if store.whole is loop]
    for store in (each for each in stores if not is_jax(each.value)):
        for use in uses(graph_of(frame).expressions[store.node], _gives_a_python_value):
            is_inside = use.anchor.frame is not frame or use.anchor.context.within(loop)
            if is_inside and (need := _need(use, loop)):
                found.setdefault(need, (use.user or use.step).site)
    return found


def _gives_a_python_value(use: Use) -> bool:
    is_computed = use.kind in (UseKind.OPERAND, UseKind.INDEX, UseKind.SHOWN)
    made = use.user.value if use.user else None
    return is_computed and made is not None and not (is_jax(made) or is_indexer(made))


def _need(use: Use, loop: Loop) -> Need | None:
    """None if the use only makes another number, which a tracer would make alike."""
    user = use.user
    if use.kind in (UseKind.SIZE, UseKind.STATIC):
        return Need.STATIC
    if _is_array(use.node.value):  # a transform has traced it already
        return Need.OPERAND
    if user is None or use.kind not in (UseKind.INDEX, UseKind.OPERAND):
        return Need.PYTHON
    if use.kind is UseKind.INDEX:
        return _as_index(use, user, loop)
    if user.call:
        return _as_argument(use, user, user.call)
    if use.path or user.op is not Op.OPERATOR or not _is_arithmetic(use, user, loop):
        return Need.PYTHON
    return Need.OPERAND if _is_array(user.value) else None


def _is_array(value: Value) -> bool:
    """Whether it is an array, or a traced argument, which is taken for one where used as one."""
    return is_jax(value) and type(value) is not Container


def _varies(node: Node, use: Use, loop: Loop) -> bool:
    seen_from_loop = calls.inline_through(node, use.via)
    return variation.variance(seen_from_loop, loop) is variation.Variance.VARIES


def _as_index(use: Use, user: Node, loop: Loop) -> Need:
    owner, expressions = user.inputs[0].value, graph_of(user.frame).expressions
    subscript = cst.ensure_type(user.syntax, cst.Subscript)
    for part in (each.slice for each in subscript.slice):
        bounds = (part.lower, part.upper) if type(part) is cst.Slice else ()
        ends = [expressions.get(bound) for bound in bounds if bound]
        if use.node in ends:
            # A window that slides keeps its size, and one with a fixed end does not.
            slides = len(ends) == 2 and all(end and _varies(end, use, loop) for end in ends)
            return Need.PYTHON if slides else Need.STATIC
    if is_text(use.node.value) or (type(owner) is Container and owner.kind == "dict"):
        return Need.STATIC
    if type(owner) is Container and not counting.holds_numbers(owner):
        return Need.OBJECT
    return Need.INDEX if _is_array(owner) or is_indexer(user.value) else Need.PYTHON


def _as_argument(use: Use, user: Node, call: Call) -> Need:
    keywords = [label for label, each in user.labelled() if each is use.node and type(label) is str]
    is_size = call.method_name == "reshape" or "shape" in keywords or "axis" in keywords
    if is_size or call.name in _NEED_PYTHON:
        return Need.STATIC
    if call.name == FOLD_IN:
        return Need.INDEX
    if type(call.callee) is Member:
        takes_arrays = is_indexer(call.callee.owner)
    else:
        takes_arrays = call.name.startswith("jax.") and last_part(call.name) in _TAKE_ONLY_ARRAYS
    return Need.OPERAND if takes_arrays and not keywords else Need.PYTHON


def _is_arithmetic(use: Use, user: Node, loop: Loop) -> bool:
    """Whether an operator gives the same for a traced integer as for a Python one."""
    operator, values = user.detail, [each.value for each in user.inputs]
    if operator is cst.Power:
        return isinstance(values[0], Const | Scalar) and values[0].kind is float
    if operator in (*_ORDERINGS, cst.Equal, cst.NotEqual):
        return len(values) == 2 and all(_is_array(v) or _is_modest_number(v) for v in values)
    if operator not in _ARITHMETIC or _is_array(user.value):
        return operator is cst.Minus or operator in _ARITHMETIC
    may_overflow = operator is cst.Multiply and all(_varies(n, use, loop) for n in user.inputs)
    return all(map(_is_modest_number, values)) and not may_overflow


def _is_modest_number(value: Value) -> bool:
    """Whether it is a number well within 32 bits, and no bool: JAX adds two of those as `or`."""
    is_number = isinstance(value, Const | Scalar) and value.kind in (int, float, None)
    return is_number and abs(integer(value) or 0) <= MAX_TRACED_OPERAND
