"""marimo files: cells share their names, and a fixed file still runs in marimo."""

import io
import json

import pyflakes.api
import pyflakes.reporter
import pytest
from frontend_samples import codes, places
from real_notebooks import marimo_notebook, run_marimo

IMPORTS = "import time\nimport jax.numpy as jnp"
DATA = "x = jnp.ones(3)"
TIMED = "_start = time.time()\ny = jnp.sin(x)\nprint(time.time() - _start)"
MEASURE = "def measure(x):\n    t = time.time()\n    y = jnp.sin(x)\n    return time.time() - t, y"
PLAIN = marimo_notebook(IMPORTS, DATA, TIMED)
FIXABLE = {
    "plain": PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "bom": f"\ufeff{PLAIN}",
    "tabs": PLAIN.replace("    ", "\t"),
    "options": PLAIN.replace("@app.cell", "@app.cell(hide_code=True)"),
    "out-of-order": marimo_notebook(TIMED, DATA, IMPORTS),
    "jax-is-not-returned-yet": marimo_notebook("import jax", IMPORTS, DATA, TIMED),
    "one-cell": marimo_notebook(f"{IMPORTS}\n{DATA}\n{TIMED}"),
    "setup": marimo_notebook(DATA, TIMED, setup=IMPORTS),
    "reusable": marimo_notebook(MEASURE, DATA, "_, y = measure(x)", setup=IMPORTS),
    "unparsable-cell": marimo_notebook(IMPORTS, DATA, TIMED).replace(
        "\nif __name__", '\napp._unparsable_cell(r"to do", name="_")\nif __name__'
    ),
}


def undefined_names(path):
    out = io.StringIO()
    pyflakes.api.checkPath(path, pyflakes.reporter.Reporter(out, out))
    return [line for line in out.getvalue().splitlines() if "undefined name" in line]


@pytest.mark.parametrize("name", FIXABLE)
def test_a_fixed_notebook_runs(name, cli, write):
    path = write("a.py", FIXABLE[name])
    assert codes(cli("check", "--select=JAX0,JAX301").out) == ["JAX301"]
    assert cli("check", "--select=JAX0,JAX301", "--fix").status == 0
    assert undefined_names(path) == []
    if name != "unparsable-cell":
        assert run_marimo(path)[1]["y"].shape == (3,)


def test_the_fixed_file_is_what_marimo_would_write(cli, write):
    path = write("a.py", PLAIN)
    cli("check", "--select=JAX301", "--fix")
    imports = IMPORTS.replace("import jax", "import jax\nimport jax")
    timed = TIMED.replace("print", "jax.block_until_ready(y)\nprint")
    assert path.read_text() == marimo_notebook(imports, DATA, timed)


def test_cells_are_read_in_the_order_in_which_they_run(cli, write):
    key, draw = "import jax\nkey = jax.random.key(0)", "a = jax.random.normal(key)"
    text = marimo_notebook("print(a + jax.random.uniform(key))", draw, key)
    write("a.py", text)
    line = text[: text.index("print")].count("\n") + 1
    (place,) = places(cli("check").out)
    assert place.startswith(f"a.py:{line}:")
    assert place.endswith("JAX401")


def test_private_names_are_not_shared(cli, write):
    cells = [f"_key = jax.random.key({n})\nprint(jax.random.normal(_key))" for n in range(2)]
    write("a.py", marimo_notebook("import jax", *cells))
    assert cli("check")[:2] == (0, "")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (marimo_notebook(IMPORTS, DATA, "x.at[0].set(1)\nprint(x)"), "another cell defines `x`"),
        (marimo_notebook("jax = 1", IMPORTS, DATA, TIMED), "marimo would not pass"),
    ],
    ids=["redefinition", "private-import"],
)
def test_no_fix_breaks_marimos_rules(text, reason, cli, write):
    path = write("a.py", text)
    select = "--select=JAX301,JAX504"
    (finding,) = json.loads(cli("check", select, "--output-format=json").out)
    assert reason in finding["no_fix"]
    cli("check", select, "--fix", "--unsafe-fixes")
    assert path.read_text() == text


def test_noqa(cli, write):
    path = write("a.py", PLAIN)
    assert cli("check", "--add-noqa").status == 0
    assert "_start)  # noqa: JAX301" in path.read_text()
    write("a.py", f"# flake8: noqa\n{PLAIN}")
    assert cli("check").status == 0
