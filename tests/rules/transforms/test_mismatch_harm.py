"""What JAX510, JAX701 and JAX702 report raises on real JAX, and what they advise runs."""

import pytest
from real_jax import codes, program, run

SHARED = """
x = jnp.ones(4)
def scalar(w, x):
    return jnp.sum(w * x)
def paired(w, x):
    return jnp.sum(w * x), x
"""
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
    with pytest.raises((TypeError, ValueError)):
        run(bad)
    run(good)


@pytest.mark.parametrize("body", SIZES)
def test_a_size_from_jax_numpy_works_until_it_is_jitted(body):
    bad, good = (program(f"def f(x):\n    return {body.format(m)}\n") for m in ("jnp", "np"))
    assert (codes(bad), codes(good)) == (["JAX510"], [])
    run(bad + "f(jnp.ones(4))")
    with pytest.raises((TypeError, IndexError)):
        run(bad + "jax.jit(f)(jnp.ones(4))")
    run(good + "jax.jit(f)(jnp.ones(4))")
