"""Whether a value in the key of jit's cache is made anew each time, and whether that matters.

The *maker* is the frame that makes the value, and the *use* is the call that compiles it. A loop
around the making repeats the compile. A loop between the maker and the use shares one compile.
"""

import math
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import calls, conditions, order, origins, uses
from flake8_jax.dataflow.building import node_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op, Slot, is_from_outside
from flake8_jax.dataflow.uses import Use, UseKind
from flake8_jax.limits import FEWEST_RECOMPILES
from flake8_jax.model.frames import Call, Frame, Loop, Role, Step
from flake8_jax.model.values import Birth, External, Level, Transformed, level_of
from flake8_jax.project.project import Project
from flake8_jax.queries import frequency
from flake8_jax.queries.frequency import Repeat
from flake8_jax.queries.jit import excuses, hashing, sweeps, uncalled, whole_runs
from flake8_jax.queries.jit.hashing import Part
from flake8_jax.queries.loops import listing
from flake8_jax.queries.trails import Stop


class Rebuilt(NamedTuple):
    fresh: Part
    way: tuple[Call, ...]  # from the maker down to the use, which is last
    repeat: Repeat | None  # None if no loop is in sight
    is_costly: bool  # the code shows that the same program is compiled again and again

    @property
    def when(self) -> str:
        return "on each pass" if self.repeat and not self.repeat.via else "on each call"

    @property
    def how_often(self) -> str:
        is_sure = all(conditions.on_every_pass(each, None) for each in self.way[1:])
        count = frequency.exact_count(self.repeat, self.way[0]) if self.repeat and is_sure else None
        return f"{count:,} times" if count else "every time"

    @property
    def stops(self) -> list[Stop]:
        return [Stop(self.repeat.head, "this loop repeats it")] if self.repeat else []


def under_jit(project: Project, use: Call, jit: Transformed) -> Rebuilt | None:
    """Whether the function that a jit wraps is new each time that `use` calls it."""
    fresh = hashing.fresh_function(jit)
    # `inline` says that it is written for use inside another trace.
    if not fresh or not jit.birth or jit.option("inline") or use.is_ahead_of_time:
        return None
    return rebuilt(project, use, fresh, holder=jit.birth)


def in_control_flow(project: Project, use: Call) -> Rebuilt | None:
    """Library code is usually jitted by its callers, so this needs a sign that it is not."""
    if use.control_flow is None or not frequency.is_eager(use.frame):
        return None
    row, functions = use.control_flow
    is_a_branch = all(target.role is Role.BRANCH for target in use.targets)
    if is_a_branch and level_of(use.arguments.value(0, row.parameters[0])) is Level.ABSTRACT:
        return None  # under vmap it becomes a select, which needs no program of its own
    if any(map(_has_found_a_tracer, conditions.path(use))):
        return None
    parts = list(filter(None, map(hashing.as_cache_key, functions)))
    if row.always_recompiles:
        parts = [Part(functions[0], use.birth)]
    return next(filter(None, (rebuilt(project, use, part) for part in parts)), None)


def _has_found_a_tracer(test: conditions.Condition) -> bool:
    call = test.operands[0].call if test.holds and test.operands else None
    cls = call.arguments.value(1) if call and call.name == "builtins.isinstance" else None
    return type(cls) is External and cls.name.endswith(".Tracer")


def rebuilt(
    project: Project, use: Call, fresh: Part, holder: Birth | None = None
) -> Rebuilt | None:
    """The best evidence that `use` meets a new `fresh` each time. `holder` is the jit around it."""
    birth = fresh.birth
    way = _way(birth.frame, use) if birth else None
    if not birth or not way:
        return None
    around = set(birth.loop.chain()) if birth.loop else set()
    shared = [loop for call in way for loop in order.repeating_loops(call) if loop not in around]
    repeats = [
        each._replace(loops=tuple(loop for loop in each.loops if loop not in shared))
        for each in frequency.repeats(way[0])
        if each.loop not in shared
    ]
    is_left = not repeats and not shared and uncalled.is_left_to_callers(birth.frame)
    if not (repeats or is_left or _is_called_twice(birth.frame)):
        return None
    # Most calls end above, before any graph is built.
    made = node_of(birth.frame, birth.node)
    if not made or any(map(conditions.first_time_only, [*way, *_steps_that_make(made)])):
        return None
    held = node_of(holder.frame, holder.node) if holder else made
    is_kept = held is not None and held.call is not use and _is_kept(held, birth.loop)
    if not repeats:
        is_costly = is_left and uncalled.could_be_made_once(made, way)
        return None if is_kept else Rebuilt(fresh, way, None, is_costly)
    if not is_kept and not whole_runs.is_one_run(way, shared):
        is_plain = not shared and not uncalled.belongs_to_the_call(made, way)
        for repeat in reversed(repeats):
            if _is_costly(project, repeat, way, is_plain):
                return Rebuilt(fresh, way, repeat, is_costly=True)
    return Rebuilt(fresh, way, repeats[0], is_costly=False)


def _way(maker: Frame, use: Call) -> tuple[Call, ...] | None:
    if use.frame.steps is maker.steps:
        return (use,)
    chain = next((each for each in calls.chains_to(use.frame) if each[0].frame is maker), None)
    return (*chain, use) if chain and not any(call.is_imagined for call in chain) else None


def _steps_that_make(made: Node) -> list[Step]:
    """Where the value is made, and where each helper that hands it back makes it."""
    new = [each for each in origins.alternatives(made) if not is_from_outside(each)]
    return [made.step, *(step for each in new for step in (*each.via, each.step))]


def _is_costly(project: Project, repeat: Repeat, way: tuple[Call, ...], is_plain: bool) -> bool:
    """A plain value captures nothing of its call, and is compiled for one use."""
    use = way[-1]
    if use.control_flow and (
        excuses.is_a_clients_loop(project, repeat, use) or excuses.is_over_objects(repeat, way)
    ):
        return False
    listed = math.prod(map(listing.listed_values, repeat.loops))
    if 0 < (frequency.total_passes(repeat.loops) or listed) < FEWEST_RECOMPILES:
        return False
    if not is_plain and excuses.is_over_listed_values(repeat):
        return False
    return not sweeps.changes_the_program(repeat, way) and not excuses.is_over_runs(repeat, way)


@memoised(meanwhile=False)
def _is_kept(made: Node, loop: Loop | None) -> bool:
    """Whether a value outlives the pass or the call that makes it."""
    new = [each for each in origins.alternatives(made) if not is_from_outside(each)]
    return any(_keeps(use, loop) for each in {made, *new} for use in uses.uses(each))


def _keeps(use: Use, loop: Loop | None) -> bool:
    if use.kind is UseKind.STORED:
        # A script's variable is overwritten by the next pass, unless it collects the values.
        is_variable = use.step.frame.function is None and type(use.step.node) is cst.Name
        return not is_variable or Slot.ANY in use.path
    if use.kind is UseKind.RETURNED:
        return True
    step = use.anchor
    is_later = loop and step.frame.steps is loop.head.frame.steps and not step.context.within(loop)
    return bool(is_later) and (Slot.ANY in use.path or use.node.op in (Op.ITEM, Op.INDEX))


def _is_called_twice(frame: Frame) -> bool:
    if not frequency.runs_on_each_call(frame):
        return False
    found = [call for run in frequency.runs_of(frame) for call in run.real_callers]
    return len({call.node for call in found if frequency.minds_recompiles(call.frame)}) > 1
