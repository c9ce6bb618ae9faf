"""A script under `%run` can bind any of the notebook's variables."""

import pytest
from frontend_samples import codes, notebook

FIRST = "import jax\nkey = jax.random.key(0)\na = jax.random.normal(key)"
SECOND = "print(a + jax.random.uniform(key))"


@pytest.mark.parametrize(
    ("cells", "found"),
    [
        ([FIRST, "%run keys.py", SECOND], []),
        ([FIRST, "run keys.py", SECOND], []),
        ([f"{FIRST}\n%run keys.py\n{SECOND}"], []),
        (["%run keys.py", FIRST, SECOND], ["JAX401"]),
    ],
)
def test_run_forgets_what_was_assigned_before_it(cells, found, cli, write):
    write("a.ipynb", notebook(*cells))
    assert codes(cli("check").out) == found
