"""What a class's `__hash__` and `__eq__` take into account."""

import libcst as cst

from flake8_jax.library.names import words
from flake8_jax.library.objects import Hashing
from flake8_jax.model.classes import Class
from flake8_jax.model.values import UNKNOWN, Const, Container, Function, Instance, Value
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import hashing
from flake8_jax.source import syntax

_REFLECTION = words("__dict__ vars getattr astuple asdict fields tree_leaves leaves repr str")


def is_compared(facts: Facts, cls: Class, name: str) -> bool:
    """Whether instances that differ in an attribute may be told apart by value."""
    if cls.traits.hashing is not Hashing.VALUE:
        return False
    if not cls.defines("__eq__"):
        field = facts.program.instances.fields(cls).get(name)
        return field is not None and field.is_hashed
    mentioned, queue = {"__eq__", "__hash__"}, ["__eq__", "__hash__"]
    for member in queue:
        for definition in (d for each in cls.lineage for d in each.members.get(member, ())):
            queue += definition.unit.words - mentioned
            mentioned |= definition.unit.words
    return name in mentioned or not _REFLECTION.isdisjoint(mentioned)


def unhashable_attribute(facts: Facts, cls: Class) -> tuple[str, Value] | None:
    """An attribute that the hash needs, and what it holds that cannot be hashed."""
    instances = facts.program.instances
    if cls.hashes_fields:
        names = [field.name for field in instances.fields(cls).values() if field.is_hashed]
    else:
        names = _hashed_by(cls.lookup("__hash__"))
    for made in (instances.made_of(cls) or [cls.generic]) if names else ():
        attributes = instances.attributes(made)
        for name in names:
            for part in hashing.hashed_parts(facts.program, attributes.get(name, UNKNOWN)):
                if hashing.hashing_of(part.value) is Hashing.UNHASHABLE:
                    return name, part.value
    return None


def _hashed_by(method: Value | None) -> list[str]:
    """The attributes that `__hash__` gives to `hash` as they are, alone or in tuples."""
    if type(method) is not Function or not method.node.params.params:
        return []
    this = method.node.params.params[0].name.value
    nodes = list(syntax.walk(method.node.body))
    if any(isinstance(node, cst.If | cst.IfExp | cst.Try) for node in nodes):
        return []
    calls = [node for node in nodes if type(node) is cst.Call and node.args]
    hashed = [call.args[0].value for call in calls if syntax.dotted(call.func) == "hash"]
    return [
        part.attr.value
        for node in hashed
        for part in syntax.targets(node)
        if type(part) is cst.Attribute and syntax.dotted(part.value) == this
    ]


def confused(facts: Facts, a: Instance, b: Instance) -> list[str]:
    """The attributes in which two objects differ, if they are sure to compare equal."""
    if a.cls is not b.cls or a.cls.traits.hashing is not Hashing.VALUE:
        return []
    ours, theirs = (facts.program.instances.attributes(each.object) for each in (a, b))
    found = []
    for name, value in ours.items():
        other = theirs.get(name, UNKNOWN)
        if is_compared(facts, a.cls, name):
            if not _is_constant(value) or value != other:
                return []
        elif _is_constant(value) and _is_constant(other) and value != other:
            found.append(name)
    return found


def _is_constant(value: Value) -> bool:
    if type(value) is Container:
        return value.items is not None and all(map(_is_constant, value.items))
    return isinstance(value, Const | Function)
