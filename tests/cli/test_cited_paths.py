"""A message names another file by a path that opens from the current folder."""

import os
import sys

import pytest
from frontend_samples import HELPER, JITS_HELPER, run

from flake8_jax.finding import Finding, Position, Range, Related, Severity
from flake8_jax.plugin.citing import message_with_paths


@pytest.mark.parametrize("start", [".", "my src", "other"])
def test_the_command_and_flake8_cite_a_path_that_exists(start, cli, write, monkeypatch):
    helper, train = write("my src/helper.py", HELPER), write("my src/train.py", JITS_HELPER)
    write("other/empty.py", "")
    monkeypatch.chdir(start)
    checked = os.path.relpath(train)
    shown = cli("check", checked).out
    by_flake8 = run(sys.executable, "-m", "flake8", "--select=JAX", checked).stdout
    assert shown.startswith(f"{os.path.relpath(helper)}:2:")
    assert f" in {os.path.relpath(helper)}:2, " in by_flake8


def test_files_of_one_name_are_told_apart(folder):
    def at(line):
        return Range(Position(line, 0), Position(line, 1))

    related = (Related(folder / "a/x.py", at(1), ""), Related(folder / "b/x.py", at(2), ""))
    finding = Finding("JAX102", Severity.WARNING, at(9), "`a x.py:1` (x.py:2) in x.py:1", related)
    assert message_with_paths(finding, "./c.py") == "`a x.py:1` (./b/x.py:2) in ./a/x.py:1"
