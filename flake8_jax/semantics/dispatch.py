"""Calling a function from outside the project."""

from functools import lru_cache

from flake8_jax.model.evaluator import Evaluator
from flake8_jax.model.frames import Call, Context
from flake8_jax.model.lattice import bounded
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import Array, Container, External, Value
from flake8_jax.semantics import (  # noqa: F401  (each registers its handlers)
    array_calls,
    callbacks,
    clocks,
    equinox,
    flax,
    functional,
    haiku,
    lax,
    layers,
    numpyro,
    optax,
    options,
    outside,
    python,
    transforms,
    trees,
    wrappers,
)
from flake8_jax.semantics.registry import HANDLERS, Handler


@lru_cache(maxsize=4096)
def _handler(name: str) -> Handler | None:
    if name not in HANDLERS and array_calls.is_array_function(name):
        return array_calls.of_jax
    return HANDLERS.get(name) or HANDLERS.get(f"{name.partition('.')[0]}.*")


def invoke(
    evaluator: Evaluator, call: Call, callee: External, arguments: Arguments, context: Context
) -> Value:
    name = call.name = callee.name
    call.arguments = arguments
    handler = _handler(name)
    result = handler and handler(evaluator, call, callee, arguments, context)
    if result:
        return result if type(result) in (Array, Container) else bounded(result)
    return outside.invoke(evaluator, call, callee, arguments, context)
