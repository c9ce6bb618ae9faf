"""Whether the code under a jit would still work if a value that it reads were traced."""

import enum
from collections.abc import Iterable, Iterator

import libcst as cst

from flake8_jax.dataflow import uses
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.graph import Mention
from flake8_jax.dataflow.nodes import Node, Op, Slot
from flake8_jax.dataflow.uses import Use, UseKind
from flake8_jax.library import arrays
from flake8_jax.library.names import last_part
from flake8_jax.library.state import OPERAND_FUNCTIONS
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.values import Array, Instance, Level, Tree, is_text, level_of
from flake8_jax.semantics import array_calls, dtypes


class ValueUse(enum.Flag):
    """What the uses of a value ask of it."""

    NONE = 0
    OPERAND = enum.auto()  # a tracer does as well
    SETTING = enum.auto()  # a size or a test, which needs the value itself, and a hashable one
    UNSEEN = enum.auto()
    # These two do not stand in the way of a tracer, but say something of the value.
    IN_PYTHON = enum.auto()  # arithmetic that Python does, in double precision
    OBJECT = enum.auto()  # it has attributes or items, so it may not be hashable

    @property
    def takes_a_tracer(self) -> bool:
        return not self & (ValueUse.SETTING | ValueUse.UNSEEN)


def attribute_reads(frames: Iterable[Frame], cls: Class) -> Iterator[Mention]:
    """Each read of an attribute of the class's instances."""
    for frame in (each for each in frames if each.steps):
        for mention in graph_of(frame).mentions:
            owner = mention.owner.value if mention.owner else None
            if type(owner) is Instance and owner.cls is cls:
                yield mention


def demands(nodes: Iterable[Node], *, is_numeric: bool) -> ValueUse:
    """Of every use of some values. `is_numeric` says that they are no dtype or option."""
    found = ValueUse.NONE
    for node in dict.fromkeys(nodes):
        for use in uses.uses(node, _stays_concrete, into_callers=True):
            found |= _demand(use, is_numeric) if use.step.context.tracing else ValueUse.OPERAND
    return found


def _stays_concrete(use: Use) -> bool:
    """Whatever follows a tracer has had one all along. `asarray` hands an array back as it is."""
    if use.user is None or use.kind is not UseKind.OPERAND or not use.step.context.tracing:
        return False
    return use.user.name == "jax.numpy.asarray" or not _is_tracer(use.user)


def _is_tracer(node: Node) -> bool:
    return isinstance(node.value, Array | Tree) and level_of(node.value) is Level.ABSTRACT


def _demand(use: Use, is_numeric: bool) -> ValueUse:
    kind, user = use.kind, use.user
    if _is_tracer(use.node) and use.via:
        return ValueUse.OPERAND
    if kind in (UseKind.TEST, UseKind.SIZE, UseKind.STATIC):
        return ValueUse.SETTING
    if kind is UseKind.CALLED:
        return ValueUse.OBJECT | ValueUse.UNSEEN
    if user is None or kind in (UseKind.SHOWN, UseKind.UNSEEN):
        return ValueUse.OPERAND if kind is UseKind.RETURNED else ValueUse.UNSEEN
    if kind is UseKind.METADATA:
        if user.op is Op.OPERATOR:
            return ValueUse.NONE  # None stays None under jit
        return (
            ValueUse.UNSEEN
            if user.name == "builtins.isinstance"
            else ValueUse.OPERAND | ValueUse.OBJECT
        )
    if kind is UseKind.INDEX:
        return _as_index(use.node, user)
    if call := user.call:
        return _as_argument(use.node, user, call, is_numeric)
    if user.op is Op.OPERATOR:
        return _as_operand(use.node, user)
    is_of_array = user.op is Op.INDEX or type(user.syntax) is cst.Subscript
    if is_of_array or user.detail in arrays.ARRAY_ATTRIBUTES or user.detail == "at":
        is_operand = _is_tracer(user) or user.detail == "at"
        return ValueUse.OBJECT | (ValueUse.OPERAND if is_operand else ValueUse.NONE)
    return ValueUse.OBJECT | ValueUse.UNSEEN


def _as_operand(node: Node, user: Node) -> ValueUse:
    if user.detail in (cst.Not, cst.In, cst.NotIn) or any(is_text(n.value) for n in user.inputs):
        return ValueUse.SETTING
    # A whole exponent is multiplied out, which works for a negative base too.
    if user.detail is cst.Power and node is user.inputs[1]:
        return ValueUse.OPERAND if dtypes.of(node.value).kind == "float" else ValueUse.UNSEEN
    if _is_tracer(user):
        return ValueUse.OPERAND
    is_arithmetic = isinstance(user.syntax, cst.BinaryOperation | cst.AugAssign)
    return ValueUse.IN_PYTHON if is_arithmetic and user.detail is not cst.Power else ValueUse.NONE


def _as_index(node: Node, user: Node) -> ValueUse:
    """A mask cannot be traced, and neither can a bound of a slice or an index into a list."""
    parts = user.syntax.slice if type(user.syntax) is cst.Subscript else ()
    slices = [each.slice for each in parts if type(each.slice) is cst.Slice]
    bounds = [bound for each in slices for bound in (each.lower, each.upper, each.step) if bound]
    if any(graph_of(user.frame).expressions.get(each) is node for each in bounds):
        return ValueUse.SETTING
    owner = user.inputs[0]
    owner = owner.inputs[0] if owner.detail == "at" else owner
    is_whole = dtypes.of(node.value).kind == "int"
    return ValueUse.OPERAND if is_whole and _is_tracer(owner) else ValueUse.UNSEEN


def _as_argument(node: Node, user: Node, call: Call, is_numeric: bool) -> ValueUse:
    labels = [label for label, each in user.labelled() if each is node]
    if call.name in arrays.PYTHON_CONCRETIZING:
        return ValueUse.SETTING
    if Slot.RECEIVER in labels:
        is_of_array = call.method_name in arrays.ARRAY_METHODS - arrays.SHARED_METHODS
        is_update = node.op is Op.INDEX and node.inputs[0].detail == "at"
        if not is_of_array and not is_update:
            return ValueUse.OBJECT | ValueUse.UNSEEN
        return ValueUse.OBJECT | (ValueUse.OPERAND if _is_tracer(user) else ValueUse.NONE)
    if call.control_flow:
        # A traced bound turns the loop into one that cannot be differentiated.
        is_bound = call.control_flow[0].label == "fori_loop" and labels[0] in (0, 1)
        return ValueUse.SETTING if is_bound else ValueUse.OPERAND if is_numeric else ValueUse.UNSEEN
    if call.name in OPERAND_FUNCTIONS and type(labels[0]) is int:
        return ValueUse.OPERAND
    is_counted = call.name in arrays.DATA_DEPENDENT_SIZE and len(call.arguments.all()) < 3
    if not is_numeric or is_counted or not array_calls.is_array_function(call.name):
        return ValueUse.UNSEEN
    kind = dtypes.of(node.value).kind
    is_data = (kind == "int" and labels == [0]) or last_part(call.name) in arrays.ELEMENTWISE
    is_axis_or_mask = kind in ("int", "bool") and not is_data
    return ValueUse.UNSEEN if is_axis_or_mask else ValueUse.OPERAND
