"""`flake8-jax explain`, the count in the summary, and the warning for an idle pattern."""

import json
import sys

import pytest
from frontend_samples import notebook, recipe, run

LOSSES = """\
def mean(x, axis, extra):
    return extra.scale(x.sum(axis))


class Metric:
    def update(self, x):
        def inner():
            return x
        return inner
"""
TRAIN = """\
from functools import partial
import jax
import losses
from elsewhere import fast, settings


@partial(jax.jit, static_argnums=1)
def step(x, n):
    return losses.mean(x, 0, settings().extra[0])


def evaluate(x):
    return x


step(1.0, 2)
fast(evaluate)(1.0)
"""


@pytest.fixture(autouse=True)
def project(write):
    write("pyproject.toml", "")
    write("losses.py", LOSSES)
    write("train.py", TRAIN)


def explained(cli, *argv):
    result = cli("explain", "--output-format=json", *argv)
    assert (result.status, result.err) == (0, "")
    return {each["function"]: each for each in json.loads(result.out)}


def test_the_text_says_how_a_helper_is_traced_and_where_sight_ends(cli):
    assert cli("explain", "losses.py") == (
        0,
        "losses.py:1: mean is traced\n"
        "    Under jit, from train.py:7; tracers: `x`; static: `axis`; unknown: `extra`.\n"
        "    `extra.scale` (losses.py:2) was not followed, because the code does not show what it "
        "calls. Name what it runs in `jax-traced`.\n"
        "losses.py:6: Metric.update is not seen to be traced\n"
        "losses.py:7: Metric.update.inner is not seen to be traced\n",
        "Checked as traced: 1 of 3 functions. If JAX traces another, name it in the jax-traced "
        "setting.\n",
    )


def test_the_manuals_example_is_real(cli, write):
    write("train.py", "")
    write("losses.py", recipe("command-line.md", "python", "def mean"))
    command, _, shown = recipe("command-line.md", "console", "explain").partition("\n")
    assert cli(*command.split()[2:]).out == shown


def test_json_has_the_same_facts(cli):
    step = explained(cli)["step"]
    assert (step["filename"], step["location"], step["traced"]) == (
        "./train.py",
        {"row": 8, "column": 5},
        True,
    )
    (trace,) = step["traces"]
    assert (trace["transform"], trace["parameters"]) == ("jit", {"x": "tracer", "n": "static"})


def test_the_setting_that_it_names_brings_the_function_into_sight(cli):
    before = explained(cli, "train.py")["evaluate"]
    (gap,) = before["not_followed"]
    assert (before["traced"], gap["callee"], gap["location"]["row"]) == (False, "fast", 17)
    assert explained(cli, f"--{gap['setting']}={gap['value']}", "train.py")["evaluate"]["traced"]
    assert explained(cli, "--jax-traced=Metric.update", "losses.py")["Metric.update"]["traced"]


def test_a_notebooks_functions_are_placed_in_their_cells(cli, write):
    write("a.ipynb", notebook("import jax", "@jax.jit\ndef f(x):\n    return x"))
    function = explained(cli, "a.ipynb")["f"]
    assert (function["cell"], function["location"]["row"], function["traced"]) == (2, 2, True)


def test_bad_input_is_named_and_the_rest_is_explained(cli, write):
    write("broken.py", "def f(:\n")
    write("binary.py", b"\xff\xfe\x00")
    result = cli("explain", "broken.py", "binary.py", "missing.py", "losses.py")
    assert result.status == 2 and "mean is traced" in result.out
    assert all(f"{name}.py: " in result.err for name in ("broken", "binary", "missing"))


def test_the_summary_of_check_counts_what_explain_calls_traced(cli):
    assert sum(each["traced"] for each in explained(cli).values()) == 2
    assert cli("check").err == "No findings in 2 files. Checked 2 functions as traced.\n"
    assert cli("check", "losses.py").err == "No findings in 1 file. Checked 1 function as traced.\n"


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("*.update", True),
        ("losses.*", True),
        ("losses.Metric.update.inner", True),
        ("Accuracy.update", True),
        ("*.updates", False),
        ("train.mean", False),
        ("etric.update", False),
    ],
)
def test_a_pattern_that_matches_nothing_in_the_project_gets_a_warning(cli, write, pattern, matches):
    write("accuracy.py", "import jax, losses\nclass Accuracy(losses.Metric):\n    pass\n")
    for command in ("check", "explain"):
        err = cli(command, f"--jax-traced={pattern}", "train.py").err
        assert (f"jax-traced has {pattern}, which matches no function" in err) != matches


def test_flake8_gives_that_warning_too():
    done = run(sys.executable, "-m", "flake8", "--select=JAX", "--jax-traced=*.update,*.stop")
    assert done.stderr.count("matches no function") == done.stderr.count("*.stop") == 1
