"""MyST files and percent scripts, as their users save them."""

import json
import sys

import pytest
from frontend_samples import ROOT, code_cell, codes, notebook, places, recipe, succeed
from real_notebooks import cells_in, run_in_ipython, text_notebook

SETUP = "import jax\nimport jax.numpy as jnp\nx = jnp.ones(3)"
FRONT = "---\nkernelspec:\n  language: python\n  name: python3\n  display_name: Py\n---\n"
TIMED, WAITED = "%timeit jnp.sin(x)", "%timeit jax.block_until_ready(jnp.sin(x))"


def cell(source, opening="```{code-cell} ipython3", closing="```"):
    return f"\nProse.\n\n{opening}\n{source}\n{closing}\n"


MYST = FRONT + cell(SETUP) + cell(TIMED)
PERCENT = text_notebook([SETUP, TIMED], "py:percent")
SAVED = {
    "plain.md": MYST,
    "crlf.md": MYST.replace("\n", "\r\n"),
    "bom.md": f"\ufeff{MYST}",
    "no-front-matter.md": cell(SETUP) + cell(TIMED),
    "no-final-newline.md": MYST.rstrip(),
    "unclosed.md": MYST.removesuffix("\n```\n"),
    "UPPER.MD": MYST,
    "options.md": FRONT + cell(f":tags: [a]\n:id: b\n\n{SETUP}") + cell(f":tags: [a]\n{TIMED}"),
    "yaml-options.md": FRONT + cell(SETUP) + cell(f"---\nmystnb:\n  a: 1\n---\n{TIMED}"),
    "fences.md": FRONT
    + cell(SETUP, "~~~{code-cell}", "~~~")
    + cell(TIMED, "```` {code-cell}", "````"),
    "indented.md": FRONT + cell(SETUP) + cell(f"  {TIMED}", "  ```{code-cell} python", "  ```"),
    "other-cells.md": MYST + cell("x <- c(1)", "```{code-cell} r") + cell("%%bash\nls -l $x"),
    "not-cells.md": MYST
    + cell("%time jnp.cos(x)", "```python")
    + cell(cell("%time jnp.cos(x)"), "````markdown", "````")
    + f"\n<!--{cell('%time jnp.cos(x)')}-->\n",
    "line-separator.md": FRONT + "a\u2028b\fc\n" + cell(SETUP) + cell(TIMED),
    "plain.py": PERCENT,
    "crlf.py": PERCENT.replace("\n", "\r\n"),
    "bom.py": f"\ufeff{PERCENT}",
    "no-header.py": f"{SETUP}\n#%% A title tags=['a']\n# {TIMED}",
    "bare-magics.py": f"# %%\n!ls\n{SETUP}\n# %%\n{TIMED}\n",
    "other-cells.py": f'{PERCENT}\n# %% language="bash"\n# %time jnp.cos(x)\n',
    "in-a-block.py": f"# %%\n{SETUP}\nif x.size:\n    # {TIMED}\n",
    "comments.py": f"{PERCENT}y = [\n    # %time of day\n]\n# # %time jnp.cos(x)\n",
}


@pytest.mark.parametrize("name", SAVED)
def test_found_at_its_own_line_and_fixed_with_the_rest_kept(name, cli, write):
    text = SAVED[name]
    path = write(f"docs/{name}", text)
    before = text[: text.index(TIMED)].split("\n")
    assert places(cli("check").out) == [f"docs/{name}:{len(before)}:{len(before[-1]) + 1}: JAX301"]
    assert cli("check", "--fix").status == 0
    assert path.read_bytes() == text.replace(TIMED, WAITED).encode()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", cell(SETUP, "```python") + cell(TIMED, "```python")),
        ("a.md", "---\n: [\n---\nCafé".encode("latin-1")),
        ("a.md", MYST.replace("language: python", "language: julia")),
        ("a.md", MYST.replace(TIMED, f"{TIMED}  # noqa: JAX301")),
        ("a.py", f"{SETUP}\n# {TIMED}\n"),
        ("a.py", f'{SETUP}\ns = """\n# %%\n# {TIMED}\n"""\n'),
        ("a.py", f"# %%\n{SETUP}\nif x.size:\n    y = 1\n# %time flies\n    y = 2\n"),
        ("a.py", f"# flake8: noqa\n{PERCENT}"),
    ],
    ids=range(8),
)
def test_nothing_to_report(name, content, cli, write):
    write(name, content)
    assert cli("check")[:2] == cli("check", name)[:2] == (0, "")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.md", MYST.encode("utf-16"), "UTF-16"),
        ("a.md", f"{MYST}é".encode("cp1252"), "byte 0xe9 on line 21"),
        (
            "a.md",
            MYST.replace(" name: ", " name: a: "),
            "front matter is not valid YAML, on line 4",
        ),
        ("a.md", MYST.replace(TIMED, "f(x"), "a.md:19:1: JAX001 this cell"),
        ("a.py", PERCENT.encode("cp1252"), "not valid utf-8. Save it as UTF-8"),
        ("a.py", b"# coding: nonsense\n", "unknown encoding: nonsense"),
    ],
    ids=range(6),
)
def test_a_broken_file_is_explained(name, content, cause, cli, write):
    write(name, content)
    status, out, _ = cli("check", "--fix")
    assert (status, codes(out)) == (1, ["JAX001"])
    assert cause in out


def test_other_places_are_cited_at_the_files_lines(cli, write):
    draws = (
        "key = jax.random.key(0)\na = jax.random.normal(key)",
        "print(a, jax.random.normal(key))",
    )
    write("a.md", FRONT + cell(SETUP) + "".join(map(cell, draws)))
    (finding,) = json.loads(cli("check", "--output-format=json").out)
    assert finding["location"]["row"] == 26
    assert 20 in [each["location"]["row"] for each in finding["related"]]


def test_myst_is_known_on_stdin(cli):
    assert cli("check", "--fix", "-", stdin=MYST).out == MYST.replace(TIMED, WAITED)


def test_a_fixed_percent_script_still_runs_as_a_script(cli, write):
    path = write("a.py", "# %%\nimport jax.numpy as jnp\n# %%\n# %%time\ny = jnp.ones(3) + 1\n")
    assert cli("check", "--select=JAX301", "--fix").status == 0
    assert "block_until_ready" in path.read_text()
    succeed(sys.executable, path)


def test_the_documented_recipe(cli, write):
    page = (ROOT / "docs/notebooks.md").read_text(encoding="utf-8")
    myst = write("notebooks/a.md", FRONT + page.split("````")[1].removeprefix("markdown"))
    percent = write("notebooks/a.py", recipe("notebooks.md", "python", "# %%\n"))
    assert cli(*recipe("notebooks.md", "sh", "check").split()[1:]).status == 0
    for path in (myst, percent):
        assert "%timeit jax.block_until_ready(" in path.read_text()
        run_in_ipython([each.replace("timeit", "timeit -n1") for each in cells_in(path)])


def test_a_page_about_notebooks_is_no_notebook(cli):
    assert cli("check", str(ROOT / "docs/notebooks.md"))[:2] == (0, "")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", cell(SETUP) + cell(":tags: [raises-exception]\n\nx[0] = 1")),
        ("a.py", f'# %%\n{SETUP}\n# %% tags=["raises-exception"]\nx[0] = 1\n'),
        (
            "a.ipynb",
            notebook(SETUP, code_cell("x[0] = 1", metadata={"tags": ["raises-exception"]})),
        ),
    ],
    ids=["myst", "percent", "ipynb"],
)
def test_an_error_that_a_cell_is_meant_to_show(name, content, cli, write):
    write(name, content)
    assert codes(cli("check").out) == []
    assert codes(cli("check", "--jax-strict").out) == ["JAX503"]


def test_no_import_goes_into_a_cell_that_does_not_run(cli, write):
    imports = "import jax.numpy as jnp"
    write(
        "a.md", cell(f":tags: [skip-execution]\n{imports}") + cell(f"{imports}\n%time jnp.sin(1.0)")
    )
    (finding,) = json.loads(cli("check", "--output-format=json").out)
    assert "skip-execution" in finding["no_fix"]
