"""Arrays in the static fields of two instances that JAX has to compare.

Two arrays are known to be two objects if they are two nodes that each build one.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any, NamedTuple

from flake8_jax.dataflow import calls, order, origins, stacks
from flake8_jax.dataflow.building import argument_node, graph_of
from flake8_jax.dataflow.nodes import Key, Node, Op
from flake8_jax.dataflow.stacks import Stack
from flake8_jax.dataflow.variation import is_made_in
from flake8_jax.library.state import PASSING_THROUGH
from flake8_jax.library.transforms import Traces
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Role
from flake8_jax.model.values import UNKNOWN, Array, Container, Instance, Transformed, Value
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.pytrees.static_fields import StaticField, StaticFields
from flake8_jax.queries.staleness.jits import Jits


class StaticArray(NamedTuple):
    path: tuple[Key, ...]  # from the argument
    cls: Class
    field: StaticField
    is_scalar: bool


class Clash(NamedTuple):
    array: StaticArray
    call: Call  # where the second one arrives
    built: list[Node]


class StaticArrays:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._inside: dict[Value, list[StaticArray]] = {}

    def clashes(self) -> Iterator[Clash]:
        for group in self._facts[Jits].sharing_a_cache():
            yield from self._among_calls(group)
        for call in self._facts.calls:
            if call.control_flow and any(map(self._arrays_in, call.arguments.values())):
                yield from self._in_carry(call)

    def _arrays_in(self, value: Value) -> list[StaticArray]:
        if type(value) is Container:
            inner = zip(value.keys or range(len(value.items or ())), value.items or (), strict=True)
            return self._in_parts(dict(inner))
        if type(value) is not Instance or not value.cls.is_pytree:
            return []
        if value not in self._inside:
            self._inside[value] = []
            attributes = self._facts.program.instances.attributes(value.object)
            self._inside[value] = [*self._own(value), *self._in_parts(attributes)]
        return self._inside[value]

    def _in_parts(self, parts: Mapping[Any, Value]) -> list[StaticArray]:
        return [
            each._replace(path=(key, *each.path))
            for key, part in parts.items()
            if isinstance(key, int | str)
            for each in self._arrays_in(part)
        ]

    def _own(self, instance: Instance) -> Iterator[StaticArray]:
        program, cls = self._facts.program, instance.cls
        for field in self._facts[StaticFields].of(cls):
            value = program.instances.attributes(instance.object).get(field.name, UNKNOWN)
            if value is UNKNOWN and (declared := program.instances.fields(cls).get(field.name)):
                value = program.annotations.refine(value, declared.annotation, declared.frame)
            if type(value) is Array:
                yield StaticArray((field.name,), cls, field, value.is_scalar)

    def _among_calls(self, group: dict[Call, Transformed]) -> Iterator[Clash]:
        arrivals: dict[tuple[Key, StaticArray], list[tuple[Stack, list[Node]]]] = defaultdict(list)
        for call, jit in group.items():
            crossing = next(each for each in call.crossings if each.transformed is jit)
            static = () if jit.transform.traces is Traces.ARRAYS else crossing.static.values()
            for key, argument in crossing.arguments.items():
                arrays = self._arrays_in(argument.value)
                node = argument_node(call, argument) if arrays else None
                if node and not any(argument is each for each in static):
                    for array, stack in ((a, s) for a in arrays for s in stacks.stacks_to(call)):
                        built = self._built(stacks.lifted(node, stack), array)
                        arrivals[key, array] += [(stack, built)] if built else []
        if arrivals:
            renewals = self._facts[Jits].renewals(next(iter(group.values())))
            resets = [stack for step in renewals for stack in stacks.stacks_to(step)]
            for (_, array), each in arrivals.items():
                yield from _first_clash(array, each, resets)

    def _in_carry(self, loop: Call) -> Iterator[Clash]:
        bodies = [each.frame for each in loop.targets if each.role is Role.LOOP_BODY]
        parameters = [each for body in bodies for each in graph_of(body).parameters.values()]
        given = [node for each in parameters if (node := calls.passed(loop, each))]
        given += [each for node in given if node.op is Op.RECORD for each in node.inputs]
        for carry in (each for each in given if each.op is Op.CARRY):
            for array in self._arrays_in(carry.value):
                if len(built := self._built(carry, array)) > 1:
                    yield Clash(array, loop, built)

    def _built(self, argument: Node, array: StaticArray) -> list[Node]:
        """The nodes that build the arrays which an argument holds there, one after another."""

        def fields(owners: list[Node], key: Key) -> list[Node]:
            return [each for owner in owners for each in _in_turn(origins.field_of(owner, key))]

        found = reduce(fields, array.path, _in_turn(argument))
        kept = dict.fromkeys(map(_before_conversion, found))
        return [each for each in kept if _is_new(each) or self._is_from_factory(each, array)]

    def _is_from_factory(self, node: Node, array: StaticArray) -> bool:
        """Whether it is the default of a field that has a `default_factory`."""
        made = node.inputs[0].call if node.key == array.field.name else None
        mark = array.field.mark
        has_factory = mark is not None and "default_factory" in mark.call.arguments.keywords
        return has_factory and made is not None and made.callee is array.cls


def _in_turn(node: Node) -> list[Node]:
    """What a node is on the passes of a loop: each listed item, or a carry at first and next."""
    node = origins.resolve(node)
    listed = origins.resolve(node.inputs[0]) if node.op is Op.ITEM and node.inputs else None
    if listed and listed.op is Op.RECORD and node.loop:
        return list(map(origins.resolve, listed.inputs))
    return list(map(origins.resolve, (*node.inputs, *node.next))) if node.op is Op.CARRY else [node]


def _before_conversion(node: Node) -> Node:
    while node.name in PASSING_THROUGH and type(node.inputs[0].value) is not Container:
        node = origins.resolve(node.inputs[0])
    return node


def _is_new(node: Node) -> bool:
    if any(t.frame.function and t.frame.function.memoised for c in node.via for t in c.targets):
        return False
    if node.op is Op.ITEM:
        return node.loop is not None
    is_array = type(node.value) is Array or node.name.startswith("numpy.")
    return is_array and (node.op is Op.OPERATOR or bool(node.call and not node.call.targets))


def _first_clash(
    array: StaticArray, arrivals: list[tuple[Stack, list[Node]]], resets: list[Stack]
) -> Iterator[Clash]:
    """Compares each arrival with the one before it, and with itself on the next pass of a loop."""
    latest: dict[object, tuple[Stack, list[Node]]] = {}
    for stack, built in arrivals:
        earlier, first = latest.get(stacks.start_of(stack), (stack, built))
        latest[stacks.start_of(stack)] = stack, built
        loops = order.repeating_loops(stack[0])
        again = [stacks.Stretch(stack, stack, loop) for loop in loops if is_made_in(built[0], loop)]
        both = list(dict.fromkeys([*first, *built]))
        between = (
            stacks.stretch(earlier, stack) or stacks.stretch(stack, earlier)
            if len(both) > 1
            else None
        )
        call = stack[-1]
        for stretch in filter(None, [between, *again]):
            if type(call) is Call and not any(map(stretch.holds, resets)):
                yield Clash(array, call, both)
                return
