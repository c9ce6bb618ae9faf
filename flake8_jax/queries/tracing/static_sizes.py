"""Sizes that jax.numpy computes from Python numbers, which jit would turn into tracers."""

import libcst as cst

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.library.transforms import EAGER_BLOCKS
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.values import Array, External, Function, is_jax, is_plain
from flake8_jax.queries.tracing import concretization
from flake8_jax.queries.tracing.concretization import Requirement
from flake8_jax.semantics import dtypes

_SIZE_NEEDS = (Requirement.NUMBER, Requirement.RANGE, Requirement.SIZE)
_FILLED = (Op.UPDATE, Op.CARRY)
_COMBINING = (Op.OPERATOR, Op.RECORD, Op.METHOD, Op.INDEX, Op.PHI)


def sizes_in_call(call: Call) -> list[cst.CSTNode]:
    """The arguments that hold a JAX array where a Python number is needed."""
    if call.method_name == "item" and call.receiver:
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


def static_calls(size: Node) -> list[Node]:
    """The jax.numpy calls behind a value, if it is made of nothing but numbers and shapes."""
    found = []
    for node in origins.derivation(size, lambda each: not _is_static(each)):
        is_method = node.call is not None and not node.name and not node.call.is_opaque
        if node.name.startswith("jax.numpy.") and not _is_static(node):
            found.append(node)
        elif not (_is_static(node) or is_method or node.op in _COMBINING):
            return []
    return found


def _is_static(node: Node) -> bool:
    """Whether it is a Python number, a shape, or the name of a function."""
    value = node.value
    is_name = type(value) is Function or (type(value) is External and "()" not in value.name)
    is_sizes = is_plain(value) and type(value) is not Array and node.op not in _FILLED
    return is_name or origins.is_metadata(node) or is_sizes


def is_evaluated_eagerly(made: Node) -> bool:
    """Whether it lies under `ensure_compile_time_eval`, as a block or a decorator."""
    for node in made.site.ancestors():
        managers = []
        if type(node) is cst.With:
            managers = [each.item for each in node.items]
        elif type(node) is cst.FunctionDef:
            managers = [each.decorator for each in node.decorators]
        values = [frame.value(each) for each in managers for frame in made.frame.enclosing()]
        if any(type(v) is External and v.name.removesuffix("()") in EAGER_BLOCKS for v in values):
            return True
    return False
