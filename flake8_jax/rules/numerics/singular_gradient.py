"""JAX602: not written yet."""

from flake8_jax.rules.base import Rule


class SingularGradient(Rule):
    code = "JAX602"
