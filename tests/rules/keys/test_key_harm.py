"""JAX4: a key that is used twice gives the same random bits twice."""

import subprocess
import sys

import jax
import numpy as np
import pytest
from fixing import fixed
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
    (finding,) = check(text, None, Settings(strict=True))
    assert "same random bits" not in finding.message
    assert codes(text) == []


def test_folding_in_a_small_number_repeats_a_key_of_split():
    text = """
        key = random.key(0)
        left, right = random.split(key)
        extra = random.fold_in(key, {})
        draws = [random.normal(left), random.normal(right), random.normal(extra)]
    """
    bad, good = program(text.format(1)), program(text.format(2))
    assert [len(set(map(float, run(each).draws))) for each in (bad, good)] == [2, 3]
    assert (codes(bad), codes(good)) == (["JAX401"], [])
    assert codes(bad, strict=True, jax_version=(0, 4, 35)) == []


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
    assert codes(text) == ["JAX401"]


def test_permutation_shares_its_bits_with_a_half_of_its_key():
    text = program("""
        key = random.key(0)
        order = random.permutation(key, 8)
        _, bid_key = random.split(key)
        bids = random.uniform(bid_key, (8,))
    """)
    drawn = run(text)
    assert (drawn.order == np.argsort(drawn.bids)).all()
    (finding,) = check(text, None, Settings())
    assert "`random.uniform` (line 13) draws from the same random bits" in finding.message


def test_a_key_that_comes_back_in_a_result_is_mended_where_it_is_kept():
    text = program("""
        def start(key):
            return {"key": key, "height": random.uniform(key)}

        world = start(random.key(3))
        wind = random.uniform(world["key"])
        is_repeated = wind == world["height"]
    """)
    assert run(text).is_repeated
    assert codes(text) == ["JAX402"]
    assert not run(fixed(text, unsafe=True)).is_repeated


def test_a_constant_key_ignores_the_callers_seed():
    text = """
        def corner(key):
            key, other = random.split(key)
            return random.uniform(key), random.uniform({})

        columns = {{float(corner(random.key(seed))[1]) for seed in range(3)}}
    """
    bad, good = program(text.format("random.key(0)")), program(text.format("other"))
    assert (len(run(bad).columns), len(run(good).columns)) == (1, 3)
    assert (codes(bad), codes(good)) == (["JAX403"], [])


def test_a_key_that_is_not_mapped_gives_every_row_the_same_noise():
    text = program("""
        def jitter(key, row):
            return row + random.normal(key, row.shape)

        rows = jax.vmap(jitter, in_axes=(None, 0))(random.key(0), jnp.zeros((3, 2)))
    """)
    with jax.debug_key_reuse(True):
        assert len(np.unique(run(text).rows, axis=0)) == 1
    assert codes(text) == ["JAX404"]


def test_every_device_draws_the_same_noise_until_its_index_is_folded_in():
    text = program("""
        from jax.sharding import Mesh, PartitionSpec as P

        jax.config.update("jax_num_cpu_devices", 2)
        mesh = Mesh(np.array(jax.devices()), ("data",))

        @partial(jax.pmap, in_axes=(None, 0), axis_name="data")
        def mapped(key, x):
            return x + random.normal(key, x.shape)

        @jax.shard_map(mesh=mesh, in_specs=(P(), P("data")), out_specs=P("data"))
        def sharded(key, x):
            return x + random.normal(key, x.shape)

        zeros = jnp.zeros((2, 3))
        results = mapped(random.key(0), zeros), sharded(random.key(1), zeros)
        print([len(np.unique(np.asarray(rows), axis=0)) for rows in results])
    """)
    assert codes(text) == ["JAX404", "JAX404"]
    # The number of devices is fixed when JAX starts.
    for source, counts in ((text, "[1, 1]"), (fixed(text, unsafe=True), "[2, 2]")):
        assert subprocess.check_output([sys.executable, "-c", source], text=True).strip() == counts


def test_a_bootstrap_on_one_key_has_no_spread():
    text = """
        key, data = random.key(0), jnp.arange(20.0)
        means = jax.vmap(lambda each: random.choice({}, data, data.shape).mean())(
            random.split(random.key(1), 50)
        )
    """
    bad, good = program(text.format("key")), program(text.format("each"))
    assert len(set(run(bad).means.tolist())) == 1
    assert run(good).means.std() > 0.5
    assert (codes(bad), codes(good)) == (["JAX404"], [])
