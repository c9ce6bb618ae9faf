"""Whether one compile serves a whole run, beside which it costs little.

for seed in range(5):
    step = jit(lambda w: w - rate * grad(loss)(w))
    for _ in range(2000):
        w = step(w)             # the inner loop feeds the result back: it is a run
"""

import itertools
from collections.abc import Sequence

from flake8_jax.dataflow import calls, origins, variation
from flake8_jax.dataflow.building import call_node
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.dataflow.order import repeating_loops
from flake8_jax.limits import FEWEST_PASSES_OF_A_RUN
from flake8_jax.model.frames import Call, Frame, Loop, Role, Step
from flake8_jax.model.values import Array, is_key
from flake8_jax.queries import frequency
from flake8_jax.queries.frequency import Repeat
from flake8_jax.queries.jit import counters, sweeps


def is_one_run(way: tuple[Call, ...], shared: list[Loop]) -> bool:
    """Whether the loops that share one compile feed its result back, and may be long."""
    if not shared or not _may_be_long(shared):
        return False
    use = way[-1]
    # NNX hands the new state back by changing the arguments.
    updates = any(each.transformed.transform.lifts_modules for each in use.crossings)
    return (updates and _trains(use)) or any(_feeds_back(use, loop, way) for loop in shared)


def is_over_runs(repeat: Repeat, way: tuple[Call, ...]) -> bool:
    """Whether each pass trains a model from the start, as over seeds and unlike over epochs."""
    loop = repeat.loop
    result = _seen_from(loop, (*repeat.via, *way))
    if result is None or not _holds_a_training_loop(loop.steps, loop):
        return False
    sources = origins.derivation(result, lambda node: variation.is_made_in(node, loop))
    carried = [each for each in sources if each.op is Op.CARRY and each.loop is loop]
    return all(not each.inputs or is_key(each.value) for each in carried)


def has_like_passes(repeat: Repeat, way: tuple[Call, ...]) -> bool:
    """Whether a loop counts, runs over arrays, or feeds the result back: it visits no objects."""
    loop = repeat.loop
    items = [each for each in sweeps.items_of(loop) if each.op is Op.ITEM and each.inputs]
    if all(type(each.value) is Array or counters.counts(each.inputs[0]) for each in items):
        return True
    return _feeds_back(way[-1], loop, (*repeat.via, *way))


def _holds_a_training_loop(steps: Sequence[Step], outer: Loop | None = None) -> bool:
    """Whether these steps take gradients in a loop inside `outer` that may be long."""
    for call in (step for step in steps if type(step) is Call and _trains(step)):
        loops = list(itertools.takewhile(lambda each: each is not outer, repeating_loops(call)))
        is_rolled = any(target.role is Role.LOOP_BODY for target in call.targets)
        if is_rolled or (loops and _may_be_long(loops)):
            return True
        if any(_runs_a_training_loop(target.frame) for target in call.targets):
            return True
    return False


@memoised(meanwhile=False)
def _runs_a_training_loop(frame: Frame) -> bool:
    return _holds_a_training_loop(frame.steps)


def _may_be_long(loops: Sequence[Loop]) -> bool:
    total = frequency.total_passes(loops)
    return total is None or total >= FEWEST_PASSES_OF_A_RUN


@memoised(meanwhile=False)
def _trains(call: Call) -> bool:
    """Whether a call takes a gradient, itself or in what it reaches."""
    if any(each.transformed.transform.is_reverse for each in call.crossings):
        return True
    return any(_trains(each) for target in call.targets for each in target.frame.calls.values())


def _seen_from(loop: Loop, way: tuple[Call, ...]) -> Node | None:
    """The result of the last call, as a node of the loop's frame."""
    node = call_node(way[-1])
    for call in reversed(way[:-1]):
        if node is None or node.home.steps is loop.head.frame.steps:
            break
        node = calls.inline(node, call)
    return node


@memoised(meanwhile=False)
def _feeds_back(use: Call, loop: Loop, way: tuple[Call, ...]) -> bool:
    """Whether an argument is computed from the last pass's result, without leaving the device."""
    result = _seen_from(loop, way)
    searched: set[Node] = set()  # the arguments share most of their past

    def stays_in_the_loop(node: Node) -> bool:
        if node in searched:
            return False
        searched.add(node)
        leaves_the_device = node.call is not None and frequency.needs_the_host(node.call)
        return variation.is_made_in(node, loop) and not leaves_the_device

    given = result.inputs if result else ()
    sources = (node for each in given for node in origins.derivation(each, stays_in_the_loop))
    return any(node.call is use or use in node.via for node in sources)
