"""JAX501 to JAX507: tracers, immutable arrays and donated buffers on real JAX."""

import jax
import pytest
from fixing import fixed
from real_jax import codes, program, run

from flake8_jax.engine import check
from flake8_jax.settings import Settings


def jitted(expression):
    return program(f"""
        @jax.jit
        def f(x):
            return {expression}

        result = f(jnp.array([-1.0, 2.0]))
    """)


@pytest.mark.parametrize(
    ("wrong", "right", "value"),
    [
        ("x[1] if x[1] > 0 else 0.0", "jnp.where(x[1] > 0, x[1], 0.0)", 2.0),
        ("x[0] < 0 and x[1] > 0", "(x[0] < 0) & (x[1] > 0)", True),
        ("not jnp.all(x > 0)", "~jnp.all(x > 0)", True),
    ],
)
def test_a_branch_on_a_tracer_raises(wrong, right, value):
    with pytest.raises(jax.errors.TracerBoolConversionError):
        run(jitted(wrong))
    assert run(jitted(right)).result == value
    assert (codes(jitted(wrong)), codes(jitted(right))) == (["JAX501"], [])


def test_the_message_blames_vmap_and_not_the_grad_around_it():
    text = program("""
        def loss(w):
            return jax.vmap(lambda x: w if x > 0 else -w)(jnp.ones(2)).sum()

        jax.grad(loss)(3.0)
    """)
    with pytest.raises(jax.errors.TracerBoolConversionError):
        run(text)
    (finding,) = check(text, None, Settings())
    assert "traced under vmap" in finding.message


def test_grad_without_jit_allows_a_branch():
    text = program("""
        def f(x):
            return x * x if x > 0 else -x

        result = jax.grad(f)(3.0)
    """)
    assert run(text).result == 6.0
    assert codes(text) == []


@pytest.mark.parametrize(
    ("wrong", "error", "right", "value"),
    [
        ("float(jnp.sum(x))", "ConcretizationTypeError", "jnp.sum(x)", 1.0),
        ("np.abs(x)[0]", "TracerArrayConversionError", "jnp.abs(x)[0]", 1.0),
        ("x[x > 0].sum()", "NonConcreteBooleanIndexError", "jnp.where(x > 0, x, 0).sum()", 2.0),
        (
            "[5, 7][jnp.argmax(x)]",
            "TracerIntegerConversionError",
            "jnp.array([5, 7])[jnp.argmax(x)]",
            7,
        ),
        ("jnp.nonzero(x)[0][1]", "ConcretizationTypeError", "jnp.nonzero(x, size=2)[0][1]", 1),
    ],
)
def test_concretizing_a_tracer_raises(wrong, error, right, value):
    with pytest.raises(getattr(jax.errors, error)):
        run(jitted(wrong))
    assert run(jitted(right)).result == value
    assert (codes(jitted(wrong)), codes(jitted(right))) == (["JAX502"], [])


UPDATED = program("x = jnp.zeros(2)", "x = x.at[0].set(1.0)")


def test_item_assignment_raises():
    bad = program("x = jnp.zeros(2)", "x[0] = 1.0")
    with pytest.raises(TypeError, match="immutable"):
        run(bad)
    assert run(UPDATED).x.tolist() == [1.0, 0.0]
    assert (codes(bad), codes(UPDATED)) == (["JAX503"], [])


def test_a_discarded_update_changes_nothing():
    bad = program("x = jnp.zeros(2)", "x.at[0].set(1.0)")
    assert run(bad).x.tolist() == [0.0, 0.0]
    assert run(UPDATED).x.tolist() == [1.0, 0.0]
    assert (codes(bad), codes(UPDATED)) == (["JAX504"], [])


def test_host_randomness_is_drawn_once():
    text = """
        @jax.jit
        def draw(key):
            return {}

        draws = [float(draw(key)) for key in random.split(random.key(0), 3)]
    """
    bad = program(text.format("np.random.normal()"))
    good = program(text.format("random.normal(key)"))
    assert len(set(run(bad).draws)) == 1
    assert len(set(run(good).draws)) == 3
    assert (codes(bad), codes(good)) == (["JAX505"], [])


def test_print_shows_a_tracer_once(capsys):
    text = """
        @jax.jit
        def show(x):
            {}

        show(1.5)
        show(2.5)
        jax.effects_barrier()
    """
    bad = program(text.format("print(jnp.abs(x))"))
    good = program(text.format("jax.debug.print('{}', jnp.abs(x))"))
    run(bad)
    (line,) = capsys.readouterr().out.splitlines()
    assert "1.5" not in line
    run(good)
    assert capsys.readouterr().out.split() == ["1.5", "2.5"]
    assert (codes(bad), codes(good)) == (["JAX505"], [])


def test_a_leaked_tracer_raises_when_it_is_used():
    bad = program("""
        losses = []

        @jax.jit
        def step(x):
            losses.append(jnp.square(x))

        step(3.0)
    """)
    good = program("""
        losses = []

        @jax.jit
        def step(x):
            return jnp.square(x)

        losses.append(step(3.0))
    """)
    (leaked,) = run(bad).losses
    with pytest.raises(jax.errors.UnexpectedTracerError):
        jax.numpy.sin(leaked)
    assert run(good).losses == [9.0]
    assert (codes(bad), codes(good)) == (["JAX506"], [])


def test_reading_a_donated_buffer_raises():
    start = """
        double = jax.jit(lambda v: v * 2, donate_argnums=0)
        x = jnp.ones(3)
    """
    bad = program(start, "y = double(x)", "before = x.sum()")
    good = program(start, "before = x.sum()", "y = double(x)")
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        run(bad)
    assert run(good).before == 3.0
    assert (codes(bad), codes(good)) == (["JAX507"], [])


def test_donating_a_buffer_that_is_given_twice_raises():
    start = """
        mix = jax.jit(lambda mean, new: (mean + new) / 2, donate_argnums=0)
        x = jnp.ones(3)
    """
    bad, good = (program(start, f"mean = {m}", "mean = mix(mean, x)") for m in ("x", "jnp.copy(x)"))
    with pytest.raises((RuntimeError, ValueError), match="donate"):
        run(bad)
    assert run(good).mean.sum() == 3.0
    assert (codes(bad), codes(good)) == (["JAX507"], [])


def test_next_runs_once():
    text = program("""
        batches = iter([1.0, 2.0])
        @jax.jit
        def step(x):
            return x + next(batches)
        results = [step(0.0), step(0.0)]
    """)
    assert codes(text) == ["JAX505"]
    assert run(text).results == [1.0, 1.0]


def test_an_f_string_in_debug_print_shows_a_tracer(capsys):
    text = program("""
        jax.jit(lambda x: jax.debug.print(f"x is {x}"))(2.0)
        jax.effects_barrier()
    """)
    assert codes(text) == ["JAX505"]
    run(text)
    assert "x is 2.0" not in capsys.readouterr().out
    run(fixed(text, unsafe=True))
    assert capsys.readouterr().out == "x is 2.0\n"


@pytest.mark.parametrize(("call", "value"), [("math.sqrt(x)", 2.0), ("min(x, 3.0)", 3.0)])
def test_the_twin_in_jax_numpy_takes_a_tracer(call, value):
    text = program(f"import math\nresult = jax.jit(lambda x: {call})(4.0)\n")
    with pytest.raises(jax.errors.ConcretizationTypeError):
        run(text)
    assert run(fixed(text, unsafe=True)).result == value
