"""The stretches of code that a program times."""

from __future__ import annotations

from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow.building import node_of
from flake8_jax.dataflow.nodes import Op
from flake8_jax.library import timing
from flake8_jax.model.frames import Block, Call, Duration, Frame, Loop, Step, Yield
from flake8_jax.model.values import Clock, External, Function, Instance
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.timing import figures, unfinished_work
from flake8_jax.queries.timing.unfinished_work import Activity
from flake8_jax.semantics import array_calls
from flake8_jax.source.piece import Site


class Region(NamedTuple):
    opening: Step  # not itself timed
    closing: Step
    site: Site  # where a finding goes
    duration: Step | None = None  # the subtraction
    timeit: Call | None = None  # a call that runs a function and times it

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


class Timings(NamedTuple):
    """All that one function or script times."""

    regions: list[Region]  # in the order in which they close
    steps: dict[Step, Region]  # each timed step, in the first region to close that holds it


class Regions:
    def __init__(self, facts: Facts) -> None:
        self._program = facts.program
        self._timings: dict[Step, Timings] = {}

    def of_duration(self, frame: Frame, node: cst.BinaryOperation) -> list[Region]:
        readings = _readings(frame, node)
        if readings is None or figures.is_a_deadline(frame.durations[node]):
            return []
        opening, closing = readings
        duration = frame.durations[node]
        if opening.frame.steps is closing.frame.steps:
            region = Region(opening, closing, closing.site, duration)
            return [region] if opening.index < closing.index else []
        if closing.frame is not frame or _waits_before(closing):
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
            return Region(block.opening, block.closing, frame.site(block.item))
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
                    if is_around and closing.frame is inner and not _waits_before(closing, pause):
                        site = self._site(closing, frame.site(block.item))
                        return Region(block.opening, block.closing, site)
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
        node, frame = loop.node, loop.head.frame
        if type(node) is not cst.While or timing.LOOP_TIMER not in self._program.library_calls:
            return None
        state = node_of(frame, node.test)
        if state is None or state.op is not Op.PARAMETER:
            return None
        opening = [step for step in loop.steps if step.node is node.test][-1]
        return Region(opening, loop.steps[-1], frame.site(node.test))

    def around(self, frame: Frame) -> Timings:
        """Every region over the steps of this frame or script."""
        first = frame.steps[0]
        if first not in self._timings:
            regions = [
                each for each in self._find(frame) if each.closing.frame.steps is frame.steps
            ]
            regions.sort(key=lambda each: (each.closing.index, -each.opening.index))
            self._timings[first] = Timings(regions, _innermost(regions, frame.steps))
        return self._timings[first]

    def _find(self, frame: Frame) -> list[Region]:
        found: list[Region | None] = []
        for step in frame.steps:
            if type(step) is Duration and type(step.node) is cst.BinaryOperation:
                found += self.of_duration(step.frame, step.node)
            elif type(step) is Call:
                found.append(self.of_call(step))
        for each in frame.script or [frame]:
            found += [self.of_block(block) for blocks in each.blocks.values() for block in blocks]
            found += map(self.of_loop, each.loops.values())
        return [each for each in found if each]

    def _site(self, closing: Step, fallback: Site) -> Site:
        return closing.site if closing.frame.unit.module is self._program.module else fallback


def _innermost(regions: list[Region], steps: list[Step]) -> dict[Step, Region]:
    found: dict[Step, Region] = {}
    free: list[Step] = []  # the steps so far that no region holds
    reached = 0
    for region in regions:
        free += steps[reached : region.closing.index + 1]
        reached = region.closing.index + 1
        while free and region.holds(free[-1]):
            found[free.pop()] = region
    return found


def unfinished(region: Region) -> list[Step]:
    """The work that a region starts and does not wait for."""
    call = region.timeit
    if call is None:
        return unfinished_work.between(region.opening, region.closing)
    if call.crossings:
        return [call] if unfinished_work.of_transforms(call) >= Activity.EAGER else []
    timed = call.arguments.value(0)
    name = timed.name if type(timed) is External else ""
    if name == timing.COMPILED_AHEAD or array_calls.is_array_function(name):
        return [call]
    left = [unfinished_work.left_by(target.frame) for target in call.targets]
    return [call] if any(each >= Activity.EAGER for each in left) else []


def _waits_before(closing: Step, after: int = 0) -> bool:
    waits = unfinished_work.timeline(closing.frame).waits
    return bool(unfinished_work.within(waits, after, closing.index))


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
