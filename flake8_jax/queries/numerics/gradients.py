"""Which code is differentiated, and which of its values reach the loss."""

from flake8_jax.dataflow import calls, origins
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, is_from_outside
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.values import Array, truth
from flake8_jax.queries import trails
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.numerics.formulas import formula
from flake8_jax.queries.trails import Stop
from flake8_jax.source.piece import Site

_REVERSE = ("jax.vjp", "equinox.filter_vjp")


def differentiated_frames(facts: Facts) -> dict[Frame, Call]:
    """Each frame of code under reverse-mode differentiation, with the call that asks for it."""
    found: dict[Frame, Call] = {}
    traced = [frame for frame in facts.frames if frame.context.tracing]
    queue = [(frame, call) for frame in traced for call in frame.callers if differentiates(call)]
    for frame, start in queue:
        if frame not in found and not (frame.function and frame.function.has_own_derivative):
            found[frame] = start
            queue += [(each.frame, start) for call in frame.calls.values() for each in call.targets]
    return found


def differentiates(call: Call) -> bool:
    """Whether a call takes a gradient in reverse mode."""
    rows = (crossing.transformed.transform for crossing in call.crossings)
    return call.name in _REVERSE or any(row.is_reverse for row in rows)


def trail(facts: Facts, frame: Frame) -> list[Stop]:
    """Where the gradient is asked for, and each call on the way from there."""
    start = facts[differentiated_frames][frame]
    sites = (c.transformed.site for c in start.crossings if c.transformed.transform.is_reverse)
    way = trails.calls_to(frame, lambda call: call is start)[1:]
    first = Stop(next(sites, start.site), "the gradient is taken here")
    return [first, *[Stop(call.site, "it flows through this call") for call in way]]


def may_reach_the_loss(facts: Facts, node: Node) -> bool:
    """Whether a gradient may flow back to a node.

    None does to what leads only to the auxiliary output, a `stop_gradient`, a mask or an index.
    """
    start = facts[differentiated_frames].get(node.frame)
    return start is not None and node.site not in _off_the_loss(start)


def results_of(call: Call) -> list[Node]:
    """What each function that a call reaches returns, as a node of that function."""
    return [node for each in call.targets if (node := calls.returned(each.frame))]


def losses(call: Call) -> list[Node]:
    """What a call differentiates: each result of its function, without the auxiliary output."""
    options = [crossing.transformed.option("has_aux") for crossing in call.crossings]
    options.append(call.arguments.keywords.get("has_aux"))
    has_aux = any(option and truth(option.value) for option in options)
    return [origins.field_of(each, 0) if has_aux else each for each in results_of(call)]


@memoised()
def _off_the_loss(call: Call) -> set[Site]:
    on = {n.site for loss in losses(call) for n in origins.derivation(loss, _lets_gradient_through)}
    every = {n.site for end in results_of(call) for n in origins.derivation(end, _is_inside)}
    return every - on


def _is_inside(node: Node) -> bool:
    return not is_from_outside(node)


def _lets_gradient_through(node: Node) -> bool:
    is_discrete = type(node.value) is Array and node.value.dtype.kind in ("bool", "int")
    return _is_inside(node) and not is_discrete and not formula(node, "stop_gradient")
