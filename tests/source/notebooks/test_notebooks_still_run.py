"""Each notebook runs in IPython, and shows the same values, before and after it is rewritten."""

import pytest
from frontend_samples import codes, notebook
from real_notebooks import cells_in, run_in_ipython, text_notebook

SETUP = "import jax.numpy as jnp\nx = jnp.ones((3, 3))"
ONCE = "-q -n1 -r1"
DOT = "jnp.dot(x, x)"

# Each has a JAX301 that --fix mends.
FIXED = {
    "import-inside-timeit": [
        f"%%timeit {ONCE}\nimport jax.numpy as jnp\njnp.ones(3).sum().item()",
        SETUP,
        f"%timeit {ONCE} {DOT}",
    ],
    "jax-inside-timeit": [SETUP, f"%%timeit {ONCE}\nimport jax\n1", f"%timeit {ONCE} {DOT}"],
    "jax-in-a-setup": [SETUP, f"%%timeit {ONCE} import jax\n1", f"%timeit {ONCE} {DOT}"],
    "loop-with-no-pass": [
        SETUP,
        "y = x; n = 0",
        f"%%timeit {ONCE}\nfor i in range(n):\n    y = {DOT}",
        "y",
    ],
    "bound-only-by-timeit": [
        SETUP,
        f"%timeit {ONCE} y = 1\nn = 0",
        f"%%time\nfor i in range(n):\n    y = {DOT}",
    ],
    "stacked-magics": [SETUP, f"%%time\n%%capture\ny = {DOT}", "y"],
    "captured": [SETUP, f"%%capture\n%%time\ny = {DOT}", "y"],
    "last-line": [SETUP, f"%%time\ny = {DOT}  # why\n# the end", "y"],
    "shown": [SETUP, f"%time {DOT}"],
    "subscript": [
        SETUP,
        f'res, n = {{}}, 1\nres[f"n={{n}}"] = %timeit -o {ONCE} {DOT}',
        "len(res)",
    ],
    "continued": [SETUP, f"%timeit {ONCE} \\\n{DOT}"],
    "in-a-loop": [SETUP, f"for n in range(2):\n    %timeit {ONCE} {DOT}"],
}
# Jupytext does not comment these out, or they mean nothing in a script.
ONLY_IN_CELLS = {
    "prompts": [">>> import jax.numpy as jnp\n>>> x = jnp.ones(3)", f"%%time\n>>> y = {DOT}", "y"],
    "indented": ["  import jax.numpy as jnp\n  x = jnp.ones(3)", f"%%time\n  y = {DOT}\n  1", "y"],
    "automagic": [SETUP, "xmode Plain", f"timeit {ONCE} {DOT}"],
    "help": [SETUP, "z = [1]", "z[-1]?", "y = jnp.dot?", f"%time {DOT}"],
}
CASES = [
    pytest.param(form, cells, id=f"{form}-{name}")
    for name, cells in (FIXED | ONLY_IN_CELLS).items()
    for form in ("ipynb", "md:myst", "py:percent")
    if form != "py:percent" or name not in (*ONLY_IN_CELLS, "subscript")
]


def save(write, form, cells):
    text = notebook(*cells) if form == "ipynb" else text_notebook(cells, form)
    return write(f"a.{form.partition(':')[0]}", text)


@pytest.mark.parametrize("flag", ["--fix", "--add-noqa"])
@pytest.mark.parametrize(("form", "cells"), CASES)
def test_a_rewritten_notebook_runs_as_before(form, cells, flag, cli, write):
    path = save(write, form, cells)
    shown = run_in_ipython(cells_in(path))
    assert codes(cli("check", "--select=JAX0,JAX301").out) == ["JAX301"]
    assert cli("check", "--select=JAX0,JAX301", flag).status == 0
    assert cli("check", "--select=JAX0,JAX301").status == 0
    assert run_in_ipython(cells_in(path)) == shown


@pytest.mark.parametrize(
    "cell",
    [
        f"%timeit {ONCE} x.at[0].set(1); len(x)",
        f"%%timeit {ONCE}\nx.at[0].set(1)\nx.block_until_ready()",
        f"%%timeit {ONCE}\na = jax.random.normal(key)\nb = jax.random.uniform(key)\nfloat(a + b)",
    ],
)
def test_no_fix_makes_a_variable_local_to_timeit(cell, cli, write):
    path = write("a.ipynb", notebook(SETUP, "import jax\nkey = jax.random.key(0)", cell))
    cli("check", "--fix", "--unsafe-fixes")
    assert run_in_ipython(cells_in(path)) == ["None"] * 3


def test_no_comment_is_added_to_what_may_be_an_alias(cli, write):
    text = notebook(SETUP, "%alias show echo", "show this text")
    path = write("a.ipynb", text)
    assert codes(cli("check", "--add-noqa").out) == ["JAX001"]
    assert path.read_text() == text


@pytest.mark.parametrize(("line", "found"), [("%prun -q ", []), ("# ", ["JAX401"])])
def test_a_profiled_statement_runs(line, found, cli, write):
    cells = [
        "import jax\nkey, other = jax.random.split(jax.random.key(0))\nx = 2",
        "a = jax.random.normal(key)",
        f"{line}key, sub = jax.random.split(other)",
        "b = jax.random.normal(key)\nprint(a * x + b)",
    ]
    write("a.ipynb", notebook(*cells))
    assert codes(cli("check").out) == found
    assert run_in_ipython([*cells, "bool(a == b)"])[-1] == str(bool(found))
