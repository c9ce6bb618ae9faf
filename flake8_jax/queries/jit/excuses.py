"""Guesses that compiling again costs little, which leave it to strict mode.

Each gives the number of projects, out of 113, whose default findings change without it.
"""

from flake8_jax.dataflow import origins, uses, variation
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.values import Array, Function, is_key, unwrap
from flake8_jax.project.project import Project
from flake8_jax.queries.frequency import Repeat
from flake8_jax.queries.jit import counters, sweeps, whole_runs
from flake8_jax.queries.jit.packages import package_of
from flake8_jax.queries.loops import listing


def is_a_clients_loop(project: Project, repeat: Repeat, use: Call) -> bool:
    """Whether the loop lies outside the package that holds the control flow: 9 projects.

    A library leaves jit to its users, so it is not the library's line that should change.
    """
    library, client = use.frame.unit.module, repeat.loop.head.frame.unit.module
    package = package_of(project, library) if library is not client else None
    return package is not None and package != package_of(project, client)


def is_over_listed_values(repeat: Repeat) -> bool:
    """Whether each of the loops goes through values that are written out: 6 projects."""
    return all(map(listing.listed_values, repeat.loops))


def is_over_objects(repeat: Repeat, way: tuple[Call, ...]) -> bool:
    """Whether a loop neither counts, runs over arrays, nor feeds the result back: 3 projects."""
    loop = repeat.loop
    items = [each for each in sweeps.items_of(loop) if each.op is Op.ITEM and each.inputs]
    if all(type(each.value) is Array or counters.counts(each.inputs[0]) for each in items):
        return False
    return not whole_runs.feeds_back(way[-1], loop, (*repeat.via, *way))


def is_over_runs(repeat: Repeat, way: tuple[Call, ...]) -> bool:
    """Whether each pass trains a model from the start, as over seeds and not epochs: 4 projects."""
    loop = repeat.loop
    if not whole_runs.holds_a_training_loop(loop.steps, loop):
        return False
    result = whole_runs.seen_from(loop, (*repeat.via, *way))
    if result is None:
        return False
    sources = origins.derivation(result, lambda node: variation.is_made_in(node, loop))
    carried = [each for each in sources if each.op is Op.CARRY and each.loop is loop]
    return all(not each.inputs or is_key(each.value) for each in carried)


def is_handed_on(frame: Frame, function: Function) -> bool:
    """Whether code names a function that none calls: 4 projects.

    Whoever gets the function may well compile it, and then the finding would be false.
    """
    units = (unit for unit in frame.by_unit if function.name in unit.words)
    runs = [run for unit in units for run in frame.by_unit[unit] if run.steps]
    read = (each.node for run in runs for each in graph_of(run).mentions)
    named = (each for each in read if getattr(unwrap(each.value), "node", None) is function.node)
    return not all(map(_goes_only_to_scipy, named))


def _goes_only_to_scipy(function: Node) -> bool:
    """SciPy's solvers call a function many times, and compile nothing."""
    takers = uses.takers(function)
    return bool(takers) and all(
        isinstance(each, Node) and each.name.startswith("scipy.") for each in takers
    )
