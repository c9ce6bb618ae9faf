"""The arguments of a call that become part of the key of jit's cache."""

from typing import NamedTuple

from flake8_jax.library.transforms import Transform
from flake8_jax.model.frames import Call, Crossing
from flake8_jax.model.values import Function, Instance, Method, Value, unwrap
from flake8_jax.queries.frequency import Frequency
from flake8_jax.source.piece import Site


class StaticArgument(NamedTuple):
    name: str
    value: Value
    site: Site
    call: Call
    crossing: Crossing

    @property
    def transform(self) -> Transform:
        return self.crossing.transformed.transform

    @property
    def label(self) -> str:
        """How a message names it."""
        function = unwrap(self.crossing.transformed)
        owner = f" of `{function.name}`" if type(function) is Function else ""
        name = self.name if self.name.isdigit() else f"`{self.name}`"
        return f"static argument {name}{owner}"


def cache_keys(call: Call, frequency: Frequency) -> list[StaticArgument]:
    """The static arguments of a call for which compiling again would be a cost."""
    statics = static_arguments(call)
    return statics if statics and frequency.minds_recompiles(call.frame) else []


def static_arguments(call: Call) -> list[StaticArgument]:
    """Without a method's `self`, which has rules of its own."""
    if not call.crossings:
        return []
    receiver = call.callee.receiver if type(call.callee) is Method else None
    return [
        StaticArgument(name, argument.value, argument.site or call.site, call, crossing)
        for crossing in call.crossings
        for name, argument in crossing.static.items()
        if argument.value is not receiver
        and not (name == "self" and type(argument.value) is Instance)
    ]
