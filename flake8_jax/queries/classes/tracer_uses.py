"""Whether the code under a jit would still work if a value that it reads were traced."""

import enum
from collections import defaultdict

import libcst as cst

from flake8_jax.library import arrays
from flake8_jax.library.names import last_part
from flake8_jax.library.state import OPERAND_FUNCTIONS
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.values import NONE, Array, Level, Tree, Value, is_text, level_of
from flake8_jax.queries import liveness
from flake8_jax.queries.classes.paths import surroundings
from flake8_jax.queries.concretization import is_size
from flake8_jax.semantics import array_calls, dtypes

_MAX_HOPS = 24  # through operators, variables and calls
_ARITHMETIC = (cst.BinaryOperation, cst.UnaryOperation, cst.Comparison, cst.ComparisonTarget)
_PACKING = (cst.Element, cst.Tuple, cst.List, cst.DictElement, cst.Dict, cst.IfExp)


class Use(enum.Flag):
    OPERAND = enum.auto()  # a tracer does as well
    SETTING = enum.auto()  # a size or a test, which needs the value itself, and a hashable one
    UNSEEN = enum.auto()
    # These two do not stand in the way of a tracer, but say something of the value.
    IN_PYTHON = enum.auto()  # arithmetic that Python does, in double precision
    OBJECT = enum.auto()  # it has attributes or items, so it may not be hashable

    @property
    def takes_a_tracer(self) -> bool:
        return not self & (Use.SETTING | Use.UNSEEN)


class TracerUses:
    def __init__(self, frames: list[Frame]) -> None:
        self._frames: dict[cst.CSTNode, list[Frame]] = defaultdict(list)
        self._known: dict[tuple[Frame, cst.CSTNode, bool], Use] = {}
        for frame in frames:
            for node in frame.values:
                self._frames[node].append(frame)

    def frames_of(self, node: cst.CSTNode) -> list[Frame]:
        """Those that evaluated an expression. None did if it lies in code that was not followed."""
        return self._frames.get(node, [])

    def of(self, nodes: list[cst.CSTNode], *, is_numeric: bool, hops: int = _MAX_HOPS) -> Use:
        """Every use of some expressions. `is_numeric` says that they are no dtype or option."""
        found = Use(0)
        for node in nodes:
            found |= Use(0) if self.frames_of(node) and hops else Use.UNSEEN
            for frame in self.frames_of(node) if hops else ():
                found |= self._in(frame, node, is_numeric, hops - 1)
        return found

    def _in(self, frame: Frame, node: cst.CSTNode, is_numeric: bool, hops: int) -> Use:
        key = (frame, node, is_numeric)
        if key not in self._known:
            self._known[key] = Use(0)
            self._known[key] = self._find(frame, node, is_numeric, hops) if hops else Use.UNSEEN
        return self._known[key]

    def _find(self, frame: Frame, node: cst.CSTNode, is_numeric: bool, hops: int) -> Use:
        parent, above = surroundings(frame.site(node))

        def onward(result: cst.CSTNode) -> Use:
            if _is_tracer(frame.value(result)):
                return Use.OPERAND  # whatever follows has had a tracer all along
            return self._in(frame, result, is_numeric, hops - 1)

        if _is_tested(frame, node, parent):
            return Use.SETTING
        if _is_none_test(frame, parent):
            return Use(0)
        if type(parent) is cst.BinaryOperation and type(parent.operator) is cst.Power:
            # A whole exponent is multiplied out, which works for a negative base too.
            is_whole = node is parent.right and dtypes.of(frame.value(node)).kind != "float"
            return Use.UNSEEN if is_whole else onward(parent)
        if type(parent) is cst.BinaryOperation and not _is_tracer(frame.value(parent)):
            return Use.IN_PYTHON | onward(parent)
        if isinstance(parent, _ARITHMETIC + _PACKING):
            return onward(parent)
        if type(parent) is cst.Attribute:
            name = parent.attr.value
            if name in arrays.STATIC_ATTRIBUTES or name == "at":
                return Use.OPERAND | Use.OBJECT
            if name in arrays.ARRAY_METHODS - arrays.SHARED_METHODS and type(above) is cst.Call:
                return Use.OBJECT | onward(above)
            return Use.OBJECT | (onward(parent) if name in arrays.ARRAY_ATTRIBUTES else Use.UNSEEN)
        if type(parent) is cst.Subscript:
            return Use.OBJECT | onward(parent)
        if isinstance(parent, cst.For | cst.CompFor | cst.Call):
            return Use.OBJECT | Use.UNSEEN
        if type(parent) is cst.Index:
            return _as_index(frame, node)
        if type(parent) is cst.AugAssign:
            return Use.OPERAND if _is_tracer(frame.value(parent.target)) else Use.UNSEEN
        if type(parent) is cst.Assign and frame.function:
            targets = liveness.targets_of(parent)
            names = [each.value for each in targets if type(each) is cst.Name]
            reads = [r for name in names for r in liveness.reads(frame.function.node.body, name)]
            is_plain = len(names) == len(targets) and frame.outer_names.isdisjoint(names)
            return self.of([*reads], is_numeric=is_numeric, hops=hops) if is_plain else Use.UNSEEN
        if isinstance(parent, cst.Return | cst.Lambda):
            return self._returned(frame, is_numeric, hops)
        if type(parent) is cst.Arg and above in frame.calls and not parent.star:
            return self._passed(frame.calls[above], node, is_numeric, hops)
        return Use.UNSEEN

    def _returned(self, frame: Frame, is_numeric: bool, hops: int) -> Use:
        found = Use(0)
        for call in frame.callers:
            if call.crossings or call.control_flow:
                found |= Use.OPERAND
            elif call.context.compiled:
                found |= self._in(call.frame, call.node, is_numeric, hops - 1)
        return found

    def _passed(self, call: Call, node: cst.CSTNode, is_numeric: bool, hops: int) -> Use:
        if is_size(call, node) or call.name in arrays.PYTHON_CONCRETIZING:
            return Use.SETTING
        static = [each for crossing in call.crossings for each in crossing.static.values()]
        if any(each.site and each.site.node is node for each in static):
            return Use.SETTING
        if call.control_flow:
            # A traced bound turns the loop into one that cannot be differentiated.
            first = [each.site.node for each in call.arguments.positional[:2] if each.site]
            is_bound = call.control_flow[0].label == "fori_loop" and node in first
            return Use.SETTING if is_bound else Use.OPERAND if is_numeric else Use.UNSEEN
        if call.targets:
            reads = list(liveness.parameter_reads(call, node))
            names: list[cst.CSTNode] = [read[1] for read in reads if read]
            return Use.UNSEEN if None in reads else self.of(names, is_numeric=is_numeric, hops=hops)
        if call.name == "builtins.len":
            return Use.OPERAND | Use.OBJECT
        is_positional = any(
            each.site and each.site.node is node for each in call.arguments.positional
        )
        if call.name in OPERAND_FUNCTIONS and is_positional:
            return Use.OPERAND
        is_counted = call.name in arrays.DATA_DEPENDENT_SIZE and len(call.arguments.all()) < 3
        if not is_numeric or is_counted or not array_calls.is_array_function(call.name):
            return Use.UNSEEN
        kind = dtypes.of(call.frame.value(node)).kind
        data = call.arguments.get(0)
        is_data = kind == "int" and data and data.site and data.site.node is node
        if (
            kind in ("int", "bool")
            and not is_data
            and last_part(call.name) not in arrays.ELEMENTWISE
        ):
            return Use.UNSEEN  # axes, sizes or a mask
        # `asarray` hands a concrete array back as it is.
        is_kept = call.name == "jax.numpy.asarray"
        return self._in(call.frame, call.node, is_numeric, hops - 1) if is_kept else Use.OPERAND


def _is_tracer(value: Value) -> bool:
    return isinstance(value, Array | Tree) and level_of(value) is Level.ABSTRACT


def _is_tested(frame: Frame, node: cst.CSTNode, parent: cst.CSTNode | None) -> bool:
    if isinstance(parent, cst.If | cst.While | cst.IfExp | cst.Assert):
        return parent.test is node
    if type(parent) is cst.Comparison:
        return any(is_text(frame.value(each.comparator)) for each in parent.comparisons) or any(
            isinstance(each.operator, cst.In | cst.NotIn) for each in parent.comparisons
        )
    is_negated = type(parent) is cst.UnaryOperation and type(parent.operator) is cst.Not
    return is_negated or isinstance(parent, cst.BooleanOperation | cst.Slice)


def _is_none_test(frame: Frame, parent: cst.CSTNode | None) -> bool:
    """None stays None under jit."""
    return type(parent) is cst.Comparison and frame.value(parent.comparisons[0].comparator) == NONE


def _as_index(frame: Frame, node: cst.CSTNode) -> Use:
    """A mask cannot be traced, and neither can an index into a list."""
    subscript = next(each for each in frame.site(node).ancestors() if type(each) is cst.Subscript)
    owner = subscript.value
    owner = owner.value if type(owner) is cst.Attribute and owner.attr.value == "at" else owner
    is_whole = dtypes.of(frame.value(node)).kind == "int"
    return Use.OPERAND if is_whole and _is_tracer(frame.value(owner)) else Use.UNSEEN
