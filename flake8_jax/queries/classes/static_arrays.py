"""Arrays in the static fields of two instances that JAX has to compare."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.transforms import Traces
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Role
from flake8_jax.model.signatures import static_keys
from flake8_jax.model.values import UNKNOWN, Argument, Array, Birth, Container, Instance, Value
from flake8_jax.queries.classes.array_origins import ArrayOrigins, Origin, instances_in
from flake8_jax.queries.classes.static_fields import StaticField, StaticFields
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.staleness.jits import Jits
from flake8_jax.source import syntax


class Clash(NamedTuple):
    field: StaticField
    instance: Instance
    is_scalar: bool
    call: Call  # where the second one arrives
    origins: list[Origin]


# A call, and the pytree that it gives to a parameter or a carry.
_Arrival = tuple[Call, Value]


def clashes(facts: Facts) -> Iterator[Clash]:
    for uses in facts[Jits].calls.values():
        parameters: dict[tuple[int | str, Birth | None], list[_Arrival]] = defaultdict(list)
        for call, jit in uses.items():
            crossing = next(each for each in call.crossings if each.transformed is jit)
            is_filtered = jit.transform.traces is Traces.ARRAYS
            static = set() if is_filtered else static_keys(jit, crossing.arguments)
            for key, argument in crossing.arguments.items() if static is not None else ():
                if key not in (static or ()) and type(argument.value) in (Instance, Container):
                    parameters[key, jit.birth] += [(call, v) for v in _values(call, argument)]
        for (_, birth), arrivals in parameters.items():
            yield from _among(facts, arrivals, partial(_is_rebuilt, facts, birth))
    for frame in facts.frames:
        for call in frame.calls.values():
            if call.control_flow:
                yield from _among(facts, _carries(call), lambda *_: False)


def _values(call: Call, argument: Argument) -> tuple[Value, ...]:
    """An argument's value, or each item of the list that a loop takes it from."""
    name = syntax.dotted(argument.site.node) if argument.site else None
    for loop in call.context.loop.chain() if call.context.loop and name else ():
        is_item = type(loop.node) is cst.For and syntax.dotted(loop.node.target) == name
        if is_item and type(loop.iterable) is Container and loop.iterable.items:
            return loop.iterable.items
    return (argument.value,)


def _is_rebuilt(
    facts: Facts, jit: Birth | None, call: Call, instance: Instance, origin: Origin
) -> bool:
    """Whether one call runs again, with the same jitted function and another array."""
    callers = call.frame.real_callers
    if jit and call.context.within(jit.loop):
        return False
    if origin.is_repeated and any(each.context.loop for each in (call, *callers)):
        return True
    maker = instance.birth.frame if instance.birth else None
    if maker is None or maker.function is None or (jit and jit.frame.function):
        return False
    runs = [each for run in facts.program.runs[maker.function.node] for each in run.real_callers]
    is_twice = any(a.node is not b.node and not flow.in_other_arms(a, b) for a, b in pairwise(runs))
    return is_twice or any(each.context.loop for each in runs)


def _carries(call: Call) -> list[_Arrival]:
    """What a loop starts with, and what its body hands to the next pass."""
    names = call.control_flow[0].parameters if call.control_flow else ()
    found = [
        (call, call.arguments.value(i, n)) for i, n in enumerate(names) if n.startswith("init")
    ]
    for target in call.targets if found else ():
        result = target.frame.result
        if "xs" in names:
            result = result.items[0] if type(result) is Container and result.items else UNKNOWN
        found += [(call, result)] if target.role is Role.LOOP_BODY else []
    return found


def _among(
    facts: Facts, arrivals: list[_Arrival], is_rebuilt: Callable[[Call, Instance, Origin], bool]
) -> Iterator[Clash]:
    seen: dict[tuple[StaticField, int], tuple[Call, Origin]] = {}
    for call, value in arrivals:
        for position, (instance, outer) in enumerate(instances_in(facts, value, [])):
            for field in facts[StaticFields].of(instance.cls):
                array = _array_in(facts, instance, field.name)
                origin = facts[ArrayOrigins].of(instance, field.name, outer) if array else None
                if array is None or origin is None:
                    continue
                earlier, first = seen.setdefault((field, position), (call, origin))
                if first != origin and not flow.in_other_arms(earlier, call):
                    yield Clash(field, instance, array.is_scalar, call, [first, origin])
                elif is_rebuilt(call, instance, origin):
                    yield Clash(field, instance, array.is_scalar, call, [origin])


def _array_in(facts: Facts, instance: Instance, name: str) -> Array | None:
    value = facts.program.instances.attributes(instance.object).get(name, UNKNOWN)
    if value is UNKNOWN and (field := facts.program.instances.fields(instance.cls).get(name)):
        value = facts.program.annotations.refine(value, field.annotation, field.frame)
    return value if type(value) is Array else None
