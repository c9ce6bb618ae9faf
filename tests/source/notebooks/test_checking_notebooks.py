import json

import nbformat
import pytest
from frontend_samples import DISCARDED, REUSED, code_cell, codes, notebook, places, sources

SETUP = "!pip install jax\nimport jax.numpy as jnp\n\nx = jnp.ones((9, 9))"
HEADING = {"cell_type": "markdown", "metadata": {}, "source": ["# Café\n", "%timeit jnp.sin(x)"]}
TIMINGS = [
    "%timeit jnp.dot(x, x)",
    "%timeit -n 10 -r 3 jnp.dot(x, x)  # why",
    "t = %timeit -o jnp.dot(x, x)",
    "%time y = jnp.dot(x, x)",
    "%%time\ny = jnp.dot(x, x)",
    "%%timeit\nfor n in range(3):\n    y = jnp.dot(x, x)",
    "%%timeit -n1 z = x + 1\njnp.dot(z, z)\n",
    "for n in range(3):\n    %timeit jnp.dot(x, x)",
]


@pytest.mark.parametrize("cell", TIMINGS)
def test_timing_magics_are_reported_and_fixed(cell, cli, write):
    output = {"output_type": "stream", "name": "stdout", "text": ["1 µs\n"]}
    path = write("a.ipynb", notebook(HEADING, SETUP, code_cell(cell, outputs=[output])))
    line, text = next(item for item in enumerate(cell.split("\n"), 1) if "%" in item[1])
    assert places(cli("check").out) == [f"a.ipynb:cell 3:{line}:{text.index('%') + 1}: JAX301"]

    assert cli("check", "--fix").status == 0
    _, setup, fixed = sources(path.read_text())
    assert "import jax\n" in setup
    assert "jax.block_until_ready(" in fixed
    assert path.read_text() == notebook(HEADING, setup, code_cell(fixed, outputs=[output]))
    nbformat.validate(nbformat.read(path, as_version=4))


@pytest.mark.parametrize(
    "cell",
    [
        "%timeit jnp.dot(x, x).block_until_ready()",
        "%timeit sum(range(9))",
        "y = [1]\n%timeit y = jnp.sin(x).block_until_ready()\ny[0] = 2",
        "%%timeit y = jnp.dot(x, x)\nsum(range(9))",
        "%timeit jnp.dot(x, x)  # noqa: JAX301",
        "%%timeit  # noqa: JAX301\njnp.dot(x, x)",
        "%%writefile a.py\nx.at[0].set(1)",
    ],
)
def test_quiet_cells(cell, cli, write):
    write("a.ipynb", notebook(SETUP, cell))
    assert cli("check")[:2] == (0, "")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("%time jnp.dot(x, x)", "%time jnp.dot(x, x)  # noqa: JAX301"),
        ("%%time\njnp.dot(x, x)", "%%time\n# noqa: JAX301\njnp.dot(x, x)"),
        ("x.at[0].set(1);", "x.at[0].set(1);  # noqa: JAX504"),
        ("a = 1\nto do", "a = 1\nto do  # noqa: JAX001"),
    ],
)
def test_add_noqa(cell, expected, cli, write):
    path = write("a.ipynb", notebook(SETUP, cell))
    assert cli("check", "--add-noqa").status == 0
    assert path.read_text() == notebook(SETUP, expected)


def test_cells_are_one_module_and_messages_cite_cells(cli, write):
    write("a.ipynb", notebook(HEADING, *REUSED.splitlines()))
    (finding,) = json.loads(cli("check", "--output-format=json").out)
    assert (finding["code"], finding["cell"], finding["location"]["row"]) == ("JAX401", 6, 1)
    assert "cell 5, line 1" in finding["message"]


def test_a_broken_cell_hides_no_other_and_blocks_no_fix(cli, write):
    path = write("a.ipynb", notebook(SETUP, "!ls\na = 1\nb = (", "x.at[0].set(1)\nx"))
    assert places(cli("check").out) == ["a.ipynb:cell 2:3:1: JAX001", "a.ipynb:cell 3:1:1: JAX504"]
    cli("check", "--fix", "--unsafe-fixes")
    assert sources(path.read_text())[1:] == ["!ls\na = 1\nb = (", "x = x.at[0].set(1)\nx"]


def test_a_bom_is_kept(cli, write):
    path = write("a.ipynb", "\ufeff" + notebook(DISCARDED))
    assert cli("check", "--fix", "--unsafe-fixes").status == 0
    assert path.read_text() == "\ufeff" + notebook(DISCARDED.replace("x.at", "x = x.at"))


def test_colab_names_no_language(cli):
    colab = json.loads(notebook(DISCARDED))
    colab["metadata"] = {"colab": {}, "kernelspec": {"name": "python3", "display_name": "Python 3"}}
    result = cli("check", "-", "--stdin-display-name=a.ipynb", stdin=json.dumps(colab))
    assert codes(result.out) == ["JAX504"]


@pytest.mark.parametrize(
    "content",
    [
        "",
        notebook(),
        notebook("not jax_free python"),
        notebook(DISCARDED).replace('"python"', '"julia"'),
        notebook(code_cell(DISCARDED, metadata={"vscode": {"languageId": "sql"}})),
    ],
    ids=["new", "no-cells", "broken-without-jax", "other-kernel", "other-language-cell"],
)
def test_nothing_to_check(content, cli, write):
    write("a.ipynb", content)
    assert cli("check")[:2] == (0, "")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (notebook(DISCARDED)[:90], "not valid JSON"),
        (notebook(DISCARDED).replace(' "cells"', '<<<<<<< HEAD\n "cells"'), "merge conflict"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ('{"worksheets": [], "nbformat": 3}', "format 3"),
        ("[]", "no list of `cells`"),
        ('{"cells": [7]}', "`cell_type` of cell 1"),
        (notebook(DISCARDED).replace('"code"', '"Code"'), "`cell_type` of cell 1"),
        ('{"cells": [{"cell_type": "code", "source": [7]}]}', "`source` of cell 1"),
        (notebook("'é'").encode("latin-1"), "not valid utf-8"),
        (notebook(DISCARDED).encode("utf-16"), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_broken_notebook_is_explained(content, cause, cli, write):
    write("a.ipynb", content)
    status, out, _ = cli("check", "--fix")
    assert (status, codes(out)) == (1, ["JAX001"])
    assert cause in out


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("%%time\n# noqa: JAX301\njnp.dot(x, x)", None),
        ("%%timeit y = x  # noqa: JAX301\njnp.dot(x, x)", None),
        ("%%timeit x.at[0].set(1); y = 1  # noqa: JAX504\nlen(x)", None),
        ("%%time\n# noqa: JAX301\nlen(x)", "%%time\nlen(x)"),
        ("%time len(x)  # noqa: JAX301", "%time len(x)"),
    ],
)
def test_unused_noqa(cell, expected, cli, write):
    path = write("a.ipynb", notebook(SETUP, cell))
    assert cli("check", "--unused-noqa", "--fix", "--select=JAX0,JAX301,JAX504").status == 0
    assert sources(path.read_text()) == [SETUP, expected or cell]


def test_a_line_of_a_broken_import_is_not_taken_for_the_notebooks(cli, write):
    write("steps.py", "import jax\n\n\n\nstep = 'open\n")
    write("book.ipynb", notebook("import jax", "from steps import step", "step(1)"))
    out = cli("check", "book.ipynb").out
    assert "its line 5: unterminated string literal (detected at line 5)" in out


@pytest.mark.parametrize("name", ["a.py", "a.ipynb"])
def test_one_key_given_to_a_helper_in_two_top_level_statements(name, cli, write):
    helper = "import jax\ndef draw(key, scale):\n    return scale * jax.random.normal(key)\n"
    draws = ["a = draw(key, 1.0)\n", "b = draw(key, 2.0)\nprint(a + b)\n"]
    cells = [f"{helper}key = jax.random.key(0)\n", *draws]
    write(name, "".join(cells) if name == "a.py" else notebook(*cells))
    assert codes(cli("check").out) == ["JAX401"]
