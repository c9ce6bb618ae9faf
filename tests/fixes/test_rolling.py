"""The fixes for JAX201 and JAX202 stop the unrolling, and are withheld where they would do harm."""

import textwrap

import jax
import pytest
from fixing import assert_same, assert_sound, findings, fixed
from real_jax import count_equations, program, run

BODIES = {
    "key chain": "key, _ = random.split(key)",
    "sampling": "key, sub = random.split(key); x = x + random.normal(sub, x.shape)",
    "arithmetic": "x = jnp.tanh(x) + 1",
}
KEY = "random.PRNGKey(0)"
# The loop's header, and the arguments of each call.
CHAINS = {
    "a bool": ("range(n)", [f"{KEY}, True", f"{KEY}, False"]),
    "a small NumPy integer": ("range(n)", [f"{KEY}, np.uint8(3)"]),
    "a negative count": ("range(n - 3)", [f"{KEY}, 1"]),
    "no key and no passes": ("range(n)", [f"{KEY}, 2", "None, 0"]),
    "a stride in literals": ("range(1, 9, 3)", [f"{KEY}, 0"]),
    "a count that is only an index": ("range(n)", [f"{KEY}, type('N', (), INDEX)()"]),
    "the length of a static tuple": ("range(len(n))", [f"{KEY}, (1, 2)", "None, ()"]),
    "the size of an axis": ("range(x.shape[0])", [f"{KEY}, 0"]),
    "backwards": ("reversed(range(n))", [f"{KEY}, 2"]),
}
# These are outside the safe form, though the fix keeps their bits too.
DOUBTFUL_CHAINS = {
    "an unseen caller with no key": ("range(n)", ["*eval('None, 0')"]),
    "literals past 32 bits": ("range(1099511627776, 1099511627779)", [f"{KEY}, 0"]),
    "an element of a NumPy array": ("range(COUNTS[0])", [f"{KEY}, 0"]),
    "a concrete JAX integer": ("range(SAVED['step'])", [f"{KEY}, 0"]),
    "an attribute of a static argument": ("range(n.real)", [f"{KEY}, eval('np.uint8(2)')"]),
    "bounds past 32 bits": ("range(n, n + 3)", [f"{KEY}, 2**40"]),
    "a stride": ("range(9, n, -2)", [f"{KEY}, 2", f"{KEY}, 9"]),
}
GLOBALS = """
    INDEX = {"__index__": lambda self: 3}
    COUNTS = np.array([3], np.uint8)
    SAVED = eval("{'step': jnp.array(3)}")
"""
# Each is what follows the loop's header, and reads what the safe form drops.
NOT_CHAINS = {
    "the index is read": "range(3):\n    x, _ = random.split(x)\nreturn random.fold_in(x, i)",
    "the other half is read": "range(3):\n    x, half = random.split(x)\nreturn half",
    "a closure reads a half": "range(3):\n    x, half = random.split(x)\nreturn (lambda: half)()",
    "the bound has an effect": "range([2, 3].pop()):\n    x, _ = random.split(x)\nreturn x",
    "the loop has an else": "range(3):\n    x, _ = random.split(x)\nelse:\n    x += 1\nreturn x",
}
# The body of `work(x, n)`, and its arguments.
ROLLED = {
    "the index meets bfloat16": (
        "outs = []\nfor i in range(40):\n    outs.append(jnp.sin(x) * (i / 40))\nreturn outs",
        "jnp.ones(2, jnp.bfloat16), 0",
    ),
    "the index meets uint8": (
        "outs = []\nfor i, row in enumerate(jnp.abs(x)):\n    outs.append(row + i)\nreturn outs",
        "jnp.ones((40, 2), jnp.uint8), 0",
    ),
    "a total of uint8": (
        "total = 0\nfor row in jnp.asarray(x):\n    total += jnp.abs(row)\nreturn total",
        "jnp.full((40, 2), 100, jnp.uint8), 0",
    ),
    "a total of truth values": (
        "total = 0\nfor row in jnp.asarray(x):\n    total += row > 0\nreturn total",
        "jnp.ones((40, 2)), 0",
    ),
    "a reversed index as a number": (
        "for i in reversed(range(2, 40)):\n    x = jnp.sin(x) + i\nreturn x",
        "jnp.ones(2), 0",
    ),
    "a bool bound": (
        f"key = {KEY}\nfor _ in range(n):\n    key, sub = random.split(key)\n"
        "    x = x + random.normal(sub)\nreturn x",
        "jnp.ones(2), True",
    ),
}
WITHHELD = {
    "the list has another name": (
        "outs = []\nsame = outs\nfor _ in range(40):\n    x = jnp.sin(x) + len(same)\n"
        "    outs.append(x)\nreturn x",
        "jnp.ones(2), 0",
    ),
    "a helper shortens the carry": (
        "def rest(v):\n    return v[1:]\nfor _ in range(40):\n    x = jnp.sin(rest(x))\nreturn x",
        "jnp.arange(50.0), 0",
    ),
    "the carry is transposed": (
        "for _ in range(40):\n    y = jnp.sin(x).T\n    x = y * 2\nreturn x",
        "jnp.eye(2, 3), 0",
    ),
    "a tuple grows": (
        "state = (x,)\nfor _ in range(40):\n    state = state + (jnp.sin(x),)\nreturn state",
        "jnp.ones(2), 0",
    ),
    "zipped arrays of other lengths": (
        "for a, b in zip(jnp.ones(40), jnp.ones(50)):\n    x = x + jnp.sin(a * b)\nreturn x",
        "jnp.ones(2), 0",
    ),
    "an index in a comprehension meets bfloat16": (
        "return jnp.stack([jnp.sin(x) * (i / 40) for i in range(40)])",
        "jnp.ones(2, jnp.bfloat16), 0",
    ),
    "a static size is halved": (
        "for _ in range(40):\n    x = jnp.sin(x)\n    n = n // 2\nreturn jnp.ones(n + 1), x",
        "jnp.ones(2), 7",
    ),
}


def jitted(body, *calls):
    header = "@partial(jax.jit, static_argnums=1)\ndef work(x, n):\n"
    results = ", ".join(f"work({each})" for each in calls)
    return program(GLOBALS, header + textwrap.indent(body, "    "), f"result = [{results}]\n")


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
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


@pytest.mark.parametrize(("header", "calls"), CHAINS.values(), ids=CHAINS)
def test_a_key_chain_keeps_its_bits_whatever_its_bound(header, calls):
    before = jitted(f"for _ in {header}:\n    x, _ = random.split(x)\nreturn x", *calls)
    after = fixed(before, unsafe=False)
    assert "fori_loop" in after
    assert_sound(before, after, unsafe=False)
    assert_same(run(before).result, run(after).result, exactly=True)


@pytest.mark.parametrize(("header", "calls"), DOUBTFUL_CHAINS.values(), ids=DOUBTFUL_CHAINS)
def test_a_key_chain_with_another_bound_gets_an_unsafe_fix(header, calls):
    before = jitted(f"for _ in {header}:\n    x, _ = random.split(x)\nreturn x", *calls)
    assert fixed(before, unsafe=False) == before
    after = fixed(before, unsafe=True)
    assert "fori_loop" in after
    assert_same(run(before).result, run(after).result, exactly=True)


@pytest.mark.parametrize("rest", NOT_CHAINS.values(), ids=NOT_CHAINS)
def test_a_loop_that_does_more_than_advance_a_key_has_no_safe_fix(rest):
    text = jitted(f"for i in {rest}", f"{KEY}, 0")
    run(text)
    assert "JAX201" in [each.code for each in findings(text)]
    assert fixed(text, unsafe=False) == text


def test_a_key_chain_that_nothing_calls_is_safe_for_a_static_bound():
    after = fixed(jitted("for _ in range(n):\n    x, _ = random.split(x)\nreturn x"), unsafe=False)
    assert "fori_loop" in after
    assert run(after).work(None, 0) is None


def test_a_key_chain_of_a_closure_takes_a_concrete_jax_bound_from_a_caller_out_of_sight():
    before = program("""
        def skipper(count):
            @jax.jit
            def skip(key):
                for _ in range(count):
                    key, _ = random.split(key)
                return key

            return skip

        result = skipper(9)(random.PRNGKey(0)), eval("skipper(jnp.array(9))")(random.PRNGKey(0))
    """)
    after = fixed(before, unsafe=False)
    assert "fori_loop" in after
    assert_same(run(before).result, run(after).result, exactly=True)


@pytest.mark.parametrize("parts", ROLLED.values(), ids=ROLLED)
def test_a_rolled_loop_keeps_its_dtypes(parts):
    before = jitted(*parts)
    after = fixed(before, unsafe=True)
    assert after != before
    assert_sound(before, after, unsafe=True)
    results = [run(text).result for text in (before, after)]
    assert len({str(jax.tree.map(lambda each: each.dtype, result)) for result in results}) == 1
    old, new = jax.tree.map(lambda each: each.astype("float32"), results)
    assert jax.tree.all(jax.tree.map(lambda a, b: jax.numpy.allclose(a, b, rtol=0.02), old, new))


@pytest.mark.parametrize("parts", WITHHELD.values(), ids=WITHHELD)
def test_a_loop_that_rolling_would_break_has_no_fix(parts):
    text = jitted(*parts)
    run(text)
    assert [bool(each.no_fix) for each in findings(text) if each.code == "JAX202"] == [True]
