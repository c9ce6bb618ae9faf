"""What JAX107, JAX510 and JAX7 report raises on real JAX, and what they advise runs."""

import pytest
from jax.errors import UnexpectedTracerError
from real_jax import codes, program, run

SHARED = """
x = jnp.ones(4)
def scalar(w, x):
    return jnp.sum(w * x)
def paired(w, x):
    return jnp.sum(w * x), x
def noted(w):
    return jnp.sum(w), {"peak": w.max()}
def first(w, option=None):
    return jnp.sum(w)
here = jax.sharding.SingleDeviceSharding(jax.devices()[0])
"""
MARKED = """
scale = jax.custom_{0}(lambda w, y: w * y, nondiff_argnums=(1,))
scale.def{0}({1})
"""
VJP = MARKED.format("vjp", "lambda w, y: (w * y, None), lambda y, _, g: (g * y,)")
JVP = MARKED.format("jvp", "lambda y, p, t: (p[0] * y, t[0] * y)")
MLP = "import equinox as eqx\nmlp = eqx.nn.MLP(4, 1, 1, 1, key=random.key(0))\n"
# Each program, with the mistake and the advice for its gap.
CASES = [
    ("JAX701", "lax.scan(lambda c, y: {}, 0.0, x)", "c + y", "[c + y, None]"),
    ("JAX701", "lax.scan(lambda c, y: ({}, y), (0.0, 0.0), x)", "(y, y, y)", "(y, y)"),
    ("JAX701", "lax.scan(lambda c, y: ({}, y), (0.0, 0.0), x)", "[y, y]", "(*c[1:], y)"),
    ("JAX701", "lax.scan(lambda c, y: (y + 1, y), {}, x)", "None", "0"),
    ("JAX701", "lax.scan(lambda c, y: (dict({}), y), dict(a=0.0, b=0.0), x)", "a=y", "b=y, a=y"),
    ("JAX701", "lax.fori_loop(0, 2, lambda i, c: c + 0.5, {})", "jnp.int32(0)", "jnp.array(0)"),
    ("JAX701", "lax.while_loop(lambda c: c < 1, lambda c: c + 0.5, {})", "False", "0"),
    ("JAX701", "lax.cond(True, lambda: {}, lambda: 1.0)", "0", "0.0"),
    ("JAX701", "lax.switch(0, [lambda: (x,), lambda: {}])", "x", "(x,)"),
    ("JAX702", "jax.grad(paired{})(x, x)", "", ", has_aux=True"),
    ("JAX702", "jax.grad({}, has_aux=True)(x, x)", "scalar", "paired"),
    ("JAX702", "{} = jax.value_and_grad(paired, has_aux=True)(x, x)", "a, b, c", "(a, b), c"),
    ("JAX702", "{} = jax.value_and_grad(scalar)(x, x)", "(a, b), c", "a, b"),
    ("JAX702", "jax.grad(scalar, argnums={})(x, x)", "2", "1"),
    ("JAX702", "jax.jacfwd(paired, argnums=1)(x, {})", "x=x", "x"),
    ("JAX702", "jax.vmap(scalar, in_axes={})(x, x=x)", "(0, 0)", "[0]"),
    ("JAX702", "jax.grad(scalar)({}, x)", "2", "2.0"),
    ("JAX702", "{}(jnp.cos)(x)", "jax.grad", "jax.jacfwd"),
    ("JAX702", "jax.grad(lambda w: {})(x)", "w**2", "jnp.sum(w**2)"),
    ("JAX702", "jax.grad(lambda w: {})(x)", "dict(loss=w.sum())", "w.sum()"),
    ("JAX702", "jax.jacrev(lambda w: {}, has_aux=True)(x)", "(w, w, w)", "(w, (w, w))"),
    ("JAX702", "{} = jax.value_and_grad(noted, has_aux=True)(x)\nx - g", "(v, g), a", "(v, a), g"),
    ("JAX702", "{} = jax.grad(paired, has_aux=True)(x, x)\nx - 0.1 * g", "g", "g, _"),
    ("JAX702", "{} = jax.vjp(scalar, x, x)[1](1.0)", "(a,)", "a, b"),
    ("JAX702", "{} = jax.vjp(paired, x, x, has_aux=True)", "a, b", "a, b, c"),
    ("JAX702", "jax.vmap(scalar{})(x, 0.2)", "", ", in_axes=(0, None)"),
    ("JAX702", "jax.vmap(scalar, in_axes={})(x, x)", "(0, 1)", "(0, -1)"),
    ("JAX702", "jax.vmap(scalar)(x, x={})", "2.0", "x"),
    ("JAX702", "jax.vmap(jnp.sin)({})", "[1.0, 2.0]", "jnp.array([1.0, 2.0])"),
    (
        "JAX702",
        "jax.{}(lambda w: lax.while_loop(lambda c: c < 3, lambda c: c * 2, w))(1.0)",
        "grad",
        "jacfwd",
    ),
    (
        "JAX702",
        "jax.jit(jax.grad(lambda w, n: lax.fori_loop(0, {}, lambda i, c: c * 2, w)))(1.0, 3)",
        "n",
        "3",
    ),
    ("JAX702", VJP + "jax.jit(lambda w, y: scale(w, {}))(1.0, 2.0)", "y", "2.0"),
    ("JAX702", JVP + "jax.{}(lambda w, y: scale(w, y)))(1.0, 2.0)", "grad(jax.jit", "jit(jax.grad"),
    ("JAX107", "jax.jit(scalar, in_shardings={})(x, x)", "(here,)", "(here, None)"),
    ("JAX107", "jax.jit(scalar, in_shardings=(here, here))(x, {})", "x=x", "x"),
    ("JAX107", "jax.jit(first, in_shardings={}, static_argnums=1)(x, 2)", "(here, None)", "[here]"),
    ("JAX107", "jax.checkpoint(scalar, static_argnums=1)(x, {})", "x=2", "2"),
    ("JAX703", "jax.jit(first{})(x, jnp.float32)", "", ", static_argnums=1"),
    ("JAX703", "jax.jit(first{})(x, x.dtype)", "", ", static_argnums=1"),
    ("JAX703", "jax.checkpoint(first{})(x, jax.nn.relu)", "", ", static_argnums=1"),
    ("JAX703", "jax.vmap(first{})(x, 'mean')", "", ", in_axes=(0, None)"),
    ("JAX703", MLP + "{}(lambda model: model(x))(mlp)", "jax.jit", "eqx.filter_jit"),
    ("JAX703", MLP + "{}(lambda model: model(x).sum())(mlp)", "jax.grad", "eqx.filter_grad"),
]
SIZES = [
    "x.reshape(int({}.sqrt(x.shape[0])), -1)",
    "x[: {}.minimum(len(x), 2)]",
    "jnp.split(x, {0}.cumsum({0}.array([1, x.ndim])))",
    "sum(x * i for i in range({0}.prod({0}.array(x.shape))))",
]


@pytest.mark.parametrize(("code", "text", "mistake", "advice"), CASES)
def test_only_the_mistake_raises(code, text, mistake, advice):
    bad, good = (program(SHARED, text.format(each)) for each in (mistake, advice))
    assert (codes(bad), codes(good)) == ([code], [])
    with pytest.raises((TypeError, ValueError, UnexpectedTracerError)):
        run(bad)
    run(good)


def test_pmap_keeps_the_memory_of_a_keyword():
    text = """
        old = jax.pmap(jnp.sin)(jnp.ones((1, 100)))
        jax.pmap(lambda field: field / 2, donate_argnums=0)({})
    """
    bad, good = (program(text.format(each)) for each in ("field=old", "old"))
    assert (codes(bad), codes(good)) == (["JAX107"], [])
    assert (run(bad).old.is_deleted(), run(good).old.is_deleted()) == (False, True)


@pytest.mark.parametrize("body", SIZES)
def test_a_size_from_jax_numpy_works_until_it_is_jitted(body):
    bad, good = (program(f"def f(x):\n    return {body.format(m)}\n") for m in ("jnp", "np"))
    assert (codes(bad, strict=True), codes(good, strict=True)) == (["JAX510"], [])
    assert codes(bad) == []
    run(bad + "f(jnp.ones(4))")
    with pytest.raises((TypeError, IndexError)):
        run(bad + "jax.jit(f)(jnp.ones(4))")
    run(good + "jax.jit(f)(jnp.ones(4))")
