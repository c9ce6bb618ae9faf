"""The scripts that compare findings and score accuracy, on a small project of the test's own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
PROGRAM = """\
import jax
import jax.numpy as jnp


@jax.jit
def step(x):
    jnp.zeros(3).at[0].set(x)
    jnp.ones(3).at[0].set(x)
    return x


def unused(x):
    return x
"""


class Bench:
    """A copy of the scripts, whose only project is in a local clone."""

    def __init__(self, root):
        self.root = root
        self.folder = shutil.copytree(BENCHMARKS, root / "benchmarks")
        tree, clone = root / "tree", root / "clones/owner+demo/repo"
        tree.mkdir()
        clone.parent.mkdir(parents=True)
        (tree / "main.py").write_text(PROGRAM)
        (tree / "libcst.py").write_text("raise SystemExit('the project was imported')\n")
        git = ["git", f"--git-dir={clone}", "--work-tree=.", "-c", "commit.gpgsign=false"]
        git += ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in ("init", "add .", "commit -m first", "rev-parse HEAD"):
            output = subprocess.check_output([*git, *step.split()], cwd=tree, text=True)
        self.commit = output.strip()
        (self.folder / "projects.txt").write_text(f"owner/demo {self.commit}\n")
        self.fill("findings/default.tsv")
        self.fill("labels/verdicts.tsv")

    def fill(self, table, *rows):
        path = self.folder / table
        header = path.read_text(encoding="utf-8").splitlines()[0]
        lines = [header, *("\t".join(["owner/demo", *row]) for row in rows)]
        path.write_text("\n".join(lines) + "\n")

    def run(self, script, *arguments):
        command = [sys.executable, self.folder / script, "--clones", self.root / "clones", "-j1"]
        environment = {**os.environ, "TMPDIR": str(self.root)}
        done = subprocess.run(
            [*command, *arguments], env=environment, capture_output=True, text=True
        )
        assert not done.stderr
        return done.returncode, done.stdout


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def test_changes_tells_what_came_went_and_changed_its_fix(bench):
    bench.fill(
        "findings/default.tsv",
        ("main.py", "7", "JAX504", "safe 00000000"),
        ("main.py", "9", "JAX504", "none"),
    )
    status, output = bench.run("changes.py")
    assert status == 1
    assert [line.split()[:3] for line in output.splitlines()[:3]] == [
        ["~", "owner/demo", "main.py:7"],
        ["+", "owner/demo", "main.py:8"],
        ["-", "owner/demo", "main.py:9"],
    ]


def test_an_update_keeps_other_codes_and_quotes_no_source(bench):
    bench.fill("findings/default.tsv", ("main.py", "9", "JAX401", "none"))
    assert bench.run("changes.py", "--select=JAX5", "--update")[0] == 0
    listed = (bench.folder / "findings/default.tsv").read_text()
    assert (listed.count("JAX401"), listed.count("JAX504")) == (1, 2)
    assert "jnp" not in listed
    unchanged = "all: 0 came, 0 went, 0 changed their fix\n"
    assert bench.run("changes.py", "--select=JAX5") == (0, unchanged)


def test_precision_is_given_with_and_without_unread_findings(bench):
    bench.fill(
        "labels/verdicts.tsv",
        (bench.commit, "main.py", "7", "JAX504", "worth", "the update is lost"),
        (bench.commit, "main.py", "13", "JAX501", "worth", "not reported"),
    )
    _, output = bench.run("accuracy.py", "--table=verdicts")
    assert "\nworth acting on: 1 of 1 (100%) that were read, at least 1 of 2 (50%)" in output
    assert "still reported: 1 of 2 (50%)" in output


def test_recall_counts_bugs_and_traced_functions(bench):
    bench.fill(
        "labels/census.tsv",
        (bench.commit, "main.py", "7", "JAX504", "0", "a lost update"),
        (bench.commit, "main.py", "7", "none", "0", "no rule is meant for it"),
    )
    bench.fill(
        "labels/traced.tsv",
        (bench.commit, "main.py", "6", "step", "x"),
        (bench.commit, "main.py", "12", "unused", "x"),
    )
    _, output = bench.run("accuracy.py", "--table=census", "--table=traced")
    assert "bugs found: 1 of 2 (50%)" in output
    assert "traced functions seen: 1 of 2 (50%)" in output
