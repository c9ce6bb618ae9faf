"""Which steps can follow which, across calls.

    def cool(): rate[0] /= 2
    for x in xs:
        step(x)         # a: (the call of step,)
        cool()          # b: (the call of cool, the store)

A **stack** is one way to reach a step: the calls on the way, outermost first, and then the step.
Stacks can be compared if they start in the same frame. Here `a` precedes `b`, and the **stretch**
from `b` to `a` goes round the loop.
"""

from collections.abc import Iterable
from typing import NamedTuple

from flake8_jax.dataflow import calls, order
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node
from flake8_jax.model.frames import Call, Frame, Loop, Step

Stack = tuple[Step, ...]
ByStart = dict[Frame, list[Stack]]


class Stretch(NamedTuple):
    """What runs after one stack and before another."""

    start: Stack
    end: Stack
    loop: Loop | None = None  # the one that it goes round
    depth: int = 0  # where in the stacks that loop lies

    def holds(self, stack: Stack) -> bool:
        """Whether some path through the stretch passes this stack."""
        if self.loop is None:
            return precedes(self.start, stack) and precedes(stack, self.end)
        depth = self.depth
        if stack[:depth] != self.start[:depth] or len(stack) <= depth:
            return False
        is_passed = precedes(self.start, stack) or precedes(stack, self.end)
        return is_passed and stack[depth].context.within(self.loop)


@memoised()
def stacks_to(step: Step) -> list[Stack]:
    """The step alone, and the shortest stack to it from each call above it."""
    chains = calls.chains_to(step.frame)
    return [(step,), *[(*c, step) for c in chains if not any(each.is_imagined for each in c)]]


def start_of(stack: Stack) -> Frame:
    """The frame in which a stack starts. A script's first frame stands for all of them."""
    return stack[0].frame.steps[0].frame


def by_start(steps: Iterable[Step]) -> ByStart:
    """The stacks to some steps, by the frame in which they start, and in the order of the code."""
    found: ByStart = {}
    for stack in (each for step in dict.fromkeys(steps) for each in stacks_to(step)):
        found.setdefault(start_of(stack), []).append(stack)
    for each in found.values():
        each.sort(key=lambda stack: [step.index for step in stack])
    return found


def precedes(earlier: Stack, later: Stack) -> bool:
    """Whether some path leads from one to the other without going round a loop."""
    depth = _shared_calls(earlier, later)
    return order.reaches(earlier[depth], later[depth])


def stretch(earlier: Stack, later: Stack) -> Stretch | None:
    """The shortest way from one stack to another. None if the second cannot follow the first."""
    if precedes(earlier, later):
        return Stretch(earlier, later)
    for depth in range(_shared_calls(earlier, later), -1, -1):
        for loop in order.repeating_loops(earlier[depth]):
            if later[depth].context.within(loop):
                return Stretch(earlier, later, loop, depth)
    return None


def _shared_calls(one: Stack, other: Stack) -> int:
    last = min(len(one), len(other)) - 1
    return next((i for i in range(last) if one[i] is not other[i]), last)


def lifted(node: Node, stack: Stack) -> Node:
    """A node of the last step's frame, as the frame in which the stack starts sees it."""
    for step in reversed(stack[:-1]):
        assert type(step) is Call
        node = calls.inline(node, step)
    return node
