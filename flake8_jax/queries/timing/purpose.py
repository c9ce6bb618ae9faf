"""What a timing is for: a benchmark, the compile, or a line in a training log."""

import re
from collections.abc import Iterator
from typing import TypeGuard

import libcst as cst

from flake8_jax.library.transforms import Traces
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Guard, Loop, Step, Store, stores_in
from flake8_jax.model.values import is_jax
from flake8_jax.queries import liveness
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import Frequency
from flake8_jax.queries.timing import results
from flake8_jax.queries.timing.first_call import ColdCall, FirstCalls, compiled_calls
from flake8_jax.queries.timing.regions import Region, Regions
from flake8_jax.queries.timing.results import Results
from flake8_jax.queries.timing.unfinished_work import Effect, UnfinishedWork
from flake8_jax.source import syntax

_TEXTS = (cst.SimpleString, cst.FormattedStringText)
_NAMES_THE_COMPILE = re.compile(r"compil(e(?!d)|ation|ing)|warm|cold|first|jit.time", re.IGNORECASE)
_EARLY = (cst.Equal, cst.LessThan, cst.LessThanEqual)


class Purposes:
    def __init__(self, facts: Facts) -> None:
        self._definitions = facts[Definitions]
        self._first_calls = facts[FirstCalls]
        self._frequency = facts[Frequency]
        self._regions = facts[Regions]
        self._results = facts[Results]
        self._work = facts[UnfinishedWork]
        self._waiting_loops: dict[Loop, bool] = {}
        self._timed_on: dict[int, dict[tuple[str, ...], set[Step]]] = {}

    def times_the_compile(self, region: Region, work: Step) -> bool:
        """Compiling is synchronous and takes longest, so a missing wait hardly shows."""
        if self._is_read_only_at_first(region):
            return True
        if region.timeit or region.magic == "timeit":
            return False
        if self._is_initialisation(work):
            return True
        is_cold = not work.context.loop and self._first_calls.comes_first(work)
        return is_cold and (self.says_it_compiles(region) or self._starts_a_loop(work))

    def says_it_compiles(self, region: Region) -> bool:
        """Whether the code's own words for the figure call it the compile time."""
        steps = [region.manager, region.duration, *self._uses(region)]
        parts = [part for step in steps if step for part in syntax.walk(_labelled_by(step))]
        labels = [part.value for part in parts if isinstance(part, _TEXTS)]
        if region.duration:
            labels += [region.duration.frame.site(t).text for t in results.targets(region.duration)]
        return any(map(_NAMES_THE_COMPILE.search, labels))

    def is_a_window(self, region: Region) -> bool:
        """One of a training log's timings of many steps, with waits between them."""
        loop = region.closing.context.loop
        if loop is None:
            return False
        if region.opening.context.within(loop) and not self._has_many_steps(region, loop):
            return False
        return any(map(self._waits_for_results, loop.chain()))

    def _has_many_steps(self, region: Region, loop: Loop) -> bool:
        steps = [step for step in region.steps if type(step) is Call]
        inner = [call for step in steps for call in compiled_calls(step)]
        if any(call.context.loop is not loop and _gets_new_input(call) for call in inner):
            return True
        # A scan is dispatched whole, so its figure is only of use as a line in the log.
        for step in filter(_gets_new_input, steps):
            calls = [
                step,
                *(each for frame in step.frames_reached() for each in frame.calls.values()),
            ]
            if any(each.name == "jax.lax.scan" for each in calls):
                return not self.is_divided(region)
        return False

    def is_a_job(self, region: Region) -> bool:
        """Code that feeds on its own results is doing work, whose total time rightly has it all."""
        steps = region.steps
        if self._frequency.is_on_host(region.closing.frame):
            steps = [step for step in steps if step.context.loop]
        calls = [s for s in steps if type(s) is Call and (s.crossings or s.targets)]
        stored = {syntax.dotted(each) for call in calls for each in results.targets(call)}
        given = {syntax.dotted(node) for call in calls for node in flow.own_arguments(call)}
        return bool(stored & given - {None})

    def is_a_benchmark(self, region: Region, cold: ColdCall) -> bool:
        """As opposed to a phase that runs once, for its result."""
        step, call = cold
        if region.timeit:
            return True
        if call.context.loop or step.context.loop:
            return step is call and not _gets_new_input(call)
        if (step is call or is_jax(step.result)) and not self._results.is_used(step):
            return True
        if len(compiled_calls(step)) > 1:
            return False  # a program of several stages
        is_compared = _is_averaged(region) or self._is_compared(region, step)
        return is_compared or self._first_calls.runs_again(call)

    def is_divided(self, region: Region) -> bool:
        """Whether the duration becomes a rate or a time per step, and not just another unit."""
        if region.duration is None:
            return False
        names = set(map(syntax.dotted, results.targets(region.duration)))
        parts = [part for use in self._uses(region) for part in syntax.walk(use.node)]
        return _is_a_ratio(region.duration.site.parent) or any(
            _is_a_ratio(part) and names & syntax.names_in(part) for part in parts
        )

    def _is_compared(self, region: Region, call: Call) -> bool:
        """Whether another timer runs something else on the same input, or divides this one."""
        for use in self._uses(region):
            for node in syntax.walk(use.node):
                if _is_a_ratio(node) and self._are_durations(use, [node.left, node.right]):
                    return True
        frame = region.closing.frame
        if id(frame.steps) not in self._timed_on:
            index = self._timed_on[id(frame.steps)] = {}
            for other in self._regions.in_flow(frame):
                for step in other.steps:
                    if type(step) is Call and not results.waited_for(step):
                        index.setdefault(_inputs(step), set()).add(other.opening)
        timers = self._timed_on[id(frame.steps)].get(_inputs(call), ())
        return bool(_inputs(call)) and len(timers) > 1

    def _are_durations(self, use: Step, nodes: list[cst.BaseExpression]) -> bool:
        sources = [self._definitions.source(use.frame, node) for node in nodes]
        return all(node in frame.durations for frame, node in sources)

    def _uses(self, region: Region) -> list[Step]:
        return list(self._results.readers(region.duration)) if region.duration else []

    def _is_read_only_at_first(self, region: Region) -> bool:
        if region.manager and (loop := region.manager.context.loop):
            # A stopwatch that is told to keep quiet after the first passes.
            return any(_counts_passes(each, loop) for each in flow.own_arguments(region.manager))
        uses = self._uses(region)
        if _happens_once(region.duration or region.closing):
            return True
        return bool(uses) and all(map(_happens_once, uses))

    def _is_initialisation(self, work: Step) -> bool:
        """It runs a model's or an optimizer's `init`, and does no training."""
        if type(work) is not Call:
            return False
        calls = [work, *(call for frame in work.frames_reached() for call in frame.calls.values())]
        kinds = {each.transformed.transform.traces for call in calls for each in call.crossings}
        if Traces.DIFFERENTIATED in kinds or any(call.control_flow for call in calls):
            return False
        wrapped = [
            part for each in work.crossings for part in syntax.walk(each.transformed.site.node)
        ]
        names = [part.attr.value for part in wrapped if type(part) is cst.Attribute]
        return "init" in (*names, *(call.method_name for call in calls))

    def _starts_a_loop(self, work: Step) -> bool:
        """Whether its result is the state that a later loop goes on to update."""
        assigned = set(map(syntax.dotted, results.targets(work)))
        loops = [(use, use.context.loop) for use in self._results.readers(work)]
        return any(loop and assigned & loop.assigned & syntax.names_in(u.node) for u, loop in loops)

    def _waits_for_results(self, loop: Loop) -> bool:
        if loop not in self._waiting_loops:
            made = self._results_of(loop)
            waits = [step for step in loop.steps if self._work.effect(step) is Effect.MAY_WAIT]
            self._waiting_loops[loop] = any(made & syntax.names_in(each.node) for each in waits)
        return self._waiting_loops[loop]

    def _results_of(self, loop: Loop) -> set[str]:
        """The variables that hold what the loop's JAX work gives."""
        found: set[str] = set()
        for step in loop.steps:
            if type(step) is Store and isinstance(step.node, cst.BaseExpression):
                is_derived = step.source is not None and found & syntax.names_in(step.source)
                if is_derived or is_jax(step.value):
                    found |= syntax.names_in(syntax.root_of(step.node))
            elif type(step) is Call and self._work.effect(step) is Effect.COMPILED:
                # A call whose result is dropped works on the objects that it is given.
                for each in results.targets(step) or flow.own_arguments(step):
                    found |= syntax.names_in(each)
        return found


def _is_a_ratio(node: cst.CSTNode | None) -> TypeGuard[cst.BinaryOperation]:
    if type(node) is not cst.BinaryOperation or type(node.operator) is not cst.Divide:
        return False
    return not isinstance(node.right, cst.BaseNumber)


def _is_averaged(region: Region) -> bool:
    parent = region.duration.site.parent if region.duration else None
    return (
        _is_a_ratio(parent) and region.duration is not None and parent.left is region.duration.node
    )


def _labelled_by(step: Step) -> cst.CSTNode:
    statement = results.statement_of(step)
    return statement if isinstance(statement, cst.BaseSmallStatement) else step.node


def _inputs(call: Call) -> tuple[str, ...]:
    """Its arguments, if they are all variables that it does not go on to replace."""
    written = call.node.args if type(call.node) is cst.Call else ()
    names = [name for each in written if (name := syntax.dotted(each.value))]
    is_kept = set(names).isdisjoint(map(syntax.dotted, results.targets(call)))
    return tuple(names) if len(names) == len(written) and is_kept else ()


def _gets_new_input(call: Call) -> bool:
    """A benchmark's loop repeats one call, where a job's has a new state or batch each pass."""
    loop = call.context.loop
    if loop is None:
        return False
    changed = loop.assigned | {store.name for store in stores_in(loop.steps)}
    parts = [part for each in flow.own_arguments(call) for part in syntax.walk(each)]
    return any(syntax.dotted(part) in changed - {None} for part in parts)


def _happens_once(step: Step) -> bool:
    loop = step.context.loop
    for guard in flow.guards_of(step):
        for test in _conditions(guard.test) if guard.arm == 0 else ():
            if _is_disarmed(test, guard) or (loop and _is_early(test, loop)):
                return True
    return False


def _conditions(test: cst.BaseExpression | None) -> Iterator[cst.BaseExpression]:
    if type(test) is cst.BooleanOperation and type(test.operator) is cst.And:
        yield from _conditions(test.left)
        yield from _conditions(test.right)
    elif test:
        yield test


def _is_early(test: cst.BaseExpression, loop: Loop) -> bool:
    """`step == first`, `step < 3` or `not step`."""
    if type(test) is cst.UnaryOperation and type(test.operator) is cst.Not:
        return type(loop.node) is cst.For and syntax.dotted(test.expression) in syntax.names_in(
            loop.node.target
        )
    is_early = type(test) is cst.Comparison and isinstance(test.comparisons[0].operator, _EARLY)
    return is_early and _counts_passes(test, loop)


def _counts_passes(test: cst.CSTNode, loop: Loop) -> bool:
    """Whether it compares a variable of the loop with a bound that stays as it is."""
    if type(test) is not cst.Comparison or type(test.left) is not cst.Name:
        return False
    changing = {name for each in loop.chain() for name in each.assigned}
    return test.left.value in changing and changing.isdisjoint(syntax.names_in(test.comparisons[0]))


def _is_disarmed(test: cst.BaseExpression, guard: Guard) -> bool:
    """`if first is None: first = ...` and its like, which make their own test false."""
    flag, is_a_set = test, False
    if type(test) is cst.UnaryOperation and type(test.operator) is cst.Not:
        flag = test.expression
    elif type(test) is cst.Comparison and type(test.comparisons[0].operator) is cst.Is:
        flag = test.left
    elif type(test) is cst.Comparison and type(test.comparisons[0].operator) is cst.NotIn:
        flag, is_a_set = test.comparisons[0].comparator, True
    name = syntax.dotted(flag)
    if name is None or type(guard.branch) is not cst.If:
        return False
    parts = list(syntax.walk(guard.branch.body))
    if is_a_set:
        return name in map(syntax.dotted, parts)
    assigned = [
        each for part in parts if type(part) is cst.Assign for each in liveness.targets_of(part)
    ]
    return name in map(syntax.dotted, assigned)
