"""JAX901: not written yet."""

from flake8_jax.rules.base import Rule


class RemovedApi(Rule):
    code = "JAX901"
