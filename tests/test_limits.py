"""Past a limit the linter says so, and checks the rest. Within them it just checks."""

import re
from pathlib import Path

import pytest
from frontend_samples import notebook
from sized_files import HEADER, PROBE, SHAPES, as_script, in_function

from flake8_jax import engine, limits
from flake8_jax.project import project
from flake8_jax.rules.tracing import discarded_update
from flake8_jax.settings import Settings
from flake8_jax.source import parsing


def check(text, path=None):
    return engine.check(text, path, Settings(), fixes=True)


def probe_of(text):
    line = text.count("\n")
    return "JAX504", (line, text.split("\n")[line - 1].index(PROBE))


@pytest.mark.parametrize("place", [as_script, in_function])
@pytest.mark.parametrize("shape", SHAPES)
def test_within_the_limits_only_the_mistake_is_reported(shape, place):
    size, _, build = SHAPES[shape]
    text = place(build(size))
    assert [(each.code, each.range.start) for each in check(text)] == [probe_of(text)]


@pytest.mark.parametrize("place", [as_script, in_function])
@pytest.mark.parametrize("shape", [name for name, row in SHAPES.items() if row[1]])
def test_past_a_limit_the_statement_is_skipped_and_the_rest_checked(shape, place):
    _, size, build = SHAPES[shape]
    text = place(build(size))
    skipped, mistake = check(text)
    assert skipped.code == "JAX001"
    assert limits.TOO_DEEP in skipped.message or limits.TOO_LARGE in skipped.message
    assert (mistake.code, mistake.range.start) == probe_of(text)


def test_a_skipped_statement_leaves_its_neighbour_on_the_line_in_place():
    text = f"{HEADER}y = {' + '.join(['a'] * 400)}; {PROBE}\n"
    assert [(each.code, each.range.start) for each in check(text)][1:] == [probe_of(text)]


def test_a_skipped_statement_does_not_take_the_block_around_it():
    text = f"{HEADER}if a:\n    {PROBE}\nelif a:\n    y = [{'a, ' * 30_000}]\n"
    assert [(each.code, each.range.start.line) for each in check(text)] == [
        ("JAX504", 5),
        ("JAX001", 7),
    ]


def test_what_a_skipped_statement_binds_is_unknown():
    text = (
        f"{HEADER}def f():\n    x = jnp.ones(3)\n    x = {' + '.join(['g'] * 400)}\n    x[0] = 1\n"
    )
    assert [each.code for each in check(text)] == ["JAX001"]


def test_a_large_table_of_literals_is_passed_over_in_silence():
    text = f"{HEADER}def table():\n    return [{'1, ' * 30_000}]\ndef f():\n    {PROBE}\n"
    assert [each.code for each in check(text)] == ["JAX504"]


def test_code_past_the_last_line_is_skipped():
    function = f"def f():\n    {PROBE}\n"
    text = HEADER + function + "\n" * limits.MAX_LINES + function * 2
    assert [each.code for each in check(text)] == ["JAX504", "JAX001"]


LONG = "import jax\n" + "x = 1\n" * limits.MAX_FILE_LINES


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.py", LONG, "250,000 lines"),
        ("a.py", f"import jax\nx = [{'1, ' * 3_000_000}]\n", "8,000,000 characters of code"),
        ("cells.py", f"# %%\n{LONG}# %%\n", "250,000 lines"),
        ("a.ipynb", notebook(LONG, "y = 2"), "250,000 lines"),
        ("a.md", f"```{{code-cell}}\n{LONG}```\n", "250,000 lines"),
    ],
    ids=["long", "wide", "percent", "ipynb", "myst"],
)
def test_a_huge_file_is_refused_without_being_parsed(name, content, cause, cli, write, monkeypatch):
    monkeypatch.setattr(parsing, "ast", None)
    monkeypatch.setattr(parsing, "compile", None, raising=False)
    write(name, content)
    status, out, _ = cli("check", "--fix", "--unused-noqa", name)
    assert status == 1
    assert out.endswith(f"JAX001 this file was not checked, because it has more than {cause}\n")


def test_a_huge_file_without_jax_is_no_matter():
    assert check(LONG.replace("jax", "os")) == []


STEP = "import jax\nstep = jax.jit(lambda x, n: x, static_argnums=1)\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (STEP + "#" * limits.MAX_IMPORTED_BYTES, "larger than 2 MB"),
        (STEP + "def broken(:\n", "cannot parse its line 3"),
        (STEP.encode() + b"name = '\xe9'\n", "cannot decode"),
        (STEP + "y = " + "+".join("1" * 400_000), "too deeply"),
    ],
    ids=["large", "broken", "undecodable", "deep"],
)
@pytest.mark.parametrize("source", ["kit.steps", "kit"])
def test_an_import_that_cannot_be_read_is_reported_once(write, source, content, cause):
    write("kit/__init__.py", "from .steps import step\n")
    write("kit/steps.py", content)
    text = f"import os\nfrom {source} import step\nstep(1, [2])\nstep(2, [3])\n"
    (notice,) = check(text, write("a.py", text))
    assert (notice.code, notice.range.start) == ("JAX001", (2, 0))
    assert "steps.py" in notice.message and cause in notice.message


def test_a_broken_import_is_no_matter_to_a_file_without_jax(write):
    write("broken.py", "def f(:\n")
    text = "import broken\nbroken.f()\n"
    assert check(text, write("a.py", text)) == []


def test_a_failing_rule_does_not_silence_the_others(monkeypatch):
    def fail(self, node):
        raise KeyError(node)

    monkeypatch.setattr(discarded_update.DiscardedUpdate, "visit_Expr", fail)
    failure, other = check(f"{HEADER}{PROBE}\nx = jnp.ones(2)\nx[0] = 1\n")
    assert (failure.code, other.code) == ("JAX002", "JAX503")
    assert "JAX504 failed here (KeyError" in failure.message


@pytest.mark.parametrize("text", ["import jax\ndef f(:\n", "import jax\nx = '\0'\n"])
def test_text_that_python_rejects_gets_one_notice(text):
    assert [each.code for each in check(text)] == ["JAX001"]


def test_findings_do_not_depend_on_what_is_kept_for_importers(tmp_path, monkeypatch):
    """Once a module's tree or text has been dropped, its units are parsed again alone."""
    (tmp_path / "steps.py").write_text(
        "import jax\nclass Steps:\n    # a comment\n\n    @staticmethod\n    def plain(x, n):\n"
        "        return x\n    \\\n  size = 1\n"
        "step = jax.jit(Steps.plain, static_argnums=Steps.size)\n"
        "def other(x):\n    return jax.jit(abs)(x)\n"
    )
    first, second = "import steps\nsteps.other(1)\n", "import steps\nsteps.step(1, [2])\n"
    for limit in ("_MAX_TRANSLATED_CHARACTERS", "_MAX_KEPT_CHARACTERS"):
        monkeypatch.setattr(project, limit, 0)
        shared = project.Project()
        outline = shared.outline_of(tmp_path / "steps.py")
        engine.check(first, tmp_path / "a.py", Settings(), project=shared)
        assert outline.tree is None
        found = engine.check(second, tmp_path / "b.py", Settings(), project=shared)
        assert [each.code for each in found] == ["JAX103"]
        is_kept = shared.outline_of(tmp_path / "steps.py") is outline
        assert is_kept == (limit == "_MAX_TRANSLATED_CHARACTERS")


def test_the_analysis_keeps_no_limit_of_its_own():
    """The manual sends a reader to `limits.py` for all of them."""
    package = Path(limits.__file__).parent
    folders = ("dataflow", "evaluation", "fixes", "model", "queries", "rules", "semantics")
    paths = [path for folder in folders for path in (package / folder).rglob("*.py")]
    limit = re.compile(r"^_?(?:MAX|MOST|MIN|FEWEST)_\w+ = \d", re.MULTILINE)
    assert paths
    assert [path.name for path in paths if limit.search(path.read_text("utf-8"))] == []
