"""Whether an attribute that a jitted method reads can be traced, or has to stay static."""

import enum

from flake8_jax.dataflow import conditions, effects
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.finding import NoFixError
from flake8_jax.fixes.preconditions.tracer_uses import ValueUse, demands
from flake8_jax.library.names import is_jax
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Store
from flake8_jax.model.values import (
    NONE,
    UNKNOWN,
    Array,
    Const,
    Container,
    External,
    Function,
    Instance,
    Scalar,
    Tree,
    Value,
    parts_of,
)
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.staleness.changes import Changes, builds
from flake8_jax.queries.staleness.jitted_methods import JittedMethods


class AttributeRole(enum.Enum):
    TRACED = enum.auto()
    STATIC = enum.auto()
    # Static, but it may be 2 in one instance and 2.0 in another, which compare equal in a tuple.
    STATIC_NUMBER = enum.auto()


class _Kind(enum.Enum):
    ARRAY = enum.auto()
    FLOAT = enum.auto()
    INTEGER = enum.auto()
    SETTING = enum.auto()  # hashable by value, or the same object for every instance
    UNKNOWN = enum.auto()
    OBJECT = enum.auto()


def role_of(label: str, values: list[Value], reads: list[Node], *, changes: bool) -> AttributeRole:
    """From all that an attribute is seen to hold, and every node that reads it."""
    kinds = {_kind(value) for value in values if value != NONE} or {_Kind.SETTING}
    if _Kind.OBJECT in kinds:
        raise NoFixError(f"`{label}` holds an object that can be neither traced nor compared")
    if kinds == {_Kind.SETTING} or (kinds == {_Kind.INTEGER} and not changes):
        return AttributeRole.STATIC
    # A float may be an option, as a norm's `ord` is, so it counts as data only if it changes.
    is_numeric = kinds <= {_Kind.ARRAY, _Kind.FLOAT} and (changes or _Kind.ARRAY in kinds)
    used = demands(reads, is_numeric=is_numeric)
    if kinds == {_Kind.FLOAT} and ValueUse.IN_PYTHON in used and not changes:
        return AttributeRole.STATIC  # `1 - rate` would lose digits in single precision
    is_understood = used.takes_a_tracer and (ValueUse.OPERAND in used or _Kind.UNKNOWN not in kinds)
    if is_understood and _Kind.SETTING not in kinds:
        return AttributeRole.TRACED
    if _Kind.ARRAY in kinds:
        raise NoFixError(f"the array `{label}` is used where a traced one may not work")
    if _Kind.UNKNOWN in kinds and (ValueUse.SETTING not in used or ValueUse.OBJECT in used):
        raise NoFixError(f"the code does not show whether `{label}` can be traced")
    if changes and kinds & {_Kind.FLOAT, _Kind.INTEGER}:
        raise NoFixError(f"`{label}` has to stay static, so each new value would compile")
    is_exact = kinds == {_Kind.FLOAT} or not used & (ValueUse.OPERAND | ValueUse.UNSEEN)
    return AttributeRole.STATIC if is_exact else AttributeRole.STATIC_NUMBER


def _kind(value: Value) -> _Kind:
    if isinstance(value, Array | Tree):
        return _Kind.ARRAY
    if isinstance(value, Const | Scalar):
        # A Python int may be too large to trace.
        if value.kind is int and type(value) is Const and abs(hash(value.value)) >= 2**31:
            return _Kind.SETTING
        numbers: dict[type | None, _Kind] = {
            None: _Kind.UNKNOWN,
            int: _Kind.INTEGER,
            float: _Kind.FLOAT,
        }
        return numbers.get(value.kind, _Kind.SETTING)
    if type(value) is Container:
        kinds = set(map(_kind, parts_of(value)))
        if value.kind == "tuple" and kinds <= {_Kind.SETTING, _Kind.INTEGER}:
            return _Kind.SETTING
        if value.kind in ("tuple", "list", "dict") and kinds in ({_Kind.ARRAY}, {_Kind.FLOAT}):
            return kinds.pop()
    if type(value) is Function and value.closure.function is None:
        return _Kind.SETTING
    if type(value) is External and "()" not in value.name:
        is_known = is_jax(value.name) or value.name.startswith(("builtins.", "numpy.", "math."))
        return _Kind.SETTING if is_known else _Kind.UNKNOWN
    return _Kind.UNKNOWN if value is UNKNOWN else _Kind.OBJECT


def held_by(facts: Facts, cls: Class, name: str) -> tuple[list[Value], bool]:
    """All that an attribute is seen to hold, and whether it changes after construction."""
    instances, family = facts.program.instances, facts[JittedMethods].family(cls)
    made = [each for member in family for each in instances.made_of(member)] or [cls.generic]
    initial = [instances.attributes(each).get(name) or each.cls.lookup(name) for each in made]
    later = [
        store
        for store in facts[Changes].attribute_stores.get(name, ())
        if type(owner := store.owner) is Instance
        and (owner.cls in family or owner.cls in cls.lineage)
        and not builds(store.frame, owner)
    ]
    # A method that the file calls is judged by the arguments it really gets.
    real = {store.node for store in later if store.frame.callers}
    seen = [store for store in later if store.frame.callers or store.node not in real]
    stored = [store.value for store in seen if _may_change_its_kind(store)]
    return [*[each or UNKNOWN for each in initial], *stored], bool(later)


def _may_change_its_kind(store: Store) -> bool:
    """`self.a *= 2` leaves a number a number."""
    value = graph_of(store.frame).assignments[store].value
    if value.op is not Op.OPERATOR or value.inputs[0].key != store.attribute:
        return True
    return not isinstance(value.inputs[-1].value, Const | Scalar)


def always_set(facts: Facts, cls: Class) -> list[str]:
    """The attributes that `__init__` sets on every path, with what it calls."""
    facts.program.instances.attributes(cls.generic)
    found = []
    for target in cls.generic.constructors[:1] if cls.defines("__init__") else ():
        this = graph_of(target.frame).receiver
        for write in effects.writes(target.frame.steps):
            if write.owner is this and all(map(conditions.always_runs, (*write.via, write.store))):
                found.append(str(write.key))
    return list(dict.fromkeys(found))
