"""Guesses that a timing misleads nobody, which leave it to strict mode.

Each gives the number of projects, out of 113, whose default findings change without it.
"""

from flake8_jax.model.frames import Call
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import whole_runs
from flake8_jax.queries.timing import evidence, first_call, unfinished_work
from flake8_jax.queries.timing.first_call import FirstCalls
from flake8_jax.queries.timing.regions import Region, Regions
from flake8_jax.queries.timing.unfinished_work import within


def is_a_window(region: Region) -> bool:
    """Whether it times many steps of a loop that waits now and then: 6 projects."""
    opening, closing = region.opening, region.closing
    loop = closing.context.loop
    if loop is None:
        return False
    waits, works = unfinished_work.timeline(closing.frame)
    if opening.context.within(loop):
        own = [each for each in within(works, opening.index, closing.index) if type(each) is Call]
        steps = (call for each in own for call in (each, *first_call.compiled_calls(each)))
        inner = (each for each in steps if each.context.loop is not loop)
        if not any(map(evidence.gets_new_input, inner)):
            return False
    *_, outermost = loop.chain()
    return bool(within(waits, outermost.head.index, outermost.steps[-1].index))


def is_a_warm_up(facts: Facts, region: Region) -> bool:
    """Whether it times one first call of compiled code, which then runs in earnest: 4 projects."""
    if region.timeit or region.magic == "timeit":
        return False
    frame, around = region.closing.frame, region.opening.context.loop
    first_calls, timed = facts[FirstCalls], facts[Regions].around(frame).steps
    for step, call in first_calls.within(region):
        is_single = step.context.loop is around and (call is step or not call.context.loop)
        for later in first_call.later_runs(call, region) if is_single else ():
            is_looped, is_timed = later.context.loop not in (around, None), later in timed
            if is_looped and is_timed:
                return True
            if (is_looped or is_timed) and not around and first_calls.is_cold(call, frame):
                return True
    return False


def is_a_training_run(region: Region) -> bool:
    """Whether it times a training loop that may be long enough to dwarf a compile: 4 projects."""
    return not region.timeit and whole_runs.holds_a_training_loop(region.steps)
