"""How often code runs, and whether it runs outside any trace.

    def step(x): return jit(lambda v: v + 1)(x)
    for epoch in range(10):
        for i in range(50): step(i)

The call of `jit` has two **repeats**: the inner loop, which runs it 50 times through the call of
`step`, and the outer one, which runs it 500 times. A loop whose passes each pick another function,
or that reaches the code only the first time, is no repeat.
"""

from collections.abc import Sequence
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import calls, conditions, effects, order, origins, variation
from flake8_jax.dataflow.building import call_node
from flake8_jax.dataflow.conditions import Relation
from flake8_jax.dataflow.effects import Effect
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op, Slot
from flake8_jax.library import arrays, timing
from flake8_jax.library.names import words
from flake8_jax.limits import MAX_REPEATS
from flake8_jax.model.frames import Call, Frame, Loop, Step
from flake8_jax.model.values import Const, Either, is_jax
from flake8_jax.queries.testing import is_test
from flake8_jax.source.piece import Site

_TRACEABLE = words("jax.debug.print jax.block_until_ready")
_CONVERSIONS = words("builtins.float numpy.array numpy.asarray")


class Repeat(NamedTuple):
    """A Python loop that runs a step again."""

    loop: Loop
    via: tuple[Call, ...]  # from the loop's frame down to the step's, outermost first
    loops: tuple[Loop, ...]  # this one, and each one between it and the step

    @property
    def head(self) -> Site:
        """What the loop runs over, or its test."""
        node = self.loop.node
        written = node.test if isinstance(node, cst.While) else self.loop.header
        return self.loop.head.frame.site(written or node)

    def seen_from_loop(self, node: Node) -> Node:
        """A node of the step's frame, as the loop's frame sees it."""
        return calls.inline_through(node, self.via)

    def is_on_every_pass(self, step: Step) -> bool:
        """Whether no test stands between the start of a pass and the step."""
        first, *inner = (*self.via, step)
        return conditions.on_every_pass(first, self.loop) and all(
            conditions.on_every_pass(each, None) for each in inner
        )


def total_passes(loops: Sequence[Loop]) -> int | None:
    """The product of the loops' passes, if the code shows them all."""
    total = 1
    for count in map(variation.passes, loops):
        if count is None:
            return None
        total *= count
    return total


def exact_count(repeat: Repeat, step: Step) -> int | None:
    """How often a repeat surely runs a step, if the code shows that."""
    is_stated = all(type(each.length) is Const and not _may_stop(each) for each in repeat.loops)
    return total_passes(repeat.loops) if is_stated and repeat.is_on_every_pass(step) else None


def _may_stop(loop: Loop) -> bool:
    """Whether some path through a pass does not go round again."""
    return any(loop not in order.repeating_loops(each) for each in loop.steps)


@memoised(meanwhile=())
def repeats(step: Step) -> Sequence[Repeat]:
    """The loops that run a step again outside any trace, innermost first."""
    frame = step.frame
    if step.context.staged or is_test(frame):
        return ()
    own = [loop for loop in order.repeating_loops(step) if variation.passes(loop) not in (0, 1)]
    found: dict[Loop, Repeat] = {}
    if minds_recompiles(frame):
        for depth, loop in enumerate(own):
            found[loop] = Repeat(loop, (), tuple(reversed(own[: depth + 1])))
    for call in frame.real_callers if runs_on_each_call(frame) else ():
        for loop, via, loops in repeats(call):
            repeat = Repeat(loop, (*via, call), (*loops, *reversed(own)))
            if loop not in found and not _picks_the_callee(Repeat(loop, via, loops), call):
                found[loop] = repeat
    if not found or conditions.first_time_only(step):
        return ()
    return [each for each in found.values() if not _picks_the_pass(each, step)][:MAX_REPEATS]


def runs_on_each_call(frame: Frame) -> bool:
    """False under a cache, or under a decorator from outside, which may cache or compile it."""
    function = frame.function
    if function is None or function.memoised:
        return False
    applied = map(function.closure.calls.get, getattr(function.node, "decorators", ()))
    return not any(call and Effect.UNSEEN in effects.of_library(call) for call in applied)


def _picks_the_callee(repeat: Repeat, call: Call) -> bool:
    """Whether each pass calls another function, as in `for name in table: table[name]()`."""
    node = call_node(call)
    callee = node.input(Slot.CALLEE) if node else None
    if callee is None or (callee.op is Op.METHOD and type(call.callee) is not Either):
        return False
    lookups = origins.derivation(repeat.seen_from_loop(callee), _is_a_lookup)
    return any(each.op is Op.ITEM and each.loop is repeat.loop for each in lookups)


def _is_a_lookup(node: Node) -> bool:
    is_get = node.call is not None and node.call.method_name == "get"
    return is_get or node.op in (Op.FIELD, Op.INDEX, Op.METHOD, Op.PHI)


def _picks_the_pass(repeat: Repeat, step: Step) -> bool:
    """Whether a step runs for one item only, as under `if name == "small"`."""
    for condition in conditions.path(step):
        if condition.relation is Relation.EQUAL and condition.holds:
            one, other = (origins.resolve(repeat.seen_from_loop(n)) for n in condition.operands)
            is_same = variation.variance(other, repeat.loop) is variation.Variance.SAME
            if one.op is Op.ITEM and one.loop is repeat.loop and is_same:
                return True
    return False


def runs_of(frame: Frame) -> list[Frame]:
    """Every evaluation of a frame's function, with any arguments."""
    node = frame.function.node if frame.function else None
    return [f for f in frame.by_unit[frame.unit] if f.function and f.function.node is node]


@memoised(meanwhile=False)
def is_on_host(frame: Frame) -> bool:
    """Whether module code is seen to reach this frame without entering a trace."""
    if frame.function is None:
        return frame.owner is None
    return not frame.context.staged and any(is_on_host(c.frame) for c in frame.real_callers)


@memoised(meanwhile=False)
def is_eager(frame: Frame) -> bool:
    """Whether this code, or a caller, runs on the host or does what only works there."""
    if frame.function is None or frame.context.staged:
        return is_on_host(frame)
    callers = frame.real_callers if runs_on_each_call(frame) else []
    needs_it = any(map(needs_the_host, frame.calls.values()))
    return needs_it or any(is_eager(call.frame) for call in callers)


def needs_the_host(call: Call) -> bool:
    """Whether a call shows progress, reads a clock, or takes an array off its device."""
    if call.name.startswith("tqdm.") or call.name in timing.CLOCKS | timing.JAX_WAITS - _TRACEABLE:
        return True
    if call.method_name in arrays.CONCRETIZING_METHODS:
        return is_jax(call.frame.value(call.receiver))
    return call.name in _CONVERSIONS and is_jax(call.arguments.value(0))


def minds_recompiles(frame: Frame) -> bool:
    """Tests recompile on purpose, and compiled code does so only while it is traced."""
    return not is_test(frame) and not _may_be_compiled(frame)


@memoised(meanwhile=False)
def _may_be_compiled(frame: Frame) -> bool:
    """Whether this code is compiled, is a layer, or is called only where it is compiled."""
    if frame.context.staged or _is_forward_pass(frame):
        return True
    if frame.function is None or is_on_host(frame):
        return False
    callers = frame.real_callers
    return (
        any(each.context.staged for each in runs_of(frame))
        or any(map(_may_be_compiled, list(frame.enclosing())[1:]))
        or (bool(callers) and all(_may_be_compiled(call.frame) for call in callers))
    )


def _is_forward_pass(frame: Frame) -> bool:
    """Whether it is a layer's `__call__`, which counts as traced unless a host loop runs it."""
    owner, function = frame.method_of, frame.function
    if not (owner and owner.traits.stateful and function and function.name == "__call__"):
        return False
    return not any(map(repeats, frame.real_callers))
