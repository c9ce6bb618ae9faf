"""JAX109: a compiled function goes on using the value that it first read."""

import pytest
from real_jax import codes, program, run

from flake8_jax.engine import check
from flake8_jax.settings import Settings

# The first value, how it is read, and how it is changed from 1 to 2.
CAPTURES = {
    "global": ("gain = 1.0", "gain", "gain = 2.0"),
    "key": ("options = {'gain': 1.0}", "options['gain']", "options['gain'] = 2.0"),
    "item": ("gains = np.ones(2)", "gains[0]", "gains[0] += 1"),
    "function": ("def gain(): return 1.0", "gain()", "def gain(): return 2.0"),
    "attribute": (
        "class Knob: ...\nknob = Knob()\nknob.gain = 1.0",
        "knob.gain",
        "knob.gain = 2.0",
    ),
    "alias": ("options = {'gain': 1.0}", "options['gain']", "same = options\nsame['gain'] = 2.0"),
    "variable": (
        "from flax import nnx\ngain = nnx.Variable(jnp.ones(()))",
        "gain[...]",
        "gain[...] = 2 * jnp.ones(())",
    ),
    "class attribute": ("class Knob:\n    gain = 1.0", "Knob.gain", "Knob.gain = 2.0"),
}


@pytest.mark.parametrize(("start", "read", "change"), CAPTURES.values(), ids=CAPTURES)
def test_the_change_is_ignored_unless_the_value_is_an_argument(start, read, change):
    def version(function, call):
        return program(start, f"f = jax.jit({function})", call, change, f"result = {call}")

    bad = version(f"lambda x: {read} * x", "f(1.0)")
    good = version("lambda value, x: value * x", f"f({read}, 1.0)")
    assert (run(bad).result, run(good).result) == (1.0, 2.0)
    assert (codes(bad), codes(good)) == (["JAX109"], [])


def test_compiled_code_sees_a_change_to_a_ref():
    start = "gain = jax.new_ref(jnp.ones(()))\nf = jax.jit(lambda x: gain[...] * x)\nf(1.0)"
    text = program(start, "gain[...] = 2.0\nresult = f(1.0)")
    assert (run(text).result, codes(text)) == (2.0, [])


@pytest.mark.parametrize(
    ("again", "result"),
    [
        ("f = jax.jit(scale)", 1.0),
        ("def scale(x): return gain * x\nf = jax.jit(scale)", 2.0),
        ("jax.clear_caches()", 2.0),
        ("f.clear_cache()", 2.0),
        ("x = jnp.ones(3)", 2.0),
    ],
)
def test_only_a_new_program_sees_the_change(again, result):
    start = "gain, x = 1.0, jnp.ones(2)\ndef scale(x): return gain * x\nf = jax.jit(scale)\nf(x)"
    text = program(start, "gain = 2.0", again, "result = f(x)[0]")
    assert run(text).result == result
    assert codes(text) == ["JAX109"] * (result == 1.0)


@pytest.mark.parametrize(("is_compared", "result"), [(False, 1.0), (True, 2.0)])
def test_static_arguments_that_compare_equal_share_a_program(is_compared, result):
    text = program(f"""
        import dataclasses

        @dataclasses.dataclass(frozen=True)
        class Spring:
            stiffness: float = dataclasses.field({"" if is_compared else "compare=False"})

        force = jax.jit(lambda spring, x: spring.stiffness * x, static_argnums=0)
        force(Spring(1.0), 1.0)
        result = force(Spring(2.0), 1.0)
    """)
    assert run(text).result == result
    assert codes(text) == ["JAX109"] * (not is_compared)


@pytest.mark.parametrize(
    ("change", "is_reported"),
    [
        ("kernels.GAIN = 2.0", True),
        ("kernels.set_gain(2.0)", True),
        ("OPTIONS['floor'] = 2.0", True),
        ("GAIN = 2.0", False),  # only this file's name for it
    ],
)
def test_a_change_to_another_module_is_reported_where_it_is_made(tmp_path, change, is_reported):
    (tmp_path / "kernels.py").write_text(
        program("""
            GAIN, OPTIONS = 1.0, {"floor": 0.0}

            def set_gain(gain):
                global GAIN
                GAIN = gain

            @jax.jit
            def scale(x):
                return GAIN * x + OPTIONS["floor"]
        """)
    )
    imports = "import kernels\nfrom kernels import GAIN, OPTIONS, scale\n"
    found = check(f"{imports}scale(1)\n{change}\nscale(1)\n", tmp_path / "main.py", Settings())
    assert [(each.range.start.line, each.code) for each in found] == [(4, "JAX109")] * is_reported
