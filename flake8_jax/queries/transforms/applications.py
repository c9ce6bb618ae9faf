"""The calls of transformed functions, each with the contract that it must meet."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import conditions
from flake8_jax.dataflow.building import argument_node, call_node
from flake8_jax.dataflow.nodes import Node, Slot
from flake8_jax.library.contracts import CONTRACTS, Contract
from flake8_jax.library.transforms import PARTIALS, Traces
from flake8_jax.model.frames import Call, Crossing
from flake8_jax.model.signatures import Arguments, signature_of, static_keys
from flake8_jax.model.values import (
    UNKNOWN,
    Either,
    Instance,
    Method,
    Partial,
    Transformed,
    Value,
    options_of,
    unwrap,
)
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.transforms import evidence


class Application(NamedTuple):
    """One transform's share of a call, as vmap's in `jit(vmap(f))(x)`."""

    call: Call
    crossing: Crossing
    outer: tuple[Transformed, ...]  # the transforms around it

    @property
    def transformed(self) -> Transformed:
        return self.crossing.transformed

    @property
    def contract(self) -> Contract:
        return contract_of(self.transformed)

    @property
    def arguments(self) -> Arguments:
        return self.crossing.arguments

    @property
    def is_counted(self) -> bool:
        """Whether the call shows how many arguments it passes."""
        return not self.arguments.is_open and not is_spread(self.call)

    @property
    def static(self) -> set[int | str] | None:
        """The positions and keywords of the static arguments. None if they are not known."""
        has_any = self.transformed.transform.traces is Traces.NON_STATIC
        return static_keys(self.transformed, self.arguments) if has_any else set()

    def name_of(self, key: int | str) -> str:
        """The parameter that takes an argument, or else its position."""
        signature = signature_of(self.transformed.function)
        return (signature and signature.name_of(key)) or str(key)


def contract_of(transformed: Transformed) -> Contract:
    return CONTRACTS.get(transformed.transform.name, Contract())


def is_spread(call: Call) -> bool:
    """Whether some positional arguments come through `*`."""
    return type(call.node) is not cst.Call or any(each.star == "*" for each in call.node.args)


def applications(call: Call) -> Iterator[Application]:
    """One for each transform of the called value itself, or of what a `partial` is given."""
    partial = call.result
    if call.name in PARTIALS and type(partial) is Partial and type(partial.function) is Transformed:
        arguments = Arguments(list(partial.positional), dict(partial.keywords), is_open=True)
        yield Application(call, Crossing(partial.function, call.context, {}, [], arguments), ())
    for callee in options_of(call.callee) if call.crossings else ():
        layers = _layers(callee)
        for depth, layer in enumerate(layers):
            crossings = (each for each in call.crossings if each.transformed is layer)
            if crossing := next(crossings, None):
                yield Application(call, crossing, tuple(layers[:depth]))


def _layers(callee: Value) -> list[Transformed]:
    """The transforms of a value, down to the first that makes up arguments of its own."""
    layers = []
    if type(callee) is Instance:
        callee = callee.cls.lookup("__call__") or UNKNOWN
    while isinstance(callee, Transformed | Partial | Method):
        if type(callee) is Transformed:
            layers.append(callee)
            if callee.transform.traces is Traces.REFS or callee.transform.leading:
                break
        callee = callee.function
    return layers


def callee_node(call: Call) -> Node | None:
    node = call_node(call)
    return node and node.input(Slot.CALLEE)


def is_sure(facts: Facts, application: Application) -> bool:
    """False if a test may have chosen the transform, or its spec, to suit the function or call."""
    call = application.call
    if type(call.callee) is Either or evidence.may_be_ruled_out(call, callee_node(call)):
        return False
    return not is_made_to_suit(facts, application.transformed)


def is_made_to_suit(facts: Facts, transformed: Transformed) -> bool:
    """Whether generic code picks this spec by a test, as for a function that it was handed."""
    made = maker(facts, transformed)
    if made is None or evidence.may_be_ruled_out(made, call_node(made)):
        return True
    if type(transformed.function) is Either and conditions.guards(made):
        return True  # the same flag may have picked the function
    options = [transformed.option(spec.option) for spec in contract_of(transformed).specs]
    nodes = [argument_node(made, each) for each in options]
    return any(evidence.may_be_none(each) for each in nodes if each)


def maker(facts: Facts, transformed: Transformed) -> Call | None:
    """The call that applies a transform."""
    found = facts[_makers].get(transformed.site.node, [])
    same = (call for call in found if unwrap(call.result) == unwrap(transformed))
    return next(same, found[0] if found else None)


def _makers(facts: Facts) -> dict[cst.CSTNode, list[Call]]:
    found = defaultdict(list)
    for call in facts.calls:
        if type(call.result) is Transformed:
            found[call.node].append(call)
    return found


def calls_through(facts: Facts, transformed: Transformed) -> list[Call]:
    """The calls in sight that pass through one use of a transform."""
    return facts[_calls_through].get(transformed.site.node, [])


def _calls_through(facts: Facts) -> dict[cst.CSTNode, list[Call]]:
    found = defaultdict(list)
    for call in facts.calls:
        for crossing in call.crossings:
            found[crossing.transformed.site.node].append(call)
    return found
