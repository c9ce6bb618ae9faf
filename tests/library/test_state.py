"""Each row of `library/state.py`, against the installed libraries."""

import inspect
import pkgutil

import flax.linen as nn
import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from flake8_jax.library import state


def parameters(function):
    return inspect.signature(function).parameters.keys()


@pytest.mark.parametrize(
    "name",
    sorted(
        {state.CLEAR_CACHES, state.REGISTER_DATACLASS, state.NNX_MODULE, state.NNX_STATE}
        | {state.NNX_RNGS, state.NNX_UPDATE, state.HAIKU_SET_STATE, state.HAIKU_PARAMETER}
        | {state.HAIKU_WITH_RNG, state.HAIKU_RUNNING_INIT, state.NNX_SEQUENTIAL}
        | state.NNX_GRADIENTS
        | state.REBUILT_BY_FIELD
        | state.SHAPES_OF_RESULT
        | state.LEAVES_TO_NONE
        | state.NUMPY_CONVERSIONS
        | {state.NNX + name for name in state.NNX_NAMESAKES.values()}
        | state.MEASURING
        | state.RAW_TRANSFORMS
        | state.HAIKU_KEYS
        | state.NNX_REF_SWITCHES
    ),
)
def test_the_name_exists(name):
    assert callable(pkgutil.resolve_name(name))


def test_jit_has_the_methods_and_options():
    assert all(hasattr(jax.jit(abs), name) for name in state.JIT_METHODS)
    assert parameters(jax.jit) >= state.STATIC_OPTIONS | state.NEUTRAL_OPTIONS
    assert parameters(nnx.jit) >= state.NNX_JIT_OPTIONS


@pytest.mark.parametrize("name", sorted(state.NNX_UPDATED))
def test_it_has_an_update_method(name):
    assert callable(pkgutil.resolve_name(name).update)


@pytest.mark.parametrize(("name", "option"), state.NNX_TRAINING_LAYERS.items())
def test_a_layer_takes_its_option_when_built_and_when_called(name, option):
    layer = pkgutil.resolve_name(name)
    assert option in parameters(layer.__init__) & parameters(layer.__call__)


@pytest.mark.parametrize("name", sorted(state.NNX_MODE_METHODS))
def test_the_mode_can_be_switched(name):
    assert hasattr(nnx.Module, name) or hasattr(nnx, name)


@pytest.mark.parametrize("name", sorted(state.PARAMETER_LAYERS))
def test_it_is_a_module(name):
    assert issubclass(pkgutil.resolve_name(name), nn.Module | hk.Module)


@pytest.mark.parametrize(("name", "shared"), state.HAIKU_LOOPS.items())
def test_haikus_loop_shares_the_parameters(name, shared):
    assert parameters(getattr(hk, name)) & parameters(getattr(jax.lax, name)) >= shared


def test_asarray_may_return_its_argument():
    arrays = {"jax.numpy.asarray": jnp.ones(2), "numpy.asarray": np.ones(2)}
    assert all(pkgutil.resolve_name(n)(arrays[n]) is arrays[n] for n in state.PASSING_THROUGH)


@pytest.mark.parametrize("name", sorted(state.OPERAND_FUNCTIONS))
def test_every_positional_argument_can_be_traced(name):
    function = pkgutil.resolve_name(name)
    kinds = [each.kind for each in inspect.signature(function).parameters.values()]
    count = max(sum(kind < inspect.Parameter.VAR_POSITIONAL for kind in kinds), 1)
    count = {"jax.numpy.outer": 2}.get(name, getattr(function, "nin", count))
    assert jax.eval_shape(function, *[jnp.ones(2)] * count).dtype == jnp.float32


@pytest.mark.parametrize("name", sorted(state.CONVERSIONS))
def test_a_conversion_is_a_function_or_a_method_of_arrays(name):
    assert hasattr(jnp, name) or hasattr(jax.Array, name)
