"""Each form that is reported costs what its message says on real JAX, and the advice cures it."""

import pytest
from real_jax import codes, count_compiles, program, run

from flake8_jax.engine import check
from flake8_jax.settings import Settings

TOTAL = "@jax.jit\ndef work(x):\n    return x.sum()\n"
STATE = """
    import optax
    from flax.training.train_state import TrainState

    @jax.jit
    def work(state):
        return state.params

    tx = optax.sgd(0.1)
    for _ in range(8):
        work(TrainState.create(apply_fn=None, params=jnp.ones(2), tx={}))
"""
COUNTER = """
    import equinox as eqx

    class Clock(eqx.Module):
        ticks: int

    @eqx.filter_jit
    def work(clock):
        return Clock(ticks=clock.ticks + 1)

    clock = Clock({})
    for _ in range(8):
        clock = work(clock)
"""
SCHEDULE = """
    class Schedule:
        def __init__(self):
            self.rate = 1.0

        def advance(self):
            self.rate *= 0.5

    @partial(jax.jit, static_argnums={})
    def work(x, rate):
        return x * rate

    schedule = Schedule()
    for _ in range(8):
        work(1.0, schedule.rate)
        schedule.advance()
"""
# The code, the mistake, the advised form.
PAIRS = {
    "optimizer in a state": ("JAX104", STATE.format("optax.sgd(0.1)"), STATE.format("tx")),
    "counter in a state": ("JAX105", COUNTER.format("0"), COUNTER.format("jnp.int32(0)")),
    "attribute": ("JAX105", SCHEDULE.format(1), SCHEDULE.format("()")),
    "inner loop": (
        "JAX106",
        """
        def evaluate(weight):
            @jax.jit
            def work(x):
                return weight * x
            return [work(1.0) for _ in range(9)]
        for epoch in range(8):
            evaluate(1.0 * epoch)
        """,
        """
        @jax.jit
        def work(weight, x):
            return weight * x
        for epoch in range(8):
            [work(1.0 * epoch, 1.0) for _ in range(9)]
        """,
    ),
    "prefix": (
        "JAX111",
        TOTAL + "for end in range(1, 9):\n    work(np.ones(8)[:end])\n",
        TOTAL + "for end in range(1, 9):\n    work(np.ones(8) * (np.arange(8) < end))\n",
    ),
    "growing list": (
        "JAX111",
        TOTAL + "xs = []\nfor i in range(8):\n    xs.append(i)\n    work(np.array(xs))\n",
        TOTAL + "xs = np.zeros(8)\nfor i in range(8):\n    xs[i] = i\n    work(xs)\n",
    ),
}


@pytest.mark.parametrize(("code", "bad", "good"), PAIRS.values(), ids=PAIRS)
def test_each_pass_compiles_until_the_advice_is_followed(code, bad, good):
    assert (codes(program(bad), strict=True), count_compiles(program(bad), "work")) == ([code], 8)
    assert (codes(program(good), strict=True), count_compiles(program(good), "work")) == ([], 1)


def test_a_method_that_scans_is_cured_by_a_jitted_function_outside_its_class():
    walker = """
        def walk(start, pushes):
            return lax.scan(lambda p, push: (p + push, p), start, pushes)[0]
        {}
        class Walker:
            def __init__(self):
                self.position = jnp.zeros(())

            def drift(self, pushes):
                self.position = walk(self.position, pushes)

        walker = Walker()
        for _ in range(4):
            walker.drift(jnp.ones(3))
    """
    bad, good = program(walker.format("")), program(walker.format("walk = jax.jit(walk)"))
    assert (codes(bad), count_compiles(bad, "scan")) == (["JAX106"], 4)
    assert (codes(good), count_compiles(good, "walk")) == ([], 1)


CLASSES = """
    import dataclasses
    from typing import NamedTuple

    @dataclasses.dataclass
    class Plain:
        size: float

        def scale(self): ...

    @jax.tree_util.register_dataclass
    @dataclasses.dataclass
    class Registered:
        size: float

    class Record(NamedTuple):
        value: object

    work = jax.jit(lambda value: 0)
"""


@pytest.mark.parametrize(
    ("bad", "good"),
    [
        ("'mean'", "None"),
        ("lambda: 0", "jax.tree_util.Partial(lambda: 0)"),
        ("partial(max, 1)", "jax.tree_util.Partial(max, 1)"),
        ("jax.tree_util.Partial(max, 'a')", "jax.tree_util.Partial(partial(max, 'a'))"),
        ("Plain(1.0)", "Registered(1.0)"),
        ("Plain(1.0).scale", "Plain(1.0).size"),
        ("{'name': 'first'}", "{'name': 1}"),
        ("Record('first')", "Record(1)"),
    ],
)
def test_what_jit_cannot_trace_raises(bad, good):
    bad, good = (program(CLASSES, f"work({each})") for each in (bad, good))
    assert (codes(bad), codes(good)) == (["JAX703"], [])
    with pytest.raises(TypeError):
        run(bad)
    run(good)


COUNTED = {
    "nested loops": """
        for _ in range(2):
            for _ in range(3):
                def work(x):
                    return x + 1
                jax.jit(work)(1.0)
    """,
    "an inner loop that shares each one": """
        def evaluate():
            @jax.jit
            def work(x):
                return x + 1
            return [work(1.0) for _ in range(4)]
        for _ in range(5):
            evaluate()
    """,
    "a static counter": """
        @partial(jax.jit, static_argnums=0)
        def work(step):
            return step + 1
        for step in reversed(range(7)):
            work(step)
    """,
}


@pytest.mark.parametrize("source", COUNTED.values(), ids=COUNTED)
def test_the_count_in_the_message_is_the_number_of_compiles(source):
    text = program(source)
    (finding,) = check(text, None, Settings())
    assert f"compiles {count_compiles(text, 'work')} times" in finding.message


def test_pmap_ignores_a_donated_position_that_the_function_lacks():
    text = program("out = jax.pmap(lambda a: a + 1, donate_argnums=(0, 5))(jnp.ones(1))\n")
    assert codes(text) == []
    assert run(text).out.tolist() == [2]
