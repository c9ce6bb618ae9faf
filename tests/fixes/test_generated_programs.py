"""Generated loops and timing blocks: the fixed program compiles, settles and computes the same.

Set FIX_EXAMPLES for a longer run.
"""

import os
import textwrap

from fixing import assert_same, assert_sound, findings, fixed
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st
from real_jax import program, run

EXAMPLES = int(os.environ.get("FIX_EXAMPLES", "20"))
seeded = settings(
    max_examples=EXAMPLES,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

SPLITS = ["key, sub = random.split(key)", "sub, key = random.split(key, 2)"]
ROLLABLE = [
    "x = x + random.normal(sub, x.shape)",
    "x = jnp.tanh(x) * 0.9  # a comment",
    "x = (x\n  - y)",
    "y = y * 0.5 + x; x = -x",
    "x = x + table[i]",
    "x = x.at[i % 3].add(i / 2)",
    "x = jnp.where(i > 1, x, y)",
    "total += x.sum()",
    "total = total + x * y",
    "kept.append(x * 2)",
    "step = x * 0.1\ny = y - step",
    "if x.ndim:\n    y = y + 1",
    "for j in range(2):\n    x = x + j * y",
    "x, y = y, x",
]
AWKWARD = [
    "if i == 1:\n    break",
    "if i == 0:\n    continue",
    "x = x * [1, 2, 3, 4][i]",
    "x = x + table[:i].sum()",
    "count += 1",
    "last = x",
    "y = y + len(kept)",
]
HEADERS = [
    "i in range({n})",
    "i in range(1, {n})",
    "i, row in enumerate(table)",
    "i in (range({n}))",
]
RESULTS = ["x", "x, y, total", "x, kept", "random.key_data(key), count", "x, last", "y, i"]

TIMED = [
    "work(x)",
    "y = work(x)",
    "y = work(y)",
    "y, z = pair(x)",
    "_ = work(x)",
    "y = work(\n    x\n)  # a comment",
    "y = work(x); z = y",
    "y += work(x)",
    "box['y'] = work(x)",
    "kept.append(work(x))",
    "y = donating(y + 0)",
    "z = [work(v) for v in (x, y)]",
    "y = -work(x)[::-1].copy()",
]
AROUND = [
    "for _ in range({n}):",
    "for _ in range(passes):",
    "for _ in [0] * passes:",
    "if passes:",
    "while next(ticks, 0):",
]


def indented(lines):
    return textwrap.indent("\n".join(lines), "    ")


def with_indentation(text, indent):
    return text.replace("    ", indent)


indents = st.sampled_from(["    ", "  ", "\t"])


@st.composite
def loops(draw):
    body = [draw(st.sampled_from(SPLITS))]
    body += draw(st.lists(st.sampled_from(ROLLABLE * 4 + AWKWARD), max_size=4))
    header = draw(st.sampled_from(HEADERS)).format(n=draw(st.integers(0, 4)))
    result = draw(st.sampled_from(RESULTS))
    lines = [
        "total, count = 0.0, 0",
        "last, i = x, 0" if result in RESULTS[-2:] else "pass",
        "kept = []",
        f"for {header}:",
        indented(body),
        f"return {result}",
    ]
    call = "result = work(random.key(0), jnp.ones(3), jnp.arange(3.0), jnp.eye(4, 3))\n"
    text = program("@jax.jit\ndef work(key, x, y, table):\n" + indented(lines), call)
    return with_indentation(text, draw(indents))


@st.composite
def timing_blocks(draw):
    timed = draw(st.lists(st.sampled_from(TIMED), min_size=1, max_size=2))
    for header in draw(st.lists(st.sampled_from(AROUND), max_size=2)):
        timed = [header.format(n=draw(st.integers(0, 2))), indented(timed)]
    lines = [
        "x, y, z = jnp.arange(3.0), jnp.ones(3), None",
        "box = {}",
        "kept = []",
        "ticks = iter([1] * passes)",
        "start = time.perf_counter()",
        *timed,
        "elapsed = time.perf_counter() - start",
    ]
    passes = draw(st.integers(0, 2))
    if draw(st.booleans()):
        lines = ["def measure(passes):", indented([*lines, "return y, z, box, kept"])]
        lines.append(f"result = measure(len({'.' * passes!r}))")
    else:
        lines = [f"passes = len({'.' * passes!r})", *lines, "result = y, z, box, kept"]
    setup = """
        work = jax.jit(jnp.cumsum)
        pair = jax.jit(lambda v: (v + 1, v - 1))
        donating = jax.jit(lambda v: v * 2, donate_argnums=0)
    """
    return with_indentation(program(setup, "\n".join(lines) + "\n"), draw(indents))


def check_fixing(before, *, unsafe):
    """Whether anything was fixed."""
    after = fixed(before, unsafe=unsafe)
    event("fixed" if after != before else "left alone")
    if after != before:
        assert_sound(before, after, unsafe=unsafe)
        are_safe = all(each.fix.safe for each in findings(before) if each.fix)
        assert_same(run(before).result, run(after).result, exactly=are_safe)
    return after != before


def check_many(programs, *, unsafe):
    outcomes = []

    @seeded
    @given(programs)
    def check_one(text):
        outcomes.append(check_fixing(text, unsafe=unsafe))

    check_one()
    assert sum(outcomes) >= len(outcomes) / 4, "too few were fixed to show anything"


def test_loops():
    check_many(loops(), unsafe=True)


def test_timing_blocks():
    check_many(timing_blocks(), unsafe=False)
