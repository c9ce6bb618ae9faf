"""The manual's commands for installing, run as written, away from the checkout."""

import shutil
import sys

import pytest
from frontend_samples import DISCARDED, codes, recipe, run, succeed, with_commands_on_path

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

PLACEHOLDER = "https://example.com/flake8-jax.git"


@pytest.fixture
def follow(repository, folder, write):
    """Runs a recipe in a small project that has one mistake, and returns what it prints."""
    write("project/a.py", DISCARDED)
    write("project/pyproject.toml", '[project]\nname="a"\nversion="1"\nrequires-python=">=3.11"\n')
    env = with_commands_on_path() | {"UV_PYTHON": sys.executable, "UV_PYTHON_DOWNLOADS": "never"}
    env.pop("VIRTUAL_ENV", None)

    def follow(script):
        script = script.replace(PLACEHOLDER, repository[0].as_uri().replace("///", "//localhost/"))
        done = run("sh", "-ec", script, cwd=folder / "project", env=env)
        assert (done.returncode, "JAX" in done.stdout) == (1, True), done.stderr
        return done.stdout

    return follow


def test_uvx(follow):
    assert codes(follow(recipe("installing.md", "sh", "uvx"))) == ["JAX504"]
    assert "title=JAX504" in follow(recipe("ci.md", "sh", "uvx"))


def test_uv_add(follow):
    assert codes(follow(recipe("installing.md", "sh", "uv add"))) == ["JAX504"]
    succeed("project/.venv/bin/python", "-c", "import flake8_jax.server.features")


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="its pyflakes needs `ast.Str`")
def test_pip_beside_the_oldest_flake8(follow):
    succeed(sys.executable, "-m", "venv", "env")
    before = ". ../env/bin/activate; pip install flake8==6.0.0\n"
    assert codes(follow(before + recipe("installing.md", "sh", "pip install"))) == ["JAX504"]
    assert succeed("env/bin/flake8", "--version").stdout.startswith("6.0.0")
    assert codes(run("env/bin/flake8", "--select=JAX", "project").stdout) == ["JAX504"]
