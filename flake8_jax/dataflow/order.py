"""Which steps of one frame can follow which.

    a()
    for x in xs:
        if x: b(); break        # a reaches b and c, and neither of those reaches the other.
        c()                     # c can be followed by b or by itself, on a later pass.

A **block** is a run of steps that paths enter only at its first. Each block knows those that can
come before it as one integer, with a bit for each, so that a question takes no search.
"""

import bisect

import libcst as cst

from flake8_jax.dataflow.graph import ends_of_pass
from flake8_jax.dataflow.memo import memoised
from flake8_jax.model.frames import Frame, Guard, Loop, Step


def step_before(frame: Frame, expression: cst.CSTNode) -> Step:
    """The last step before a frame finished evaluating an expression."""
    steps, positions = _evaluation_order(frame)
    return steps[bisect.bisect_right(steps, positions[expression], key=_evaluated) - 1]


@memoised()
def _evaluation_order(frame: Frame) -> tuple[list[Step], dict[cst.CSTNode, int]]:
    steps = [step for step in frame.steps if step.frame is frame]
    return steps, {expression: position for position, expression in enumerate(frame.values)}


def _evaluated(step: Step) -> int:
    return step.evaluated


def reaches(earlier: Step, later: Step) -> bool:
    """Whether some path leads from one step to another without going round a loop."""
    if earlier.frame.steps is not later.frame.steps or not 0 <= earlier.index < later.index:
        return False
    blocks, ancestors = _blocks(later.frame.steps[0].frame)
    return bool(ancestors[blocks[later.index]] >> blocks[earlier.index] & 1)


@memoised()
def _blocks(frame: Frame) -> tuple[list[int], list[int]]:
    """The block of each step; and for each block, itself and those that can come before it."""
    blocks: list[int] = []
    ancestors: list[int] = []
    for step in frame.steps:
        before = [each.index for each in step.before if each.index < step.index]
        if before != [step.index - 1] or type(step) is Guard:
            bits = 1 << len(ancestors)
            for index in before:
                bits |= ancestors[blocks[index]]
            ancestors.append(bits)
        blocks.append(len(ancestors) - 1)
    return blocks, ancestors


def repeating_loops(step: Step) -> list[Loop]:
    """The loops that can come back to a step, innermost first: not one that it always leaves."""
    loops = step.context.loop.chain() if step.context.loop else ()
    return [
        loop
        for loop in loops
        if any(end is step or reaches(step, end) for end in ends_of_pass(loop.head))
    ]


def can_follow(earlier: Step, later: Step) -> bool:
    """Whether one step can run after another, in the same pass of a loop or in a later one."""
    return reaches(earlier, later) or any(map(later.context.within, repeating_loops(earlier)))
