"""JAX110: not written yet."""

from flake8_jax.rules.base import Rule


class ArrayInStaticField(Rule):
    code = "JAX110"
