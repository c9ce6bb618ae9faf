"""Programs at the edges of the safe fixes for JAX103, JAX104 and JAX107.

Each leaves its results in `out`, and real JAX runs it before and after `--fix`.
"""

import pytest
from fixing import assert_same, findings, fixed
from real_jax import program, run

COMMON = """
    import contextlib
    import math

    @partial(jax.jit, static_argnums=0)
    def apply(f, x):
        return f(x)

    @partial(jax.jit, static_argnums=1)
    def fold(x, axes):
        return x.sum(axes)

    out = []
"""
# Just inside the forms.
CLOSED = {
    "math and a def": """
        def turn(v):
            return jnp.sin(v * math.pi / 3)
        for i in range(5):
            out.append(apply(lambda v: turn(v).sum(), 1.0 * i))
    """,
    "defs that call each other": """
        def power(v, n=3):
            return v if n == 1 else v * jnp.square(v)
        def work(x):
            def cube(v):
                return power(v)
            return apply(cube, x)
        for i in range(5):
            out.append(work(1.0 * i))
    """,
    "a parameter that hides a changing global": """
        for v in range(5):
            out.append(apply(lambda v: v + 1, 2.0 * v))
    """,
    "a loop that changes everything else": """
        state = {"n": 0}
        for i in range(5):
            state["n"] += 1
            globals().update(n=i)
            out.append(apply(lambda v: lax.square(v), 1.0 * state["n"]))
    """,
    "a literal beside it": """
        @partial(jax.jit, static_argnums=(0, 2))
        def repeat(f, x, n):
            return f(x) * n
        for i in range(5):
            out.append(repeat(lambda v: -v, 1.0 * i, 3))
    """,
    "a generator": """
        def steps(x):
            for _ in range(5):
                x = apply(lambda v: v * 2, x)
                yield x
        out += steps(1.0)
    """,
}
# Just outside them: the fix, if it were applied, would change `out`.
OPEN = {
    "a global that is updated unseen": """
        gain = 1.0
        for i in range(5):
            globals().update(gain=i)
            out.append(apply(lambda v: v * gain, 1.0))
    """,
    "a list that a bound method grows": """
        gains = [1.0]
        push = gains.append
        for i in range(5):
            push(float(i))
            out.append(apply(lambda v: v * sum(gains), 1.0))
    """,
    "a global that a context manager changes": """
        gain = 1.0
        class Louder:
            def __enter__(self):
                global gain
                gain += 1
            def __exit__(self, *details):
                pass
        for i in range(5):
            with Louder():
                out.append(apply(lambda v: v * gain, 1.0))
    """,
    "a global that a generator's consumer changes": """
        rate = 1.0
        def steps(x):
            for _ in range(5):
                x = apply(lambda v: v * rate, x)
                yield x
        for x in steps(1.0):
            out.append(x)
            rate += 1.0
    """,
    "the jitted function reads a global": """
        gain = 1.0
        @partial(jax.jit, static_argnums=0)
        def amplify(f, x):
            return f(x) * gain
        for i in range(5):
            globals()["gain"] = i
            out.append(amplify(lambda v: v, 1.0))
    """,
    "an attribute of a def": """
        def turn(v):
            return v * turn.size
        for i in range(5):
            vars(turn)["size"] = i
            out.append(apply(lambda v: turn(v), 1.0))
    """,
    "a helper's mutable default": """
        def count(v, calls=[1]):
            calls += [1]
            return v * jnp.array(calls).sum()
        for i in range(5):
            out.append(apply(lambda v: count(v), 1.0))
    """,
    "a def that is replaced": """
        def turn(v):
            return v
        class Swap:
            def __bool__(self):
                global turn
                turn = jnp.negative
                return True
        for i in range(5):
            out.append(apply(lambda v: turn(v), 1.0))
            assert Swap()
    """,
    "another static argument that changes": """
        class Knob:
            size = 1.0
        @partial(jax.jit, static_argnums=(0, 2))
        def amplify(f, x, knob):
            return f(x) * knob.size
        knob = Knob()
        for i in range(5):
            vars(knob).update(size=i)
            out.append(amplify(lambda v: v, 1.0, knob))
    """,
    "static arguments that are equal, and differ": """
        @partial(jax.jit, static_argnums=(0, 2))
        def divide(f, x, zero):
            return f(x) / zero
        for zero in np.array([0.0, -0.0] * 3).tolist():
            out.append(divide(lambda v: v, 1.0, zero))
    """,
    "an array that a partial binds": """
        def weigh(weights, f, x):
            return f(x) * weights[0]
        weights = np.ones(1)
        weighed = jax.jit(partial(weigh, weights), static_argnums=0)
        double = weights.__imul__
        for i in range(5):
            _ = double(2)
            out.append(weighed(lambda v: v, 1.0))
    """,
    "a traced partial that reads a global": """
        gain = 1.0
        def amplify(v):
            return v * gain
        @partial(jax.jit, static_argnums=0)
        def compose(f, g, x):
            return f(g(x))
        inner = jax.tree_util.Partial(amplify)
        for i in range(5):
            globals().update(gain=i)
            out.append(compose(lambda v: v, inner, 1.0))
    """,
    "a module that is imported inside": """
        def draw(v):
            import random as host
            return v * host.random()
        __import__("random").seed(0)
        for i in range(5):
            out.append(apply(lambda v: draw(v), 1.0))
    """,
    "a function that is used as a key": """
        seen = {}
        for i in range(5):
            double = lambda v: v * 2
            seen[double] = apply(double, 1.0)
        out.append(len(seen))
    """,
    "a function that a walrus names": """
        seen = set()
        for i in range(5):
            apply(double := lambda v: v * 2, 1.0)
            seen.add(double)
        out.append(len(seen))
    """,
    "a def that hides a built-in": """
        for i in range(len("")):
            def abs(v):
                return v * 2
            apply(abs, 1.0)
        out.append(abs(-1))
    """,
    "a label that prints the lambda": """
        for i in range(5):
            out.append(len(f"{apply((lambda v: v * 2), 1.0) = }"))
    """,
    "a case that rebinds it": """
        for event in [("scale", 2.0), ("scale", 5.0)] * 3:
            match event:
                case ("scale", factor):
                    out.append(apply(lambda v: v * factor, 1.0))
    """,
    "a list that an importer replaces": """
        AXES = [0]
        def work():
            return fold(jnp.ones((2, 3)), AXES)
        globals()["AXES"] = 1
        out.append(work())
    """,
    "a list that a closure replaces": """
        def work():
            axes = [0]
            def choose():
                nonlocal axes
                axes = 1
            choose()
            return fold(jnp.ones((2, 3)), axes)
        out.append(work())
    """,
    "a list whose caller falls back": """
        def work():
            return fold(jnp.ones((2, 3)), [0])
        try:
            out.append(work())
        except Exception:
            out.append(0)
    """,
    "a list under a manager that swallows": """
        class Quiet:
            def __enter__(self):
                pass
            def __exit__(self, *details):
                return True
        with Quiet():
            out.append(fold(jnp.ones((2, 3)), [0]))
    """,
    "a spec under suppress by another name": """
        quietly = contextlib.suppress(Exception)
        with quietly:
            out.append(jax.jit(lambda x, n: x * n, static_argnums="n")(1.0, 2))
    """,
    "a spec that is discarded by finally": """
        def work():
            try:
                out.append(jax.jit(lambda m, n: m * n, static_argnames="m,n")(1.0, 2))
            finally:
                return
        work()
    """,
    "a spec that an importer replaces": """
        STATIC = "n"
        def work():
            return jax.jit(lambda x, n: x * n, static_argnums=STATIC)(1.0, 2)
        globals()["STATIC"] = 1
        out.append(work())
    """,
}
# They can only raise. Each holds the call to compare with.
MENDED = {
    "a local bound once": """
        def work():
            axes = [0, 1]
            return fold(jnp.ones((2, 3)), axes)
        out.append(work())
    """,
    "a script's variable": """
        axes: list[int] = [1, 0]
        out.append(fold(jnp.ones((2, 3)), axes))
    """,
    "under a manager of jax": """
        with jax.named_scope("fold"):
            out.append(fold(jnp.ones((2, 3)), [0, 1]))
    """,
    "a name on a decorator": """
        @partial(jax.jit, static_argnums=["n"])
        def count(n):
            return jnp.ones(n).sum()
        out.append(count(6))
    """,
}


def fixes(text):
    found = [each for each in findings(text) if each.code in ("JAX103", "JAX104", "JAX107")]
    return [each.fix for each in found if each.fix]


@pytest.mark.parametrize("source", CLOSED.values(), ids=CLOSED)
def test_a_closed_function_is_made_once(source):
    before = program(COMMON, source)
    assert [each.safe for each in fixes(before)] == [True]
    assert_same(run(before).out, run(fixed(before, unsafe=False)).out, exactly=True)


@pytest.mark.parametrize("source", OPEN.values(), ids=OPEN)
def test_a_working_program_is_left_alone(source):
    before = program(COMMON, source)
    assert run(before).out is not None
    assert not any(each.safe for each in fixes(before))
    assert fixed(before, unsafe=False) == before


@pytest.mark.parametrize("source", MENDED.values(), ids=MENDED)
def test_a_program_that_can_only_raise_is_mended(source):
    before = program(COMMON, source)
    with pytest.raises((TypeError, ValueError)):
        run(before)
    assert run(fixed(before, unsafe=False)).out == [6]
