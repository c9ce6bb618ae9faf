"""Which JAX work may still be running at a given step.

    y = step(x)         # COMPILED: the call returns at once
    z = y * 2           # EAGER: so does one operation
    print(z)            # MAY_WAIT: and then neither is running

Work is unfinished only if no path after it may wait, and code that is out of sight may.
"""

import enum
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import libcst as cst

from flake8_jax.dataflow import order, origins
from flake8_jax.dataflow.building import call_node, node_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Op, Slot
from flake8_jax.library import arrays, timing
from flake8_jax.library.objects import CONTAINER_MUTATORS
from flake8_jax.library.transforms import ABSTRACT_CALLS, TRANSFORMS
from flake8_jax.model.frames import Call, Force, Frame, Loop, Operation, Step, Store, Yield
from flake8_jax.model.values import (
    Array,
    Container,
    External,
    Member,
    Tree,
    Value,
    is_jax,
    is_plain,
    unwrap,
)
from flake8_jax.semantics import array_calls

_Step = TypeVar("_Step", bound=Step)
_PURE_LIBRARIES = ("jax.", "optax.")


class Activity(enum.IntEnum):
    """What a step does to the device's queue."""

    NONE = enum.auto()
    MAY_WAIT = enum.auto()
    EAGER = enum.auto()  # it queues one operation
    COMPILED = enum.auto()  # or a whole function


class Timeline(NamedTuple):
    """The steps of a function or a script that may wait, and those that queue work, in order."""

    waits: list[Step]
    works: list[Step]


def timeline(frame: Frame) -> Timeline:
    return _timeline(frame.steps[0].frame)


@memoised(meanwhile=Timeline([], []))
def _timeline(frame: Frame) -> Timeline:
    found = {step: activity(step) for step in frame.steps}
    waits = [step for step in found if found[step] is Activity.MAY_WAIT]
    return Timeline(waits, [step for step in found if found[step] >= Activity.EAGER])


def within(steps: Sequence[_Step], after: int, last: int) -> Sequence[_Step]:
    """Those of some ordered steps whose index is above the first and no more than the second."""
    start, stop = (bisect_right(steps, at, key=lambda step: step.index) for at in (after, last))
    return steps[start:stop]


def between(opening: Step, closing: Step) -> list[Step]:
    """The work that is last on some path from `opening` to `closing`, with no wait after it."""
    waits, works = (within(each, opening.index, closing.index) for each in timeline(closing.frame))
    waits = [each for each in waits if _leads_to(each, closing)]
    found: list[Step] = []
    for work in (each for each in reversed(works) if _leads_to(each, closing)):
        is_settled = any(_settles(wait, work, works[0], closing) for wait in reversed(waits))
        if not is_settled and not any(order.reaches(work, later) for later in found):
            found.append(work)
        if work.context.guard is closing.context.guard:
            break
    return found


def _leads_to(step: Step, closing: Step) -> bool:
    return step is closing or order.reaches(step, closing)


def _settles(wait: Step, work: Step, first_work: Step, closing: Step) -> bool:
    """Whether a wait may be for this work, or leaves it a small part of what is timed."""
    if wait.index > work.index:
        return order.reaches(work, wait) and not _is_for_an_older_array(wait, work)
    if not order.reaches(wait, work):
        return False
    loops = wait.context.loop.chain() if wait.context.loop else ()
    if any(work.context.within(loop) and not closing.context.within(loop) for loop in loops):
        return True  # the next pass waits
    if activity(work) is Activity.EAGER:
        # One operation after other work, seen or not, is bookkeeping.
        return wait.index > first_work.index or (type(wait) is Call and wait.is_opaque)
    return not (type(work) is Call and work.control_flow) and _ends_a_paced_loop(wait, work)


def _is_for_an_older_array(wait: Step, work: Step) -> bool:
    if type(wait) is not Call or type(work) is not Call or not work.compilers():
        return False
    is_method = wait.method_name == "block_until_ready" and wait.name != timing.WAIT
    node = call_node(wait) if is_method or wait.name == timing.WAIT else None
    waited = node.input(0, Slot.RECEIVER) if node else None
    if waited is None or waited.op is Op.CARRY or waited.key is not None:
        return False
    is_array = type(waited.value) is Array or (type(waited.value) is Tree and is_method)
    return is_array and waited.anchor.index < work.index


def _ends_a_paced_loop(wait: Step, work: Step) -> bool:
    """Whether the work is one more call after a loop that waits on every pass."""
    loop = wait.context.loop
    if loop is work.context.loop:
        frames = wait.frames_reached() if type(wait) is Call else []
        return any(_keeps_pace(each.head, each) for f in frames for each in f.loops.values())
    return loop is not None and loop.outer is work.context.loop and _keeps_pace(loop.head, loop)


@memoised(meanwhile=False)
def _keeps_pace(head: Step, loop: Loop) -> bool:
    """Whether a loop on the host runs compiled code, and waits on every pass."""
    steps = [each for each in loop.steps if each.context.guard is loop.guard]
    found = set() if head.context.tracing else set(map(activity, steps))
    return found >= {Activity.COMPILED, Activity.MAY_WAIT}


def activity(step: Step) -> Activity:
    """What a step does, with all that it calls."""
    if type(step) is Call:
        return _of_call(step)
    if type(step) is Operation:
        return Activity.EAGER
    if type(step) is Store and type(step.node) is cst.Subscript:
        # A NumPy array copies in what it is given.
        may_copy = type(step.owner) is not Container and not is_plain(step.value)
        return Activity.MAY_WAIT if may_copy else Activity.NONE
    is_waiting = type(step) in (Force, Yield) or _tests_a_result(step)
    return Activity.MAY_WAIT if is_waiting else Activity.NONE


@memoised(meanwhile=Activity.NONE)
def left_by(frame: Frame) -> Activity:
    """What a call of a function leaves behind."""
    if not frame.steps:
        return Activity.NONE
    waits, works = timeline(frame)
    if not frame.is_generator and any(between(frame.steps[0], end) for end in frame.exits):
        return max(map(activity, works))
    return Activity.MAY_WAIT if waits else Activity.NONE


def _of_call(call: Call) -> Activity:
    name = call.name
    if call.is_ahead_of_time or name in ABSTRACT_CALLS or name in timing.RUNNERS:
        return Activity.MAY_WAIT
    if call.control_flow or name == timing.COMPILED_AHEAD:
        return Activity.COMPILED
    if call.crossings:
        return of_transforms(call)
    if name in timing.JAX_WAITS or call.method_name in timing.WAITING_METHODS:
        return Activity.MAY_WAIT
    if name.startswith("jax.tree.") and _is_a_waiting_function(call.arguments.value(0, "f")):
        return Activity.MAY_WAIT
    if call.targets:
        found = [left_by(target.frame) for target in call.targets]
        return Activity.MAY_WAIT if call.is_opaque else max(found)
    if call.is_opaque:
        is_harmless = call.method_name in CONTAINER_MUTATORS - {"update", "add"}
        return Activity.NONE if is_harmless else Activity.MAY_WAIT
    if type(call.callee) is Member:
        is_array = not is_plain(call.result) and type(call.result) is Array
        return Activity.EAGER if is_array and call.callee.name != "copy" else Activity.NONE
    return _of_library(call)


def _is_a_waiting_function(value: Value) -> bool:
    """Whether it is a library's function that may wait for what it is given, as NumPy's do."""
    function = unwrap(value)
    if type(function) is not External:
        return False
    return function.name in timing.JAX_WAITS or not function.name.startswith(_PURE_LIBRARIES)


def of_transforms(call: Call) -> Activity:
    """What a call that passes through a transform does."""
    if call.crossings[0].transformed.transform.label == "make_jaxpr":
        return Activity.NONE
    # Only the outermost compiler runs; those inside it are traced.
    outermost = [each.transformed.transform.label for each in call.compilers()[:1]]
    waits = not timing.WAITING_TRANSFORMS.isdisjoint(outermost)
    return Activity.MAY_WAIT if waits else Activity.COMPILED


def _of_library(call: Call) -> Activity:
    name, values = call.name, call.arguments.values()
    if name in timing.LIGHT_WORK or name in timing.NEVER_WAIT or name in TRANSFORMS or not name:
        return Activity.NONE
    if array_calls.is_array_function(name) or name == "jax.device_put":
        return Activity.EAGER
    if name.removeprefix("numpy.") in arrays.NUMPY_DELEGATING and is_jax(call.result):
        return Activity.EAGER
    if name.startswith(_PURE_LIBRARIES) and "profiler" not in name and "experimental" not in name:
        return Activity.NONE
    is_blind = all(map(is_plain, values)) and not call.arguments.is_open and name != "time.sleep"
    return Activity.NONE if is_blind else Activity.MAY_WAIT


def _tests_a_result(step: Step) -> bool:
    """Whether it is `while error > limit`, where `error` is a Python number only at first."""
    loop = step.context.loop
    if loop is None or type(loop.node) is not cst.While or step.node is not loop.node.test:
        return False
    test = node_of(step.frame, step.node)
    sources = origins.derivation(test, lambda each: each.op is not Op.CARRY) if test else ()
    return any(not is_plain(later.value) for each in sources for later in each.next)


def calls_the_host(work: Step) -> bool:
    """Whether work holds a host callback, so that on a CPU it is done when its call returns."""
    if type(work) is not Call:
        return False
    functions = [unwrap(each) for each in (work.callee, *work.arguments.values())]
    names = [work.name, *[each.name for each in functions if type(each) is External]]
    if any(name.startswith(timing.HOST_CALLBACKS) for name in names):
        return True
    return any(_calls_the_host_in(target.frame) for target in work.targets)


@memoised(meanwhile=False)
def _calls_the_host_in(frame: Frame) -> bool:
    return any(map(calls_the_host, frame.calls.values()))
