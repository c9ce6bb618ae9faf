"""JAX201 and JAX202: a Python loop puts a copy of its body in the program for each pass."""

import jax
import numpy as np
import pytest
from flax.errors import FlaxError
from real_jax import codes, count_equations, program, run

from flake8_jax.engine import check
from flake8_jax.settings import Settings

KEY_CHAIN = """
    @jax.jit
    def walk(key):
        for _ in range({}):
            key, _ = random.split(key)
        return key
"""
ROLLED_KEY_CHAIN = """
    @jax.jit
    def walk(key):
        return lax.fori_loop(0, {}, lambda _, k: random.split(k)[0], key)
"""
HOISTED_SPLIT = """
    @jax.jit
    def walk(key):
        x = 0.0
        for sub in random.split(key, {}):
            x = x + random.normal(sub)
        return x
"""
ARRAY_LOOP = """
    @jax.jit
    def walk(x):
        for _ in range({}):
            x = jnp.cos(x)
        return x
"""
ROLLED_ARRAY_LOOP = """
    @jax.jit
    def walk(x):
        return lax.fori_loop(0, {}, lambda _, v: jnp.cos(v), x)
"""


def walk(text, passes):
    return run(program(text.format(passes))).walk


def growth(text, argument):
    """How many equations 32 more passes add."""
    return count_equations(walk(text, 64), argument) - count_equations(walk(text, 32), argument)


def test_split_in_a_loop_grows_the_program():
    key = jax.random.PRNGKey(0)
    assert growth(KEY_CHAIN, key) >= 32
    assert growth(ROLLED_KEY_CHAIN, key) == 0
    np.testing.assert_array_equal(walk(KEY_CHAIN, 4)(key), walk(ROLLED_KEY_CHAIN, 4)(key))
    assert codes(program(KEY_CHAIN.format(64))) == ["JAX201"]
    assert codes(program(ROLLED_KEY_CHAIN.format(64))) == []


def test_hoisting_the_split_leaves_the_samplers_unrolled():
    assert growth(HOISTED_SPLIT, jax.random.key(0)) >= 32


def test_array_work_in_a_loop_grows_the_program():
    assert growth(ARRAY_LOOP, 1.0) >= 32
    assert growth(ROLLED_ARRAY_LOOP, 1.0) == 0
    np.testing.assert_allclose(walk(ARRAY_LOOP, 5)(1.0), walk(ROLLED_ARRAY_LOOP, 5)(1.0), rtol=1e-6)
    assert codes(program(ARRAY_LOOP.format(64))) == ["JAX202"]
    assert codes(program(ROLLED_ARRAY_LOOP.format(64))) == []


def test_a_loop_over_an_axis_grows_with_the_data():
    bad = program("""
        @jax.jit
        def total(xs):
            out = 0.0
            for i in range(xs.shape[0]):
                out = out + jnp.sin(xs[i])
            return out
    """)
    good = program("""
        @jax.jit
        def total(xs):
            return lax.scan(lambda out, x: (out + jnp.sin(x), None), 0.0, xs)[0]
    """)
    short, long = np.ones(8, "float32"), np.ones(40, "float32")
    unrolled, rolled = run(bad).total, run(good).total
    assert count_equations(unrolled, long) >= count_equations(unrolled, short) + 32
    assert count_equations(rolled, long) == count_equations(rolled, short)
    assert (codes(bad), codes(good)) == (["JAX202"], [])


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("x = x + random.normal(sub, (i + 1,)).sum()", TypeError),
        ("x = nn.Dense(2)(x) + random.normal(sub)", (FlaxError, jax.errors.UnexpectedTracerError)),
    ],
)
def test_lax_is_not_advised_for_a_loop_that_it_cannot_run(body, error):
    def model(loop):
        return program(f"""
            import flax.linen as nn

            class Model(nn.Module):
                @nn.compact
                def __call__(self, key, x):
                    def step(i, carry):
                        key, x = carry
                        key, sub = random.split(key)
                        {body}
                        return key, x

                    {loop}
                    return x

            variables = jax.jit(Model().init)(random.key(0), random.key(1), jnp.ones(2))
        """)

    unrolled = model("for i in range(6): key, x = step(i, (key, x))")
    run(unrolled)
    with pytest.raises(error):
        run(model("key, x = lax.fori_loop(0, 6, step, (key, x))"))
    (message,) = [f.message for f in check(unrolled, None, Settings(strict=True))]
    assert "lax." not in message


def test_a_loop_is_reported_in_the_file_that_jits_it(tmp_path):
    (tmp_path / "walks.py").write_text(program(ARRAY_LOOP.format(64).replace("@jax.jit", "")))
    text = "import jax\nfrom walks import walk\njax.jit(walk)(1.0)\n"
    (found,) = check(text, tmp_path / "main.py", Settings())
    assert (found.code, found.related[0].path.name) == ("JAX202", "walks.py")


@pytest.mark.parametrize(
    ("passes", "level"), [(8, "note"), (9, "warning"), ("len(dir())", "warning")]
)
def test_a_few_splits_are_a_note(passes, level):
    (found,) = check(program(KEY_CHAIN.format(passes)), None, Settings())
    assert found.level == level
