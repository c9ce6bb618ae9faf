"""Whether a timed call of a jitted function is its first."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.limits import MAX_SEARCH
from flake8_jax.model.frames import Call, Frame, Step
from flake8_jax.model.values import (
    Argument,
    Array,
    Birth,
    External,
    Function,
    Value,
    options_of,
    transforms_of,
    unwrap,
)
from flake8_jax.queries import liveness
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import Frequency
from flake8_jax.queries.shapes import shapes_differ
from flake8_jax.queries.timing.regions import Region, Regions
from flake8_jax.source import syntax


class ColdCall(NamedTuple):
    step: Call  # in the timed code
    call: Call  # that step, or the compiled call that it leads to


class FirstCalls:
    def __init__(self, facts: Facts) -> None:
        self._program = facts.program
        self._spans = facts[Regions]
        self._frequency = facts[Frequency]
        self._firsts: dict[int, set[Step]] = {}

    def cold_call(self, span: Region) -> ColdCall | None:
        """A call in the span that must compile, of a function that nothing else times."""
        if span.closing.context.loop or _repeats_itself(span):
            return None
        for step in span.steps:
            if type(step) is Call:
                for call in compiled_calls(step):
                    if self._is_cold(call, span):
                        return ColdCall(step, call)
        return None

    def comes_first(self, step: Step) -> bool:
        """Whether a step calls a compiled function that no earlier step of its flow calls."""
        steps = step.frame.steps
        if id(steps) not in self._firsts:
            calls = [each for each in reversed(steps) if type(each) is Call]
            firsts = {_identity(inner): call for call in calls for inner in compiled_calls(call)}
            self._firsts[id(steps)] = set(firsts.values())
        return step in self._firsts[id(steps)]

    def runs_again(self, call: Call) -> bool:
        """Whether another place in the code calls the same compiled function."""
        return any(other.node is not call.node for other in self._calls[_identity(call)])

    def _is_cold(self, call: Call, span: Region) -> bool:
        frame, birth = span.closing.frame, _birth(call)
        is_made_here = birth is not None and birth.frame.steps is frame.steps
        if not is_made_here:
            is_ours = birth is not None and birth.frame.unit.module is self._program.module
            if not self._frequency.is_on_host(frame) or (call.control_flow and not is_ours):
                return False
            if not self._runs_once(frame):
                return False
        earlier = frame.steps[max(span.opening.index - MAX_SEARCH, 0) : span.opening.index]
        if any(type(step) is Call and _is_handed(step, call) for step in earlier):
            return False
        others = self._calls[_identity(call)]
        return all(_differ(each, call) or self._is_harmless(each, span, set()) for each in others)

    def _runs_once(self, frame: Frame) -> bool:
        calls = frame.real_callers
        if len(calls) != 1:
            return not calls
        return not calls[0].context.loop and self._runs_once(calls[0].frame)

    def _is_harmless(self, call: Call, span: Region, seen: set[Call]) -> bool:
        """Whether another call of the function is neither a warm-up nor a second timing."""
        if span.holds(call) or call in seen:
            return not call.is_ahead_of_time
        seen.add(call)
        frame = span.closing.frame
        if call.frame.steps is frame.steps:
            return call.index > span.closing.index and not self._spans.times(call)
        callers = call.frame.real_callers
        if callers:
            return all(self._is_harmless(each, span, seen) for each in callers)
        # A function run for want of a caller is no warm-up if it has a real caller too.
        is_imagined = not call.frame.callers and bool(self._frequency.callers(call.frame))
        is_idle = frame.function is None and self._is_never_named(call.frame)
        return is_imagined or is_idle or _is_other_run(call.frame, frame)

    def _is_never_named(self, frame: Frame) -> bool:
        """Such a function cannot have run by the time that its own module's code does."""
        function, unit = frame.function, frame.unit
        if function is None or unit.decorated or unit.binds != [function.name] or unit.owner:
            return False
        return len(liveness.units_with(unit.module, function.name)) == 1

    @cached_property
    def _calls(self) -> dict[object, list[Call]]:
        found = defaultdict(list)
        for frame in self._program.frames:
            for call in frame.calls.values():
                if _compiles(call):
                    found[_identity(call)].append(call)
        return found


def _differ(one: Call, other: Call) -> bool:
    """Whether two calls are visibly given arrays of other shapes, so that each compiles."""
    if one.context.loop or one.frame.steps is not other.frame.steps:
        return False
    pairs = zip(one.arguments.positional, other.arguments.positional, strict=False)
    return any(shapes_differ(a.value, b.value) or _is_part_of(a, b) for a, b in pairs)


def _is_part_of(part: Argument, whole: Argument) -> bool:
    """`x[:10]` or `x[0]`, and `x`."""
    node = part.site.node if part.site and type(part.value) is Array else None
    name = syntax.dotted(whole.site.node) if whole.site else None
    if type(node) is not cst.Subscript or name is None or syntax.dotted(node.value) != name:
        return False
    first = node.slice[0].slice
    return type(first) is not cst.Slice or first.upper is not None


def _is_other_run(frame: Frame, timed: Frame) -> bool:
    return bool(frame.function and timed.function and frame.function.node is timed.function.node)


def _repeats_itself(span: Region) -> bool:
    """`timeit.repeat` and `%timeit` time several runs, and a `setup` may warm up."""
    if span.timeit:
        return span.timeit.has_setup or not span.timeit.name.endswith(".timeit")
    return span.magic == "timeit"


def _compiles(call: Call) -> bool:
    return call.context.tracing is None and bool(call.compilers() or call.control_flow)


def compiled_calls(call: Call) -> list[Call]:
    """This call, or the compiled calls in the plain functions that it runs."""
    if _compiles(call):
        return [call]
    frames = [f for t in call.targets for f in t.frame.reachable(lambda c: not _compiles(c))]
    return [inner for frame in frames for inner in frame.calls.values() if _compiles(inner)]


def _function(call: Call) -> Value:
    return call.control_flow[1][0] if call.control_flow else call.compilers()[0].transformed


def _birth(call: Call) -> Birth | None:
    birth: Birth | None = getattr(options_of(_function(call))[0], "birth", None)
    return birth


def _identity(call: Call) -> object:
    """Calls with one identity share compiled code."""
    function = _function(call)
    base = unwrap(function)
    labels = tuple(crossing.transformed.transform.label for crossing in call.crossings)
    if type(base) is Function:
        return call.control_flow is None, labels, base.node
    sites = tuple(each.site.node for each in transforms_of(function))
    return labels, base.name if type(base) is External else sites or call.node


def _is_handed(step: Call, call: Call) -> bool:
    """Whether code that cannot be seen was given the function, and may have warmed it up."""
    is_unseen = step.is_opaque or (
        bool(step.name) and not step.name.startswith(("jax.", "functools."))
    )
    return is_unseen and not step.crossings and _function(call) in step.arguments.values()
