"""Each solver and sampler in the table takes its function where it says, and traces it."""

import inspect
import pkgutil

import blackjax
import diffrax
import jax
import jax.numpy as jnp
import jaxopt
import optax
import optimistix
import pytest

from flake8_jax import engine
from flake8_jax.library.callbacks import CALLBACKS
from flake8_jax.settings import Settings

pytestmark = pytest.mark.filterwarnings("ignore")
X, KEY = jnp.ones(2), jax.random.key(0)
# What else each needs, after its function.
OPTIONS = {
    "diffrax.ControlTerm": [diffrax.LinearInterpolation(jnp.arange(2.0), jnp.arange(2.0))],
    "lineax.FunctionLinearOperator": [jax.ShapeDtypeStruct((2,), float)],
    "optimistix.root_find": [optimistix.Newton(1, 1), X],
    "optimistix.minimise": [optimistix.BFGS(1, 1), X],
    "optimistix.least_squares": [optimistix.GaussNewton(1, 1), X],
    "optimistix.fixed_point": [optimistix.FixedPointIteration(1, 1), X],
    "jaxopt.OptaxSolver": [optax.sgd(1)],
    "jaxopt.ProjectedGradient": [jaxopt.projection.projection_non_negative],
    "blackjax.nuts": [1, X],
    "blackjax.hmc": [1, X, 1],
    "blackjax.mala": [1],
    "blackjax.barker": [1],
    "blackjax.window_adaptation": [],
    "jax.lax.custom_root": [X, print, print],
    "jax.lax.custom_linear_solve": [X, print],
    "jax.numpy.apply_along_axis": [0, jnp.eye(2)],
    "jax.numpy.fromfunction": [(2,)],
}


class TracedError(Exception):
    pass


def use(name, function):
    """Call it as its manual does."""
    made, library = pkgutil.resolve_name(name), name.partition(".")[0]
    position = CALLBACKS[name].position
    rest = OPTIONS.get(name, [X] if library in ("jax", "equinox") else [])
    keywords = {"method": "BFGS"} if name.endswith("optimize.minimize") else {}
    if position is None:
        result = made(fun=function, method="L-BFGS-B")
    else:
        result = made(*[blackjax.nuts] * position, function, *rest, **keywords)
    if library == "diffrax":
        diffrax.diffeqsolve(result, diffrax.Euler(), 0, 1, 1, X)
    elif library == "jaxopt":
        is_constrained = name.endswith(("LBFGSB", "BoundedMinimize", "ProximalGradient"))
        result.run(X, *[(X, X)] * is_constrained)
    elif name.endswith("window_adaptation"):
        result.run(KEY, X, 2)
    elif library == "blackjax":
        # A single step can run eagerly, but a chain is run by this, or by a scan of the user's.
        blackjax.util.run_inference_algorithm(KEY, result, 2, initial_position=X)


@pytest.mark.parametrize("name", sorted(CALLBACKS))
def test_the_function_is_traced(name):
    row = CALLBACKS[name]

    def function(first, second=None, third=None):
        arguments = first, second, third
        try:
            bool(arguments[max(row.tracers - 1, 0)].sum() > 0)
        except jax.errors.TracerBoolConversionError:
            raise TracedError from None
        is_scalar = row.keyword in ("fun", "logdensity_fn")
        return arguments[0].sum() if is_scalar else arguments[0]

    with pytest.raises(TracedError):
        use(name, function)
    made = pkgutil.resolve_name(name)
    signature = inspect.signature(getattr(made, "differentiable", made))
    assert row.position is None or list(signature.parameters)[row.position] == row.keyword


@pytest.mark.parametrize("option", ["", ", jit=False"])
def test_a_branch_in_it_is_reported_unless_jit_is_off(option):
    text = f"import jax, jaxopt\njaxopt.BFGS(lambda x: x if x > 0 else -x{option})\n"
    found = [each.code for each in engine.check(text, None, Settings())]
    assert found == ([] if option else ["JAX501"])
