"""The fixes for what jit hashes and what it traces, run on real JAX."""

import pytest
from fixing import assert_same, assert_sound, findings, fixed
from real_jax import count_compiles, program, run

WITH_A_LIST = """
    def helper(x, axes):
        return {}

    @partial(jax.jit, static_argnums=1)
    def work(x, axes):
        return {}

    out = work(jnp.eye(2), [0, 1])
"""


@pytest.mark.parametrize("use", ["x.transpose(axes)", "x * len(axes)", "x * axes[1]"])
def test_a_tuple_gives_what_the_list_gives_without_jit(use):
    before = program(WITH_A_LIST.format(0, use))
    eager = run(before.replace("@partial(jax.jit, static_argnums=1)", ""))
    assert_same(eager.out, run(fixed(before, unsafe=False)).out, exactly=True)


@pytest.mark.parametrize(
    "use",
    [
        "x * (axes == [0, 1])",
        "np.eye(2)[axes]",
        "x * len(axes + [2])",
        "x * isinstance(axes, list)",
    ],
)
@pytest.mark.parametrize("is_passed_on", [False, True])
def test_no_tuple_where_it_would_behave_differently(use, is_passed_on):
    text = program(WITH_A_LIST.format(use, "helper(x, axes)" if is_passed_on else use))
    assert ["differently" in each.no_fix for each in findings(text)] == [True]


def test_a_call_that_falls_back_is_not_fixed_safely():
    source = WITH_A_LIST.format(0, "x.transpose(axes)").replace("out = work", "out = 0 and work")
    text = program(source, "try:\n    work(jnp.eye(2), [0, 1])\nexcept KeyError:\n    pass\n")
    assert [each.fix.safe for each in findings(text)] == [False]


def test_a_spec_that_other_functions_share_is_left_alone():
    text = program("""
        static = partial(jax.jit, static_argnames="a,b")
        first = static(lambda a, b: a)
        second = static(lambda **options: 0)
    """)
    assert [(each.code, bool(each.no_fix)) for each in findings(text)] == [("JAX107", True)]


POOL = """
    {}
    def pool(x, size, mode):
        return getattr(x, mode)() + size
    {}
    out = [pool(jnp.arange(3.0), 2, "max"), pool(jnp.arange(3.0), 2, mode="min")]
"""


@pytest.mark.parametrize(
    "wrapping",
    [
        ("@jax.jit", ""),
        ("@partial(jax.jit, static_argnames='size')", ""),
        ("@partial(jax.jit, static_argnums=(1,))", ""),
        ("@partial(jax.jit, keep_unused=True,)", ""),
        ("", "pool = jax.jit(pool)"),
        ("", "pool = jax.jit(pool, static_argnames=['size'])"),
    ],
)
def test_a_string_becomes_static(wrapping):
    before = program(POOL.format(*wrapping))
    with pytest.raises(TypeError):
        run(before)
    after = fixed(before, unsafe=True)
    assert_sound(before, after, unsafe=True)
    assert run(after).out == [4, 2]
    assert fixed(before, unsafe=False) == before


@pytest.mark.parametrize(
    "calls",
    [
        "work(lambda: 0)",
        "work({'a': 'b'})",
        "work('a'), work(jnp.ones(2))",
        "work((jnp.ones(2), 'a'))",
    ],
)
def test_nothing_becomes_static_that_would_raise_or_recompile(calls):
    text = program("@jax.jit\ndef work(value):\n    return 0\n", calls)
    assert [(each.code, bool(each.no_fix)) for each in findings(text)] == [("JAX703", True)]


@pytest.mark.parametrize("first", ["0.0", "0", "jnp.array(0.0)", "jnp.full((), 0.0)"])
@pytest.mark.parametrize("dtype", ["", ", jnp.bfloat16"])
def test_a_state_with_a_dtype_compiles_once(first, dtype):
    before = program(f"""
        @jax.jit
        def add(total):
            return total + jnp.ones(3{dtype}).sum()

        total = {first}
        for _ in range(4):
            total = add(total)
    """)
    after = fixed(before, unsafe=True)
    assert_sound(before, after, unsafe=True)
    assert (count_compiles(before, "add"), count_compiles(after, "add")) == (2, 1)
    assert_same(run(before).total, run(after).total, exactly=True)


RAISING = {
    "a list": (
        "work = jax.jit(lambda x, shape: x.reshape(shape), static_argnums=1)",
        "work(jnp.ones(2), [2, 1])",
    ),
    "a name as a number": ("", "jax.jit(lambda x, n: x, static_argnums='n')"),
    "two names in one": ("", "jax.jit(lambda m, n: m, static_argnames='m,n')"),
}


@pytest.mark.parametrize("parts", RAISING.values(), ids=RAISING)
def test_an_error_that_is_suppressed_is_not_fixed_safely(parts):
    setup, line = parts
    assert [each.fix.safe for each in findings(program(f"{setup}\n{line}\n"))] == [True]
    guarded = f"import contextlib\n{setup}\nwith contextlib.suppress(Exception):\n    {line}\n"
    before = program(guarded)
    run(before)
    assert fixed(before, unsafe=False) == before


@pytest.mark.parametrize(
    ("call", "has_fix"),
    [
        ("np.dot(x, (1.0, 2.0))", False),
        ("np.maximum((1.0, 2.0), x)", False),
        ("np.tile(x, (2, 1))", True),
        ("np.roll(x, (1,), (0,))", True),
        ("np.stack((x, x))", True),
    ],
)
def test_jax_numpy_is_given_no_tuple_in_place_of_an_array(call, has_fix):
    before = program(f"@jax.jit\ndef work(x):\n    return {call}\nwork(jnp.ones(2))\n")
    assert [bool(each.fix) for each in findings(before)] == [has_fix]
    if has_fix:
        run(fixed(before, unsafe=True))
