import pytest
from frontend_samples import (
    CLEAN,
    HELPER,
    JITS_HELPER,
    NOTEBOOKS,
    REUSED,
    codes,
    notebook,
    places,
    recipe,
)

CHECK = ("check", "--unused-noqa")
UPDATE = "x.at[0].set(1)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y = 1  # noqa: JAX401", "y = 1"),
        ("y = 1  # NOQA:JAX4  ", "y = 1"),
        ("y = 1  # noqa: JAX999", "y = 1"),
        ("y = 1  # noqa: JAX401, JAX504", "y = 1"),
        ("y = 1  # noqa: E501, JAX401, W291", "y = 1  # noqa: E501, W291"),
        ("y = 1  # noqa:JAX401,E501 why", "y = 1  # noqa:E501 why"),
        ("y = 1  # why  # noqa: JAX401", "y = 1  # why"),
        ("y = 1  # noqa: JAX401 - on purpose", "y = 1  # on purpose"),
        ("y = 1  # noqa: JAX401  # type: ignore", "y = 1  # type: ignore"),
        ("y = 1  # noqa: JAX401 B2B", "y = 1  # B2B"),
        ("y = [\n    # noqa: JAX401\n    1]", "y = [\n    1]"),
        (f"{UPDATE}  # noqa: JAX401, JAX504", f"{UPDATE}  # noqa: JAX504"),
        ("def f(x):\n    return jnp.sin(x)  # noqa: JAX501", "def f(x):\n    return jnp.sin(x)"),
        ("def f(x):\n    return x + 1  # noqa: JAX502", "def f(x):\n    return x + 1"),
    ],
)
def test_an_unused_code_is_reported_and_removed(before, after, cli, write):
    path = write("a.py", f"{CLEAN}{before}\n")
    assert cli("check").status == 0
    assert codes(cli(*CHECK).out) == ["JAX003"]
    assert cli(*CHECK, "--fix").err == "Fixed 1 finding in 1 file; none left.\n"
    assert path.read_text() == f"{CLEAN}{after}\n"


@pytest.mark.parametrize(
    "lines",
    [
        f"{UPDATE}  # noqa: JAX504",
        f"{UPDATE}  # noqa: JAX5",
        "x.at[0] \\\n    .set(1)  # noqa: JAX504",
        "y = 1  # noqa",
        "y = 1  # noqa: E501, JAXX1",
        "y = 1  # noqa: JAX401, JAX003",
        'y = "# noqa: JAX401"',
        "y = 1  # noqa: JAX401\ndef half(",
    ],
)
def test_a_comment_that_is_used_or_not_ours_stays(lines, cli, write):
    write("a.py", f"{CLEAN}{lines}\n")
    assert "JAX003" not in codes(cli(*CHECK).out)


def test_a_comment_stays_for_a_rule_that_is_not_selected(cli, write):
    write("a.py", f"{CLEAN}{UPDATE}  # noqa: JAX504\n")
    assert cli(*CHECK, "--extend-ignore=JAX504").status == 0


def test_a_comment_stays_for_a_finding_that_only_strict_mode_reports(cli, write):
    source = REUSED + "c = jax.random.normal(key, (3,))"
    write("a.py", source + "\n")
    assert [len(codes(cli("check", *flags).out)) for flags in ([], ["--jax-strict"])] == [1, 2]
    write("a.py", source + "  # noqa: JAX401\n")
    assert codes(cli(*CHECK).out) == ["JAX401"]


def test_a_comment_stays_for_an_importers_finding(cli, write):
    write("a.py", JITS_HELPER)
    write("helper.py", HELPER.replace("> 0:", "> 0:  # noqa: JAX501"))
    assert codes(cli("check", "--disable-noqa").out) == ["JAX501"]
    assert cli(*CHECK).status == cli(*CHECK, "helper.py").status == 0


def test_nothing_imports_a_notebook(cli, write):
    write("a.ipynb", notebook(CLEAN, HELPER.replace("> 0:", "> 0:  # noqa: JAX501")))
    assert places(cli(*CHECK).out) == ["a.ipynb:cell 2:2:16: JAX003"]


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_comment_in_a_notebook_stays_until_its_finding_is_gone(name, cli, write):
    path = write(name, NOTEBOOKS[name])
    assert cli("check", "--add-noqa").status == cli(*CHECK).status == 0
    path.write_text(path.read_text().replace("jnp.dot(x, x)", "len(x)"))
    assert cli(*CHECK, "--fix").err == "Fixed 1 finding in 1 file; none left.\n"
    assert path.read_text() == NOTEBOOKS[name].replace("jnp.dot(x, x)", "len(x)")


def test_the_pages_example_in_a_function(cli, write):
    lines = recipe("rules/unused-noqa.md", "python", "noqa").splitlines(keepends=True)
    write("a.py", "import jax\ndef draw(key):\n" + "".join(f"    {line}" for line in lines))
    assert places(cli(*CHECK).out) == ["a.py:5:36: JAX003"]
