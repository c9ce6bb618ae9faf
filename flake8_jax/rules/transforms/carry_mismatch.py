"""JAX701: not written yet."""

from flake8_jax.rules.base import Rule


class CarryMismatch(Rule):
    code = "JAX701"
