"""JAX603: not written yet."""

from flake8_jax.rules.base import Rule


class UnstableLog(Rule):
    code = "JAX603"
