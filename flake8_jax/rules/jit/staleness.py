"""The words and places that JAX102 and JAX109 share."""

from flake8_jax.model.values import Instance, Transformed, unwrap
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.staleness import equality
from flake8_jax.queries.staleness.histories import Stale
from flake8_jax.queries.trails import Stop


def subject(jit: Transformed) -> str:
    name = getattr(unwrap(jit), "name", "lambda")
    return "this function" if name == "lambda" else f"`{name}`"


def kept_by(facts: Facts, stale: Stale) -> str:
    """Only some releases miss a change to a static argument that also changes its hash."""
    root, path = stale.change.place
    cls = root.cls if type(root) is Instance and stale.jit.options else None
    if cls and equality.is_compared(facts, cls, str(path[0])):
        return "jit in JAX 0.10 (not 0.4 or 0.12)"
    return "jit"


def stops_of(stale: Stale) -> list[Stop]:
    return [
        Stop(stale.jit.site, "jitted here"),
        Stop(stale.read, "read here, while tracing"),
        Stop(stale.change.store.site, "changed here"),
        *[Stop(call.site, "which this call leads to") for call in stale.store[:-1][:1]],
        *[Stop(call.site, "called again here") for call in stale.second[:1]],
    ]
