"""The places that lead to a frame: the calls on the way, and the transform that traces it."""

from collections.abc import Callable
from typing import NamedTuple

from flake8_jax.dataflow import calls
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.values import Function, unwrap
from flake8_jax.source.piece import Site


class Stop(NamedTuple):
    site: Site
    message: str


def calls_to(frame: Frame, is_start: Callable[[Call], bool]) -> list[Call]:
    """The shortest chain of calls from one that `is_start` to a frame, outermost first."""
    return next((chain for chain in calls.chains_to(frame) if is_start(chain[0])), [])


def site_of(call: Call) -> Site:
    """Where a call is written. For an imagined one, the transform or class that stands for it."""
    if not call.is_imagined:
        return call.site
    frame = call.frame
    for crossing in call.crossings:
        if crossing.transformed.site.unit.module is frame.unit.module:
            return crossing.transformed.site
    return frame.owner.frame.site(frame.owner.node.name) if frame.owner else call.site


def is_given_arguments(frame: Frame) -> bool:
    """Whether a caller in sight supplies the arguments of the outermost function around a frame."""
    functions = [each for each in frame.enclosing() if each.function]
    return bool(functions and functions[-1].parameters and functions[-1].real_callers)


def to_transform(frame: Frame) -> list[Stop]:
    """Why code is traced: where that starts, then each call on the way."""
    traced = next((each for each in frame.enclosing() if each.context.tracing), None)
    tracing = traced.context.tracing if traced else None
    if traced is None or tracing is None:
        return []
    # The transform that a message names is the one that hides the most.
    chain = calls_to(
        traced, lambda call: not (call.context.staged if tracing.staged else call.context.tracing)
    )
    if not chain:
        return []
    transforms = [each.transformed for each in chain[0].crossings]
    named = (each.site for each in transforms if each.transform.label == tracing.label)
    start = Stop(next(named, site_of(chain[0])), f"{tracing.label} traces it from here")
    return [start, *[Stop(call.site, f"{_callee(call)} is called here") for call in chain[1:]]]


def _callee(call: Call) -> str:
    function = unwrap(call.callee)
    return f"`{function.name}`" if type(function) is Function else "it"
