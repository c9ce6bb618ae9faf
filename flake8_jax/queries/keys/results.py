"""What becomes of the numbers that a call draws."""

import itertools
from collections.abc import Iterable, Iterator

import libcst as cst

from flake8_jax.dataflow import calls, conditions, uses
from flake8_jax.dataflow.building import call_node, graph_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Variable
from flake8_jax.dataflow.uses import Use, UseKind
from flake8_jax.model.frames import Call, Step, Store
from flake8_jax.model.values import NONE
from flake8_jax.queries.keys.consumers import initialises_a_module
from flake8_jax.queries.keys.tree import steps_to


@memoised()
def is_needed(draw: Node) -> bool:
    """Whether the program goes on to use the numbers, other than as an example input for `init`."""
    tracing = draw.step.context.tracing
    if (tracing and tracing.label == "eval_shape") or _stands_in_for_what_is_given(draw):
        return False
    jitted = next((call_node(call) for call in draw.via[:1] if call.compilers()), None)
    if jitted and not is_needed(jitted):
        return False  # it has no other effect, however much of it cannot be seen
    return any(
        not any(map(initialises_a_module, (*use.via[len(draw.via) :], use.step)))
        for use in final_uses(uses.uses(draw, _only_computes))
    )


def _only_computes(use: Use) -> bool:
    """Traced code has no other effect, even where it cannot be seen."""
    is_traced = use.kind is UseKind.UNSEEN and use.step.context.staged and use.user is not None
    return (is_traced or uses.is_computation(use)) and not initialises_a_module(use.step)


def _stands_in_for_what_is_given(draw: Node) -> bool:
    """Whether a callee draws only `if start is None`, and the call passes `start`."""
    for call, step in itertools.pairwise(steps_to(draw)):
        tested = (
            each.operands[0] for each in conditions.path(step) if conditions.is_fallback(each)
        )
        if type(call) is Call and any(n.value != NONE and calls.passed(call, n) for n in tested):
            return True
    return False


def final_uses(found: Iterable[Use]) -> Iterator[Use]:
    """Those that read numbers and make no others. A global counts if it is left for others."""
    read, globals_bound = set(), []
    for use in found:
        if not binds_a_name(use):
            read.add(use.node)
        if _only_computes(use) or use.kind is UseKind.METADATA:
            continue
        if use.step.frame.script and binds_a_name(use):
            globals_bound.append(use)
        else:
            yield use
    yield from (use for use in globals_bound if use.node not in read and is_last_binding(use.step))


def binds_a_name(use: Use) -> bool:
    return type(use.step) is Store and type(use.step.node) is cst.Name and not use.step.in_place


def is_last_binding(store: Step) -> bool:
    """Whether a script may end with the variable as this store leaves it."""
    graph = graph_of(store.frame)
    assert type(store) is Store
    _, _, variable, value = graph.assignments[store]
    last = graph.bound(variable, len(graph.steps)) if isinstance(variable, Variable) else None
    return last is value or store.context.loop is not None or store.context.guard is not None


def consequences(draw: Node) -> Iterator[Use]:
    """The uses of a draw, and of all that is computed from it, by unseen code too."""
    return itertools.tee(_unread_consequences(draw))[1]


@memoised()
def _unread_consequences(draw: Node) -> Iterator[Use]:
    """Only its copies are read, so each use is found once, and none before a question needs it."""
    found = uses.uses(draw, lambda use: uses.is_computation(use) or use.kind is UseKind.UNSEEN)
    return itertools.tee(found)[0]


def readings(draw: Node) -> Iterator[Use]:
    """The consequences that do more than give a value a name."""
    return itertools.filterfalse(binds_a_name, consequences(draw))


def meet(one: Node, other: Node) -> bool:
    """Whether anything is computed from both draws, or one statement returns or stores both."""
    ours = {(use.user or use.step, use.via) for use in readings(one)}
    theirs = ((use.user or use.step, use.via) for use in readings(other))
    return _own(other) in ours or not ours.isdisjoint(theirs)


def _own(draw: Node) -> tuple[Node, tuple[Call, ...]]:
    """An inlined node, as its own frame and the calls to that."""
    via = draw.via
    while draw.original:
        draw = draw.original
    return draw, via


@memoised()
def is_only_shown(draw: Node) -> bool:
    """Whether nothing that is computed from it is kept."""
    kept = (UseKind.STORED, UseKind.RETURNED)
    return not any(use.kind in kept for use in final_uses(consequences(draw)))
