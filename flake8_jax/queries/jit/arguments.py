"""The arguments that a call gives to jit: those that it hashes, and those that it traces."""

from collections.abc import Iterator
from typing import NamedTuple

from flake8_jax.dataflow import uses
from flake8_jax.dataflow.building import graph_of, node_of
from flake8_jax.dataflow.nodes import Node
from flake8_jax.dataflow.uses import UseKind
from flake8_jax.library.transforms import Traces, Transform
from flake8_jax.model.frames import Call, Crossing
from flake8_jax.model.signatures import signature_of, static_keys
from flake8_jax.model.values import UNKNOWN, Container, Function, Instance, Method, Value, unwrap
from flake8_jax.queries import frequency
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.hashing import Part
from flake8_jax.source.piece import Site


class JitArgument(NamedTuple):
    name: str
    value: Value
    site: Site
    call: Call
    crossing: Crossing
    field: str = ""  # of a traced pytree, if it is that which is static

    @property
    def transform(self) -> Transform:
        return self.crossing.transformed.transform

    @property
    def node(self) -> Node | None:
        """None if the argument is not written in the call's frame."""
        is_written = self.site.node is not self.call.node
        return node_of(self.call.frame, self.site.node) if is_written else None

    @property
    def label(self) -> str:
        """How a message names it."""
        function = unwrap(self.crossing.transformed)
        owner = f" of `{function.name}`" if type(function) is Function else ""
        name = self.name if self.name.isdigit() else f"`{self.name}`"
        if self.field:
            return f"the static field `{self.field}` in argument {name}{owner}"
        return f"{'static ' * (self.name in self.crossing.static)}argument {name}{owner}"


def cache_keys(facts: Facts, call: Call) -> Iterator[tuple[JitArgument, Part]]:
    """Each part of jit's cache key, for a call where compiling again would be a cost."""
    if not call.compilers() or not frequency.minds_recompiles(call.frame):
        return
    for static in static_arguments(call):
        parts = hashing.hashed_parts(facts.program, static.value, static.transform)
        yield from ((static, part) for part in parts)
    for traced in traced_arguments(call):
        for field, part in hashing.metadata(facts.program, traced.value):
            yield traced._replace(field=field), part


def array_arguments(call: Call) -> list[JitArgument]:
    """Those whose arrays the outermost jit of a call traces."""
    filters = call.compilers()[0].transformed.transform.traces is Traces.ARRAYS
    return static_arguments(call) if filters else traced_arguments(call)


def traced_arguments(call: Call) -> list[JitArgument]:
    """Those that the outermost jit of a call surely traces, without a method's `self`."""
    found = []
    for crossing in call.compilers()[:1]:
        jit, arguments = crossing.transformed, crossing.arguments
        keys = static_keys(jit, arguments) if jit.transform.traces is Traces.NON_STATIC else None
        signature = signature_of(jit.function)
        for key, each in arguments.items() if keys is not None else ():
            name = (signature and signature.name_of(key)) or str(key)
            if key not in (keys or ()) and not is_receiver(call, name, each.value):
                found.append(JitArgument(name, each.value, each.site or call.site, call, crossing))
    return found


def static_arguments(call: Call) -> list[JitArgument]:
    """Without a method's `self`, which has rules of its own."""
    return [
        JitArgument(name, argument.value, argument.site or call.site, call, crossing)
        for crossing in call.crossings
        for name, argument in crossing.static.items()
        if not is_receiver(call, name, argument.value)
    ]


def picks_a_python_item(static: JitArgument) -> bool:
    """Whether the callee indexes what is no JAX array with it, which allows it few values."""
    parameters = (graph_of(each.frame).parameters.get(static.name) for each in static.call.targets)
    found = (use for each in parameters if each for use in uses.uses(each))
    owners = (use.user.inputs[0].value for use in found if use.user and use.kind is UseKind.INDEX)
    return any(type(owner) is Container or owner is UNKNOWN for owner in owners)


def is_receiver(call: Call, name: str, value: Value) -> bool:
    is_bound = type(call.callee) is Method and call.callee.receiver is value
    return is_bound or (name == "self" and type(value) is Instance)
