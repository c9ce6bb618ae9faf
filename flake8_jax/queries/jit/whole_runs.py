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
from flake8_jax.dataflow.nodes import Node
from flake8_jax.dataflow.order import repeating_loops
from flake8_jax.limits import FEWEST_PASSES_OF_A_RUN
from flake8_jax.model.frames import Call, Frame, Loop, Role, Step
from flake8_jax.queries import frequency


def is_one_run(way: tuple[Call, ...], shared: list[Loop]) -> bool:
    """Whether the loops that share one compile feed its result back, and may be long."""
    if not shared or not _may_be_long(shared):
        return False
    use = way[-1]
    # NNX hands the new state back by changing the arguments.
    updates = any(each.transformed.transform.lifts_modules for each in use.crossings)
    return (updates and _trains(use)) or any(feeds_back(use, loop, way) for loop in shared)


def holds_a_training_loop(steps: Sequence[Step], outer: Loop | None = None) -> bool:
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
    return holds_a_training_loop(frame.steps)


def _may_be_long(loops: Sequence[Loop]) -> bool:
    total = frequency.total_passes(loops)
    return total is None or total >= FEWEST_PASSES_OF_A_RUN


@memoised(meanwhile=False)
def _trains(call: Call) -> bool:
    """Whether a call takes a gradient, itself or in what it reaches."""
    if any(each.transformed.transform.is_reverse for each in call.crossings):
        return True
    return any(_trains(each) for target in call.targets for each in target.frame.calls.values())


def seen_from(loop: Loop, way: tuple[Call, ...]) -> Node | None:
    """The result of the last call, as a node of the loop's frame."""
    node = call_node(way[-1])
    for call in reversed(way[:-1]):
        if node is None or node.home.steps is loop.head.frame.steps:
            break
        node = calls.inline(node, call)
    return node


@memoised(meanwhile=False)
def feeds_back(use: Call, loop: Loop, way: tuple[Call, ...]) -> bool:
    """Whether an argument is computed from the last pass's result, without leaving the device."""
    result = seen_from(loop, way)

    def stays_in_the_loop(node: Node) -> bool:
        leaves_the_device = node.call is not None and frequency.needs_the_host(node.call)
        return variation.is_made_in(node, loop) and not leaves_the_device

    sources = origins.joint_derivation(result.inputs if result else (), stays_in_the_loop)
    return any(node.call is use or use in node.via for node in sources)
