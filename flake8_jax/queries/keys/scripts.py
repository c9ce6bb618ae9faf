"""A script or notebook often holds several experiments in a row, which all start from one key."""

from bisect import bisect

import libcst as cst

from flake8_jax.library import objects, randomness
from flake8_jax.model.frames import Call
from flake8_jax.queries.keys.consumption import is_called
from flake8_jax.queries.keys.results import MAX_FOLLOWED, Mention, Results, assigned_by
from flake8_jax.source import syntax
from flake8_jax.source.outline import Kind, has_a_cell_mark

_NEAR = 3  # statements from a draw
_FAR = 8  # statements between two uses, after which a script has moved on


def are_apart(results: Results, first: Call, second: Call) -> bool:
    """Whether a script has presented its first experiment, or does it again, by the second call."""
    is_repeated = first.context.loop and first.frame is second.frame
    if first.frame.function or is_repeated or first.index > second.index:
        return False
    ours, theirs = results.statements_fed(first), results.statements_fed(second)
    if len(ours) >= MAX_FOLLOWED:
        return False
    names = [[syntax.dotted(t) for t in assigned_by(fed[0].node)] for fed in (ours, theirs)]
    if names[0] and names[0] == names[1] and theirs[0] not in ours:
        return first.name != randomness.SPLIT and ours[0] != theirs[0]
    is_a_draw = second.name in randomness.KEY_CONSUMERS and second.name != randomness.SPLIT
    if is_a_draw and not set(ours).isdisjoint(theirs[:_NEAR]):
        return False
    if _statements_between(first, second) >= _FAR:
        return True
    is_a_run = not {first.name, second.name} <= randomness.KEY_CONSUMERS.keys()
    if is_a_run and _are_in_other_cells(first, second):
        return randomness.SPLIT in (first.name, second.name) or set(ours).isdisjoint(theirs)
    earlier = [each for each in ours if each.frame.unit.first < second.frame.unit.first]
    if any(_calls(each, randomness.PLOTTING_WORDS) for each in earlier):
        return True
    is_computed_on = any(assigned_by(each.node) for each in ours[1:])
    is_shown = any(_calls(each, randomness.SHOWING_WORDS) for each in earlier)
    is_kept = any(_calls(each, objects.CONTAINER_MUTATORS) for each in earlier)
    return is_computed_on and is_shown and not is_kept and len(earlier) == len(ours)


def _statements_between(first: Call, second: Call) -> int:
    units = first.frame.unit.module.units
    start, end = (bisect(units, c.frame.unit.first, key=lambda u: u.first) for c in (first, second))
    return sum(unit.kind is Kind.STATEMENT for unit in units[start : min(end - 1, start + 100)])


def _are_in_other_cells(first: Call, second: Call) -> bool:
    ours, theirs = first.frame.unit, second.frame.unit
    return ours is not theirs and has_a_cell_mark(
        ours.module.text_of(ours.last + 1, theirs.first - 1)
    )


def _calls(statement: Mention, words: frozenset[str]) -> bool:
    frame, node = statement
    parts = syntax.walk(node) if isinstance(node, cst.BaseSmallStatement) else ()
    return any(is_called(frame.calls[part], words) for part in parts if part in frame.calls)
