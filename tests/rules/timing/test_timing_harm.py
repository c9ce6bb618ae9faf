"""JAX301 and JAX302: what has and has not happened when the clock is read."""

import cProfile
import pstats

import pytest
from fixing import fixed
from real_jax import at_each_clock_read, codes, program, recorded_compiles

from flake8_jax.engine import check
from flake8_jax.settings import Settings

# Far more work than dispatching it takes, so it is still running when the call returns.
SLOW_WORK = """
    @jax.jit
    def work(x):
        return lax.fori_loop(0, 100, lambda _, v: jnp.tanh(v @ v), x)

    x = jnp.ones((400, 400))
    result = work(x).block_until_ready()
"""


def timed(wait):
    return program(
        SLOW_WORK,
        f"""
        start = time.perf_counter()
        result = work(x)
        {wait}
        elapsed = time.perf_counter() - start
        result.block_until_ready()
        """,
    )


def finished_when_the_clock_stops(text):
    return at_each_clock_read(text, lambda names: names["result"].is_ready())[-1]


@pytest.mark.parametrize("wait", ["pass", "result.block_until_ready", "result.shape"])
def test_the_clock_stops_while_the_work_runs(wait):
    # A busy machine can pause this thread until the work is over, so allow a few tries.
    assert not all(finished_when_the_clock_stops(timed(wait)) for _ in range(5))
    assert codes(timed(wait)) == ["JAX301"]


@pytest.mark.parametrize(
    "wait", ["jax.block_until_ready(result)", "np.asarray(result)", "float(result[0, 0])"]
)
def test_a_wait_finishes_the_work_first(wait):
    assert finished_when_the_clock_stops(timed(wait))
    assert codes(timed(wait)) == []


def compiles_while_timed(text):
    with recorded_compiles() as names:
        before, after = at_each_clock_read(text, lambda _: names.count("jit(work)"))
    return after - before


def test_the_first_call_includes_compiling():
    text = """
        @jax.jit
        def work(x):
            return x @ x

        x = jnp.ones((4, 4))
        {}
        start = time.perf_counter()
        work(x).block_until_ready()
        elapsed = time.perf_counter() - start
    """
    bad, good = program(text.format("")), program(text.format("work(x).block_until_ready()"))
    assert compiles_while_timed(bad) == 1
    assert compiles_while_timed(good) == 0
    assert (codes(bad), codes(good)) == (["JAX302"], [])


@pytest.mark.parametrize(("size", "compiles", "found"), [(2, 1, ["JAX302"]), (4, 0, [])])
def test_a_warm_up_of_another_shape_is_none(size, compiles, found):
    text = program(f"""
        @jax.jit
        def work(x):
            return x @ x

        work(jnp.ones(({size}, {size}))).block_until_ready()
        x = jnp.zeros((4, 4))
        start = time.perf_counter()
        work(x).block_until_ready()
        elapsed = time.perf_counter() - start
    """)
    assert (compiles_while_timed(text), codes(text)) == (compiles, found)


def test_an_imported_helper_is_reported_where_it_is_handed_a_cold_function(tmp_path):
    helper = """
        def seconds(function, x):
            start = time.perf_counter()
            function(x)
            return time.perf_counter() - start
    """
    (tmp_path / "timers.py").write_text(program(helper))
    text = program("from timers import seconds\nprint(seconds(jax.jit(jnp.sort), jnp.ones(9)))\n")
    found = check(text, tmp_path / "main.py", Settings())
    assert [each.code for each in found] == ["JAX301", "JAX302"]


def test_the_fix_moves_the_compile_out_of_the_timing():
    text = program("""
        @jax.jit
        def work(x):
            return x @ x

        x = jnp.ones((4, 4))
        start = time.perf_counter()
        work(x).block_until_ready()
        elapsed = time.perf_counter() - start
    """)
    assert [compiles_while_timed(each) for each in (text, fixed(text, unsafe=True))] == [1, 0]


@pytest.mark.parametrize(
    "callback",
    [
        "jax.debug.callback(lambda _: None, x[0, 0])",
        "io_callback(lambda _: None, None, x[0, 0])",
        "x = x + jax.pure_callback(lambda v: v, x[0, 0], x[0, 0])",
        "x = eqx.error_if(x, jnp.isnan(x).any(), 'not a number')",
    ],
)
def test_work_with_a_host_callback_has_finished_on_a_cpu(callback):
    imports = "import equinox as eqx\nfrom jax.experimental import io_callback\n"
    text = imports + timed("pass").replace("def work(x):\n", f"def work(x):\n    {callback}\n")
    assert finished_when_the_clock_stops(text)
    assert codes(text) == []
    assert [each.code for each in check(text, None, Settings(strict=True))] == ["JAX301"]


def test_the_work_for_laps_of_one_clock_is_linear():
    def calls_to_check(laps):
        lap = "y = work(x)\nprint(time.time() - start)\n"
        text = program("work, x = jax.jit(jnp.sin), jnp.ones(3)\nstart = time.time()\n", lap * laps)
        with cProfile.Profile() as profile:
            found = check(text, None, Settings())
        assert len([each for each in found if each.code == "JAX301"]) >= laps - 1
        return pstats.Stats(profile).total_calls

    calls_to_check(2)  # loads the rules
    assert calls_to_check(240) < 4.5 * calls_to_check(60)
