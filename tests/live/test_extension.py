"""`%load_ext flake8_jax`, in IPython's own shell and in a Jupyter kernel."""

import re

import pytest
from frontend_samples import CALLER, LIBRARY, recipe
from real_notebooks import ipython, kernel

from flake8_jax.live.history import History

SETUP = "import jax\nimport jax.numpy as jnp\nx = jnp.ones(3)\nkey = jax.random.key(0)"
DRAW, REUSE = "a = jax.random.normal(key)", "b = a + jax.random.uniform(key)\nprint(b)"
TIMED = "%time y = jnp.sin(x)"
BRANCH = "def f(v):\n    return v if v.sum() > 0 else -v"
LOSS = "def loss(v):\n    return v.sum()"
STEP = "@jax.jit\ndef step(v):\n    return lr * loss(v)"
CALL = "print(step(x))"


def findings(text):
    return re.findall(r"^cell (\d+:\d+:\d+: JAX\d+)", text, re.MULTILINE)


@pytest.fixture
def shell():
    with ipython() as shell:
        yield shell


@pytest.fixture
def run(shell, capsys):
    """The findings under the last of some cells. Loading is cell 1, and the setup cell 2."""

    def run(*cells, cell_id=None):
        for cell in cells:
            capsys.readouterr()
            shell.run_cell(cell, store_history=True, cell_id=cell_id)
        shown = capsys.readouterr().err
        assert "Please report" not in shown
        return findings(shown)

    run("%load_ext flake8_jax", SETUP)
    return run


def test_in_a_jupyter_kernel():
    with kernel() as run:
        run(SETUP, "setup")
        assert run(recipe("notebooks.md", "python", "%load_ext"), "load") == ""
        run(DRAW, "draw")
        assert findings(run(DRAW.replace("a =", "c ="), "draw")) == []
        shown = run("a = 1\nprint('ran', c + jax.random.uniform(key))", "reuse")
        assert [place[:4] + place[-6:] for place in findings(shown)] == ["5:2:JAX401"]
        assert "ran" in shown
        assert run("import asyncio\nawait asyncio.sleep(0)\n1 / 0") == "ZeroDivisionError"
        assert findings(run(f"%%capture\n{TIMED}"))[0] == "7:2:1: JAX301"
        assert run("1 + 1") == "2"
        run("%unload_ext flake8_jax")
        assert findings(run("%time z = jnp.cos(x)")) == []


def test_an_edited_cell_under_a_jitted_function_in_a_jupyter_kernel(write):
    with kernel() as run:

        def call():
            """The codes that are shown, and what JAX computes."""
            shown = run(CALL, "call")
            return [place[-6:] for place in findings(shown)], shown.splitlines()[-1]

        run(f"%load_ext flake8_jax\n{SETUP}", "setup")
        for source, cell_id in [("lr = 1", "lr"), (LOSS, "loss"), (STEP, "step")]:
            run(source, cell_id)
        assert call() == ([], "3.0")
        assert run("lr = 2", "lr") == ""
        assert call() == (["JAX109"], "3.0")
        assert call() == ([], "3.0")
        run(STEP, "step")
        assert call() == ([], "6.0")

        run(LOSS.replace("sum", "max"), "loss")
        assert call() == (["JAX109"], "6.0")
        run("jax.clear_caches()", "clear")
        assert call() == ([], "2.0")
        run("lr = 3", "lr")
        assert call() == (["JAX109"], "2.0")

        write("keys.py", "import jax\nkey = jax.random.key(1)\n")
        run(DRAW, "draw")
        run("%run keys.py", "run")
        assert findings(run(REUSE, "reuse")) == []


@pytest.mark.parametrize(
    "cells",
    [
        [CALL, "lr = 2", CALL],
        [CALL, "lr = 2", "y = step(x)"],
        [CALL, f"lr = 2\n{CALL}"],
        ["x = step(x) + x", "lr = 2", "x = step(x) + x"],
        [f"{CALL}\nimport signal\nsignal.raise_signal(signal.SIGINT)", "lr = 2", CALL],
        [CALL, *(f"other{n} = {n}" for n in range(90)), "lr = 2", CALL],
        ["lr = [1]", STEP.replace("lr", "lr[0]"), CALL, "lr[0] = 2", CALL],
    ],
    ids=range(7),
)
def test_a_stale_call_without_cell_ids(cells, run):
    assert [place[-6:] for place in run("lr = 1", LOSS, STEP, *cells)] == ["JAX109"]


@pytest.mark.parametrize(
    "cells",
    [
        ["lr = 2", CALL],
        [CALL, "lr = 1", LOSS, CALL],
        ["lr = 2", CALL, "lr = 2", CALL],
        [CALL, "lr = 2", STEP, CALL],
        [CALL, "lr = 2", f"{STEP}\noops", CALL],
        [CALL, "lr = 2", "step.clear_cache()", CALL],
        [CALL, "lr = 2", "jax.clear_caches()", CALL],
        [CALL, "lr = oops", CALL],
        [f"oops\n{CALL}", "lr = 2", CALL],
        [CALL, "%run same.py", CALL],
    ],
    ids=range(10),
)
def test_a_call_that_is_not_stale(cells, run, write):
    write("same.py", "lr = 1.0\n")
    assert [place for cell in ["lr = 1", LOSS, STEP, *cells] for place in run(cell)] == []


def test_run_forgets_only_what_it_bound(run, write):
    write("keys.py", "import jax\nkey = jax.random.key(1)\n")
    write("other.py", "other = 1\n")
    assert run(DRAW, f"%run keys.py\n{REUSE}") == []
    assert run("key = jax.random.key(2)", DRAW, "%run other.py", REUSE) == ["8:1:9: JAX401"]


def test_a_finding_shows_once(run):
    assert run(TIMED) == ["3:1:1: JAX301"]
    assert run("z = y") == run(TIMED) == run(f"w = 1\n{TIMED}") == []
    assert run("%time z = jnp.cos(x)") == ["7:1:1: JAX301"]


def test_a_front_ends_own_code_is_no_cell(run, shell, capsys):
    shell.run_cell("%time z = jnp.cos(x)", store_history=False)
    assert capsys.readouterr().err == ""
    assert run(TIMED) == ["3:1:1: JAX301"]


def test_cells_are_checked_after_the_current_folder_is_deleted(run):
    assert run("import os\nos.mkdir('gone')\nos.chdir('gone')\nos.rmdir('../gone')", "1") == []
    assert run(TIMED) == ["5:1:1: JAX301"]


def test_reloading_does_not_double_it(run):
    assert len(run("%reload_ext flake8_jax", TIMED)) == 1


def test_a_later_cell_brings_about_a_mistake_in_an_earlier_one(run):
    assert run(BRANCH) == []
    assert [place[:4] for place in run("f = jax.jit(f)")] == ["3:2:"]
    assert run("g = jax.jit(f)") == []


@pytest.mark.parametrize(
    "cells",
    [
        [DRAW, DRAW],
        [DRAW, "print(a)", "a = jax.random.uniform(key, (2,)) * 2"],
        ["print(jax.random.normal(key, (2,)))", "print(jax.random.normal(key, (3,)))"],
        ["key, sub = jax.random.split(key)\nprint(jax.random.normal(sub))"] * 3,
        [f"{DRAW}\noops", REUSE],
        [DRAW, "key = jax.random.key(1)", REUSE],
        [BRANCH, "def f(v):\n    return v", "g = jax.jit(f)"],
        ["x = [1]", "x[0] = 2"],
        [f"{TIMED}  # noqa: JAX301"],
        ["f(", "!true", "%%writefile a.txt\n%time jnp.sin(x)"],
    ],
    ids=range(10),
)
def test_no_false_finding_without_cell_ids(cells, run):
    assert [place for cell in cells for place in run(cell)] == []


@pytest.mark.parametrize("runs", [1, 3])
def test_two_cells_that_share_a_key(runs, run):
    assert [place[-6:] for place in run(*[DRAW] * runs, REUSE)] == ["JAX401"]


def test_an_edited_cell_no_longer_spends_the_key(run):
    run(DRAW, "a = 1", cell_id="draw")
    assert run(REUSE, cell_id="reuse") == []


@pytest.mark.parametrize(
    ("before", "found"),
    [("warm().item()", []), ("y = f(x).block_until_ready()", []), ("1", ["5:1:1: JAX302"])],
)
def test_a_warm_up_counts_wherever_it_ran(before, found, run):
    setup = "f = jax.jit(lambda v: v * 2)\ndef warm():\n    return f(x)"
    assert run(setup, before, "%time y = f(x).block_until_ready()") == found


def test_imports_and_configuration_come_from_the_current_folder(run, write):
    write("library.py", LIBRARY)
    assert [place[-6:] for place in run(CALLER)] == ["JAX103"]
    write(".flake8", "[flake8]\nextend-ignore = JAX301\n")
    assert run("%reload_ext flake8_jax", TIMED) == []


def test_a_broken_configuration_is_named_and_the_defaults_used(shell, write, capsys):
    write(".flake8", "[flake8]\njax-unroll-limit = x\n")
    for cell in ("%load_ext flake8_jax", SETUP, TIMED):
        shell.run_cell(cell, store_history=True).raise_error()
    shown = capsys.readouterr().err
    assert "jax-unroll-limit" in shown
    assert len(findings(shown)) == 1


def test_a_fault_of_ours_does_not_stop_the_cell(shell, monkeypatch, capsys):
    shell.run_cell("%load_ext flake8_jax")
    monkeypatch.setattr(History, "as_written", None)
    assert shell.run_cell("1 + 1", store_history=True).result == 2
    assert "flake8-jax raised TypeError" in capsys.readouterr().err


def test_the_work_for_a_cell_does_not_grow_with_the_session():
    history, sizes = History(), []
    history.add(1, SETUP)
    for number in range(2, 601):
        run = history.add(number, f"x = jnp.sin(x)\ny{number} = x + {number}", f"cell-{number}")
        sizes.append(len(history.as_written(run).cells) + len(history.as_run(run).cells))
    assert sizes[-1] == sizes[200] < 200
    assert history.as_written(run).sources[1] == SETUP
