"""Findings that need another module, which are the same however flake8 is run."""

import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from markers import FIXTURES, differences, expected, reported, without_markers

from flake8_jax.engine import check
from flake8_jax.settings import Settings

PROJECTS = FIXTURES / "projects"
# flake8 runs no plugin on a file that Python rejects. This one is there to be imported.
BROKEN = "half_written.py"


@pytest.fixture(params=sorted(path.name for path in PROJECTS.iterdir() if path.is_dir()))
def project(request, tmp_path):
    """A copy of one project without its markers, and the marked text of each file."""
    root = shutil.copytree(PROJECTS / request.param, tmp_path / request.param)
    texts = {
        path.relative_to(root): path.read_text("utf-8")
        for path in sorted(root.rglob("*.py"))
        if path.name != BROKEN
    }
    for name, text in texts.items():
        (root / name).write_text(without_markers(text), "utf-8")
    assert any(expected(text) for text in texts.values())
    return root, texts


def lint(path, **settings):
    """As in a run over the whole project."""
    return check(path.read_text("utf-8"), path, Settings(**settings), covers=lambda other: True)


def flake8(folder, *arguments, stdin=None):
    """For each file, its findings as sorted (line, column, code, message)."""
    layout = "--format=%(path)s|%(row)d|%(col)d|%(code)s|%(text)s"
    command = [sys.executable, "-m", "flake8", "--isolated", "--select=JAX", layout, *arguments]
    done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, text=True)
    assert not done.stderr
    found = defaultdict(list)
    for line in done.stdout.splitlines():
        path, row, column, code, message = line.split("|", 4)
        found[Path(path)].append((int(row), int(column), code, message.replace("./", "")))
    return {path: sorted(rows) for path, rows in found.items()}


def test_findings_are_the_marked_lines(project):
    root, texts = project
    wrong = [
        f"{name}: {difference}"
        for name, text in texts.items()
        for difference in differences(text, reported(lint(root / name)))
    ]
    assert not wrong, "\n".join(wrong)


def test_one_file_stdin_and_the_whole_tree_agree(project):
    root, texts = project
    marked = {name: expected(text) for name, text in texts.items() if expected(text)}

    tree = flake8(root, "-j1")
    assert {
        name: sorted((line, code) for line, _, code, _ in rows) for name, rows in tree.items()
    } == marked
    assert flake8(root, "-j2") == tree
    assert flake8(root, "-j1", *reversed(texts)) == tree

    for name in marked:
        text = (root / name).read_text("utf-8")
        alone = flake8(root, name)
        assert flake8(root, f"--stdin-display-name={name}", "-", stdin=text) == alone
        # Alone, it also shows at its calls the mistakes that it brings about in other files.
        assert [row for row in alone[name] if row in tree[name] or row[3][:3] != "in "] == tree[
            name
        ]


def test_the_working_directory_changes_no_finding(project):
    root, _ = project
    outside = flake8(root.parent, "-j1", root.name)
    assert outside
    # A message cites another file by its path from the working directory.
    found = {
        name.relative_to(root.name): [(*r[:3], r[3].replace(f"{root.name}/", "")) for r in rows]
        for name, rows in outside.items()
    }
    assert found == flake8(root)


def test_imported_modules_are_read_and_never_run(tmp_path):
    trace = tmp_path / "ran"
    (tmp_path / "ops.py").write_text(
        f"open({str(trace)!r}, 'w').close()\n"
        "import jax\n"
        "fold = jax.jit(lambda x, shape: x.reshape(shape), static_argnums=1)\n"
    )
    (tmp_path / "main.py").write_text("from ops import fold\nfold(1.0, [1])\n")
    assert reported(lint(tmp_path / "main.py")) == [(2, "JAX103")]
    assert not trace.exists()
