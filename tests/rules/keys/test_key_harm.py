"""JAX4: a key that is used twice gives the same random bits twice."""

import jax
import numpy as np
import pytest
from real_jax import codes, program, run

from flake8_jax.engine import check
from flake8_jax.settings import Settings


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


def test_a_draw_and_a_split_are_forbidden_but_not_correlated():
    text = program("""
        key = random.key(0)
        signal = random.normal(key, (10_000,))
        _, subkey = random.split(key)
        noise = random.normal(subkey, (10_000,))
    """)
    drawn = run(text)
    assert abs(np.corrcoef(drawn.signal, drawn.noise)[0, 1]) < 0.05
    with jax.debug_key_reuse(True), pytest.raises(jax.errors.KeyReuseError):
        run(text)
    (finding,) = check(text, None, Settings())
    assert "correlated" not in finding.message


def test_folding_in_a_small_number_repeats_a_key_of_split():
    text = """
        key = random.key(0)
        left, right = random.split(key)
        draws = [float(random.normal(each)) for each in (left, right, random.fold_in(key, {}))]
    """
    bad, good = program(text.format(1)), program(text.format(2))
    assert (len(set(run(bad).draws)), len(set(run(good).draws))) == (2, 3)
    assert (codes(bad), codes(good)) == (["JAX401"], [])


def test_one_stream_key_gives_two_calls_the_same_mask():
    text = """
        import flax.linen as nn

        layer, x = nn.Dropout(0.5, deterministic=False), jnp.ones(64)
        left, right = random.split(random.key(0))
        one = layer.apply({{}}, x, rngs={{"dropout": left}})
        gap = jnp.abs(one - layer.apply({{}}, x, rngs={{"dropout": {}}})).sum()
    """
    bad, good = program(text.format("left")), program(text.format("right"))
    assert run(bad).gap == 0 < run(good).gap
    assert (codes(bad), codes(good)) == (["JAX401"], [])


def test_one_key_for_every_leaf_keeps_rows_together():
    text = program("""
        def prepare(leaf, key):
            return random.permutation(key, leaf).reshape(2, -1)

        key = random.key(0)
        batch = jax.tree.map(lambda leaf: prepare(leaf, key), [jnp.arange(8), -jnp.arange(8)])
    """)
    inputs, labels = run(text).batch
    assert (inputs == -labels).all()
    assert codes(text, strict=True) == []


def test_a_kept_spent_key_repeats_its_draw():
    text = """
        def reset(key):
            {}, goal_key = random.split(key)
            return {{"goal": random.uniform(goal_key), "key": key}}
    """
    bad, good = program(text.format("_")), program(text.format("key"))
    for source, repeats in ((bad, True), (good, False)):
        state = run(source).reset(jax.random.key(0))
        assert (jax.random.uniform(jax.random.split(state["key"])[1]) == state["goal"]) == repeats
    assert (codes(bad), codes(good)) == (["JAX402"], [])


def test_a_constant_key_in_a_loop_takes_the_same_step():
    text = """
        position, steps = 0.0, set()
        for step in range(5):
            move = random.normal({})
            position += move
            steps.add(float(move))
    """
    bad = program(text.format("random.key(0)"))
    good = program(text.format("random.fold_in(random.key(0), step)"))
    assert (len(run(bad).steps), len(run(good).steps)) == (1, 5)
    assert (codes(bad), codes(bad, strict=True), codes(good, strict=True)) == ([], ["JAX403"], [])


def test_one_key_is_one_finding_with_its_later_uses():
    text = program("key = random.key(0)", *[f"x{i} = random.normal(key)" for i in range(4)])
    (finding,) = check(text, None, Settings())
    first = text.split("\n").index("x0 = random.normal(key)") + 1
    assert finding.range.start.line == first + 1
    assert {each.range.start.line - first for each in finding.related} == {0, 2, 3}
    assert codes(text, strict=True) == ["JAX401"] * 3


def test_two_uses_may_lie_far_apart():
    between = [f"if x > {i}:\n    x = jnp.sin(x)" for i in range(1000)]
    text = program(
        "key = random.key(0)\nx = random.normal(key)", *between, "x += random.normal(key)"
    )
    assert codes(text) == ["JAX401"]


def test_nnx_gives_a_donated_module_new_buffers():
    text = program("""
        from flax import nnx

        @partial(nnx.jit, donate_argnums=0)
        def double(layer):
            layer.bias[...] = 2 * layer.bias[...] + 1

        layer = nnx.Linear(1, 1, rngs=nnx.Rngs(0))
        double(layer)
        double(layer)
    """)
    assert run(text).layer.bias[...] == 3
    assert codes(text) == []


def test_one_helper_given_one_key_in_two_top_level_statements():
    text = program("""
        def jitter(key, count):
            return random.normal(key, (count,))

        key = random.key(0)
        short = jitter(key, 4)
        long = jitter(key, 8)
    """)
    drawn = run(text)
    assert (drawn.short == drawn.long[:4]).all()
    assert codes(text, strict=True) == ["JAX401"]
