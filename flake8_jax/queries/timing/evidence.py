"""What shows that a timing is misread: the facts that a default finding needs."""

from bisect import bisect_right

from flake8_jax.dataflow import conditions, origins, variation
from flake8_jax.dataflow.building import call_node
from flake8_jax.dataflow.nodes import Node
from flake8_jax.dataflow.uses import Use, UseKind, uses
from flake8_jax.library import timing
from flake8_jax.model.frames import Call, Step
from flake8_jax.model.values import integer, is_jax
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.timing import figures, first_call, unfinished_work
from flake8_jax.queries.timing.first_call import ColdCall
from flake8_jax.queries.timing.regions import Region, Regions
from flake8_jax.queries.timing.unfinished_work import within


class Evidence:
    def __init__(self, facts: Facts) -> None:
        self._regions = facts[Regions]
        self._baselines: dict[Step, set[tuple[Node, ...]]] = {}

    def times_dispatch_on_purpose(self, region: Region) -> bool:
        """Whether the same start is also measured to just after a wait, with no more work."""
        closing, end = region.closing, len(region.closing.frame.steps)
        waits, works = unfinished_work.timeline(closing.frame)
        end = next((work.index for work in within(works, closing.index, end)), end)
        wait = next(iter(within(waits, closing.index, end)), None)
        if wait is None:
            return False
        regions = self._regions.around(closing.frame).regions
        first, last = (bisect_right(regions, at, key=_end) for at in (wait.index, end))
        return any(
            other.opening is region.opening and other.closing.context.loop is closing.context.loop
            for other in regions[first:last]
        )

    def is_a_benchmark(self, region: Region, cold: ColdCall) -> bool:
        """Whether the figure stands for the function's speed, and not for how long a job took."""
        step, call = cold
        if region.timeit:
            return True
        if region.duration and _is_per_step(region.duration, cold):
            return not step.context.loop or conditions.on_every_pass(step, step.context.loop)
        if call.context.loop or step.context.loop:
            return step is call and not gets_new_input(call)
        if len(first_call.compiled_calls(step)) > 1:
            return False  # a program of several stages
        is_for_nothing_else = not _is_used(step) and not first_call.later_runs(call, region)
        return is_for_nothing_else or self._is_compared(step)

    def _is_compared(self, call: Call) -> bool:
        """Whether another region runs code that is not compiled on the same input."""
        first = call.frame.steps[0]
        if first not in self._baselines:
            timed = self._regions.around(call.frame).steps
            others = (step for step in timed if type(step) is Call and not _only_waits(step))
            plain = (each for each in others if not first_call.compiled_calls(each))
            self._baselines[first] = set(map(_inputs, plain))
        return bool(_inputs(call)) and _inputs(call) in self._baselines[first]


def _end(region: Region) -> int:
    return region.closing.index


def _is_per_step(duration: Step, cold: ColdCall) -> bool:
    loops = [loop for each in cold if each.context.loop for loop in each.context.loop.chain()]
    counts = [*map(variation.passes, loops), *map(integer, cold.call.arguments.values())]
    return figures.is_per_step(duration, {each for each in counts if each})


def _inputs(call: Call) -> tuple[Node, ...]:
    node = call_node(call)
    given = node.labelled() if node else ()
    return tuple([origins.resolve(each) for label, each in given if isinstance(label, int | str)])


def gets_new_input(call: Call) -> bool:
    """Whether each pass of its loop gives a call a new state or batch, as a benchmark does not."""
    loop = call.context.loop
    if loop is None:
        return False
    return any(variation.variance(n, loop) is not variation.Variance.SAME for n in _inputs(call))


def _only_waits(call: Call) -> bool:
    is_function = call.name in timing.JAX_WAITS or call.name in timing.COPIES
    return is_function or call.method_name in timing.WAITING_METHODS


def _is_used(call: Call) -> bool:
    """Whether anything is done with a result, other than to wait for it and give it a name."""

    def passes_on(use: Use) -> bool:
        user = use.user
        return user is not None and (_only_waits(user.call) if user.call else user.key is not None)

    node = call_node(call)
    idle = (UseKind.STORED, UseKind.METADATA)
    found = uses(node, passes_on) if node else ()
    has_no_result = call.targets and not call.crossings and not is_jax(call.result)
    return bool(has_no_result) or any(not passes_on(u) and u.kind not in idle for u in found)
