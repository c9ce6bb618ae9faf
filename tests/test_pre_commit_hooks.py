"""The documented configurations, under the real pre-commit, with local repositories."""

import json
import re
import shlex
import shutil
import sys

import pytest
from frontend_samples import (
    DISCARDED,
    REUSED,
    UNSYNCED,
    codes,
    commit_all,
    myst,
    notebook,
    recipe,
    run,
)

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

PLACEHOLDER = "https://example.com/flake8-jax.git"

# Stands in for flake8's repository: it installs flake8 and offers it as a hook.
FLAKE8_HOOK = "- {id: flake8, name: flake8, entry: flake8, language: python, types: [python]}\n"
FLAKE8_SETUP = "import setuptools\n\nsetuptools.setup(name='mirror', install_requires=['flake8'])\n"


@pytest.fixture
def pre_commit(repository, folder, write, monkeypatch):
    source, revision = repository
    monkeypatch.setenv("PRE_COMMIT_HOME", str(folder / "home"))
    write("project/timing.py", UNSYNCED)
    write("project/timing.ipynb", notebook(UNSYNCED))
    write("project/timing.md", myst(UNSYNCED))
    write("project/README.md", f"```python\n{DISCARDED}```\n")
    write("project/ignored.py", REUSED)
    write("project/update.py", DISCARDED)
    write("project/pyproject.toml", '[tool.flake8]\nextend-ignore = ["JAX401"]\n')

    def pre_commit(config):
        config = config.replace(PLACEHOLDER, source.as_uri()).replace("COMMIT", revision)
        write("project/.pre-commit-config.yaml", config)
        commit_all(folder / "project")
        return run(sys.executable, "-m", "pre_commit", "run", "--all-files", cwd="project")

    return pre_commit


def test_our_hooks(pre_commit, folder):
    checked = pre_commit(recipe("pre-commit.md", "yaml", "id: flake8-jax\n"))
    assert (checked.returncode, codes(checked.stdout)) == (1, [*["JAX301"] * 3, "JAX504"])
    assert (folder / "project/timing.py").read_text() == UNSYNCED

    fixed = pre_commit(recipe("pre-commit.md", "yaml", "id: flake8-jax-fix"))
    assert (fixed.returncode, codes(fixed.stdout)) == (1, ["JAX504"])
    for name in ("timing.py", "timing.ipynb", "timing.md"):
        assert "block_until_ready" in (folder / "project" / name).read_text()


@pytest.mark.parametrize("last", ["losses.py", "train.py"])
def test_a_commit_of_either_half_of_a_mistake_fails(folder, write, monkeypatch, last):
    """One half converts a value to a float. The other jits the first."""
    monkeypatch.setenv("PRE_COMMIT_HOME", f"{folder}.home")
    hook = {"id": "jax", "name": "jax", "language": "system", "types": ["python"]}
    hook["entry"] = shlex.join([sys.executable, "-m", "flake8_jax", "check"])
    write(".pre-commit-config.yaml", json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]}))
    harmless = {
        "losses.py": "def mean(x, mask):\n    return x.sum() / (mask.sum())\n",
        "train.py": "import jax\nimport losses\n\nstep = (losses.mean)\n",
    }
    harmful = {
        "losses.py": harmless["losses.py"].replace("/ (", "/ float("),
        "train.py": harmless["train.py"].replace("= (", "= jax.jit("),
    }
    for name, text in harmless.items():
        write(name, text)
    commit_all(folder)
    assert run(sys.executable, "-m", "pre_commit", "install").returncode == 0

    def commit(name):
        write(name, harmful.pop(name))
        return run(
            "git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-am", "-"
        )

    assert commit(next(name for name in harmful if name != last)).returncode == 0
    refused = commit(last)
    assert refused.returncode == 1
    assert "losses.py:2:22: JAX502" in refused.stderr


def test_flake8s_hook(pre_commit, folder, write):
    write("mirror/.pre-commit-hooks.yaml", FLAKE8_HOOK)
    write("mirror/setup.py", FLAKE8_SETUP)
    local = f"repo: {folder / 'mirror'}\n    rev: {commit_all(folder / 'mirror')}"
    documented = recipe("pre-commit.md", "yaml", "id: flake8\n")
    config, replaced = re.subn(r"repo: https://github.com/PyCQA/flake8\n.*", local, documented)
    assert replaced == 1
    done = pre_commit(config)
    assert (done.returncode, codes(done.stdout)) == (1, ["JAX301", "JAX504"]), done.stdout
