"""The project as users get it: built, and installed away from the checkout and without jax."""

import shutil
import sys

import pytest
from frontend_samples import DISCARDED, NOTEBOOKS, ROOT, codes, run, succeed

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_reports_the_examples(origin, repository, folder, write, cli):
    source, _ = repository
    if origin == "wheel":
        # This builds the wheel from the sdist, so it shows that both are complete.
        succeed(sys.executable, "-m", "build", "--outdir", "dist", source)
        (requirement,) = folder.glob("dist/*.whl")
    else:
        requirement = f"git+{source.as_uri()}"
    succeed(sys.executable, "-m", "venv", "env")
    succeed("env/bin/pip", "install", "--quiet", requirement)
    assert run("env/bin/python", "-c", "import jax").returncode == 1

    shutil.copytree(ROOT / "examples", "examples")
    expected = cli("check", "examples").out
    assert len(set(codes(expected))) > 1
    assert run("env/bin/flake8-jax", "check", "examples").stdout == expected
    in_scripts = [line for line in expected.splitlines() if ".ipynb:" not in line]
    assert run("env/bin/flake8", "--select=JAX", "examples").stdout.splitlines() == in_scripts

    assert succeed("env/bin/flake8-jax", "rule").stdout == cli("rule").out
    assert "`lsp` extra" in run("env/bin/flake8-jax", "server").stderr

    # What needs a dependency or a data file, with no extra.
    write(".gitignore", "examples\nbook.ipynb\n")
    write("pyproject.toml", '[tool.flake8]\nextend-ignore = ["JAX504"]\nunused-noqa = true\n')
    write("a.py", f"{DISCARDED}import jax  # noqa: JAX401\njax.tree_map(abs, x)\n")
    for name, content in NOTEBOOKS.items():
        write(name, content)
    found = codes(run("env/bin/flake8-jax", "check").stdout)
    assert found == ["JAX003", "JAX901", "JAX301", "JAX301", "JAX301"]
    assert succeed("env/bin/flake8-jax", "check", "--fix").stdout == ""
    succeed("env/bin/python", "-c", "import flake8_jax.live.extension")
