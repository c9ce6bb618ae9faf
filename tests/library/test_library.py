"""The tables against the installed libraries, so that a release that changes a fact fails here."""

import argparse
import contextlib
import inspect
import math
import pkgutil

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from flake8_jax.library import arrays, names, objects, options, randomness, timing, transforms

# Spellings that only older or newer releases have, or that stand for something unnamed.
NOT_IN_EVERY_RELEASE = {
    "jax.experimental.mutable_array",
    "jax.experimental.pjit.pjit",
    "jax.experimental.shard_map.shard_map",
    "jax.ad_checkpoint.checkpoint",
    "jax.random.KeyArray",
    "jax.tree_map",
    "flax.experimental.nnx",
    "beartype.beartype",
    "typing.override",
    transforms.JIT_WRAPPER,
    transforms.KEEP_FIRST,
    randomness.ANY_SAMPLER,
}
TRACER_ERRORS = (jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError)
KEY = jax.random.key(0)


def real(name):
    if name in transforms.CONTROL_FLOW:  # a submodule may have the function's name
        name = ":".join(name.rsplit(".", 1))
    return pkgutil.resolve_name(name.removesuffix("()"))


def under_jit(function, *arguments):
    """What `function` returns when its arguments are tracers."""
    seen = []
    jax.make_jaxpr(lambda *traced: seen.append(function(*traced)))(*arguments)
    return seen[0]


def is_tracer(value):
    return all(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


NAMED = sorted(
    frozenset().union(
        objects.MODULES,
        objects.HOLDERS,
        objects.SEQUENTIALS,
        arrays.EINOPS,
        arrays.LAYER_MODULES,
        transforms.MAPPING_AXES,
        transforms.TRANSFORMS,
        transforms.CONTROL_FLOW,
        transforms.TRACING_CALLS,
        transforms.ABSTRACT_CALLS,
        transforms.TRANSPARENT,
        transforms.TRANSPARENT_FACTORIES,
        transforms.PARTIALS,
        transforms.HAIKU_TRANSFORMS,
        transforms.EAGER_BLOCKS,
        arrays.ARRAY_TYPES,
        arrays.KEY_TYPES,
        arrays.ARRAY_MODULES,
        arrays.PYTREE_PRESERVING,
        arrays.REF_MAKERS,
        transforms.CUSTOM_DERIVATIVES,
        transforms.NUMPYRO_INFERENCE,
        transforms.MEMOISERS,
        objects.NNX_OPTIMIZERS,
        objects.SCHEDULES,
        arrays.LAYERS,
        arrays.LOSSES,
        randomness.KEY_MAKERS,
        randomness.HOST_DRAWS,
        timing.CLOCKS,
        timing.JAX_WAITS,
        objects.BASES,
        objects.DATACLASSES,
        objects.PYTREE_REGISTRARS,
        objects.FIELD_MAKERS,
        names.TABLED_MODULES - {"attr", "attrs", "tqdm"},
    )
    - NOT_IN_EVERY_RELEASE
)


@pytest.mark.parametrize("name", NAMED)
def test_name_exists(name):
    assert real(name) is not None


@pytest.mark.parametrize("alias", ["jax.jacobian", "jax.tree_util.tree_map"])
def test_alias_behaves_like_its_target(alias):
    parameters = [
        inspect.signature(real(name)).parameters for name in (alias, names.ALIASES[alias])
    ]
    assert list(parameters[0]) == list(parameters[1])


def test_samplers_are_the_functions_that_take_a_key_first():
    taking_a_key = {
        f"jax.random.{name}"
        for name, function in inspect.getmembers(jax.random, inspect.isfunction)
        if not name.startswith("_")
        and next(iter(inspect.signature(function).parameters), "") == "key"
    }
    assert taking_a_key - randomness.KEY_MAKERS == randomness.SAMPLERS


@pytest.mark.parametrize("name", sorted(randomness.INITIALIZERS))
def test_initializer_draws_from_its_key(name):
    options = (1.0, "fan_in", "normal") if "variance_scaling" in name else ()
    initializer = real(name)(*options)
    one, other = (initializer(key, (1, 3, 3)) for key in jax.random.split(KEY))
    assert not jnp.array_equal(one, other)


@pytest.mark.parametrize("name", sorted(randomness.KEYED_LAYERS))
def test_layer_takes_a_key(name):
    assert "key" in inspect.signature(real(name).__init__).parameters


@pytest.mark.parametrize("name", sorted(randomness.DISTRIBUTIONS))
def test_distribution_takes_a_key_first(name):
    if name.endswith(("Bernoulli", "Categorical")):  # factories, which pick a class
        sample = real(name)(probs=jnp.array([0.5, 0.5])).sample
        assert next(iter(inspect.signature(sample).parameters)) == "key"
    else:
        assert list(inspect.signature(real(name).sample).parameters)[1] == "key"


@pytest.mark.parametrize("name", sorted(arrays.STATIC_ATTRIBUTES))
def test_attribute_is_static(name):
    assert not isinstance(under_jit(lambda x: getattr(x, name), jnp.ones(3)), jax.Array)


def test_no_other_public_attribute_is_a_static_number():
    def static_numbers(x):
        found = set()
        for name in (name for name in dir(jax.Array) if not name.startswith("_")):
            with contextlib.suppress(Exception):
                if type(getattr(x, name)) is int:
                    found.add(name)
        return found

    assert under_jit(static_numbers, jnp.ones((2, 2))) <= arrays.STATIC_ATTRIBUTES


@pytest.mark.parametrize("name", sorted(arrays.ARRAY_METHODS | arrays.ARRAY_ATTRIBUTES))
def test_array_has_member(name):
    assert hasattr(jnp.ones((2, 2)), name)


@pytest.mark.parametrize("name", sorted(arrays.CONCRETIZING_METHODS))
def test_method_needs_a_concrete_array(name):
    with pytest.raises(TRACER_ERRORS):
        under_jit(lambda x: getattr(x, name)(), jnp.ones(1))


@pytest.mark.parametrize("name", sorted(arrays.UPDATE_METHODS - {"mul"}))
def test_update_method_exists(name):
    assert callable(getattr(jnp.ones(2).at[0], name))


@pytest.mark.parametrize("name", sorted(arrays.NUMPY_STATIC))
def test_numpy_function_only_looks_at_the_type(name):
    assert not isinstance(under_jit(real(f"numpy.{name}"), jnp.ones(3)), jax.Array)


MORE_ARGUMENTS = {
    "reshape": [(4,)],
    "repeat": [2],
    "swapaxes": [0, 1],
    "moveaxis": [0, 1],
    "split": [2],
    "array_split": [2],
}


@pytest.mark.parametrize("name", sorted(arrays.NUMPY_DELEGATING))
def test_numpy_function_accepts_a_tracer(name):
    function, more = real(f"numpy.{name}"), MORE_ARGUMENTS.get(name, [])
    assert is_tracer(under_jit(lambda x: function(x, *more), jnp.ones((2, 2))))


def numpy_calls(name, x):
    """Ways to call a NumPy function with x, of which at least one is valid for an array."""
    function = real(f"numpy.{name}")
    ways = [[x], [x, 1], [x, x], [x, x, x], [x, 1, 1], [x, (2, 2)], [[x, x]]]
    for arguments in [["ij", x]] if name == "einsum" else ways:
        yield lambda arguments=arguments: function(*arguments)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", sorted(arrays.NUMPY_CONCRETIZING - arrays.FROM_SIZES - {"linspace"})
)
def test_numpy_function_refuses_a_tracer(name):
    def outcomes(x):
        found = []
        for call in numpy_calls(name, x):
            try:
                found.append(call() is not None)
            except Exception:
                found.append(False)
        return found

    inputs = [np.array([[2.0, 1.0], [1.0, 2.0]]), np.array([1.0, 2.0, 3.0])]
    assert any(any(outcomes(x)) for x in inputs)
    assert not any(any(under_jit(outcomes, x)) for x in inputs)
    assert real(f"jax.numpy.{name}")


@pytest.mark.parametrize("name", sorted(arrays.FROM_SIZES))
def test_numpy_constructor_refuses_a_traced_size(name):
    function, more = real(f"numpy.{name}"), [0.0] * (name == "full")
    with pytest.raises(TypeError):
        under_jit(lambda n: function(n, *more), 3)


@pytest.mark.parametrize("name", sorted(arrays.MATH_ROUNDING - {"math.comb", "math.gcd"}))
def test_math_function_refuses_a_tracer(name):
    with pytest.raises(TypeError):
        under_jit(real(name), 3)


def test_math_prod_accepts_tracers():
    assert {"math.prod"} == arrays.MATH_ACCEPTING
    assert is_tracer(under_jit(lambda x: math.prod([x, x]), 3))


@pytest.mark.parametrize(("name", "parameters"), sorted(arrays.SIZE_PARAMETERS.items()))
def test_size_parameter_is_where_the_table_says(name, parameters):
    declared = list(inspect.signature(real(name)).parameters)
    assert [declared[position] for position, _ in parameters] == [k for _, k in parameters]


@pytest.mark.parametrize(("name", "keyword"), sorted(arrays.DATA_DEPENDENT_SIZE.items()))
def test_result_size_depends_on_data(name, keyword):
    function, count = real(name), 2 if name.endswith("1d") else 1
    with pytest.raises(TRACER_ERRORS):
        under_jit(lambda x: function(*[x] * count), jnp.arange(3))
    assert is_tracer(under_jit(lambda x: function(*[x] * count, **{keyword: 2}), jnp.arange(3)))


@pytest.mark.parametrize("name", sorted(transforms.CONTROL_FLOW))
def test_control_flow_parameters_are_in_order(name):
    row, declared = transforms.CONTROL_FLOW[name], inspect.signature(real(name)).parameters
    if name != "haiku.cond":  # takes only *args
        assert tuple(declared)[: len(row.parameters)] == row.parameters


WITHOUT_MODULE = sorted(
    name
    for name in transforms.TRANSFORMS.keys() - NOT_IN_EVERY_RELEASE
    if not name.startswith(("haiku", "flax.linen"))
    and "pmap" not in name
    and not name.endswith(("shard_map", "pallas_call", "nnx.scan"))
)


@pytest.mark.parametrize("name", WITHOUT_MODULE)
def test_transform_stages_constants_or_not(name):
    seen = []

    def function(x):
        seen.append(is_tracer(jnp.ones(2) + 1))
        return x.sum()

    transformed = real(name)(function)
    if name.endswith("custom_vmap"):  # cannot be called until it has a rule
        transformed.def_vmap(lambda size, batched, x: (x.sum(1), True))
    transformed(jnp.ones(2))
    assert seen[0] == transforms.TRANSFORMS[name].stages


@pytest.mark.parametrize("name", sorted(transforms.TRANSFORMS.keys() - NOT_IN_EVERY_RELEASE))
def test_transform_has_the_options_of_its_row(name):
    row, declared = transforms.TRANSFORMS[name], inspect.signature(real(name)).parameters
    takes_static = row.traces is transforms.Traces.NON_STATIC
    assert (row.numbers in declared) == takes_static
    assert row.names is None or row.names in declared
    if row.second_parameter and not row.keeps_methods and "nnx" not in name:
        assert list(declared)[1] == row.second_parameter


@pytest.mark.parametrize("name", sorted(transforms.NUMPYRO_INFERENCE))
def test_inference_takes_the_model_first(name):
    models = transforms.NUMPYRO_INFERENCE[name]
    assert tuple(inspect.signature(real(name)).parameters)[: len(models)] == models


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("choice", "spared"), sorted(transforms.FILTERED_DONATION.items()))
def test_filter_jit_donates(choice, spared):
    given = [jnp.ones(2), jnp.ones(2)]
    eqx.filter_jit(lambda a, b: (a + 1, b + 1), donate=choice)(*given)
    assert [each.is_deleted() for each in given] == [index >= spared for index in range(2)]


@pytest.mark.parametrize(("name", "twin"), sorted(arrays.TWINS.items()))
def test_twin_computes_the_same(name, twin):
    numbers = [0.5, 0.25][: name[1]]
    assert real(name[0])(*numbers) == pytest.approx(getattr(jnp, twin)(*numbers).item(), rel=1e-5)


@pytest.mark.parametrize(
    ("table", "parameter"), [(arrays.DTYPE_POSITIONS, "dtype"), (arrays.SHAPE_POSITIONS, "shape")]
)
def test_parameter_is_at_its_position(table, parameter):
    for name, position in table.items():
        function = getattr(jnp, name, None) or getattr(jax.random, name)
        assert list(inspect.signature(function).parameters)[position] == parameter


@pytest.mark.parametrize("name", sorted(arrays.ACTIVATIONS))
def test_flax_has_the_activation(name):
    assert getattr(nn, name)(jnp.ones(2)).shape == getattr(nnx, name)(jnp.ones(2)).shape == (2,)


@pytest.mark.parametrize("name", sorted(arrays.NUMPY_ARRAY_MAKERS - {"loadtxt"}))
def test_numpy_function_makes_an_array(name):
    made = []
    for call in (*numpy_calls(name, np.ones(2)), *numpy_calls(name, 2)):
        with contextlib.suppress(Exception):
            made.append(call())
    assert made and all(type(each) is np.ndarray for each in made)


@pytest.mark.parametrize("name", sorted(options.ARGUMENT_ADDERS))
def test_argparse_adds_an_option(name):
    parser = argparse.ArgumentParser()
    eval(name.replace(options.PARSER, "parser"))("--num-steps", default=3)
    assert parser.parse_args([]).num_steps == 3


def test_absl_flags_keep_their_default():
    values = type(real(options.FLAGS))()
    real(options.FLAG_DEFINER)("steps", 3, "", flag_values=values)
    values(["program"])
    assert values.steps == 3
