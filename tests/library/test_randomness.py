"""The tables of what takes a key, against the installed libraries."""

import pkgutil

import flax.linen as nn
import jax
import jax.numpy as jnp
import pytest

from flake8_jax.library import randomness

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    "name",
    sorted(
        randomness.SELECTIONS
        | randomness.REARRANGING
        | randomness.POOLING
        | randomness.SAME_KEYS
        | {name[:-1] for name in randomness.NEVER_DRAW if name.startswith(("flax.", "equinox."))}
    ),
)
def test_name_exists(name):
    assert pkgutil.resolve_name(name)


@pytest.mark.parametrize("name", sorted(randomness.INIT_METHODS))
def test_init_draws_from_a_key_of_its_own(name):
    result = getattr(nn.Dense(4, kernel_init=jax.random.normal), name)(KEY, jnp.ones(4))
    kernel = (result[1] if type(result) is tuple else result)["params"]["kernel"]
    for key in (KEY, *jax.random.split(KEY, 8)):
        assert not jnp.allclose(kernel, jax.random.normal(key, kernel.shape))
