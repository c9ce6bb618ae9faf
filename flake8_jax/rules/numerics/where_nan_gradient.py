"""JAX601: not written yet."""

from flake8_jax.rules.base import Rule


class WhereNanGradient(Rule):
    code = "JAX601"
