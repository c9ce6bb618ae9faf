"""JAX403: not written yet."""

from flake8_jax.rules.base import Rule


class ConstantKey(Rule):
    code = "JAX403"
