"""Whether a timed call of a jitted function is its first, and so compiles it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from flake8_jax.dataflow import effects, origins
from flake8_jax.dataflow.building import argument_node, node_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.model.frames import Call, Frame, Step
from flake8_jax.model.values import (
    Array,
    Birth,
    External,
    Function,
    Value,
    options_of,
    transforms_of,
    unwrap,
)
from flake8_jax.queries import frequency
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.shapes import shapes_differ
from flake8_jax.queries.timing.regions import Region, Regions
from flake8_jax.queries.timing.unfinished_work import within
from flake8_jax.source import scopes


class ColdCall(NamedTuple):
    step: Call  # in the function or script that does the timing
    call: Call  # that step, or the compiled call that it leads to


class _Runs(NamedTuple):
    """Where one function or script runs compiled code."""

    steps: dict[object, list[Call]]  # those that run each compiled function, in order
    firsts: dict[Call, list[Call]]  # a step's compiled calls that no earlier step has made
    cold: list[Call]  # the steps that have some, in order


class FirstCalls:
    def __init__(self, facts: Facts) -> None:
        self._program = facts.program
        self._regions = facts[Regions]
        self._runs_elsewhere: dict[tuple[object, Step], bool] = {}

    def only_timing(self, region: Region) -> ColdCall | None:
        """A call that must compile in this region, of a function that no other region times."""
        if region.closing.context.loop or _repeats_itself(region) or _may_restart(region):
            return None
        timed = self._regions.around(region.closing.frame).steps
        for cold in self.within(region):
            is_timed_again = any(each in timed for each in later_runs(cold.call, region))
            if not is_timed_again and self.is_cold(cold.call, region.closing.frame):
                return cold
        return None

    def within(self, region: Region) -> Iterator[ColdCall]:
        """The compiled calls that no earlier step makes, in a region and in no shorter one."""
        frame = region.closing.frame
        runs, timed = _runs(frame.steps[0].frame), self._regions.around(frame).steps
        for step in within(runs.cold, region.opening.index, region.closing.index):
            if timed.get(step, region).closing is region.closing:
                yield from (ColdCall(step, each) for each in runs.firsts[step])

    def is_cold(self, call: Call, frame: Frame) -> bool:
        """Whether no other function, and no earlier call of this one, can have compiled it."""
        birth = _birth(call)
        if birth is None or birth.frame.steps is not frame.steps:
            if not frequency.is_on_host(frame) or not _runs_once(frame):
                return False
            if call.control_flow and birth is None:
                return False
        key = _identity(call), frame.steps[0]
        if key not in self._runs_elsewhere:
            seen: set[Call] = set()
            others = self._calls[_identity(call)]
            self._runs_elsewhere[key] = any(_may_warm_up(each, frame, seen) for each in others)
        return not self._runs_elsewhere[key]

    @cached_property
    def _calls(self) -> dict[object, list[Call]]:
        found = defaultdict(list)
        for frame in self._program.frames:
            for call in filter(_compiles, frame.calls.values()):
                found[_identity(call)].append(call)
        return found


def later_runs(call: Call, region: Region) -> Sequence[Call]:
    """The steps after a region that run the same compiled function as a call."""
    steps = region.closing.frame.steps
    return within(_runs(steps[0].frame).steps[_identity(call)], region.closing.index, len(steps))


@memoised()
def _runs(frame: Frame) -> _Runs:
    runs = _Runs(defaultdict(list), {}, [])
    earlier: dict[object, list[Call]] = defaultdict(list)
    handed_over: list[Value] = []  # to code that is out of sight, which may run them
    for step in (each for each in frame.steps if type(each) is Call):
        for call in compiled_calls(step):
            made = earlier[_identity(call)]
            is_new = all(_differ(each, call) for each in reversed(made))
            if is_new and _function(call) not in handed_over and not call.is_ahead_of_time:
                runs.firsts.setdefault(step, []).append(call)
            made.append(call)
            runs.steps[_identity(call)].append(step)
        if effects.Effect.UNSEEN in effects.of_library(step) and not step.crossings:
            handed_over += filter(transforms_of, step.arguments.values())
    return runs._replace(cold=list(runs.firsts))


def _runs_once(frame: Frame) -> bool:
    calls = frame.real_callers
    if len(calls) != 1:
        return not calls
    return not calls[0].context.loop and _runs_once(calls[0].frame)


def _may_warm_up(call: Call, timing: Frame, seen: set[Call]) -> bool:
    """Whether a call can be reached other than from the frame that does the timing."""
    frame = call.frame
    if call in seen or frame.steps is timing.steps:
        return False
    seen.add(call)
    if frame.real_callers:
        return any(_may_warm_up(each, timing, seen) for each in frame.real_callers)
    if frame.function is None:
        return True
    runs = frequency.runs_of(frame)
    # A function that is run for want of a caller is no warm-up if it has a real caller too.
    is_imagined = not frame.callers and any(each.real_callers for each in runs)
    is_idle = timing.function is None and _is_never_named(frame, frame.function)
    return not (is_imagined or is_idle or timing in runs)


def _is_never_named(frame: Frame, function: Function) -> bool:
    """Whether nothing mentions a function, which then cannot run before its module's code ends."""
    unit = frame.unit
    if unit.decorated or unit.binds != [function.name] or unit.owner:
        return False
    return len(scopes.units_with(unit.module, function.name)) == 1


def _differ(one: Call, other: Call) -> bool:
    """Whether two calls are visibly given arrays of other shapes, so that each compiles."""
    if one.context.loop or one.frame.steps is not other.frame.steps:
        return False
    for ours, theirs in zip(one.arguments.positional, other.arguments.positional, strict=False):
        part, whole = argument_node(one, ours), argument_node(other, theirs)
        if shapes_differ(ours.value, theirs.value) or (part and _is_part_of(part, whole)):
            return True
    return False


def _is_part_of(part: Node, whole: Node | None) -> bool:
    """Whether they are `x[:10]` or `x[0]`, and `x`."""
    if type(part.value) is not Array or part.inputs[:1] != (whole,):
        return False
    if type(part.detail) is slice:
        return part.detail.stop is not None
    return part.op is Op.INDEX or type(part.key) is int


def _repeats_itself(region: Region) -> bool:
    """Whether the timer makes several runs, as `%timeit` does, or has a `setup` to warm up."""
    if region.timeit:
        return region.timeit.has_setup or not region.timeit.name.endswith(".timeit")
    return region.magic == "timeit"


def _may_restart(region: Region) -> bool:
    """Whether the start is one of several readings, as after `if step == 1: start = time()`."""
    duration = region.duration
    node = node_of(duration.frame, duration.node) if duration else None
    return node is not None and len(origins.alternatives(node.inputs[1])) > 1


def _compiles(call: Call) -> bool:
    return call.context.tracing is None and bool(call.compilers() or call.control_flow)


def compiled_calls(call: Call) -> Sequence[Call]:
    """This call, or the compiled calls in the plain functions that it runs."""
    if _compiles(call):
        return [call]
    return [inner for target in call.targets for inner in _compiled_in(target.frame)]


@memoised(meanwhile=())
def _compiled_in(frame: Frame) -> Sequence[Call]:
    return list({inner: None for call in frame.calls.values() for inner in compiled_calls(call)})


def _function(call: Call) -> Value:
    return call.control_flow[1][0] if call.control_flow else call.compilers()[0].transformed


def _birth(call: Call) -> Birth | None:
    birth: Birth | None = getattr(options_of(_function(call))[0], "birth", None)
    return birth


def _identity(call: Call) -> object:
    """A key that is equal for calls that share compiled code."""
    function = _function(call)
    base = unwrap(function)
    labels = tuple(crossing.transformed.transform.label for crossing in call.crossings)
    if type(base) is Function:
        return call.control_flow is None, labels, base.node
    sites = tuple(each.site.node for each in transforms_of(function))
    return labels, base.name if type(base) is External else sites or call.node
