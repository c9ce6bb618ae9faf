"""What JAX601 to JAX604 report gives a wrong number on real JAX, and what they advise does not."""

import jax.numpy as jnp
import pytest
from real_jax import codes, program, run

IMPORTS = "import optax\nfrom jax import nn\nfrom jax.numpy.linalg import norm\n"
PAIRS = "(x[:, None] - x[None])"
# The code, the input, the mistake, and the advice.
GRADIENTS = [
    (
        "JAX601",
        [-1, 4],
        "jnp.where(x > 0, jnp.sqrt(x), 0)",
        "jnp.where(x > 0, jnp.sqrt(jnp.where(x > 0, x, 1)), 0)",
    ),
    (
        "JAX601",
        [0, 4],
        "jnp.where(x > 0, jnp.log(x), 0)",
        "jnp.where(x > 0, jnp.log(jnp.where(x > 0, x, 1)), 0)",
    ),
    (
        "JAX601",
        [0, 4],
        "jnp.where(x == 0, 0, 1 / x)",
        "jnp.where(x == 0, 0, 1 / jnp.where(x == 0, 1, x))",
    ),
    (
        "JAX601",
        [-1, 4],
        "jnp.where(x >= 0, x**1.5, 0)",
        "jnp.where(x >= 0, jnp.where(x >= 0, x, 1) ** 1.5, 0)",
    ),
    ("JAX601", [0, 4], "jnp.where(D > 0, x / D, 0)", "x * jnp.where(D > 0, 1 / D, 0)"),
    (
        "JAX602",
        [[0, 0], [3, 4]],
        f"norm({PAIRS}, axis=-1)",
        f"jnp.sqrt(({PAIRS} ** 2).sum(-1) + 1e-12)",
    ),
    # If JAX comes to define the gradient of norm at 0, these fail, and the rule must follow.
    ("JAX602", [0, 0], "norm(x) ** 2", "jnp.sum(x**2)"),
    ("JAX602", [0, 0], "x / (norm(x) + 1e-6)", "x / jnp.sqrt(jnp.sum(x**2) + 1e-12)"),
    ("JAX602", [0, 0], "x / jnp.maximum(norm(x), 1e-6)", "x / jnp.sqrt(jnp.maximum(x @ x, 1e-12))"),
    ("JAX602", [-1, 4], "jnp.sqrt(jnp.maximum(x, 0))", "jnp.sqrt(jnp.maximum(x, 1e-12))"),
    ("JAX602", [1, 0], "jnp.arccos(jnp.clip(x, -1, 1))", "jnp.arccos(jnp.clip(x, -0.999, 0.999))"),
    ("JAX603", [110, 0], "jnp.log(nn.softmax(x))", "nn.log_softmax(x)"),
    ("JAX603", [-110, 0], "jnp.log(nn.sigmoid(x))", "nn.log_sigmoid(x)"),
    ("JAX603", [17, 0], "jnp.log(1 - nn.sigmoid(x))", "nn.log_sigmoid(-x)"),
    ("JAX603", [89, 0], "jnp.log(1 + jnp.exp(x))", "nn.softplus(x)"),
    ("JAX603", [89, 0], "jnp.log(jnp.exp(x).sum())", "nn.logsumexp(x)"),
    ("JAX603", [89, 0], "jnp.log(jnp.exp(x).mean())", "nn.logsumexp(x, b=1 / 2)"),
    (
        "JAX603",
        [120, 0],
        "jnp.log(((D > 0) * nn.softmax(x)).sum())",
        "nn.logsumexp(nn.log_softmax(x), where=D > 0)",
    ),
    (
        "JAX601",
        [0.5, 3],
        "jnp.where(x < 1, jnp.sqrt(1 - x**2), x)",
        "jnp.where(x < 1, jnp.sqrt(jnp.where(x < 1, 1 - x**2, 1)), x)",
    ),
]
HARMLESS = [
    ("jax.jacfwd", "jnp.where(x > 0, jnp.sqrt(x), 0)"),
    ("jax.grad", "lax.cond(x[0] > 0, lambda: jnp.sqrt(x[0]), lambda: 0.0)"),
    ("jax.grad", "jnp.where(D**2 > 0, x * jnp.sqrt(D**2), 0)"),
    ("jax.grad", "jnp.sqrt(nn.relu(x))"),
    ("jax.grad", "norm(0 * jnp.outer(x, x), 2) ** 2"),
    ("jax.grad", f"norm({PAIRS})"),
]


def gradient(formula, at, transform="jax.grad"):
    text = program(
        IMPORTS,
        f"""
        D = jnp.array([0.0, 2.0])
        def f(x):
            return ({formula}).sum()
        result = {transform}(f)(jnp.array({at}, float))
        """,
    )
    return codes(text), bool(jnp.isfinite(run(text).result).all())


@pytest.mark.parametrize(("code", "at", "mistake", "advice"), GRADIENTS)
def test_gradient_is_finite_only_in_the_advised_form(code, at, mistake, advice):
    assert gradient(mistake, at) == ([code], False)
    assert gradient(advice, at) == ([], True)


@pytest.mark.parametrize(("transform", "formula"), HARMLESS)
def test_near_miss_has_a_finite_gradient(transform, formula):
    assert gradient(formula, [-1, 4], transform) == ([], True)


@pytest.mark.parametrize(
    ("squash", "error"),
    [
        ("nn.softmax", "(random.categorical(random.key(0), {}, shape=(500,)) != 0).mean()"),
        ("nn.softmax", "optax.softmax_cross_entropy_with_integer_labels({}, 0)"),
        ("nn.sigmoid", "optax.sigmoid_binary_cross_entropy({}, jnp.array([1, 0, 0])).mean()"),
    ],
)
def test_probabilities_as_logits_flatten_a_sure_answer(squash, error):
    scores = "scores = jnp.array([20.0, -20.0, -20.0])\n"
    bad, good = (
        program(IMPORTS, scores, f"error = {error.format(logits)}")
        for logits in (f"{squash}(scores)", "scores")
    )
    assert (codes(bad), codes(good)) == (["JAX604"], [])
    assert run(bad).error > 0.3
    assert run(good).error < 1e-6
