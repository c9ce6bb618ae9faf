"""Which attributes of a class can be a pytree's leaves, under the seven preconditions."""

from typing import NamedTuple

import libcst as cst

from flake8_jax.analysis.classes import Class
from flake8_jax.analysis.evaluation import array_calls
from flake8_jax.analysis.facts import Facts
from flake8_jax.analysis.frames import Frame, Store
from flake8_jax.analysis.self_state import AttributeRead, JittedMethod, jitted_method
from flake8_jax.analysis.values import (
    Array,
    Const,
    Container,
    External,
    Function,
    Instance,
    Library,
    Method,
    Scalar,
    Value,
    parts_of,
)
from flake8_jax.library import arrays
from flake8_jax.library.names import words
from flake8_jax.source import syntax

_DYNAMIC = words(
    "setattr getattr vars __dict__ __slots__ __getattr__ __setattr__ __new__ __del__"
) | words("__hash__ __eq__ tree_flatten tree_unflatten cached_property lru_cache cache")


class Layout(NamedTuple):
    leaves: list[str]
    static: list[str]
    methods: list[tuple[JittedMethod, Frame]]


def of(facts: Facts, cls: Class) -> Layout | None:
    is_plain = all(base == External("builtins.object") for base in cls.bases) and not cls.decorators
    if not is_plain or facts.self_state.subclasses(cls):  # registration is not inherited
        return None
    if any(not _DYNAMIC.isdisjoint(each.unit.words) for each in cls.definitions):
        return None
    frames = [each.evaluate() for each in cls.definitions]
    methods = [(m, f) for f in frames for call in f.calls.values() if (m := jitted_method(call))]
    names = _always_set(cls)
    if names is None or any(method.jit.transform.label != "jit" for method, _ in methods):
        return None
    stores = [s for s in facts.self_state.stores if s.instance and s.instance.cls is cls]
    if any(store.attribute not in names or store.frame.context.tracing for store in stores):
        return None
    if not facts.module.changed_attributes.isdisjoint(_unset_reads(facts, methods, names)):
        return None
    roles = {name: _is_leaf(facts, cls, name, stores) for name in names}
    if None in roles.values() or _is_used_as_a_leaf(facts, cls):
        return None
    for method, _ in methods:
        if not facts.program.traces.get(method.jit.site.node) or _hides_self(facts, method):
            return None
        reads = facts.self_state.reads(method.jit, cls)
        if not all(_takes_a_tracer(read) for read in reads if roles.get(read.name)):
            return None
    return Layout([n for n in names if roles[n]], [n for n in names if not roles[n]], methods)


def _always_set(cls: Class) -> list[str] | None:
    """The attributes that `__init__` sets on every path."""
    constructor = cls.own("__init__")
    if constructor is None:
        return []
    if type(constructor) is not Function or type(constructor.node) is not cst.FunctionDef:
        return None
    node = constructor.node
    if not node.params.params or any(
        type(n) is cst.Return for n in syntax.walk(node, into_scopes=False)
    ):
        return None
    prefix, found = f"{node.params.params[0].name.value}.", []
    for statement in syntax.statements(node.body):
        written = (
            [each.target for each in statement.targets] if type(statement) is cst.Assign else []
        )
        written += (
            [statement.target] if type(statement) is cst.AnnAssign and statement.value else []
        )
        found += [
            syntax.dotted(leaf) or "" for target in written for leaf in syntax.targets(target)
        ]
    names = [
        name.removeprefix(prefix)
        for name in found
        if name.startswith(prefix) and name.count(".") == 1
    ]
    stored = {name for each in cls.definitions for name in each.unit.stored_attributes}
    return list(dict.fromkeys(names)) if stored <= set(names) else None


def _unset_reads(
    facts: Facts, methods: list[tuple[JittedMethod, Frame]], names: list[str]
) -> set[str]:
    reads = [
        read for method, _ in methods for read in facts.self_state.reads(method.jit, method.cls)
    ]
    return {read.name for read in reads} - set(names)


def _is_leaf(facts: Facts, cls: Class, name: str, stores: list[Store]) -> bool | None:
    """True for a JAX array, False for a hashable value, None if that is not certain."""
    instances = facts.program.instances
    made = instances.made_of(cls) or [instances.generic(cls).object]
    values = [instances.attributes(each).get(name) for each in made]
    later = [
        s
        for s in stores
        if s.attribute == name and getattr(s.frame.function, "name", "") != "__init__"
    ]
    if any(type(store.node) is not cst.Attribute or store.in_place for store in later):
        return None
    # A method that the file calls is judged by the arguments it really gets.
    seen = {s.node for s in later if s.frame.callers or not s.frame.function}
    values += [
        s.value for s in later if s.frame.callers or not s.frame.function or s.node not in seen
    ]
    if all(type(value) is Array and value.library is not Library.NUMPY for value in values):
        return True
    return False if all(value and _is_hashable(value) for value in values) else None


def _is_hashable(value: Value) -> bool:
    if type(value) is Container:
        return value.kind == "tuple" and all(map(_is_hashable, parts_of(value)))
    return isinstance(value, Const | Scalar | Function) or (
        type(value) is External and "()" not in value.name
    )


def _holds(value: Value, cls: Class) -> bool:
    if type(value) is Container:
        return any(_holds(part, cls) for part in parts_of(value))
    return type(value) is Instance and value.cls is cls


def _is_used_as_a_leaf(facts: Facts, cls: Class) -> bool:
    """Whether an instance goes to JAX other than as self, where it would now be taken apart."""
    for frame in facts.frames:
        for call in frame.calls.values():
            is_jax = call.crossings or call.name.startswith(("jax.", "equinox.", "flax.", "optax."))
            if is_jax and any(_holds(value, cls) for value in call.arguments.values()):
                return True
    return False


def _hides_self(facts: Facts, method: JittedMethod) -> bool:
    """Whether the method hands self to code that cannot be seen, or has branches not examined."""
    tops = facts.program.traces[method.jit.site.node]
    for frame in (frame for top in tops for frame in top.reachable()):
        for call in frame.calls.values():
            if not call.targets and any(
                _holds(v, method.cls) or (type(v) is Method and call.is_opaque)
                for v in call.arguments.values()
            ):
                return True
    examined = {node for top in tops for frame in top.reachable() for node in frame.values}
    for frame in (frame for top in tops for frame in top.reachable()):
        if frame.function and frame.method_of is method.cls:
            uses = [n for n in syntax.variables(frame.function.node.body) if n.value == "self"]
            if not examined.issuperset(uses):
                return True
    return False


def _takes_a_tracer(read: AttributeRead) -> bool:
    """Under jit, any JAX operation on the array gave a tracer already. Other uses did not."""
    parent, above = read.site.ancestors()[:2]
    if isinstance(parent, cst.BinaryOperation | cst.Return):
        return True
    if type(parent) is cst.UnaryOperation:
        return type(parent.operator) is not cst.Not
    if type(parent) is cst.Subscript:
        return True
    if type(parent) is cst.Attribute:
        return parent.attr.value in arrays.ARRAY_METHODS | arrays.STATIC_ATTRIBUTES | {"T", "at"}
    call = read.frame.calls.get(above)
    if type(parent) is not cst.Arg or call is None:
        return False
    if call.crossings or call.control_flow:
        is_mapped = all(not each.transformed.options for each in call.crossings)
        return is_mapped and not any(each.static for each in call.crossings)
    sizes = [call.arguments.get(*where) for where in arrays.SIZE_PARAMETERS.get(call.name, ())]
    is_size = any(size and size.site and size.site.node is read.node for size in sizes)
    is_counted = call.name in arrays.DATA_DEPENDENT_SIZE and len(call.arguments.all()) == 1
    return (
        (array_calls.is_array_function(call.name) or call.name == "builtins.len")
        and not is_size
        and not is_counted
    )
