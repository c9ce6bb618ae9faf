"""JAX902: not written yet."""

from flake8_jax.rules.base import Rule


class LateConfig(Rule):
    code = "JAX902"
