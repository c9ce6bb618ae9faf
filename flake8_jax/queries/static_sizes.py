"""Sizes that jax.numpy computes from Python numbers, which jit would turn into tracers."""

from collections.abc import Iterator

import libcst as cst

from flake8_jax.library import arrays
from flake8_jax.library.names import is_jax as is_of_jax
from flake8_jax.library.names import last_part, words
from flake8_jax.library.transforms import EAGER_BLOCKS
from flake8_jax.model.frames import Call, Force, Frame, Step
from flake8_jax.model.values import (
    UNKNOWN,
    Array,
    Container,
    External,
    Function,
    Instance,
    Value,
    is_jax,
    is_plain,
)
from flake8_jax.queries import concretization, liveness, origins
from flake8_jax.queries.concretization import Need
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import is_test, sets_up
from flake8_jax.queries.origins import Term
from flake8_jax.semantics import dtypes
from flake8_jax.source import syntax
from flake8_jax.source.outline import CONSTRUCTORS
from flake8_jax.source.piece import Site

_SIZE_NEEDS = (Need.NUMBER, Need.RANGE, Need.SIZE)
# Traced code can call into these.
_PURE_PACKAGES = words("builtins dataclasses einops functools itertools math numpy operator typing")
_HOST_BUILTINS = words("input open print", "builtins.")
_SEQUENCES = words("list List Sequence tuple Tuple")


def sizes_in_call(call: Call) -> list[cst.CSTNode]:
    """The arguments that hold a JAX array where a Python number is needed."""
    if call.method_name in ("item", "tolist") and call.receiver:
        value = call.frame.value(call.receiver)
        return [call.receiver] if is_jax(value) and dtypes.of(value).kind != "float" else []
    given = [
        each
        for need, arguments, _ in concretization.needs(call)
        if need in _SIZE_NEEDS
        for each in arguments
    ]
    if call.method_name == "reshape" and not call.name and not call.targets:
        given = call.arguments.positional if not is_plain(call.frame.value(call.receiver)) else []
    nodes = [each.site.node for each in given if each.site and is_jax(each.value)]
    return [node for node in nodes if node in call.frame.values]


def sizes_in_subscript(frame: Frame, node: cst.Subscript) -> list[cst.CSTNode]:
    slices = [each.slice for each in node.slice if type(each.slice) is cst.Slice]
    bounds = [bound for each in slices for bound in (each.lower, each.upper, each.step)]
    return [bound for bound in bounds if bound and is_jax(frame.value(bound))]


def static_calls(facts: Facts, size: Term) -> list[Term]:
    """The jax.numpy calls behind a value, if it is made of nothing but numbers and shapes."""
    terms = size.derivation(lambda each: not _is_static(facts, each))
    found = []
    for term in (each for each in terms if not _is_static(facts, each)):
        call = term.call
        is_given = type(term.node) is cst.Param and is_jax(term.value)
        if call and call.name.startswith("jax.numpy."):
            found.append(term)
        elif is_given or not term.inputs() or (call and (call.is_opaque or is_of_jax(call.name))):
            return []
    return found


def _is_static(facts: Facts, term: Term) -> bool:
    """A Python number, a shape, or the name of a function."""
    value, node = term.value, term.node
    if type(node) is cst.Attribute and node.attr.value in arrays.STATIC_ATTRIBUTES:
        return True
    if type(node) is cst.Attribute and _is_sizes_field(facts, term, node):
        return True
    if type(node) is cst.Param and value is UNKNOWN:
        return isinstance(node.default, cst.BaseNumber) and not term.frame.real_callers
    is_name = type(value) is Function or (type(value) is External and "()" not in value.name)
    return is_name or (is_plain(value) and type(value) is not Array)


def _is_sizes_field(facts: Facts, term: Term, node: cst.Attribute) -> bool:
    """A field that is declared a tuple or a list, and cannot be traced."""
    owner = term.frame.value(node.value)
    if type(owner) is not Instance or owner.cls.traits.traced_fields:
        return False
    field = facts.program.instances.fields(owner.cls).get(node.attr.value)
    parts = syntax.walk(field.annotation) if field else ()
    names = {each.value for each in parts if type(each) is cst.Name}
    return not names.isdisjoint(_SEQUENCES) and names <= {*_SEQUENCES, "int", "typing"}


class Jittable:
    """Whether a function looks made to be jitted by someone, but for its sizes."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._known: dict[Frame, bool] = {}

    def holds(self, frame: Frame) -> bool:
        if frame not in self._known:
            self._known[frame] = False
            self._known[frame] = self._holds(frame)
        return self._known[frame]

    def _holds(self, frame: Frame) -> bool:
        function = frame.function
        if function is None or function.memoised or frame.is_generator or is_test(frame):
            return False
        runs = self._facts.program.runs[function.node]
        if any(each.context.staged for each in runs) or _sets_up(frame):
            return False
        if any(map(self._needs_host, frame.steps)) or any(map(_is_mask, _indices(frame))):
            return False
        if any(_is_host_call(call) for each in frame.reachable() for call in each.calls.values()):
            return False
        work = [node for node in frame.values if _is_array_work(frame, node)]
        return any(self._is_argument(frame, node) for node in work)

    def _needs_host(self, step: Step) -> bool:
        """Whether this would not work under jit either."""
        if type(step) is Force:
            return self._is_data(step.frame, step.node)
        if type(step) is not Call:
            return False
        if step.compilers() and step.context.loop:
            return True
        needed = [
            each.site.node
            for _, given, _ in concretization.needs(step)
            for each in given
            if each.site
        ]
        if step.method_name in arrays.CONCRETIZING_METHODS and step.receiver:
            return not self._is_size(step.frame, step.receiver)
        is_conversion = step.name.startswith("numpy.") or step.name in (
            "builtins.float",
            "builtins.int",
        )
        return any(
            self._is_data(step.frame, node)
            or (is_conversion and self._is_argument(step.frame, node))
            for node in needed
        )

    def _is_data(self, frame: Frame, node: cst.CSTNode) -> bool:
        return is_jax(frame.value(node)) and not self._is_size(frame, node)

    def _is_size(self, frame: Frame, node: cst.CSTNode) -> bool:
        return bool(static_calls(self._facts, origins.term_of(self._facts, frame, node)))

    def _is_argument(self, frame: Frame, node: cst.CSTNode) -> bool:
        """Whether an expression reads the contents of a parameter, and not just its shape."""

        def is_data(term: Term) -> bool:
            return not _is_static(self._facts, term) and type(term.node) is not cst.Param

        terms = origins.term_of(self._facts, frame, node).derivation(is_data)
        found = (each for each in terms if type(each.node) is cst.Param and each.frame is frame)
        return node in frame.values and any(
            _may_be_array(each.value) and not _is_static(self._facts, each) for each in found
        )


def _is_host_call(call: Call) -> bool:
    package = call.name.partition(".")[0]
    is_foreign = bool(package) and package not in _PURE_PACKAGES and not is_of_jax(package)
    return is_foreign or call.name in _HOST_BUILTINS


def _is_array_work(frame: Frame, node: cst.CSTNode) -> bool:
    """Making an array of numbers is not, and nor is arithmetic on what may be numbers."""
    if call := frame.calls.get(node):
        first = call.arguments.value(0)
        is_made = last_part(call.name) in arrays.FROM_SIZES | {"linspace"} or (
            type(first) is Container and last_part(call.name) in ("array", "asarray")
        )
        return (is_jax(call.result) and not is_made) or call.method_name in arrays.ARRAY_METHODS
    if type(node) is cst.Subscript:
        is_sliced = any(type(each.slice) is cst.Slice for each in node.slice)
        return is_sliced and not is_plain(frame.value(node))
    if type(node) is not cst.BinaryOperation:
        return False
    return any(_is_array(frame, each) for each in (node.left, node.right))


def _is_array(frame: Frame, operand: cst.BaseExpression) -> bool:
    """Whether a parameter is declared or passed as an array, or has its shape read."""
    name = syntax.dotted(operand) or ""
    if name not in frame.parameters or frame.function is None:
        return False
    reads = [frame.site(each) for each in liveness.reads(frame.function.node, name)]
    is_measured = any(
        (type(parent) is cst.Attribute and parent.attr.value in arrays.STATIC_ATTRIBUTES)
        or (outer in frame.calls and frame.calls[outer].name == "builtins.len")
        for parent, outer, *_ in map(Site.ancestors, reads)
    )
    return is_measured or is_jax(frame.value(operand))


def _indices(frame: Frame) -> Iterator[Value]:
    reads = (node for node, _ in frame.reached if type(node) is cst.Subscript)
    return (frame.value(syntax.sole_index(node)) for node in reads)


def _is_mask(index: Value) -> bool:
    return type(index) is Array and index.dtype.kind == "bool" and not index.is_scalar


def _may_be_array(value: Value) -> bool:
    is_object = type(value) is Instance and not value.cls.is_pytree and not value.object.is_generic
    return not is_object and (not is_plain(value) or type(value) is Array)


def _sets_up(frame: Frame) -> bool:
    """A constructor or its like, a function inside one, or a helper that only they call."""
    function = frame.function
    if function is None:
        return False
    if function.name in CONSTRUCTORS or sets_up(function):
        return True
    callers = {call.frame for call in frame.real_callers} - {frame}
    return bool(callers) and all(
        each.function is not None and each.function.name in CONSTRUCTORS for each in callers
    )


def is_evaluated_eagerly(term: Term) -> bool:
    """Whether it lies under `ensure_compile_time_eval`, as a block or a decorator."""
    for node in term.site.ancestors():
        managers = []
        if type(node) is cst.With:
            managers = [each.item for each in node.items]
        elif type(node) is cst.FunctionDef:
            managers = [each.decorator for each in node.decorators]
        values = [frame.value(each) for each in managers for frame in term.frame.enclosing()]
        if any(type(v) is External and v.name.removesuffix("()") in EAGER_BLOCKS for v in values):
            return True
    return False
