"""Each row of the tables in library/numerics.py is true of the installed libraries."""

import inspect
import math
import pkgutil

import jax.numpy as jnp
import numpy as np
import pytest

from flake8_jax.library import numerics

X, Y = jnp.array([0.25, 0.5, 0.75]), jnp.array([0.5, 0.5, 2.0])
SPECIAL = {"where": (X < Y, X, Y), "power": (X, 2)}
UNARY = {"abs", "arccos", "arcsin", "max", "min", "negative", "norm", "sigmoid"}


def known_as(name):
    modules = [pkgutil.resolve_name(each) for each in sorted(numerics.MATH_MODULES)]
    first = [jnp, jnp.linalg, *modules]
    return next((getattr(each, name) for each in first if hasattr(each, name)), None)


@pytest.mark.parametrize(("function", "name"), numerics.SYNONYMS.items())
def test_synonyms_compute_the_same(function, name):
    arguments = SPECIAL.get(name, (X,) if name in UNARY else (X, Y))
    ours, theirs = pkgutil.resolve_name(function)(*arguments), known_as(name)(*arguments)
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_formulas_are_named_after_real_functions():
    names = (
        numerics.BOUNDING | numerics.REARRANGING | numerics.MATRIX_PRODUCTS | numerics.LOGARITHMS
    )
    assert [name for name in names if not known_as(name) and not hasattr(X, name)] == []
    assert all(
        hasattr(jnp, n) or hasattr(jnp.fft, n) for n in numerics.COMPLEX_MAKERS - {"complex"}
    )


@pytest.mark.parametrize(
    ("function", "where"), sorted([*numerics.LOGITS.items(), *numerics.UPDATING.items()])
)
def test_parameters_are_where_the_tables_say(function, where):
    position, name = where
    parameters = list(inspect.signature(pkgutil.resolve_name(function)).parameters)
    assert name in parameters
    assert position in (None, parameters.index(name))


def test_producing_functions_exist():
    assert all(callable(pkgutil.resolve_name(each)) for each in numerics.PRODUCING)


@pytest.mark.parametrize("name", sorted(numerics.SIZE_FUNCTIONS))
def test_numpy_computes_the_same_sizes(name):
    arguments = {"arange": (4,), "linspace": (0, 4), "concatenate": ([np.ones(1)] * 2,)}.get(name)
    sizes = np.array([4, 9])
    arguments = arguments or (sizes, 2)[: getattr(getattr(np, name), "nin", 1)]
    np.testing.assert_allclose(getattr(np, name)(*arguments), getattr(jnp, name)(*arguments), 1e-6)
    if name in numerics.MATH_FUNCTIONS:
        assert getattr(math, name)(9.5) == pytest.approx(float(getattr(jnp, name)(9.5)))
