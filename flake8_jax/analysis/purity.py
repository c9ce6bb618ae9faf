"""Whether code visibly does nothing but compute, so that tracing it once is as good as often."""

import libcst as cst

from flake8_jax.analysis.classes import Class
from flake8_jax.analysis.evaluation import array_calls
from flake8_jax.analysis.frames import Call, Frame, Store
from flake8_jax.analysis.values import (
    Const,
    Container,
    External,
    Function,
    Member,
    Module,
    Scalar,
    Transformed,
    Value,
)
from flake8_jax.library import arrays, transforms
from flake8_jax.library.names import words
from flake8_jax.library.objects import CONTAINER_MUTATORS
from flake8_jax.source import syntax

_PURE = words(
    "abs len range min max sum int float bool tuple list zip enumerate reversed isinstance",
    "builtins.",
).union(
    arrays.NOT_ARRAYS,
    arrays.PYTREE_PRESERVING,
    transforms.TRANSFORMS,
    transforms.CONTROL_FLOW,
    transforms.PARTIALS,
    {"jax.tree.map", "jax.tree.leaves"},
    {f"numpy.{name}" for name in arrays.NUMPY_CONCRETIZING | arrays.NUMPY_DELEGATING},
)


def is_pure_call(call: Call) -> bool:
    frames = [frame for target in call.targets for frame in target.frame.reachable()]
    return _only_computes(call) and all(map(is_pure_frame, frames))


def is_pure_frame(frame: Frame) -> bool:
    stores = (
        step for step in frame.steps if type(step) is Store and type(step.node) is not cst.Name
    )
    if frame.outer_names or frame.is_generator or any(not _is_local(store) for store in stores):
        return False
    return all(_only_computes(call) or _fills_local(call) for call in frame.calls.values())


def _only_computes(call: Call) -> bool:
    if call.is_opaque:
        return False
    if type(call.callee) is Member:
        return (
            type(call.callee.owner) is not Container or call.callee.name not in CONTAINER_MUTATORS
        )
    name = call.name
    return (
        not name or name in _PURE or name.startswith("math.") or array_calls.is_array_function(name)
    )


def _fills_local(call: Call) -> bool:
    """A container method's store is a step of its own, and is judged there."""
    return type(call.callee) is Member and type(call.callee.owner) is Container


def _is_local(store: Store) -> bool:
    root = syntax.root_of(store.node) if isinstance(store.node, cst.BaseExpression) else None
    name, frame = syntax.dotted(root), store.frame
    return (
        type(store.owner) is Container and name in frame.variables and name not in frame.parameters
    )


def reads_only_constants(frame: Frame) -> bool:
    """Whether everything that a function takes from outside itself stays as it is."""
    if frame.function is None or frame.attribute_reads:
        return False
    outer = syntax.free_names(frame.function.node)
    reads = [(n, v) for n, v in frame.values.items() if type(n) is cst.Name and n.value in outer]
    module = frame.unit.module
    for name, value in reads:
        assert isinstance(name, cst.Name)
        scopes = [
            each for each in frame.enclosing() if each.function and name.value in each.variables
        ]
        binds = sum(unit.binds.count(name.value) for unit in module.binders.get(name.value, ()))
        if scopes or binds > 1 or name.value in module.global_names or not is_constant(value):
            return False
    return not any(
        type(frame.value(n.value)) is Module
        for n in frame.values
        if type(n) is cst.Attribute
        and n not in {getattr(c.node, "func", None) for c in frame.calls.values()}
    )


def is_constant(value: Value) -> bool:
    if type(value) is Container:
        return (
            value.kind == "tuple" and value.items is not None and all(map(is_constant, value.items))
        )
    if type(value) is External:
        return "()" not in value.name
    return isinstance(value, Const | Scalar | Function | Transformed | Module | Class)
