"""Which values a gradient flows through."""

from collections.abc import Iterable

import libcst as cst

from flake8_jax.model.frames import Call, Frame, Return
from flake8_jax.model.values import is_active, truth
from flake8_jax.queries import trails
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.numerics import formulas
from flake8_jax.queries.origins import Term
from flake8_jax.queries.trails import Stop

_REVERSE = ("jax.vjp", "equinox.filter_vjp")


def differentiated_frames(facts: Facts) -> dict[Frame, Call]:
    """Each frame of code under reverse-mode differentiation, with the call that asks for it."""
    found: dict[Frame, Call] = {}
    traced = [frame for frame in facts.frames if frame.context.tracing]
    queue = [(frame, call) for frame in traced for call in frame.callers if _differentiates(call)]
    for frame, start in queue:
        if frame not in found and not (frame.function and frame.function.has_own_derivative):
            found[frame] = start
            queue += [(each.frame, start) for call in frame.calls.values() for each in call.targets]
    return found


def _differentiates(call: Call) -> bool:
    rows = (crossing.transformed.transform for crossing in call.crossings)
    return call.name in _REVERSE or any(row.is_reverse for row in rows)


def trail(facts: Facts, frame: Frame) -> list[Stop]:
    """Where the gradient is asked for, and each call on the way from there."""
    start = facts[differentiated_frames][frame]
    sites = (c.transformed.site for c in start.crossings if c.transformed.transform.is_reverse)
    calls = trails.calls_to(frame, lambda call: call is start)[1:]
    first = Stop(next(sites, start.site), "the gradient is taken here")
    return [first, *[Stop(call.site, "it flows through this call") for call in calls]]


def carries_gradient(term: Term | None) -> bool:
    if term and type(node := term.node) is cst.AugAssign:
        return is_active(term.value) or is_active(term.frame.value(node.value))
    return term is not None and is_active(term.value)


def is_off_the_loss(facts: Facts, term: Term) -> bool:
    """Whether a value is seen to reach only the auxiliary output, or a `stop_gradient`."""

    def passes(each: Term) -> bool:
        return formulas.written(each).name != "stop_gradient"

    def holds(terms: Iterable[Term]) -> bool:
        return any(each.node is term.node for each in terms)

    call = facts[differentiated_frames][term.frame]
    options = [crossing.transformed.option("has_aux") for crossing in call.crossings]
    has_aux = any(option and truth(option.value) for option in options)
    returns = [step for each in call.targets for step in each.frame.exits if type(step) is Return]
    results = [Term(step.frame, step.node, (), term.definitions) for step in returns]
    losses = [(each.item(0) if has_aux else None) or each for each in results]
    if any(holds(loss.derivation(passes)) for loss in losses):
        return False
    return any(holds(each.derivation()) for each in results)
