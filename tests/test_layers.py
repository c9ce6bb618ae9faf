"""Imports point one way, and light runs stay light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import flake8_jax
from flake8_jax.catalog import NAMES
from flake8_jax.rules.registry import RULES

PACKAGE = Path(flake8_jax.__file__).parent
# Each may import itself and those before it.
LAYERS = """
    __init__ catalog finding settings notices collector library source analysis fixes rules
    inspection engine plugin frontend server cli __main__
""".split()  # noqa: SIM905


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("flake8_jax"):
            parts = node.module.split(".")[1:2] or [alias.name for alias in node.names]
            yield from (part for part in parts if part != "__version__")


@pytest.mark.parametrize("path", sorted(PACKAGE.rglob("*.py")), ids=lambda path: path.name)
def test_imports_point_one_way(path):
    own = LAYERS.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
    assert [layer for layer in imported_layers(path) if LAYERS.index(layer) > own] == []


def test_every_code_has_one_rule_in_a_file_of_its_name():
    files = {rule.code: rule.__module__.rpartition(".")[2].replace("_", "-") for rule in RULES}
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
