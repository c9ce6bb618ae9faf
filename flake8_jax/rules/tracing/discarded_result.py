"""JAX508: not written yet."""

from flake8_jax.rules.base import Rule


class DiscardedResult(Rule):
    code = "JAX508"
