"""Each example runs, and gives the one finding that it is there to show."""

from pathlib import Path

import pytest
from real_jax import codes, run

EXAMPLES = Path(__file__).parent.parent / "examples"
SHOWS = {
    "key_reuse.py": "JAX401",
    "lambda_as_static.py": "JAX104",
    "split_in_loop.py": "JAX201",
    "stale_self.py": "JAX102",
    "timing_without_wait.py": "JAX301",
}
each_example = pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda p: p.stem)


def test_every_example_is_listed():
    assert {path.name for path in EXAMPLES.glob("*.py")} == set(SHOWS)


@each_example
def test_example_gives_its_finding(path):
    assert codes(path.read_text("utf-8")) == [SHOWS[path.name]]


@each_example
def test_example_runs(path, capsys):
    run(path.read_text("utf-8"))
    assert capsys.readouterr().out
