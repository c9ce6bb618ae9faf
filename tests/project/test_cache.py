"""A cached run gives what an uncached one does, whatever happens to the project or the cache."""

import dataclasses
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from flake8_jax import engine, inspection
from flake8_jax.project import cache, importers
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings

CACHED = Settings(use_cache=True)
MISTAKE = "import jax\njax.tree_map(abs, 1)\njax.tree_map(abs, 2)\njax.xla_computation\n"
STATIC = "import jax\nstep = jax.jit(lambda x, n: x, static_argnums=1)\n"
BRANCH = "def pick(x):\n    if x > 0:{}\n        return x\n"
# What each file of a small project may hold.
VERSIONS = {
    "main.py": [
        "from steps import step\nstep(1, [2])\n",
        "import kit\nkit.step(1, [2])\n",
        "import jax\nfrom kit.branch import pick\njax.jit(pick)(1.0)\n",
        MISTAKE,
    ],
    "other.py": [
        "import jax, kit.branch\njax.jit(kit.branch.pick)(1.0)\n",
        "import jax, kit.branch\njax.jit(kit.branch.pick)(1.0)  # noqa: JAX501\n",
        "import jax, kit.branch\njax.jit(kit.branch.pick, static_argnums=0)(1.0)\n",
        "import jax, kit\njax.jit(kit.pick)(1.0)\n",
        MISTAKE,
    ],
    "steps.py": [STATIC, STATIC.replace("=1", "=0"), "def step(:\n", "from kit import step\n"],
    "steps/__init__.py": [STATIC, ""],
    "src/steps.py": [STATIC],
    "kit/__init__.py": [
        "",
        "from .inner import step\n",
        "from .branch import pick\n",
        "from steps import *\n",
    ],
    "kit/inner.py": [STATIC, "step = print\n"],
    "kit/branch.py": [
        BRANCH.format(""),
        BRANCH.format("  # noqa: JAX501"),
        "import jax, steps\n" + BRANCH.format("") + "jax.jit(pick)\n",
        "from .inner import step\n" + BRANCH.format("") + "step(1.0, 0)\n",
    ],
    "conftest.py": ["import jax\njax.tree_map = jax.tree.map\n", ""],
    "requirements.txt": ["jax==0.4.30\n", "jax>=0.4.25\n"],
    "uv.lock": ['name = "jax"\nversion = "0.6.2"\n'],
}


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("FLAKE8_JAX_CACHE_DIR", str(path))
    return path


@pytest.fixture
def analysed(monkeypatch):
    """The names of the files that the cache did not answer for."""
    names, inspect = [], inspection.inspect
    monkeypatch.setattr(
        inspection, "inspect", lambda m, *rest: names.append(m.path.name) or inspect(m, *rest)
    )
    return names


def check(path, settings=CACHED, project=None):
    return engine.check(path.read_text("utf-8"), path, settings, project=project, fixes=True)


def entries(home):
    """Those of analyses. The index of imports has its own, once the files are old enough."""
    return sorted(path for path in home.glob("findings/*/*") if b"JAX" in path.read_bytes())


@pytest.mark.parametrize("seed", range(4))
def test_cached_equals_uncached_through_random_edits(folder, write, analysed, monkeypatch, seed):
    monkeypatch.setattr(importers, "_SETTLED_NANOSECONDS", 0)  # so that the index is cached too
    choose = random.Random(seed)
    write(".git/HEAD", "")
    lasting, codes, hits, from_importers = Project(), set(), 0, 0
    for step in range(32):
        for name in choose.sample(sorted(VERSIONS), 1 if step else 7):
            if choose.random() < 0.25:
                (folder / name).unlink(missing_ok=True)
            else:
                write(name, choose.choice(VERSIONS[name]))
        if step % 4 == 0:  # a helper and its importer, which chance alone seldom brings together
            write("kit/branch.py", VERSIONS["kit/branch.py"][0])
            write("other.py", choose.choice(VERSIONS["other.py"]))
        paths = sorted(folder.rglob("*.py"))
        choose.shuffle(paths)
        settings = Settings(strict=choose.random() < 0.2)
        run, needed, missed = Project(), set(), set()
        lasting.refresh()
        for path in paths:
            analysed.clear()
            expected = check(path, settings)
            needed.update(analysed)
            assert check(path, settings, lasting) == expected
            analysed.clear()
            assert check(path, dataclasses.replace(settings, use_cache=True), run) == expected
            missed.update(analysed)
            codes.update(each.code for each in expected)
            if path.name == "branch.py":
                from_importers += any(at.path for each in expected for at in each.related)
        hits += len(needed - missed)
    assert hits > 10 and len(codes) > 1 and from_importers


def test_a_hit_keeps_trails_fixes_and_reasons(write, analysed):
    write("b.py", BRANCH.format(""))
    path = write(
        "a.py",
        MISTAKE
        + "import b\njax.jit(b.pick)(1.0)\nk = jax.random.key(0)\n"
        + "print(jax.random.normal(k))\n" * 2,
    )
    cold = check(path)
    assert any(each.fix for each in cold) and any(each.no_fix for each in cold)
    assert any(place.path for each in cold for place in each.related)
    assert repr(check(path)) == repr(cold)
    assert analysed == ["a.py"]


def test_an_unrelated_file_and_a_new_time_stamp_are_no_miss(write, analysed):
    check(write("a.py", MISTAKE))
    write("unrelated.py", "import jax\n")
    check(write("a.py", MISTAKE))
    assert analysed == ["a.py"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: b"\xff" + data,
        lambda data: data.replace(b"JAX901", b"JAX101"),
    ],
)
def test_a_damaged_entry_is_a_miss_and_is_mended(write, home, analysed, damage):
    path = write("a.py", MISTAKE)
    expected = check(path)
    (entry,) = entries(home)
    entry.write_bytes(damage(entry.read_bytes()))
    assert check(path) == check(path) == expected
    assert len(analysed) == 2


def test_a_folder_that_cannot_be_written_is_no_error(write, monkeypatch):
    monkeypatch.setenv("FLAKE8_JAX_CACHE_DIR", str(write("file", "")))
    path = write("a.py", MISTAKE)
    assert check(path) == check(path, Settings())


def test_its_size_is_bounded_and_it_deletes_only_its_own(home, monkeypatch):
    monkeypatch.setattr(cache.Cache, "_name", lambda self, key: key)
    store, keys = cache.Cache(), [f"{number:032x}" for number in range(300)]
    store.store(keys[0], [1])
    foreign = home / "findings" / "00" / "notes.txt"
    foreign.write_text("")
    for key in keys:
        store.store(key, ["JAX"])
    assert len(entries(home)) <= 129
    assert foreign.exists() and store.load(keys[-1]) and not store.load(keys[0])


def run_in_new_process():
    script = (
        "import pathlib, sys; from flake8_jax import engine, settings;"
        "path = pathlib.Path(sys.argv[1]);"
        "found = engine.check(path.read_text(), path, settings.Settings(use_cache=True));"
        "print(len(found), 'libcst' in sys.modules)"
    )
    command = [sys.executable, "-c", script, Path("a.py").absolute()]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_parallel_runs_leave_one_entry_and_a_hit_needs_no_libcst(write, home):
    write("a.py", MISTAKE)
    runs = [run_in_new_process() for _ in range(3)]
    assert [each.communicate()[0].split()[0] for each in runs] == ["2"] * 3
    assert len(entries(home)) == 1
    assert run_in_new_process().communicate()[0] == "2 False\n"


def test_a_change_to_our_own_code_is_a_miss(write, folder, monkeypatch):
    copy = shutil.copytree(Path(engine.__file__).parent, folder / "flake8_jax")
    monkeypatch.setattr(cache, "__file__", str(copy / "project" / "cache.py"))
    keys = {cache.Cache()._name("")}
    for name in ("limits.py", "library/removals.tsv"):
        (copy / name).write_bytes((copy / name).read_bytes() + b"\n")
        keys.add(cache.Cache()._name(""))
    assert len(keys) == 3


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_entries_are_private_in_a_folder_that_is_open_to_others(cli, write, folder, monkeypatch):
    (shared := folder / "cache" / "findings").mkdir(parents=True)
    shared.chmod(0o755)
    monkeypatch.setenv("FLAKE8_JAX_CACHE_DIR", str(shared.parent))
    write("a.py", "import jax\njax.tree_map\n")
    cli("check", "a.py")
    assert {entry.stat().st_mode & 0o777 for entry in shared.glob("*/*")} == {0o600}
