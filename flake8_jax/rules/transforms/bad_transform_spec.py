"""JAX702: not written yet."""

from flake8_jax.rules.base import Rule


class BadTransformSpec(Rule):
    code = "JAX702"
