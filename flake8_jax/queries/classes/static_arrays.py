"""Arrays in the static fields of two instances that JAX has to compare."""

from collections.abc import Iterator
from typing import NamedTuple

from flake8_jax.library.transforms import Traces
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Role
from flake8_jax.model.signatures import static_keys
from flake8_jax.model.values import UNKNOWN, Array, Container, Instance, Value
from flake8_jax.queries.classes.array_origins import ArrayOrigins, Origin, instances_in
from flake8_jax.queries.classes.call_order import JitCalls
from flake8_jax.queries.classes.static_fields import StaticField, StaticFields
from flake8_jax.queries.facts import Facts


class Clash(NamedTuple):
    field: StaticField
    instance: Instance
    is_scalar: bool
    call: Call  # where the second one arrives
    origins: list[Origin]


# A call, and the pytree that it gives to a parameter or a carry.
_Arrival = tuple[Call, Value]


def clashes(facts: Facts) -> Iterator[Clash]:
    for uses in facts[JitCalls].calls.values():
        parameters: dict[object, list[_Arrival]] = {}
        for call, jit in uses:
            crossing = next(each for each in call.crossings if each.transformed is jit)
            is_filtered = jit.transform.traces is Traces.ARRAYS
            static = set() if is_filtered else static_keys(jit, crossing.arguments)
            for key, argument in crossing.arguments.items() if static is not None else ():
                if key not in (static or ()) and type(argument.value) in (Instance, Container):
                    place = (key, jit.birth and jit.birth.node)
                    parameters.setdefault(place, []).append((call, argument.value))
        for arrivals in parameters.values():
            yield from _among(facts, arrivals, is_carry=False)
    for frame in facts.frames:
        for call in frame.calls.values():
            if call.control_flow:
                yield from _among(facts, _carries(call), is_carry=True)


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


def _among(facts: Facts, arrivals: list[_Arrival], *, is_carry: bool) -> Iterator[Clash]:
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
                elif not is_carry and origin.is_repeated and _is_in_a_loop(call):
                    yield Clash(field, instance, array.is_scalar, call, [origin])


def _is_in_a_loop(call: Call) -> bool:
    return any(each.context.loop for each in (call, *call.frame.real_callers))


def _array_in(facts: Facts, instance: Instance, name: str) -> Array | None:
    value = facts.program.instances.attributes(instance.object).get(name, UNKNOWN)
    if value is UNKNOWN and (field := facts.program.instances.fields(instance.cls).get(name)):
        value = facts.program.annotations.refine(value, field.annotation, field.frame)
    return value if type(value) is Array else None
