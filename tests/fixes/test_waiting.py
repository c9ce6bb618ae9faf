"""The fix for JAX301 waits for the work, and leaves every program as it ran."""

import contextlib
from unittest import mock

import jax
import nbformat
import pytest
from fixing import assert_same, assert_sound, findings, fixed
from real_jax import program, run
from real_notebooks import run_in_ipython

from flake8_jax.cli.main import main

SETUP = """
    work = jax.jit(lambda v: v + 1)
    measures = jax.jit(lambda v: {"loss": v.sum()})
    donating = jax.jit(lambda v: (v + 1, v.sum()), donate_argnums=0)
    x, passes, none = jnp.ones(1), len("..."), len("")

    class Model:
        def __init__(self):
            self.weights = jnp.ones(1)

        def step(self):
            self.weights = work(self.weights)

    def tag(found, key):
        found[key] = "seen"

    model = Model()
"""
# Each is the code before the clock starts, the timed code, and what must stay the same.
AWKWARD = {
    "a key is added": ("", "for i in range(3):\n    m = measures(x)\n    m[i] = 0", "m['loss']"),
    "a key is added by another name": (
        "",
        "for i in range(3):\n    m = measures(x)\n    same = m\n    same[i] = 0",
        "m['loss']",
    ),
    "a key is added by a helper": (
        "",
        "for i in range(3):\n    m = measures(x)\n    tag(m, i)",
        "m['loss']",
    ),
    "collected results are donated": (
        "kept = []",
        "for _ in range(3):\n    kept.append(donating(x))\n    x = kept[-1][0]",
        "[each[1] for each in kept]",
    ),
    "a collected result gains a key": (
        "kept = []",
        "for i in range(3):\n    kept.append(measures(x))\n    kept[-1][i] = 0",
        "len(kept)",
    ),
    "a comprehension donates its results": (
        "",
        "kept = [x := donating(x)[0] for _ in range(3)]",
        "x",
    ),
    "no pass replaces a deleted array": (
        "y = x + 1\ny.delete()",
        "for _ in range(none):\n    y = work(x)",
        "x",
    ),
    "the result is unbound": ("", "for _ in range(3):\n    y = work(x)\n    del y", "x"),
    "no pass replaces mixed keys": (
        "y = {0: 1}\ny['a'] = 2",
        "for _ in range(none):\n    y = work(x)",
        "len(y)",
    ),
    "no pass binds the result": ("", "for _ in range(none):\n    y = work(x)", "x"),
    "a generator is summed": ("", "kept = list(work(x) for _ in range(3))", "kept"),
    "a key is added through a global": (
        "def mark():\n    m[0] = 0",
        "for _ in range(3):\n    m = measures(x)\n    mark()",
        "m['loss']",
    ),
    "two names share the result": (
        "",
        "for _ in range(3):\n    m = same = measures(x)\n    same[0] = 0",
        "m['loss']",
    ),
    "a pass is skipped": (
        "",
        "for _ in range(3):\n    if passes:\n        continue\n    y = work(x)",
        "x",
    ),
    "an inner loop is empty": (
        "",
        "for _ in range(3):\n    for _ in range(none):\n        y = work(x)",
        "x",
    ),
    "a branch is never taken": (
        "",
        "for _ in range(3):\n    if none:\n        y = work(x)",
        "x",
    ),
    "the state is donated on each pass": ("", "for _ in range(3):\n    x, _ = donating(x)", "x"),
    "a helper returns a tuple of arrays": (
        "def pair():\n    y = work(x)\n    return y, -y",
        "y = pair()",
        "y",
    ),
    "a helper returns what jit did": ("def score():\n    return measures(x)", "m = score()", "m"),
    "a dropped result needs no new name": ("", "for _ in range(none):\n    work(x)", "len(dir())"),
}
# Each is outside the safe form, and the last item says whether waiting would really raise.
DOUBTFUL = {
    "keys of an enum": (
        "import enum\nPart = enum.Enum('Part', 'A B')\n"
        "def score():\n    return {Part.A: work(x), Part.B: work(x)}",
        "m = score()",
        True,
    ),
    "a helper adds a key": (
        "def score(key):\n    m = measures(x)\n    tag(m, key)\n    return m",
        "m = score(none)",
        True,
    ),
    "a helper hands back a donated input": (
        "old = x + 1\ndonating(old)[0].block_until_ready()\n"
        "def both(given):\n    return given, work(x)",
        "pair = both(old)",
        True,
    ),
    "a helper's loop is empty": (
        "def train(state):\n    for _ in range(none):\n        state = work(state)\n"
        "    return state",
        "y = train(eval('{0: 1, None: 2}'))",
        True,
    ),
    "a training loop is empty": (
        "state = eval('{0: 1, None: 2}')",
        "for _ in range(none):\n    state = work(state)",
        True,
    ),
    "no pass replaces a donated input": (
        "y = jax.block_until_ready(donating(x))",
        "for _ in range(none):\n    x = work(x)",
        True,
    ),
    "a method keeps the result": ("", "for _ in range(passes):\n    model.step()", False),
}


def timed(before, code, result="x"):
    clock = "time.perf_counter()"
    lines = [before, f"start = {clock}", code, f"elapsed = {clock} - start", f"result = {result}"]
    return program(SETUP, "\n".join(lines) + "\n")


@pytest.mark.parametrize("parts", AWKWARD.values(), ids=AWKWARD)
def test_an_awkward_program_is_fixed_and_runs_as_before(parts):
    before = timed(*parts)
    after = fixed(before, unsafe=False)
    assert after != before
    assert_sound(before, after, unsafe=False)
    assert_same(run(before).result, run(after).result, exactly=True)


@pytest.mark.parametrize(("setup", "code", "raises"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_a_value_outside_the_safe_form_gets_an_unsafe_fix(setup, code, raises):
    before = timed(setup, code, "0")
    run(before)
    assert fixed(before, unsafe=False) == before
    after = fixed(before, unsafe=True)
    assert after != before
    with pytest.raises((ValueError, RuntimeError)) if raises else contextlib.nullcontext():
        run(after)


@pytest.mark.parametrize(
    ("top", "inside", "is_safe"),
    [
        ("import jax.numpy as jnp", "pass", True),
        ("", "import jax.numpy as jnp", True),
        ("", "if len('.'): import jax.numpy as jnp", False),
        ("if len('.'): import jax.numpy as jnp", "pass", False),
        ("", "from arrays import jnp", False),
    ],
)
def test_the_fix_is_safe_only_where_jax_is_imported_already(top, inside, is_safe, write, tmp_path):
    write("pyproject.toml", "")
    write("arrays.py", "import jax.numpy as jnp\n")
    text = (
        f"import time\n{top}\ndef main():\n    {inside}\n    x = jnp.ones(3)\n"
        "    start = time.time()\n    y = jnp.dot(x, x)\n    return y, time.time() - start\n"
    )
    write("main.py", text)
    (fix,) = [each.fix for each in findings(text, tmp_path / "main.py") if each.code == "JAX301"]
    assert fix.safe is is_safe
    if is_safe:
        assert run(fixed(text, unsafe=False)).main()[0] == 3


@pytest.mark.parametrize(
    "code",
    [
        "work(x)",
        "y = work(x)",
        "for _ in range(3):\n    y = work(x)",
        "a, b = work(x), 1",
        "kept = [work(x) for _ in range(1)]",
    ],
)
def test_the_last_result_is_waited_for_once_before_the_clock_is_read(code):
    def events(text):
        seen = []
        clock = mock.Mock(perf_counter=lambda: seen.append("clock") or 0.0)

        def wait(result):
            seen.extend(each.tolist() for each in jax.tree.leaves(result))
            return result

        with mock.patch("jax.block_until_ready", wait):
            run(text.replace("import time\n", ""), time=clock)
        return seen

    assert events(timed("", code)) == ["clock", "clock"]
    assert events(fixed(timed("", code), unsafe=False)) == ["clock", [2.0], "clock"]


@pytest.mark.parametrize(
    "helper",
    [
        "def helper(x, extra):\n    return work(x), extra",
        "def helper(x, extra):\n    return {name: work(x) for name in (0, 'a')}",
        "def helper(x, extra):\n    old = x + 0\n    return old, donating(old)",
    ],
)
def test_a_result_that_is_not_shown_to_be_harmless_gets_an_unsafe_fix(helper):
    before = timed(f"{helper}\nextra = eval('{{0: 1, None: 2}}')", "helper(x, extra)")
    (fix,) = [each.fix for each in findings(before) if each.code == "JAX301"]
    assert not fix.safe
    run(before)
    with pytest.raises((ValueError, RuntimeError)):
        run(fixed(before, unsafe=True))


@pytest.mark.parametrize("function", ["work", "jax.vmap(work)"])
def test_the_benchmark_fixture_gets_the_same_arguments_and_result(function):
    test = f"def test_speed(benchmark):\n    return benchmark({function}, x)\n"
    before = program(SETUP, test)
    after = fixed(before, unsafe=False)
    assert "JAX301" not in [each.code for each in findings(after)]
    results = [run(text).test_speed(lambda f, *given: f(*given)) for text in (before, after)]
    assert_same(*results, exactly=True)


@pytest.mark.parametrize("magic", ["%%timeit -n1 -r1 -q", "%%time"])
@pytest.mark.parametrize("code", ["for i in range(n):\n    y = jnp.dot(x, x)", "y = jnp.dot(x, x)"])
def test_a_timed_cell_still_runs_and_shows_nothing_new(tmp_path, monkeypatch, magic, code):
    monkeypatch.chdir(tmp_path)
    first = "import jax\nimport jax.numpy as jnp\nx = jnp.ones(2)\ny = x; n = 0"
    cells = [nbformat.v4.new_code_cell(each) for each in (first, f"{magic}\n{code}")]
    path = tmp_path / "timed.ipynb"
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    assert main(["check", "--isolated", "--fix", str(path)]) == 0
    sources = [cell.source for cell in nbformat.read(path, 4).cells]
    assert "block_until_ready" in sources[1]
    assert run_in_ipython(sources) == ["None"] * 2


def test_a_loop_with_no_passes_hides_no_builtin():
    before = timed("", "for _ in range(none):\n    sum = work(x)", "sum([1, 2])")
    after = fixed(before, unsafe=False)
    assert after != before
    assert run(after).result == 3


def test_a_loop_with_no_passes_leaves_its_variable_unbound():
    before = timed("", "for _ in range(none):\n    y = work(x)", "y")
    after = fixed(before, unsafe=False)
    assert after != before
    with pytest.raises(NameError):
        run(after)


@pytest.mark.parametrize(
    "code",
    [
        "class Case:\n    def go():\n        return work(x)\n    t = timeit.timeit(go, number=2)",
        "timeit.timeit('work(x)', setup='jax = True', globals=globals(), number=2)",
    ],
)
def test_no_wait_where_the_timer_would_not_see_a_name(code):
    text = program("import timeit\n", SETUP, f"{code}\n")
    assert [bool(each.no_fix) for each in findings(text) if each.code == "JAX301"] == [True]
