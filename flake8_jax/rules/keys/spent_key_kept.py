"""JAX402: not written yet."""

from flake8_jax.rules.base import Rule


class SpentKeyKept(Rule):
    code = "JAX402"
