"""What a class's `__hash__` and `__eq__` take into account."""

from collections.abc import Iterator
from itertools import combinations, islice
from typing import NamedTuple

from flake8_jax.dataflow import conditions, order, origins, uses
from flake8_jax.dataflow.building import call_node, graph_of
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.dataflow.uses import UseKind
from flake8_jax.library.objects import Hashing
from flake8_jax.limits import MAX_CALLS_COMPARED
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call
from flake8_jax.model.values import UNKNOWN, Const, Container, Function, Instance, Value
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.staleness.captures import parts_read
from flake8_jax.queries.staleness.jits import retraces
from flake8_jax.source.piece import Site


class Confusion(NamedTuple):
    """Two static arguments are equal, though they differ in an attribute that is compiled in."""

    cls: Class
    attribute: str
    read: Site
    first: Call
    second: Call


def _self_of(facts: Facts, cls: Class, method: str) -> Node | None:
    """The first parameter of a method, run on any instance."""
    function, program = cls.lookup(method), facts.program
    if type(function) is not Function:
        return None
    frame = program.run_generic(function, program.instances.generic(cls))
    return graph_of(frame).receiver if frame and frame.steps else None


def is_compared(facts: Facts, cls: Class, name: str) -> bool:
    """Whether instances that differ in an attribute may be told apart by value."""
    if cls.traits.hashing is not Hashing.VALUE:
        return False
    if not cls.defines("__eq__"):
        field = facts.program.instances.fields(cls).get(name)
        return field is not None and field.is_hashed
    selves = [_self_of(facts, cls, method) for method in ("__eq__", "__hash__")]
    found = [use for this in selves if this for use in uses.uses(this)]
    keys = {use.user and use.user.key for use in found if use.kind is not UseKind.METADATA}
    return selves[0] is None or not keys.isdisjoint((name, "__dict__", None))


def unhashable_attribute(facts: Facts, cls: Class) -> tuple[str, Value] | None:
    """An attribute that the hash needs, and what it holds that cannot be hashed."""
    instances = facts.program.instances
    if cls.hashes_fields:
        names = [field.name for field in instances.fields(cls).values() if field.is_hashed]
    else:
        names = _given_to_hash(_self_of(facts, cls, "__hash__"))
    for made in (instances.made_of(cls) or [cls.generic]) if names else ():
        attributes = instances.attributes(made)
        for name in names:
            for part in hashing.hashed_parts(facts.program, attributes.get(name, UNKNOWN)):
                if hashing.hashing_of(part.value) is Hashing.UNHASHABLE:
                    return name, part.value
    return None


def _given_to_hash(this: Node | None) -> list[str]:
    """The attributes that `__hash__` always gives to `hash` as they are, alone or in tuples."""
    calls = [c for c in this.frame.calls.values() if c.name == "builtins.hash"] if this else []
    results = [call_node(call) for call in calls if not conditions.guards(call)]
    parts = [origins.resolve(each.inputs[0]) for each in results if each]
    for part in parts:
        parts += map(origins.resolve, part.inputs if part.op is Op.RECORD else ())
    return [each.key for each in parts if type(each.key) is str and each.inputs[0] is this]


def confusions(facts: Facts, calls: list[Call]) -> Iterator[Confusion]:
    """Among the calls of one jitted function."""
    given: dict[object, tuple[str, Instance, Call]] = {}
    for call in calls:
        for name, argument in call.compilers()[0].static.items():
            value = argument.value
            if type(value) is Instance and value.cls.traits.hashing is Hashing.VALUE:
                given.setdefault((name, value.object), (name, value, call))
    pairs = combinations(islice(given.values(), MAX_CALLS_COMPARED), 2)
    for (name, a, first), (other_name, b, second) in pairs:
        if name != other_name or not order.can_follow(first, second):
            continue
        ignored = _ignored_differences(facts, a, b)
        for target in second.targets if ignored and not retraces((first,), (second,), []) else ():
            parameter = graph_of(target.frame).parameters.get(name)
            for path, read in parts_read(parameter) if parameter else ():
                if path and path[0] in ignored:
                    yield Confusion(a.cls, str(path[0]), read.site, first, second)


def _ignored_differences(facts: Facts, a: Instance, b: Instance) -> list[str]:
    """The attributes in which two objects differ, if they are sure to compare equal."""
    ours, theirs = (facts.program.instances.attributes(each.object) for each in (a, b))
    found = []
    for name, value in ours.items() if a.cls is b.cls else ():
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
