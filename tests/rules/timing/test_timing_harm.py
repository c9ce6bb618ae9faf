"""JAX301 and JAX302: what has and has not happened when the clock is read."""

import pytest
from real_jax import at_each_clock_read, codes, program, recorded_compiles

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
