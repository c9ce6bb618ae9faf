import io
import os
import sys
import tempfile
from typing import NamedTuple

import pytest
from frontend_samples import commit_all, copy_project

from flake8_jax.cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


def pytest_configure(config):
    """Nothing reaches the user's own cache, not even a fixture that outlives a test."""
    cache = tempfile.TemporaryDirectory(prefix="flake8-jax-tests-")
    config.add_cleanup(cache.cleanup)
    os.environ["FLAKE8_JAX_CACHE_DIR"] = cache.name


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test runs in an empty folder, whatever the terminal or git hook that started it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLAKE8_JAX_CACHE_DIR", f"{tmp_path}.cache")
    for name in list(os.environ):
        if name.startswith("GIT_") or name in ("NO_COLOR", "FORCE_COLOR", "COLUMNS"):
            monkeypatch.delenv(name)
    return tmp_path


@pytest.fixture
def write(folder):
    def write(name, content):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def cli(capsysbinary, monkeypatch):
    """Run the command in this process, which saves importing libcst for every test."""

    def cli(*argv, stdin=""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        try:
            status = main(list(argv))
        except SystemExit as stop:
            status = stop.code
        out, err = (text.decode(errors="surrogateescape") for text in capsysbinary.readouterr())
        return Result(status, out, err)

    return cli


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository that holds the project as it is now, committed or not."""
    path = tmp_path_factory.mktemp("upstream") / "flake8-jax"
    copy_project(path)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("GIT_")]:
            patch.delenv(name)
        return path, commit_all(path)
