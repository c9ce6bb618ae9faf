"""Whether code visibly does nothing but compute, so that tracing it once is as good as often."""

import libcst as cst

from flake8_jax.library import arrays, transforms
from flake8_jax.library.names import JAX_LIBRARIES, words
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Store, stores_in, stores_to
from flake8_jax.model.values import (
    Array,
    Const,
    Container,
    External,
    Function,
    Library,
    Member,
    Module,
    Scalar,
    Transformed,
    Value,
    is_indexer,
)
from flake8_jax.semantics import array_calls
from flake8_jax.source import syntax
from flake8_jax.source.outline import Kind, Outline

_PURE = words(
    "abs len range min max sum int float bool tuple list zip enumerate reversed isinstance",
    "builtins.",
).union(
    arrays.NOT_ARRAYS - words("load save savez set_printoptions", "jax.numpy."),
    arrays.PYTREE_PRESERVING,
    transforms.TRANSFORMS,
    transforms.CONTROL_FLOW,
    transforms.PARTIALS,
    {"jax.tree.map", "jax.tree.leaves"},
    {f"numpy.{name}" for name in arrays.NUMPY_CONCRETIZING | arrays.NUMPY_DELEGATING},
)
_READING_METHODS = words("get keys values items index count copy")
_FILLING_METHODS = words("append extend")
_STATELESS_LIBRARIES = JAX_LIBRARIES | words("builtins functools math numpy operator typing")
_DISPLAYS = (cst.List, cst.Dict, cst.ListComp, cst.DictComp)


def is_pure_call(call: Call) -> bool:
    return _only_computes(call) and all(map(_is_pure_frame, call.frames_reached()))


def _is_pure_frame(frame: Frame) -> bool:
    if frame.outer_names or frame.is_generator or frame.is_unread:
        return False
    changed = [store.node for store in stores_in(frame.steps) if changes_an_object(store)]
    for call in frame.calls.values():
        if not _only_computes(call):
            node = call.node
            if type(node) is not cst.Call or type(node.func) is not cst.Attribute:
                return False
            if call.method_name not in _FILLING_METHODS:
                return False
            changed.append(node.func.value)
    return all(_is_made_here(frame, node) for node in changed)


def changes_an_object(store: Store) -> bool:
    """As opposed to only binding a variable."""
    if store.in_place or type(store.node) is not cst.Name:
        return True
    if type(store.site.parent) is not cst.AugAssign:
        return False
    before = store.frame.value(store.node)
    if type(before) is Container:
        return before.kind != "tuple"
    return type(before) is Array and before.library is Library.NUMPY


def _only_computes(call: Call) -> bool:
    if call.is_opaque or "out" in call.arguments.keywords:
        return False
    if type(call.callee) is Member and not call.targets:
        owner, method = call.callee.owner, call.callee.name
        if type(owner) is Container:
            return method in _READING_METHODS
        return method in arrays.ARRAY_METHODS or is_indexer(owner)
    name = call.name
    return (
        not name or name in _PURE or name.startswith("math.") or array_calls.is_array_function(name)
    )


def _is_made_here(frame: Frame, changed: cst.CSTNode) -> bool:
    """Whether a change is to a list or dict that the function itself wrote out."""
    name = syntax.dotted(changed.value if type(changed) is cst.Subscript else changed)
    sources = [s.source for s in stores_to(name, frame.steps) if not changes_an_object(s)]
    is_new = bool(sources) and all(isinstance(source, _DISPLAYS) for source in sources)
    return is_new and name not in frame.parameters


def is_bound_once(module: Outline, name: str) -> bool:
    """Whether a global keeps its first value. A built-in does."""
    units = module.binders.get(name, [])
    may_repeat = any(u.kind is Kind.STATEMENT and u.words & {"for", "while"} for u in units)
    count = sum(unit.binds.count(name) for unit in units)
    return count <= 1 and not may_repeat and name not in module.global_names


def is_constant(value: Value) -> bool:
    if type(value) is Container:
        items = value.items
        return value.kind == "tuple" and items is not None and all(map(is_constant, items))
    if type(value) is External:
        return "()" not in value.name and value.name.partition(".")[0] in _STATELESS_LIBRARIES
    return isinstance(value, Const | Scalar | Function | Transformed | Module | Class)
