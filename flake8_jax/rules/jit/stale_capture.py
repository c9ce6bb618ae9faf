"""JAX109: not written yet."""

from flake8_jax.rules.base import Rule


class StaleCapture(Rule):
    code = "JAX109"
