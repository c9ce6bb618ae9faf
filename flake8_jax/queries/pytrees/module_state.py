"""Haiku's and linen's hidden keys, state and parameters, under a loop or a vmap of JAX's own."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

from flake8_jax.dataflow import calls
from flake8_jax.dataflow.memo import memoised
from flake8_jax.library import state
from flake8_jax.library.names import last_part
from flake8_jax.library.objects import LINEN_MODULE
from flake8_jax.library.transforms import INIT_METHODS, LINEN_ENTRIES
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.values import External, Function, Instance, Member, options_of, unwrap
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.pytrees.older_objects import TracedCall
from flake8_jax.source import syntax


class Hidden(enum.Enum):
    HAIKU_KEY = enum.auto()
    HAIKU_STATE = enum.auto()
    HAIKU_PARAMETER = enum.auto()
    LINEN_KEY = enum.auto()
    LINEN_PARAMETER = enum.auto()


_PARAMETERS = (Hidden.HAIKU_PARAMETER, Hidden.LINEN_PARAMETER)


class HiddenUse(NamedTuple):
    hidden: Hidden
    step: Call


def applies_a_module(call: Call) -> bool:
    """A module that is applied inside a trace gets its state and keys from that call."""
    given = call.control_flow[1] if call.control_flow else []
    wrapped = [unwrap(option) for each in (call.callee, *given) for option in options_of(each)]
    functions = [option for each in wrapped for option in options_of(each)]
    names = [each.name for each in functions if isinstance(each, External | Member)]
    return any(last_part(name) in LINEN_ENTRIES for name in (call.name, *names))


def failing_use(facts: Facts, trace: TracedCall) -> HiddenUse | None:
    """The first use that goes wrong under a loop or a vmap."""
    found = _uses_in(trace.top) if not applies_a_module(trace.call) else ()
    frames = set(trace.top.reachable()) if found else set()
    return next((each for each in found if _goes_wrong(facts, each, trace.call, frames)), None)


@memoised(meanwhile=())
def _uses_in(frame: Frame) -> Sequence[HiddenUse]:
    found = []
    for call in frame.calls.values():
        if hidden := _hidden(call):
            found.append(HiddenUse(hidden, call))
        elif call.targets and not applies_a_module(call):
            found += [use for each in call.targets for use in _uses_in(each.frame)]
    return list(dict.fromkeys(found))


def _goes_wrong(facts: Facts, use: HiddenUse, transform: Call, frames: set[Frame]) -> bool:
    hidden, call = use
    if hidden is Hidden.HAIKU_KEY:
        return all(c.name != state.HAIKU_WITH_RNG for f in frames for c in f.calls.values())
    module = call.frame.value(call.receiver)
    if type(module) is Instance and (module.level or module.object.depth > transform.context.depth):
        return False
    if hidden not in _PARAMETERS:
        return True
    birth = getattr(call.callee, "birth", None)
    is_older_layer = call.name.endswith("()") and not (birth and birth.frame in frames)
    if not transform.control_flow or is_older_layer or _ran_before(transform, call):
        return False
    if hidden is Hidden.LINEN_PARAMETER:
        return _runs_in_init(transform)
    return state.HAIKU_RUNNING_INIT not in facts.program.library_calls


def _runs_in_init(loop: Call) -> bool:
    """False for a second method of a module, which is applied to parameters that exist."""
    above = [loop, *(chain[0] for chain in calls.chains_to(loop.frame))]
    functions = filter(None, (call.frame.function for call in above))
    return any(call.method_name in INIT_METHODS for call in above) or any(
        each.name == "__call__" or _is_compact(each) for each in functions
    )


def _is_compact(method: Function) -> bool:
    return any(last_part(name) == "compact" for name in syntax.decorator_names(method.node))


def _hidden(call: Call) -> Hidden | None:
    if call.name in state.HAIKU_KEYS:
        return Hidden.HAIKU_KEY
    if call.name == state.HAIKU_SET_STATE:
        return Hidden.HAIKU_STATE
    is_layer = call.name.endswith("()") and call.name.removesuffix("()") in state.PARAMETER_LAYERS
    if is_layer or call.name == state.HAIKU_PARAMETER:
        return Hidden.HAIKU_PARAMETER if call.name.startswith("haiku") else Hidden.LINEN_PARAMETER
    if call.method_name in ("make_rng", "param"):
        module = call.frame.value(call.receiver)
        if type(module) is Instance and module.cls.inherits(LINEN_MODULE):
            return Hidden.LINEN_PARAMETER if call.method_name == "param" else Hidden.LINEN_KEY
    return None


def _ran_before(loop: Call, call: Call) -> bool:
    """A first pass outside the loop creates the parameters, and the loop only finds them."""
    earlier = [each for each in loop.frame.calls.values() if each.index < loop.index]
    frames = [frame for each in earlier for frame in each.frames_reached()]
    is_guarded = any(each.method_name == "is_initializing" for each in earlier)
    return is_guarded or any(call.node in frame.calls for frame in frames)
