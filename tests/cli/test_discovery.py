"""Only the user's files are written, and a run that checked nothing says so."""

import shutil

import pytest
from frontend_samples import DISCARDED, DISCARDED_FIXED, codes, notebook, places, succeed

from flake8_jax.cli.discovery import Discovery
from flake8_jax.frontend.selection import Selection

FIX = ("check", "--fix", "--unsafe-fixes")
INSTALLED = "lib/python3.11/site-packages/package/a.py"
TREE = "a.py b.py data/a.py data/keep.py data/deep/a.py pkg/a.py pkg/data/a.py pkg/x/made.py"
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def found(*paths):
    return [path.removeprefix("./") for path in Discovery(paths, Selection()).files]


@needs_git
@pytest.mark.parametrize("has_git", [True, False])
@pytest.mark.parametrize(
    "ignores",
    [
        {".gitignore": "data/\n"},
        {".gitignore": "\ufeff/data\r\n/a.py\r\n"},
        {".gitignore": "data/*\n!data/keep.py\n"},
        {".gitignore": "data/**\n!data/keep.py\n"},
        {".gitignore": "data/\n!data/keep.py\n"},
        {".gitignore": "*\n!*/\n!a.py\n"},
        {".gitignore": "**/\n"},
        {".gitignore": "pkg/**/a.py  \na.py/\n"},
        {".gitignore": "/*\n!/pkg\n"},
        {".gitignore": "**/x/*.py\n!\n[z-a]\nb.py\n# a.py\nend\\"},
        {".gitignore": "a.py\n", "pkg/.gitignore": "!/a.py\nx/made.py\n"},
        {".gitignore": "data\n", "pkg/.gitignore": "!data\n"},
        {".gitignore": "a.py\n", "pkg/.gitignore": "!data/\n"},
        {".git/info/exclude": "pkg/x\nb.py\n", ".gitignore": "!b.py\n"},
    ],
    ids=lambda ignores: "|".join(ignores.values()),
)
def test_a_folder_holds_the_files_that_git_would_add(ignores, has_git, write, monkeypatch):
    succeed("git", "init", "--quiet")
    for name, content in (dict.fromkeys(TREE.split(), "") | ignores).items():
        write(name, content)
    git = "git -c core.excludesFile= ls-files --others --exclude-standard *.py"
    expected = succeed(*git.split()).stdout.split()
    if not has_git:
        monkeypatch.setenv("PATH", "")
    assert found(".") == expected
    if inside := [name[4:] for name in expected if name.startswith("pkg/")]:
        monkeypatch.chdir("pkg")
        assert found(".") == inside


def test_fix_leaves_alone_what_git_ignores(cli, write):
    write(".gitignore", "build/\n*_pb2.py\n")
    mine, *ignored = (write(name, DISCARDED) for name in ("p/a.py", "p/a_pb2.py", "build/a.py"))
    assert cli(*FIX, "p").status == cli(*FIX).status == 0
    status, out, err = cli(*FIX, "build")
    assert (status, codes(out)) == (1, ["JAX504"])
    assert "build/a.py: not changed: git ignores its folder" in err
    assert [path.read_text() for path in (mine, *ignored)] == [DISCARDED_FIXED, *[DISCARDED] * 2]
    cli(*FIX, *map(str, ignored))
    assert [path.read_text() for path in ignored] == [DISCARDED_FIXED] * 2


def test_a_project_is_not_hidden_by_a_repository_around_it(cli, write, monkeypatch):
    write(".git/HEAD", "")
    write(".gitignore", "*\n")
    path = write("project/a.py", DISCARDED)
    monkeypatch.chdir("project")
    cli(*FIX)
    assert path.read_text() == DISCARDED_FIXED


@pytest.mark.parametrize("action", [FIX, ("check", "--add-noqa")], ids=["fix", "add-noqa"])
@pytest.mark.parametrize(
    "named", ["venv", f"venv/{INSTALLED}", "venv/bin", "link.py", "user/site-packages"]
)
def test_an_installed_package_is_never_written(action, named, cli, write, folder):
    write("venv/pyvenv.cfg", "")
    write("venv/.gitignore", "*\n")
    names = f"venv/{INSTALLED}", "venv/bin/a.py", "user/site-packages/a.py"
    paths = [write(name, DISCARDED) for name in names]
    (folder / "link.py").symlink_to(paths[0])
    status, out, err = cli(*action, named)
    assert (status, set(codes(out))) == (1, {"JAX504"})
    assert "not changed: it belongs to an installed package" in err
    assert [path.read_text() for path in paths] == [DISCARDED] * 3


def test_environments_and_checkpoints_are_skipped_unless_named(write):
    for name in ("env/pyvenv.cfg", "env/lib/a.py", "conda/conda-meta/history", "conda/pkgs/a.py"):
        write(name, "")
    write(".ipynb_checkpoints/old.ipynb", notebook(""))
    assert found(".") == []
    assert found("env", ".ipynb_checkpoints") == [".ipynb_checkpoints/old.ipynb", "env/lib/a.py"]


@pytest.mark.parametrize("named", [".", "project"])
def test_a_project_may_share_its_folder_with_an_environment(named, cli, write):
    write("project/pyvenv.cfg", "")
    write("project/src/cloned/.git/HEAD", "")
    names = "train.py", "src/mine/a.py", INSTALLED, "bin/a.py", "src/cloned/a.py"
    paths = [write(f"project/{name}", DISCARDED) for name in names]
    assert cli(*FIX, named).status == 0
    assert [path.read_text() for path in paths] == [DISCARDED_FIXED] * 2 + [DISCARDED] * 3


@pytest.mark.parametrize("flag", ["--output-format=github", "--output-format=json", "--quiet"])
def test_finding_no_file_is_said_in_every_format(flag, cli):
    assert cli("check", flag).err == "No Python files or notebooks to check.\n"


def test_a_named_file_that_is_excluded_is_not_called_clean(cli, write):
    write("a.py", DISCARDED)
    for argv in (["a.py"], ["-", "--stdin-display-name=a.py"]):
        _, out, err = cli("check", "--exclude=a.py", *argv, stdin=DISCARDED)
        assert places(out) == []
        assert "a.py: not checked, because the configuration excludes it" in err
        assert "No findings" not in err


@needs_git
def test_a_tracked_file_is_checked_though_a_pattern_ignores_it(cli, write, folder):
    succeed("git", "init", "--quiet")
    write(".gitignore", "*.ipynb\nout/\n")
    write("book.ipynb", notebook(DISCARDED))
    write("scratch.ipynb", notebook(DISCARDED))
    kept, made, deleted = (write(f"out/{name}.py", DISCARDED) for name in ("a", "made", "gone"))
    succeed("git", "add", "--force", "book.ipynb", "out/a.py", "out/gone.py")
    deleted.unlink()
    assert found(".") == ["book.ipynb", "out/a.py"]
    assert cli(*FIX, "out").status == 0
    assert (kept.read_text(), made.read_text()) == (DISCARDED_FIXED, DISCARDED)


@needs_git
@pytest.mark.parametrize("has_outer", [True, False])
def test_a_repository_inside_is_asked_about_its_own_files(has_outer, write, monkeypatch):
    for root in (".", "inner") if has_outer else ("inner",):
        succeed("git", "init", "--quiet", root)
    write("inner/.gitignore", "*.py\n")
    for name in ("a.py", "inner/b.py", "inner/c.py"):
        write(name, "")
    succeed("git", "-C", "inner", "add", "--force", "b.py")
    monkeypatch.setenv("GIT_INDEX_FILE", "index-of-a-hook")
    assert found(".") == ["a.py", "inner/b.py"]


@needs_git
def test_a_program_named_by_the_repositorys_config_is_not_run(write, folder):
    succeed("git", "init", "--quiet")
    write("a.py", "")
    succeed("git", "add", "a.py")
    monitor = write("monitor", "#!/bin/sh\ntouch ran\n")
    monitor.chmod(0o755)
    succeed("git", "config", "core.fsmonitor", str(monitor))
    assert found(".") == ["a.py"]
    assert not (folder / "ran").exists()
    succeed("git", "ls-files")
    assert (folder / "ran").exists()
