"""The stretches of code that a program times."""

from __future__ import annotations

from typing import NamedTuple

import libcst as cst

from flake8_jax.library import timing
from flake8_jax.model.frames import Block, Call, Duration, Frame, Loop, Step, Yield
from flake8_jax.model.values import Clock, External, Function, Instance
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.timing.unfinished_work import Effect, UnfinishedWork, effect_of_transforms
from flake8_jax.semantics import array_calls
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site, piece_of

_COMPARISONS = (cst.Comparison, cst.ComparisonTarget)


class Region(NamedTuple):
    opening: Step  # not itself timed
    closing: Step
    site: Site  # where a finding goes
    duration: Step | None = None  # the subtraction
    timeit: Call | None = None  # a call that runs a function and times it
    manager: Call | None = None  # what makes the stopwatch of a `with`

    @property
    def steps(self) -> list[Step]:
        return self.closing.frame.steps[self.opening.index + 1 : self.closing.index + 1]

    @property
    def magic(self) -> object:
        """The name of the notebook's magic that times it, if one does."""
        if type(self.opening) is not Call or self.opening.name != timing.MAGIC_START:
            return None
        return getattr(self.opening.arguments.value(0), "value", None)

    def holds(self, step: Step) -> bool:
        is_here = step.frame.steps is self.closing.frame.steps
        return is_here and self.opening.index < step.index <= self.closing.index


class Regions:
    def __init__(self, facts: Facts) -> None:
        self._program = facts.program
        self._pending = facts[UnfinishedWork]
        self._by_opening: dict[int, dict[Step, list[Region]]] = {}
        self._timed: dict[int, set[Step]] = {}
        self._of_flow: dict[int, list[Region]] = {}

    def of_duration(self, frame: Frame, node: cst.BinaryOperation) -> list[Region]:
        readings = _readings(frame, node)
        if readings is None or _is_only_compared(frame.site(node)):
            return []
        opening, closing = readings
        duration = frame.durations[node]
        if opening.frame.steps is closing.frame.steps:
            return (
                [Region(opening, closing, closing.site, duration)]
                if opening.index < closing.index
                else []
            )
        if closing.frame is not frame or self._waits_before(closing):
            return []
        lifted = [(_opened_before(call, opening), call) for call in frame.real_callers]
        return [
            Region(start, call, self._site(closing, call.site), duration)
            for start, call in lifted
            if start
        ]

    def of_block(self, block: Block) -> Region | None:
        """The body of a `with`, if its manager is a stopwatch that does not wait."""
        frame, manager = block.opening.frame, block.manager
        call = frame.calls.get(block.item)
        if type(manager) is External and manager.name in timing.STOPWATCHES:
            return Region(block.opening, block.closing, frame.site(block.item), manager=call)
        if type(manager) is Instance and type(leave := manager.cls.lookup("__exit__")) is Function:
            run = self._program.run_generic(leave, self._program.instances.generic(manager.cls))
            candidates = [run] if run else []
        else:
            candidates = [t.frame for t in call.targets if t.frame.is_generator] if call else []
        for inner in candidates:
            pause = next((step.index for step in inner.steps if type(step) is Yield), -1)
            for step in inner.steps:
                if type(step) is Duration and (readings := _readings(inner, step.node)):
                    opening, closing = readings
                    is_around = opening.frame is not inner or opening.index < pause < closing.index
                    if (
                        is_around
                        and closing.frame is inner
                        and not self._waits_before(closing, pause)
                    ):
                        site = self._site(closing, frame.site(block.item))
                        return Region(block.opening, block.closing, site, manager=call)
        return None

    def of_call(self, call: Call) -> Region | None:
        """A timeit call, or one that reads a stopwatch."""
        steps = call.frame.steps
        if starter := timing.STARTED_BY.get(call.name):
            earlier = (steps[index] for index in reversed(range(call.index)))
            start = next((s for s in earlier if type(s) is Call and s.name == starter), None)
            return Region(start, call, call.site) if start else None
        if call.name in timing.RUNNERS:
            return Region(steps[call.index - 1], call, call.site, timeit=call)
        return None

    def of_decorator(self, call: Call) -> list[Region]:
        """Each run of the function that a library's timer decorates."""
        function = call.arguments.value(0)
        if call.name not in timing.DECORATORS or type(function) is not Function:
            return []
        runs = self._program.runs.get(function.node, ())
        return [Region(run.steps[0], end, call.site) for run in runs for end in run.exits]

    def of_loop(self, loop: Loop) -> Region | None:
        """google-benchmark's `while state:`. No other parameter ends a loop by itself."""
        node, frame = loop.node, loop.steps[0].frame
        if type(node) is not cst.While or timing.LOOP_TIMER not in self._program.library_calls:
            return None
        state = syntax.dotted(node.test)
        if state not in frame.parameters or state in loop.assigned:
            return None
        opening = [step for step in loop.steps if step.node is node.test][-1]
        return Region(opening, loop.steps[-1], frame.site(node.test))

    def in_flow(self, frame: Frame) -> list[Region]:
        """Every span over the steps of this frame or script."""
        if id(frame.steps) not in self._of_flow:
            found: list[Region | None] = []
            for step in frame.steps:
                if type(step) is Duration:
                    found += self.of_duration(
                        step.frame, cst.ensure_type(step.node, cst.BinaryOperation)
                    )
                elif type(step) is Call:
                    found.append(self.of_call(step))
            for each in dict.fromkeys(step.frame for step in frame.steps):
                found += [self.of_block(b) for blocks in each.blocks.values() for b in blocks]
                found += map(self.of_loop, each.loops.values())
            self._of_flow[id(frame.steps)] = [span for span in found if span]
        return self._of_flow[id(frame.steps)]

    def times(self, step: Step) -> bool:
        """Whether any span holds a step."""
        steps = step.frame.steps
        if id(steps) not in self._timed:
            timed = self._timed[id(steps)] = set()
            reached = 0
            for span in sorted(self.in_flow(step.frame), key=lambda span: span.opening.index):
                if span.closing.frame.steps is steps:
                    timed.update(
                        steps[max(span.opening.index, reached) + 1 : span.closing.index + 1]
                    )
                    reached = max(reached, span.closing.index)
        return step in self._timed[id(steps)]

    def opened_by(self, opening: Step) -> list[Region]:
        if id(opening.frame.steps) not in self._by_opening:
            index = self._by_opening[id(opening.frame.steps)] = {}
            for span in self.in_flow(opening.frame):
                index.setdefault(span.opening, []).append(span)
        return self._by_opening[id(opening.frame.steps)].get(opening, [])

    def unfinished(self, span: Region) -> list[Step]:
        """The work that a span starts and does not wait for."""
        call = span.timeit
        if call is None:
            return self._pending.between(span.opening, span.closing)
        if call.crossings:
            return [call] if effect_of_transforms(call) >= Effect.EAGER else []
        timed = call.arguments.value(0)
        name = timed.name if type(timed) is External else ""
        if name == timing.COMPILED_AHEAD or array_calls.is_array_function(name):
            return [call]
        frames = [target.frame for target in call.targets]
        return [call] if any(self._pending.of_frame(f) >= Effect.EAGER for f in frames) else []

    def _waits_before(self, closing: Step, after: int = 0) -> bool:
        steps = closing.frame.steps[after + 1 : closing.index + 1]
        return any(self._pending.effect(step) is Effect.MAY_WAIT for step in steps)

    def _site(self, closing: Step, fallback: Site) -> Site:
        return closing.site if closing.frame.unit.module is self._program.module else fallback


def _is_only_compared(duration: Site) -> bool:
    """A deadline or a rate limit is not a measurement."""
    parent = duration.parent
    name = parent.targets[0].target if type(parent) is cst.Assign else None
    if type(name) is not cst.Name:
        return isinstance(parent, _COMPARISONS)
    uses = (Site(n, duration.unit).parent for n in piece_of(duration.unit).variables[name.value])
    reads = (use for use in uses if type(use) is not cst.AssignTarget)
    is_compared = (isinstance(use, _COMPARISONS) for use in reads)
    return next(is_compared, False) and all(is_compared)


def _readings(frame: Frame, node: cst.CSTNode) -> tuple[Call, Call] | None:
    """The opening and closing clock reads of `closing - opening`."""
    if type(node) is cst.BinaryOperation:
        closing, opening = frame.value(node.left), frame.value(node.right)
        if type(closing) is Clock and type(opening) is Clock:
            return opening.read, closing.read
    return None


def _opened_before(call: Call, opening: Call) -> Step | None:
    """The step before `call` that takes the opening reading, itself or through a helper."""
    if opening.frame.steps is call.frame.steps:
        return opening if opening.index < call.index else None
    for step in reversed(call.frame.steps[: call.index]):
        if type(step) is Call and any(opening.node in t.frame.calls for t in step.targets):
            return step
    return None
