"""JAX509: not written yet."""

from flake8_jax.rules.base import Rule


class LostUpdate(Rule):
    code = "JAX509"
