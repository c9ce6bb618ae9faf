"""Which JAX work is still running at a given step."""

import enum

import libcst as cst

from flake8_jax.library import arrays, timing
from flake8_jax.library.objects import CONTAINER_MUTATORS
from flake8_jax.library.transforms import ABSTRACT_CALLS, TRANSFORMS
from flake8_jax.model import flow
from flake8_jax.model.frames import (
    Call,
    Force,
    Frame,
    Loop,
    Operation,
    Step,
    Store,
    Yield,
    stores_to,
)
from flake8_jax.model.values import Array, Container, Member, Tree, is_jax, is_plain
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.timing.results import waited_for
from flake8_jax.semantics import array_calls
from flake8_jax.source import syntax

_PURE_LIBRARIES = ("jax.", "optax.")


class Effect(enum.IntEnum):
    NONE = enum.auto()
    MAY_WAIT = enum.auto()
    EAGER = enum.auto()  # one operation
    COMPILED = enum.auto()  # a whole function


class UnfinishedWork:
    def __init__(self, facts: Facts) -> None:
        self._effects: dict[Frame, Effect] = {}
        self._paced: dict[Loop, bool] = {}

    def between(self, opening: Step, closing: Step) -> list[Step]:
        """The work that is last on some path from `opening` to `closing`, with no wait after it."""
        steps = closing.frame.steps[opening.index + 1 : closing.index + 1]
        effects = {step: effect for step in steps if (effect := self.effect(step)) > Effect.NONE}
        if max(effects.values(), default=Effect.NONE) < Effect.EAGER:
            return []
        leads_there = {closing}
        for step in reversed(steps):
            if step in leads_there:
                leads_there.update(step.before)
        waits = [s for s in effects if effects[s] is Effect.MAY_WAIT and s in leads_there]
        first_work = min(step.index for step in effects if effects[step] >= Effect.EAGER)
        if any(type(wait) is Call and wait.is_opaque for wait in waits):
            first_work = opening.index  # unseen code may be what is timed
        found: list[Step] = []
        for step in reversed(effects):
            if effects[step] < Effect.EAGER or step not in leads_there:
                continue
            # A stray operation after a wait is bookkeeping, not what is being timed.
            is_stray = effects[step] is Effect.EAGER
            relevant = [
                wait
                for wait in waits
                if wait.index > step.index
                or (is_stray and wait.index > first_work)
                or self._is_tail(step, wait)
                or _share_a_loop(wait, step, closing)
            ]
            if any(_covers(wait, step) for wait in relevant):
                if step.context.guard is closing.context.guard:
                    break
            elif all(flow.in_other_arms(step, later) for later in found):
                found.append(step)
                if step.context.guard is closing.context.guard:
                    break
        return found

    def _is_tail(self, work: Step, wait: Step) -> bool:
        """One more call after a loop that waits on every pass is a small part of the whole."""
        if type(work) is Call and work.control_flow:
            return False
        if wait.context.loop is work.context.loop:
            frames = wait.frames_reached() if type(wait) is Call else []
            return any(self._keeps_pace(loop) for each in frames for loop in each.loops.values())
        loop = wait.context.loop
        return loop is not None and loop.outer is work.context.loop and self._keeps_pace(loop)

    def _keeps_pace(self, loop: Loop) -> bool:
        """Whether a loop runs compiled code, and waits on every pass."""
        if loop not in self._paced:
            steps = [each for each in loop.steps if each.context.guard is loop.guard]
            is_on_host = loop.steps[0].context.tracing is None
            self._paced[loop] = False
            effects = set(map(self.effect, steps)) if is_on_host else set()
            self._paced[loop] = effects >= {Effect.COMPILED, Effect.MAY_WAIT}
        return self._paced[loop]

    def starts_work(self, opening: Step, closing: Step) -> bool:
        steps = closing.frame.steps[opening.index + 1 : closing.index]
        return any(self.effect(step) >= Effect.EAGER for step in steps)

    def effect(self, step: Step) -> Effect:
        if type(step) is Call:
            return self._of_call(step)
        if type(step) is Operation:
            return Effect.EAGER
        if type(step) is Store and type(step.node) is cst.Subscript:
            # A NumPy array copies in what it is given.
            may_copy = type(step.owner) is not Container and not is_plain(step.value)
            return Effect.MAY_WAIT if may_copy else Effect.NONE
        is_waiting = type(step) in (Force, Yield) or _tests_a_result(step)
        return Effect.MAY_WAIT if is_waiting else Effect.NONE

    def of_frame(self, frame: Frame) -> Effect:
        """What calling a function leaves behind."""
        if frame not in self._effects:
            self._effects[frame] = Effect.NONE
            works = [w for end in frame.exits for w in self.between(frame.steps[0], end)]
            effects = list(map(self.effect, frame.steps))
            if works and not frame.is_generator:
                self._effects[frame] = max(effects)
            elif Effect.MAY_WAIT in effects:
                self._effects[frame] = Effect.MAY_WAIT
        return self._effects[frame]

    def _of_call(self, call: Call) -> Effect:
        name = call.name
        if call.is_ahead_of_time or name in ABSTRACT_CALLS or name in timing.RUNNERS:
            return Effect.MAY_WAIT
        if call.control_flow or name == timing.COMPILED_AHEAD:
            return Effect.COMPILED
        if call.crossings:
            return effect_of_transforms(call)
        if name in timing.JAX_WAITS or call.method_name in timing.WAITING_METHODS:
            return Effect.MAY_WAIT
        if call.targets:
            effects = [self.of_frame(target.frame) for target in call.targets]
            return Effect.MAY_WAIT if call.is_opaque else max(effects)
        if call.is_opaque:
            is_harmless = call.method_name in CONTAINER_MUTATORS - {"update", "add"}
            return Effect.NONE if is_harmless else Effect.MAY_WAIT
        if type(call.callee) is Member:
            is_array = not is_plain(call.result) and type(call.result) is Array
            return Effect.EAGER if is_array and call.callee.name != "copy" else Effect.NONE
        return _of_library(call)


def effect_of_transforms(call: Call) -> Effect:
    labels = [crossing.transformed.transform.label for crossing in call.crossings]
    if labels[0] == "make_jaxpr":
        return Effect.NONE
    # Only the outermost compiler runs; those inside it are traced.
    outermost = [each.transformed.transform.label for each in call.compilers()[:1]]
    return Effect.COMPILED if timing.WAITING_TRANSFORMS.isdisjoint(outermost) else Effect.MAY_WAIT


def _tests_a_result(step: Step) -> bool:
    """`while error > limit`, where `error` is a Python number only before the first pass."""
    loop = step.context.loop
    if loop is None or type(loop.node) is not cst.While or step.node is not loop.node.test:
        return False
    tested = syntax.names_in(step.node)
    return any(name in tested and not is_plain(value) for name, value in loop.exit.items())


def _of_library(call: Call) -> Effect:
    name, values = call.name, call.arguments.values()
    if name in timing.LIGHT_WORK or name in timing.NEVER_WAIT or name in TRANSFORMS or not name:
        return Effect.NONE
    if array_calls.is_array_function(name) or name == "jax.device_put":
        return Effect.EAGER
    if name.removeprefix("numpy.") in arrays.NUMPY_DELEGATING and is_jax(call.result):
        return Effect.EAGER
    if name.startswith(_PURE_LIBRARIES) and "profiler" not in name and "experimental" not in name:
        return Effect.NONE
    is_blind = all(map(is_plain, values)) and not call.arguments.is_open and name != "time.sleep"
    return Effect.NONE if is_blind else Effect.MAY_WAIT


def _share_a_loop(wait: Step, work: Step, closing: Step) -> bool:
    loops = wait.context.loop.chain() if wait.context.loop else ()
    return any(work.context.within(loop) and not closing.context.within(loop) for loop in loops)


def _covers(wait: Step, work: Step) -> bool:
    """Whether a wait may be for this work. One on an array that is older than the work is not."""
    if flow.in_other_arms(wait, work):
        return False
    if wait.index < work.index or type(wait) is not Call:
        return True
    waited = waited_for(wait)
    value = wait.frame.value(waited)
    is_array = type(value) is Array or (type(value) is Tree and waited is wait.receiver)
    if (
        type(waited) is not cst.Name
        or not is_array
        or type(work) is not Call
        or not work.compilers()
    ):
        return True
    since = wait.frame.steps[work.index : wait.index]
    return bool(stores_to(waited.value, since))
