"""What becomes of the numbers that a call draws."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import libcst as cst

from flake8_jax.dataflow import calls, conditions, origins, uses
from flake8_jax.dataflow.building import call_node, graph_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op, Variable
from flake8_jax.dataflow.uses import Use, UseKind
from flake8_jax.library import randomness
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
        not any(map(_takes_an_example, (*use.via[len(draw.via) :], use.step)))
        for use in final_uses(uses.uses(draw, _only_computes))
    )


def _takes_an_example(step: Step) -> bool:
    """Whether a step initialises a module or a replay buffer, which reads only shapes."""
    if type(step) is Call and step.name.startswith(randomness.BUFFER_LIBRARY):
        return step.method_name == "init"
    return initialises_a_module(step)


def _only_computes(use: Use) -> bool:
    """Traced code has no other effect, even where it cannot be seen."""
    is_traced = use.kind is UseKind.UNSEEN and use.step.context.staged and use.user is not None
    return (is_traced or uses.is_computation(use)) and not _takes_an_example(use.step)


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


def sources(nodes: Iterable[Node], goes_past: Callable[[Node], bool]) -> list[Node]:
    """What some nodes are computed from, taking a call's result to depend on all that it is given.

    `origins.derivation` would look into every callee, and one call may be a whole training step.
    """
    found = list(dict.fromkeys(nodes))
    seen = set(found)
    for node in found:
        if goes_past(node) and not origins.is_metadata(node):
            captured = calls.captures(node).values() if node.op is Op.DEFINITION else ()
            new = [each for each in (*node.inputs, *node.next, *captured) if each not in seen]
            found += new
            seen.update(new)
    return found


def may_compute(use: Use) -> bool:
    """For `goes_past`: whether a use makes a value from the numbers, in sight or not."""
    return uses.is_computation(use) or use.kind is UseKind.UNSEEN


def is_read(draw: Node) -> bool:
    """Whether any code in sight does more with a draw than give it a name."""
    return not all(map(binds_a_name, uses.uses(draw)))
