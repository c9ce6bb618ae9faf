"""A fixed program no longer compiles again, unrolls or reads the clock too early."""

from unittest import mock

import jax
import pytest
from fixing import findings, fixed
from real_jax import count_compiles, count_equations, program, run

LOOPS = {
    "key chain": "key, _ = random.split(key)",
    "sampling": "key, sub = random.split(key); x = x + random.normal(sub, x.shape)",
    "arithmetic": "x = jnp.tanh(x) + 1",
}
RECOMPILING = {
    "lambda": """
        @partial(jax.jit, static_argnums=0)
        def work(function, x):
            return function(x)

        for _ in range(5):
            work(lambda v: v + 1, 1.0)
    """,
    "jit": """
        def work(x):
            return x * x

        for _ in range(5):
            jax.jit(jax.grad(work))(1.0)
    """,
    "self": """
        class Model:
            def __init__(self, weights):
                self.weights = weights

            @partial(jax.jit, static_argnums=0)
            def work(self, x):
                return self.weights * x

        for scale in range(5):
            Model(jnp.ones(2) * scale).work(1.0)
    """,
}
MODEL = """
    class Model:
        def __init__(self):
            self.weights = jnp.ones(2)

        @partial(jax.jit, static_argnums=0)
        def first(self, x):
            return self.weights * x

        @partial(jax.jit, static_argnums=0)
        def second(self, x):
            return self.weights + x
"""


@pytest.mark.parametrize("body", LOOPS.values(), ids=LOOPS)
def test_the_program_no_longer_grows_with_the_passes(body):
    def sizes(change):
        for passes in (40, 80):
            text = program(f"""
                @jax.jit
                def work(key, x):
                    for _ in range({passes}):
                        {body}
                    return key, x
            """)
            yield count_equations(run(change(text)).work, jax.random.key(0), jax.numpy.ones(2))

    short, long = sizes(str)
    assert long > short
    rolled_short, rolled_long = sizes(lambda text: fixed(text, unsafe=True))
    assert rolled_short == rolled_long < short


@pytest.mark.parametrize("source", RECOMPILING.values(), ids=RECOMPILING)
def test_it_compiles_once(source):
    text = program(source)
    assert count_compiles(text, "work") == 5
    assert count_compiles(fixed(text, unsafe=True), "work") == 1


@pytest.mark.parametrize(
    "timed", ["work(x)", "y = work(x)", "for _ in range(3):\n    work(x)", "a, b = work(x), 1"]
)
def test_the_last_result_is_waited_for_once_before_the_clock_is_read(timed):
    def events(text):
        seen = []
        clock = mock.Mock(perf_counter=lambda: seen.append("clock") or 0.0)
        with mock.patch("jax.block_until_ready", lambda y: seen.append(y.tolist()) or y):
            run(text.replace("import time\n", ""), time=clock)
        return seen

    setup = "work = jax.jit(lambda v: v + 1)\nx = jnp.ones(1)\nstart = time.perf_counter()"
    text = program(setup, timed, "elapsed = time.perf_counter() - start\n")
    assert events(text) == ["clock", "clock"]
    assert events(fixed(text, unsafe=False)) == ["clock", [2.0], "clock"]


@pytest.mark.parametrize(
    ("neighbour", "is_fixed"),
    [
        ("from model import Model\nclass Larger(Model): ...\n", False),
        ("import model\nclass Model(model.Model): ...\n", False),
        ("class Model: ...\n", True),
        ("import model\n", True),
    ],
)
def test_a_class_that_other_files_use_is_not_registered(tmp_path, neighbour, is_fixed):
    text, path = program(MODEL), tmp_path / "model.py"
    path.write_text(text)
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts" / "train.py").write_text(neighbour)
    assert [bool(each.fix) for each in findings(text, path)] == [is_fixed] * 2


def test_a_silenced_method_is_not_changed_by_the_fix_for_another():
    text = program(MODEL).replace("static_argnums=0)", "static_argnums=0)  # noqa: JAX101", 1)
    assert [each.fix for each in findings(text)] == [None, None]
