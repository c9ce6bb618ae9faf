"""What becomes of the numbers that a call draws."""

import itertools
from collections.abc import Iterable, Iterator

import libcst as cst

from flake8_jax.dataflow import calls, conditions, uses
from flake8_jax.dataflow.building import call_node, graph_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Slot, Variable
from flake8_jax.dataflow.uses import Use, UseKind
from flake8_jax.library.objects import CONTAINER_MUTATORS
from flake8_jax.model.frames import Call, Step, Store
from flake8_jax.model.values import NONE, Container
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


def may_compute(use: Use) -> bool:
    """For `goes_past`: whether a use makes a value from the numbers, in sight or not."""
    return uses.is_computation(use) or use.kind is UseKind.UNSEEN


def _keeps_the_noise(use: Use) -> bool:
    """A Python float is a figure to report or compare, and no longer a sample."""
    call = use.user.call if use.user else None
    is_figure = call is not None and (call.name == "builtins.float" or call.method_name == "item")
    return may_compute(use) and not is_figure


def is_read(draw: Node) -> bool:
    """Whether any code in sight does more with a draw than give it a name."""
    return not all(map(binds_a_name, uses.uses(draw)))


@memoised()
def is_kept(draw: Node) -> bool:
    """Whether a draw is collected, or a function returns or stores an array made from it."""
    if draw.home.function is None:
        return any(_keeps(use) and not binds_a_name(use) for use in uses.uses(draw))
    return any(map(_keeps, uses.uses(draw, _keeps_the_noise)))


def _keeps(use: Use) -> bool:
    is_added = type(use.step) is Call and use.step.method_name in CONTAINER_MUTATORS
    return use.kind in (UseKind.STORED, UseKind.RETURNED) or (is_added and use.user is not None)


def meet(one: Node, other: Node) -> bool:
    """Whether one call or operator takes arrays that are made from each of two draws."""
    ours, sampler = _operands(one), other
    while sampler.original:
        sampler = sampler.original
    return sampler in ours or any(
        user in ours and not operands <= ours[user] for user, operands in _operands(other).items()
    )


@memoised()
def _operands(draw: Node) -> dict[Node, set[object]]:
    """Each node that takes an array made from a draw, with the places in which it finds those."""
    found: dict[Node, set[object]] = {}
    for use in uses.uses(draw, _keeps_the_noise):
        if use.user and not _only_walks_a_container(use.user):
            found.setdefault(use.user, set()).add((use.node, use.path))
    return found


def _only_walks_a_container(user: Node) -> bool:
    """Whether it is a method of a list or dict, such as `items`, which combines no items."""
    receiver = user.input(Slot.RECEIVER)
    return receiver is not None and type(receiver.value) is Container
