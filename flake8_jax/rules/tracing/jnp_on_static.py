"""JAX510: not written yet."""

from flake8_jax.rules.base import Rule


class JnpOnStatic(Rule):
    code = "JAX510"
