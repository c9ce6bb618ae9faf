"""JAX401: a key that is used twice gives the same random bits twice."""

import numpy as np
import pytest
from real_jax import codes, program, run


@pytest.mark.parametrize("constructor", ["key", "PRNGKey"])
def test_two_draws_from_one_key_are_correlated(constructor):
    bad = program(f"""
        key = random.{constructor}(0)
        signal = random.normal(key, (1000,))
        noise = random.uniform(key, (1000,))
    """)
    good = program(f"""
        left, right = random.split(random.{constructor}(0))
        signal = random.normal(left, (1000,))
        noise = random.uniform(right, (1000,))
    """)
    reused, split = run(bad), run(good)
    assert np.corrcoef(reused.signal, reused.noise)[0, 1] > 0.9
    assert abs(np.corrcoef(split.signal, split.noise)[0, 1]) < 0.2
    assert (codes(bad), codes(good)) == (["JAX401"], [])


def test_a_loop_that_never_renews_its_key_repeats_itself():
    text = """
        key = random.key(0)
        draws = []
        for _ in range(5):
            {}, sub = random.split(key)
            draws.append(float(random.normal(sub)))
    """
    bad, good = program(text.format("unused")), program(text.format("key"))
    assert len(set(run(bad).draws)) == 1
    assert len(set(run(good).draws)) == 5
    assert (codes(bad), codes(good)) == (["JAX401"], [])


def test_a_scan_that_carries_its_key_unchanged_repeats_itself():
    text = """
        def body(key, _):
            fresh, sub = random.split(key)
            return {}, random.normal(sub)

        draws = lax.scan(body, random.key(0), length=5)[1].tolist()
    """
    bad, good = program(text.format("key")), program(text.format("fresh"))
    assert len(set(run(bad).draws)) == 1
    assert len(set(run(good).draws)) == 5
    assert (codes(bad), codes(good)) == (["JAX401"], [])
