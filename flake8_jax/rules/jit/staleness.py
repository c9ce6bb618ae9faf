"""The words and places that JAX102 and JAX109 share."""

from flake8_jax.model.frames import Step
from flake8_jax.model.values import Transformed, unwrap
from flake8_jax.queries import trails
from flake8_jax.queries.classes import equality
from flake8_jax.queries.classes.call_order import History
from flake8_jax.queries.classes.stale_attributes import Stale
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.trails import Stop
from flake8_jax.source.piece import Site


def subject(jit: Transformed) -> str:
    name = getattr(unwrap(jit), "name", "lambda")
    return "this function" if name == "lambda" else f"`{name}`"


def kept_by(facts: Facts, stale: Stale, jit: Transformed) -> str:
    """Only some releases miss a change to a static argument that also changes its hash."""
    change = stale.change
    if jit.options and equality.is_compared(facts, change.instance.cls, change.name):
        return "jit in JAX 0.10 (not 0.4 or 0.12)"
    return "jit"


def site_in(facts: Facts, step: Step) -> Site | None:
    """The step, or the checked file's call that leads to it."""
    if step.frame.unit.module is facts.module:
        return step.site
    chain = trails.calls_to(step.frame, lambda call: call.frame.unit.module is facts.module)
    return chain[0].site if chain and not chain[0].is_imagined else None


def stops_of(jit: Transformed, read: Site, change: Step, history: History | None) -> list[Stop]:
    stops = [Stop(jit.site, "jitted here"), Stop(read, "read here, while tracing")]
    stops.append(Stop(change.site, "changed here"))
    if history and history.second:
        stops.append(Stop(history.second.site, "called again here"))
    return stops
