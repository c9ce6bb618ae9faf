"""Which attributes of a class can be a pytree's leaves, under the seven preconditions."""

from functools import lru_cache
from typing import NamedTuple

import libcst as cst

from flake8_jax.fixes import importers
from flake8_jax.library import arrays
from flake8_jax.library.names import words
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Store
from flake8_jax.model.values import (
    UNKNOWN,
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
    transforms_of,
)
from flake8_jax.queries import liveness
from flake8_jax.queries.classes.attribute_changes import AttributeChanges
from flake8_jax.queries.classes.jitted_methods import JittedMethod, JittedMethods, jitted_method
from flake8_jax.queries.concretization import is_size
from flake8_jax.queries.facts import Facts
from flake8_jax.semantics import array_calls
from flake8_jax.source import syntax

# Signs of attributes that cannot be listed, of an identity that matters, or of a base class.
_OBSTACLES = words("""
    setattr getattr delattr vars __dict__ __slots__ __getattr__ __setattr__ __new__ __del__
    __hash__ __eq__ tree_flatten tree_unflatten cached_property lru_cache cache
    NotImplementedError abstractmethod
""")
_TRACER_ATTRIBUTES = arrays.ARRAY_METHODS | arrays.STATIC_ATTRIBUTES | arrays.ARRAY_ATTRIBUTES
_PYTREE_LIBRARIES = ("jax.", "equinox.", "flax.", "optax.")
_MAX_STEPS = 6  # through variables and calls, when following an array


class Layout(NamedTuple):
    leaves: list[str]
    static: list[str]
    methods: list[tuple[JittedMethod, Frame]]


@lru_cache(maxsize=1)  # each jitted method of the class asks
def of(facts: Facts, cls: Class) -> Layout | None:
    names = _always_set(cls) if _is_plain(facts, cls) else None
    if names is None:
        return None
    frames = [each.evaluate() for each in cls.definitions]
    methods = [(m, f) for f in frames for call in f.calls.values() if (m := jitted_method(call))]
    stores = [s for s in facts[AttributeChanges].stores if s.instance and s.instance.cls is cls]
    if any(store.attribute not in names or store.frame.context.tracing for store in stores):
        return None
    roles = {name: _is_leaf(facts, cls, name, stores) for name in names}
    if None in roles.values() or not _has_only_plain_jits(cls, methods):
        return None
    if not all(_can_trace_self(facts, method, roles) for method, _ in methods):
        return None
    if _is_used_as_a_leaf(facts, cls) or importers.may_use(facts.module.path, cls.name):
        return None
    return Layout([n for n in names if roles[n]], [n for n in names if not roles[n]], methods)


def _is_plain(facts: Facts, cls: Class) -> bool:
    has_bases = any(base != External("builtins.object") for base in cls.bases)
    # Registration is not inherited.
    if has_bases or cls.decorators or facts[AttributeChanges].subclasses(cls):
        return False
    return all(_OBSTACLES.isdisjoint(each.unit.words) for each in cls.definitions)


def _has_only_plain_jits(cls: Class, methods: list[tuple[JittedMethod, Frame]]) -> bool:
    """Other transforms, and shardings, have their own reasons to keep self static."""
    jits = [method.jit for method, _ in methods]
    if any(j.transform.label != "jit" or j.is_open or j.option("in_shardings") for j in jits):
        return False
    applied = {t.site.node for name in cls.members for t in transforms_of(cls.own(name) or UNKNOWN)}
    is_alone = all(len(method.node.decorators) == 1 for method, _ in methods)
    return is_alone and applied <= {jit.site.node for jit in jits}


def _always_set(cls: Class) -> list[str] | None:
    """The attributes, if `__init__` sets every one on every path."""
    constructor, names = cls.own("__init__"), []
    if constructor is not None:
        node = constructor.node if type(constructor) is Function else None
        if type(node) is not cst.FunctionDef or not node.params.params:
            return None
        if any(type(part) is cst.Return for part in syntax.walk(node, into_scopes=False)):
            return None
        names = _set_on(node.params.params[0].name.value, syntax.statements(node.body))
    stored = {name for each in cls.definitions for name in each.unit.stored_attributes}
    return names if stored.issubset(names) else None


def _set_on(owner: str, statements: list[syntax.Statement]) -> list[str]:
    assignments = [s for s in statements if isinstance(s, cst.Assign | cst.AnnAssign) and s.value]
    targets = [leaf for each in assignments for leaf in liveness.targets_of(each)]
    attributes = [
        t for t in targets if type(t) is cst.Attribute and syntax.dotted(t.value) == owner
    ]
    return list(dict.fromkeys(each.attr.value for each in attributes))


def _is_leaf(facts: Facts, cls: Class, name: str, stores: list[Store]) -> bool | None:
    """True for a JAX array, False for a hashable value, None if that is not certain."""
    instances = facts.program.instances
    made = instances.made_of(cls) or [instances.generic(cls).object]
    later = [s for s in stores if s.attribute == name and not _is_in_constructor(s)]
    if any(type(store.node) is not cst.Attribute or store.in_place for store in later):
        return None
    # A method that the file calls is judged by the arguments it really gets.
    real = [store for store in later if store.frame.callers or not store.frame.function]
    uncalled = [store for store in later if store.node not in {each.node for each in real}]
    values = [instances.attributes(each).get(name, UNKNOWN) for each in made]
    values += [store.value for store in real + uncalled if not _keeps_its_kind(store)]
    if all(type(value) is Array and value.library is not Library.NUMPY for value in values):
        return True
    return False if all(map(_is_hashable, values)) else None


def _keeps_its_kind(store: Store) -> bool:
    """`self.a *= 2` and `self.a = self.a * 2` leave a number a number, and an array an array."""
    statement, source = store.site.parent, store.source
    operand = statement.value if type(statement) is cst.AugAssign else None
    if type(source) is cst.BinaryOperation and source.left.deep_equals(store.node):
        operand = source.right
    return isinstance(store.frame.value(operand), Const | Scalar)


def _is_in_constructor(store: Store) -> bool:
    return store.frame.function is not None and store.frame.function.name == "__init__"


def _is_hashable(value: Value) -> bool:
    if type(value) is Container:
        return value.kind == "tuple" and all(map(_is_hashable, parts_of(value)))
    if type(value) is External:
        return "()" not in value.name
    return isinstance(value, Const | Scalar | Function)


def _holds(value: Value, cls: Class) -> bool:
    if type(value) is Container:
        return any(_holds(part, cls) for part in parts_of(value))
    return type(value) is Instance and value.cls is cls


def _is_used_as_a_leaf(facts: Facts, cls: Class) -> bool:
    """Whether an instance goes to JAX other than as self, where it would now be taken apart."""
    return any(
        _holds(value, cls)
        for frame in facts.frames
        for call in frame.calls.values()
        if call.crossings or call.name.startswith(_PYTREE_LIBRARIES)
        for value in call.arguments.values()
    )


def _can_trace_self(facts: Facts, method: JittedMethod, roles: dict[str, bool | None]) -> bool:
    tops = facts.program.traces.get(method.jit.site.node, [])
    frames = facts.program.traced_by(method.jit)
    if not frames or _hides_self(frames, method.cls):
        return False
    for read in facts[JittedMethods].reads(method.jit, method.cls):
        if read.name not in roles and read.name in facts.module.changed_attributes:
            return False  # set from outside, so the rebuilt instance would lack it
        is_result = read.frame in tops and type(read.site.parent) is cst.Return
        if roles.get(read.name) and not is_result and not _takes_a_tracer(read.frame, read.node):
            return False
    return True


def _hides_self(frames: list[Frame], cls: Class) -> bool:
    """Whether they hand self to code that cannot be seen, or use it in branches not examined."""
    for call in (call for frame in frames for call in frame.calls.values() if not call.targets):
        for value in call.arguments.values():
            if _holds(value, cls) or (type(value) is Method and call.is_opaque):
                return True
    examined = {node for frame in frames for node in frame.values}
    bodies = [each.function.node.body for each in frames if each.function and each.method_of is cls]
    return not all(examined.issuperset(liveness.mentions(body, "self")) for body in bodies)


def _takes_a_tracer(frame: Frame, node: cst.CSTNode, steps: int = _MAX_STEPS) -> bool:
    """Under jit, any JAX operation on the array gave a tracer already. Other uses did not."""
    parent, above = frame.site(node).ancestors()[:2]
    if isinstance(parent, cst.BinaryOperation | cst.Comparison | cst.ComparisonTarget):
        return True
    if type(parent) is cst.UnaryOperation:
        return type(parent.operator) is not cst.Not
    if type(parent) is cst.Attribute:
        return parent.attr.value in _TRACER_ATTRIBUTES or parent.attr.value == "at"
    if type(parent) is cst.Assign and frame.function and steps:
        name = syntax.dotted(parent.targets[0].target) or ""
        reads = liveness.reads(frame.function.node.body, name)
        is_named = len(parent.targets) == 1 and name.isidentifier()
        return is_named and all(_takes_a_tracer(frame, each, steps - 1) for each in reads)
    if type(parent) is cst.Arg and above in frame.calls and steps:
        return _accepts_a_tracer(frame.calls[above], node, steps - 1)
    return type(parent) is cst.Subscript


def _accepts_a_tracer(call: Call, argument: cst.CSTNode, steps: int) -> bool:
    if call.crossings or call.control_flow:
        return not any(each.transformed.options or each.static for each in call.crossings)
    if call.targets:
        reads = liveness.parameter_reads(call, argument)
        return all(read and _takes_a_tracer(*read, steps) for read in reads)
    # `asarray` hands a concrete array back as it is.
    is_operation = array_calls.is_array_function(call.name) and call.name != "jax.numpy.asarray"
    is_counted = call.name in arrays.DATA_DEPENDENT_SIZE and len(call.arguments.all()) == 1
    is_concrete = is_counted or is_size(call, argument)
    return call.name == "builtins.len" or (is_operation and not is_concrete)
