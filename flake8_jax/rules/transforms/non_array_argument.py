"""JAX703: not written yet."""

from flake8_jax.rules.base import Rule


class NonArrayArgument(Rule):
    code = "JAX703"
