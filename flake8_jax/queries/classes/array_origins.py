"""Where the array that an instance holds was built, so as to tell two arrays from a shared one."""

from typing import NamedTuple

import libcst as cst

from flake8_jax.library.state import PASSING_THROUGH
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, stores_in
from flake8_jax.model.signatures import declared_signature
from flake8_jax.model.values import (
    Array,
    Birth,
    Container,
    Function,
    Instance,
    Method,
    Value,
    parts_of,
)
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.source.piece import Site

_BUILDING = (cst.Call, cst.BinaryOperation, cst.Comparison)


class Origin(NamedTuple):
    calls: tuple[cst.CSTNode, ...]  # that lead to it, outermost first
    site: Site
    is_repeated: bool  # a loop builds another on each pass


class ArrayOrigins:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def of(self, instance: Instance, name: str, outer: list[Call]) -> Origin | None:
        """None if the array may be shared. `outer` are the calls that the instance was born in."""
        chain = [*outer, *makers_of(instance.birth)]
        if len(chain) == len(outer):
            return None
        maker = chain[-1]
        for target in maker.targets:
            for store in reversed(stores_in(target.frame.steps)):
                if store.attribute == name and store.source and store.part is None:
                    return self._trace(chain, target.frame, store.source)
        fields = self._facts.program.instances.fields(instance.cls)
        position = (
            list(fields).index(name) if name in fields and maker.callee is instance.cls else None
        )
        argument = maker.arguments.get(position, name)
        if argument and argument.site:
            return self._trace(chain[:-1], maker.frame, argument.site.node)
        if maker.callee is instance.cls and name in fields and self._has_factory(instance, name):
            return _origin(chain, maker.site, is_in_a_loop=False)
        return None

    def _has_factory(self, instance: Instance, name: str) -> bool:
        calls = self._facts.program.instances.fields(instance.cls)[name].frame.calls.values()
        return any("default_factory" in call.arguments.keywords for call in calls)

    def _trace(self, chain: list[Call], frame: Frame, node: cst.CSTNode) -> Origin | None:
        definitions = self._facts[Definitions]
        if isinstance(node, cst.BaseExpression):
            frame, node = definitions.source(frame, node)
        if type(node) is cst.Name:
            store = definitions.sole_store(frame, node)
            if store and isinstance(store.site.parent, cst.For | cst.CompFor):
                return _origin(chain, store.site, is_in_a_loop=True)
            is_given = chain and not definitions.stores(frame, node.value)
            site = _argument(chain[-1], frame, node.value) if is_given else None
            return self._trace(chain[:-1], chain[-1].frame, site.node) if site else None
        call = frame.calls.get(node)
        given = call.arguments.get(0) if call and call.name in PASSING_THROUGH else None
        if given and type(given.value) is not Container:
            return self._trace(chain, frame, given.site.node) if given.site else None
        if call and call.targets and not call.crossings:
            callee = call.targets[0].frame
            is_new = len(callee.exits) == 1 and callee.function and not callee.function.memoised
            return self._trace([*chain, call], callee, callee.exits[0].node) if is_new else None
        is_array = type(frame.value(node)) is Array or (call and call.name.startswith("numpy."))
        if not isinstance(node, _BUILDING) or not is_array:
            return None
        site = frame.site(node)
        return _origin(chain, site, any(each in frame.loops for each in site.ancestors()))


def _argument(call: Call, frame: Frame, name: str) -> Site | None:
    """From the call itself, since constructions from alike arguments share their targets."""
    if frame.function is None or all(target.frame is not frame for target in call.targets):
        return None
    is_bound = isinstance(call.callee, Class | Method)
    signature = declared_signature(frame.function.node).without(int(is_bound))
    found = signature.bind(call.arguments).get(name)
    return found.site if found and isinstance(call.callee, Class | Method | Function) else None


def _origin(chain: list[Call], site: Site, is_in_a_loop: bool) -> Origin:
    is_repeated = is_in_a_loop or any(call.context.loop for call in chain)
    return Origin(tuple(call.node for call in chain), site, is_repeated)


def makers_of(birth: Birth | None) -> list[Call]:
    """The call that returned an object, then each call inside it down to the constructor."""
    found: list[Call] = []
    while birth and (call := birth.frame.calls.get(birth.node)) and call not in found:
        found.append(call)
        result = call.targets[0].frame.result if call.targets else None
        birth = result.birth if type(result) is Instance else None
    return found


def instances_in(
    facts: Facts, value: Value, outer: list[Call]
) -> list[tuple[Instance, list[Call]]]:
    """The objects in a pytree, each with the calls that it was born in."""
    found, seen, queue = [], set(), [(value, outer)]
    for part, calls in queue:
        if type(part) is Container:
            queue += [(each, calls) for each in parts_of(part)]
        elif type(part) is Instance and part.cls.is_pytree and part not in seen:
            seen.add(part)
            found.append((part, calls))
            chain = [*calls, *makers_of(part.birth)]
            for held in facts.program.instances.attributes(part.object).values():
                birth = getattr(held, "birth", None)
                ends = [
                    i for i, c in enumerate(chain) if birth and birth.frame in c.frames_reached()
                ]
                queue.append((held, chain[: ends[-1] + 1] if ends else calls))
    return found
