"""JAX103 to JAX107: what static arguments and the compile cache do on real JAX."""

import pytest
from real_jax import codes, count_compiles, program, run

TAKES_A_SETTING = """
    @partial(jax.jit, static_argnums=1)
    def step(x, setting):
        return x + 1
"""


@pytest.mark.parametrize(
    ("unhashable", "hashable"),
    [
        ("[2, 3]", "(2, 3)"),
        ("{2, 3}", "frozenset({2, 3})"),
        ("{'depth': 2}", "(('depth', 2),)"),
        ("(1, [2])", "(1, (2,))"),
        ("np.array([2, 3])", "(2, 3)"),
        ("jnp.float32(1)", "np.float32(1)"),
    ],
)
def test_unhashable_static_argument_raises(unhashable, hashable):
    bad = program(TAKES_A_SETTING, f"result = step(1.0, {unhashable})")
    good = program(TAKES_A_SETTING, f"result = step(1.0, {hashable})")
    with pytest.raises((ValueError, TypeError), match="hashable"):
        run(bad)
    assert run(good).result == 2.0
    assert (codes(bad), codes(good)) == (["JAX103"], [])


def test_omitted_unhashable_default_is_harmless():
    text = program("""
        @partial(jax.jit, static_argnames="sizes")
        def step(x, sizes=[2, 3]):
            return x + len(sizes)

        result = step(1.0)
    """)
    assert run(text).result == 3.0
    assert codes(text) == []


@pytest.mark.parametrize(
    "value", ["lambda v: v", "partial(max, 1)", "jax.tree_util.Partial(max, 1)", "optax.adam(0.1)"]
)
def test_fresh_static_argument_compiles_on_each_call(value):
    start = ("import optax", TAKES_A_SETTING)
    bad = program(*start, f"for _ in range(3):\n    step(1.0, {value})")
    good = program(*start, f"setting = {value}\nfor _ in range(3):\n    step(1.0, setting)")
    assert count_compiles(bad, "step") == 3
    assert count_compiles(good, "step") == 1
    assert (codes(bad), codes(good)) == (["JAX104"], [])


def test_fresh_tuple_is_harmless():
    text = program(TAKES_A_SETTING, "for _ in range(3):\n    step(1.0, tuple([2, 3]))")
    assert count_compiles(text, "step") == 1
    assert codes(text) == []


def test_varying_static_argument_compiles_on_each_pass():
    text = """
        @partial(jax.jit, static_argnums={})
        def decay(x, step):
            return x * 0.9**step

        for step in range(20):
            decay(1.0, step)
    """
    bad, good = program(text.format("1")), program(text.format("()"))
    assert count_compiles(bad, "decay") == 20
    assert count_compiles(good, "decay") == 1
    assert (codes(bad), codes(good)) == (["JAX105"], [])


COST = """
    def cost(x):
        return x * x

    x = jnp.float32(3)
"""


@pytest.mark.parametrize(
    ("function", "name"),
    [("jax.grad(cost)", "cost"), ("partial(cost)", "cost"), ("lambda v: cost(v)", "<lambda>")],
)
def test_rebuilt_jit_compiles_on_each_pass(function, name):
    bad = program(COST, f"for _ in range(3):\n    jax.jit({function})(x)")
    good = program(COST, f"fast = jax.jit({function})\nfor _ in range(3):\n    fast(x)")
    assert count_compiles(bad, name) == 3
    assert count_compiles(good, name) == 1
    assert (codes(bad), codes(good)) == (["JAX106"], [])


def test_wrapping_the_same_function_again_is_harmless():
    text = program(COST, "for _ in range(3):\n    jax.jit(cost)(x)")
    assert count_compiles(text, "cost") == 1
    assert codes(text) == []


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("static_argnums=(1, 3)", "static_argnums=(1, 2)"),
        ("static_argnames='rows,columns'", "static_argnames=('rows', 'columns')"),
        ("static_argnums=('rows', 'columns')", "static_argnames=('rows', 'columns')"),
        ("static_argnames=(1, 2)", "static_argnums=(1, 2)"),
        ("static_argnames=('rows', 'cols')", "static_argnames=('rows', 'columns')"),
    ],
)
def test_bad_spec_raises(wrong, right):
    text = """
        @partial(jax.jit, {})
        def filled(value, rows, columns):
            return jnp.full((rows, columns), value)

        result = filled(1.0, 2, 3)
    """
    bad, good = program(text.format(wrong)), program(text.format(right))
    with pytest.raises((ValueError, TypeError), match=r"static_arg|integer|string"):
        run(bad)
    assert run(good).result.shape == (2, 3)
    assert (codes(bad), codes(good)) == (["JAX107"], [])
