"""JAX509: what a raw transform does to the state of nnx, Haiku, linen and a pytree."""

import jax
import pytest
from flax.errors import TraceContextError
from real_jax import codes, program, run

IMPORTS = "import flax.linen as nn\nimport haiku as hk\nimport optax\nfrom flax import nnx"
# An object, a change to it, and a number that the change moves.
NNX_CHANGES = {
    "optimizer": (
        "nnx.Optimizer(nnx.Dict(), optax.sgd(0.1), wrt=nnx.Param)",
        "held.update(nnx.Dict(), nnx.State({}))",
        "held.step[...]",
    ),
    "metric": ("nnx.metrics.Average()", "held.update(values=1.0)", "held.count[...]"),
    "rngs": ("nnx.Rngs(0)", "held.noise()", "held.default.count[...]"),
    "statistics": (
        "nnx.BatchNorm(1, rngs=nnx.Rngs(0))",
        "held(jnp.ones((2, 1)))",
        "held.mean[0]",
    ),
    "mask": ("nnx.Dropout(0.5, rngs=nnx.Rngs(0))", "held(jnp.ones(2))", "held.rngs.count[...]"),
    "variable": ("nnx.Variable(jnp.zeros(()))", "held[...] += 1", "held[...]"),
}


@pytest.mark.parametrize(("made", "change", "number"), NNX_CHANGES.values(), ids=NNX_CHANGES)
def test_jit_loses_the_change_to_an_nnx_object(made, change, number):
    def version(jit):
        step = f"@{jit}\ndef step(held):\n    {change}"
        return program(IMPORTS, step, f"held = {made}\nstep(held)\nresult = {number}")

    bad, good = version("jax.jit"), version("nnx.jit")
    assert run(bad).result == 0 != run(good).result
    assert (codes(bad), codes(good)) == (["JAX509"], [])


def test_changing_a_closed_over_nnx_object_raises():
    text = program(IMPORTS, "rngs = nnx.Rngs(0)\njax.jit(lambda: rngs.noise())()")
    with pytest.raises(TraceContextError):
        run(text)
    assert codes(text) == ["JAX509"]


@pytest.mark.parametrize(
    ("raw", "advised"),
    [
        ("lax.scan(lambda *_: (0, draw()), 0, xs)[1]", "hk.scan(lambda *_: (0, draw()), 0, xs)[1]"),
        ("jax.vmap(lambda _: draw())(xs)", "jax.vmap(random.normal)(hk.next_rng_keys(2))"),
    ],
)
def test_haiku_draws_one_number(raw, advised):
    def version(drawn):
        draw = "xs = jnp.ones(2)\ndef draw(): return random.normal(hk.next_rng_key())"
        return program(
            IMPORTS, draw, f"a, b = hk.transform(lambda: {drawn}).apply({{}}, random.key(0))"
        )

    bad, good = run(version(raw)), run(version(advised))
    assert (bad.a == bad.b, good.a == good.b) == (True, False)
    assert (codes(version(raw)), codes(version(advised))) == (["JAX509"], [])


def test_linen_draws_one_number():
    text = """
        class Noise(nn.Module):
            def __call__(self):
                keys = random.split(self.make_rng("noise"))
                return lax.map(lambda key: random.normal({}), keys)

        a, b = Noise().apply({{}}, rngs=dict(noise=random.key(0)))
    """
    bad, good = (program(IMPORTS, text.format(key)) for key in ("self.make_rng('noise')", "key"))
    assert [bool(each.a == each.b) for each in (run(bad), run(good))] == [True, False]
    assert (codes(bad), codes(good)) == (["JAX509"], [])


@pytest.mark.parametrize("change", ["hk.Linear(2)(x)", "hk.set_state('last', x) or x"])
def test_haiku_keeps_a_tracer(change):
    def version(scan):
        network = f"def network(x):\n    x, _ = {scan}(lambda x, _: ({change}, None), x, None, 2)"
        start = "made = hk.transform_with_state(network).init(random.key(0), jnp.ones(2))"
        return program(IMPORTS, network, start)

    leaf = jax.tree.leaves(run(version("lax.scan")).made)[0]
    assert isinstance(leaf, jax.core.Tracer)
    assert codes(version("lax.scan")) == ["JAX509"]


@pytest.mark.parametrize(("ending", "result"), [("", 0), ("return self", 1)])
def test_a_store_to_a_traced_pytree_is_lost(ending, result):
    text = program(f"""
        import dataclasses

        @jax.tree_util.register_dataclass
        @dataclasses.dataclass
        class Counter:
            count: int

            @jax.jit
            def tick(self):
                self.count += 1
                {ending}

        counter = Counter(0)
        result = (counter.tick() or counter).count
    """)
    assert run(text).result == result
    assert codes(text) == ["JAX509"] * (not result)


@pytest.mark.parametrize(
    ("closed_over", "passed"),
    [
        (
            "nnx.vmap(lambda _: norm(x))(x)",
            "nnx.vmap(lambda n, _: n(x), in_axes=(None, 0))(norm, x)",
        ),
        ("nnx.jit(lambda x: norm(x))(x)", "nnx.jit(lambda n, x: n(x))(norm, x)"),
        ("nnx.grad(lambda x: norm(x).sum())(x)", "nnx.grad(lambda x, n: n(x).sum())(x, norm)"),
        ("jax.grad(lambda x: norm(x).sum())(x)", "nnx.grad(lambda x, n: n(x).sum())(x, norm)"),
        ("jax.checkpoint(lambda x: norm(x))(x)", "nnx.remat(lambda n, x: n(x))(norm, x)"),
        (
            "lax.cond(True, lambda: norm(x), lambda: x)",
            "nnx.cond(True, lambda n: n(x), lambda n: x, norm)",
        ),
    ],
)
def test_any_transform_raises_on_a_change_to_what_it_closes_over(closed_over, passed):
    start = "norm, x = nnx.BatchNorm(1, rngs=nnx.Rngs(0)), jnp.ones((2, 1))"
    bad, good = program(IMPORTS, start, closed_over), program(IMPORTS, start, passed)
    with pytest.raises(TraceContextError):
        run(bad)
    assert run(good).norm.mean[0] > 0
    assert (codes(bad), codes(good)) == (["JAX509"], [])


@pytest.mark.parametrize(("given", "count"), [("rngs", 1), ("rngs.fork()", 3), ("nnx.Rngs(i)", 3)])
def test_rngs_that_are_made_for_each_call_draw_afresh(given, count):
    draw = "rngs = nnx.Rngs(0)\ndraw = jax.jit(lambda streams: streams.normal(()))"
    text = program(IMPORTS, draw, f"drawn = {{float(draw({given})) for i in range(3)}}")
    assert len(run(text).drawn) == count
    assert codes(text) == ["JAX509"] * (count == 1)


@pytest.mark.parametrize(("option", "count"), [("", 0), (", ref=True", 1)])
def test_a_variable_that_holds_a_ref_keeps_the_change(option, count):
    made = f"calls = nnx.Variable(jnp.zeros(()){option})"
    text = program(IMPORTS, made, "@jax.jit\ndef tick(calls):\n    calls[...] += 1\ntick(calls)")
    assert run(text).calls[...] == count
    assert codes(text) == ["JAX509"] * (not count)
