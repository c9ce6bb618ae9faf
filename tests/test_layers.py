"""Each rule is where the catalog says, and light runs stay light."""

import subprocess
import sys

import pytest

from flake8_jax.catalog import NAMES
from flake8_jax.rules import registry


def test_every_code_has_one_rule_in_a_file_of_its_name():
    files = {
        rule.code: rule.__module__.rpartition(".")[2].replace("_", "-")
        for rule in map(registry.load, registry.CODES)
    }
    assert files == {code: name for code, name in NAMES.items() if not code.startswith("JAX0")}


@pytest.mark.parametrize(
    ("text", "loaded"),
    [("import time\nd = {}\nd[time.time()] = 1\n", []), ("import jax\njax.jit(abs)\n", ["libcst"])],
)
def test_libcst_is_imported_only_for_jax_code_and_jax_never(tmp_path, text, loaded):
    (tmp_path / "a.py").write_text(text)
    script = (
        "import sys; from flake8.main.cli import main; main(['--isolated', '-j1', 'a.py']);"
        "print([name for name in ('libcst', 'libcst.matchers', 'jax') if name in sys.modules])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.splitlines()[-1] == str(loaded)
