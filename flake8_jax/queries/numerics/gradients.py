"""Which values a gradient flows through."""

import libcst as cst

from flake8_jax.model.frames import Call, Frame, Return
from flake8_jax.model.values import is_active, truth
from flake8_jax.queries import trails
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.numerics import formulas
from flake8_jax.queries.origins import Term, term_of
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


class OffTheLoss:
    """The values that are seen to reach only the auxiliary output, or a `stop_gradient`."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._nodes: dict[Call, set[cst.CSTNode]] = {}

    def holds(self, term: Term) -> bool:
        call = self._facts[differentiated_frames][term.frame]
        if call not in self._nodes:
            self._nodes[call] = self._find(call)
        return term.node in self._nodes[call]

    def _find(self, call: Call) -> set[cst.CSTNode]:
        options = [crossing.transformed.option("has_aux") for crossing in call.crossings]
        has_aux = any(option and truth(option.value) for option in options)
        returns = [s for each in call.targets for s in each.frame.exits if type(s) is Return]
        results = [term_of(self._facts, step.frame, step.node) for step in returns]
        losses = [(each.item(0) if has_aux else None) or each for each in results]
        on = {each.node for loss in losses for each in loss.derivation(_lets_gradient_through)}
        return {each.node for result in results for each in result.derivation()} - on


def _lets_gradient_through(term: Term) -> bool:
    return formulas.written(term).name != "stop_gradient"
