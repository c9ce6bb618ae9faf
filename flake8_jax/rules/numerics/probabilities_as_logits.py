"""JAX604: not written yet."""

from flake8_jax.rules.base import Rule


class ProbabilitiesAsLogits(Rule):
    code = "JAX604"
