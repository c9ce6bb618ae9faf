"""Library functions and classes that trace a function which they are given."""

from typing import NamedTuple

from flake8_jax.library.names import words


class Callback(NamedTuple):
    position: int | None
    keyword: str
    tracers: int = 1  # how many of its first parameters surely get tracers


def _rows(prefix: str, names: str, row: Callback) -> dict[str, Callback]:
    return dict.fromkeys(words(names, prefix), row)


CALLBACKS = {
    "diffrax.ODETerm": Callback(0, "vector_field", 2),
    "diffrax.ControlTerm": Callback(0, "vector_field", 2),
    "lineax.FunctionLinearOperator": Callback(0, "fn"),
    **_rows("optimistix.", "root_find minimise least_squares fixed_point", Callback(0, "fn")),
    **_rows(
        "jaxopt.",
        "BFGS LBFGS LBFGSB GradientDescent NonlinearCG OptaxSolver ProjectedGradient "
        "ProximalGradient",
        Callback(0, "fun"),
    ),
    **_rows("jaxopt.", "ScipyMinimize ScipyBoundedMinimize", Callback(None, "fun")),
    **_rows("jaxopt.", "GaussNewton LevenbergMarquardt", Callback(0, "residual_fun")),
    **_rows("jaxopt.", "FixedPointIteration AndersonAcceleration", Callback(0, "fixed_point_fun")),
    **_rows("blackjax.", "nuts hmc mala barker", Callback(0, "logdensity_fn")),
    "blackjax.window_adaptation": Callback(1, "logdensity_fn"),
    "jax.scipy.optimize.minimize": Callback(0, "fun"),
    **_rows("jax.scipy.sparse.linalg.", "cg gmres bicgstab", Callback(0, "A")),
    "jax.lax.custom_root": Callback(0, "f"),
    "jax.lax.custom_linear_solve": Callback(0, "matvec"),
    "jax.linear_transpose": Callback(0, "fun"),
    "jax.closure_convert": Callback(0, "fun"),
    "jax.numpy.apply_along_axis": Callback(0, "func1d"),
    "jax.numpy.fromfunction": Callback(0, "function"),
    "equinox.filter_closure_convert": Callback(0, "fn", 0),
}
