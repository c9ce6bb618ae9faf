"""JAX111: not written yet."""

from flake8_jax.rules.base import Rule


class VaryingShape(Rule):
    code = "JAX111"
