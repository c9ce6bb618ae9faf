"""JAX112: not written yet."""

from flake8_jax.rules.base import Rule


class WeakTypedState(Rule):
    code = "JAX112"
