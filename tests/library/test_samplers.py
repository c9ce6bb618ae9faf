"""The table of the keys that each sampler draws from, against the installed libraries."""

import runpy
from pathlib import Path

import equinox as eqx
import jax.numpy as jnp
import pytest
from jax import lax, random

from flake8_jax.library import samplers

KEY = random.key(0)


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(Path(__file__).parents[2] / "scripts/samplers.py"))


def test_the_table_is_what_the_jaxprs_say(script):
    _, *written = Path(samplers.__file__).with_suffix(".tsv").read_text().splitlines()
    pairs = zip(written, script["rows"](), strict=True)
    # JAX 0.12 hides Poisson's draws in a primitive, so its row is that of 0.10.
    assert [old for old, new in pairs if old != new and not new.endswith("key.poisson")] == []


def test_the_script_follows_splits_through_loops_and_branches(script):
    def step(state):
        key, subkey = random.split(state[0])
        return key, random.normal(subkey)

    def sampler(key):
        _, looped, chosen = random.split(key, 3)
        _, last = lax.while_loop(lambda state: state[1] < 1, step, (looped, 0.0))
        return lax.cond(last > 2, random.uniform, lambda _: 0.0, chosen)

    assert script["paths"](sampler) == "key.1.0.1 key.1.1 key.2"


def test_the_paths_give_the_same_numbers():
    ((child,),) = samplers.SOURCES["jax.random.permutation"]
    ranks = jnp.argsort(random.uniform(random.split(KEY)[child], (8,)))
    assert (random.permutation(KEY, 8) == ranks).all()

    (weight,), (bias,) = samplers.SOURCES["equinox.nn.Linear"]
    layer, keys = eqx.nn.Linear(1, 1, key=KEY), random.split(KEY)
    assert layer.weight[0, 0] == random.uniform(keys[weight], minval=-1, maxval=1)
    assert layer.bias[0] == random.uniform(keys[bias], minval=-1, maxval=1)
