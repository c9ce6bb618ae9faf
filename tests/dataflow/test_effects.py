"""What a loop reads, writes and does, and what varies in it."""

import pytest
from graphs import Program, shown

from flake8_jax.dataflow import calls, effects, variation
from flake8_jax.dataflow.effects import Effect

HELPERS = """
def bump(c): c.n += 1
def fresh():
    d = {}
    d['k'] = 1
    return d
def count():
    global N
    N = N + 1
def rate(c): return c.lr * SCALE
"""


def loop_of(body):
    program = Program(f"{HELPERS}def f(s, xs):\n for x in xs:\n  {body}")
    return program, program.loop()


def place(owner, key):
    return f"{shown(owner)}.{getattr(key, 'name', key)}" if owner else key.name


def test_writes_are_about_the_callers_objects():
    _, loop = loop_of("bump(s.stats); fresh(); count(); s.log[x] = 1")
    found = [place(write.owner, write.key) for write in effects.writes(loop.steps)]
    assert found == ["x", "s.stats.n", "N", "CARRY(s.log).ANY"]


def test_reads_are_about_the_callers_objects():
    program, _ = loop_of("rate(s.config)")
    found = effects.reads_in_callees(program.call("rate(s.config)"))
    assert [place(each.owner, each.key) for each in found] == ["s.config.lr", "SCALE"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("jnp.sin(rate(s))", Effect.NONE),
        ("print(time.time())", Effect.SHOWS | Effect.HOST_STATE),
        ("(lambda: s.plugin())()", Effect.UNSEEN),
        ("jax.jit(lambda p: p, donate_argnums=0)(x)", Effect.DONATES),
    ],
)
def test_kinds(body, expected):
    assert effects.kinds(loop_of(body)[1].steps) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("reveal(rate(s) * 2)", "SAME"),
        ("s = s; reveal(s)", "SAME"),
        ("reveal(lambda: s)", "SAME"),
        ("reveal(lambda: x)", "VARIES"),
        ("reveal(x + 1)", "VARIES"),
        ("reveal(1 if x else 2)", "VARIES"),
        ("reveal(s.n); bump(s)", "VARIES"),
        ("reveal(s.lr); bump(s)", "SAME"),
        ("reveal(N); count()", "VARIES"),
        ("reveal(time.time())", "VARIES"),
        ("reveal(plugin(s))", "UNKNOWN"),
        ("s.n = x; reveal(lambda: s.n)", "UNKNOWN"),
        ("reveal(jnp.stack(s)); s[0] = x", "UNKNOWN"),
        pytest.param("a = s\n" + "  a = a + 1\n" * 900 + "  reveal(a)", "SAME", id="long chain"),
    ],
)
def test_variance(body, expected):
    program, loop = loop_of(body)
    assert variation.variance(program.revealed()[0], loop).name == expected


@pytest.mark.parametrize("order", [list, reversed])
def test_variance_does_not_depend_on_the_order_of_questions(order):
    program, loop = loop_of("c = x\n  for _ in r:\n   d = c * 2\n   reveal(c, d)\n   c = d")
    found = [variation.variance(node, loop).name for node in order(program.revealed())]
    assert found == ["VARIES", "VARIES"]


@pytest.mark.parametrize(("change", "expected"), [("n = n + 1", "VARIES"), ("pass", "SAME")])
def test_a_mapped_function_sees_what_its_earlier_passes_assigned(change, expected):
    program = Program(f"""
        def f(tree, n):
            def each(leaf):
                nonlocal n
                reveal(n)
                {change}
            jax.tree.map(each, tree)
    """)
    call = program.call("jax.tree.map(each, tree)")
    assert variation.variance(calls.inline(program.revealed()[0], call), call).name == expected


@pytest.mark.parametrize(
    "loop", ["lax.scan(each, 0, xs)", "jax.tree.map_with_path(each, xs)", "map(each, xs, xs)"]
)
def test_what_a_library_loop_hands_its_body_varies(loop):
    program = Program(f"def each(i, x):\n reveal(i)\n return i + 1, x\ndef f(xs): {loop}")
    call = program.call(loop)
    assert variation.variance(calls.inline(program.revealed()[0], call), call).name == "VARIES"
