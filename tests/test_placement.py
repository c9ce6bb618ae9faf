"""A finding is on the line that must change, once, whichever files a run names."""

import json
import os
import subprocess
import sys
import textwrap

import pytest
from flake8.main.application import Application
from frontend_samples import run

from flake8_jax import engine, inspection, limits
from flake8_jax.project.disk import Disk
from flake8_jax.project.project import Project
from flake8_jax.rules import registry
from flake8_jax.settings import Settings

LOSSES = "def mean(x, mask):\n    return x.sum() / float(mask.sum())\n"
TRAIN = "import jax\nimport losses\n\n\n@jax.jit\ndef step(x):\n    return losses.mean(x, x > 0)\n"
AT_HOME, AT_CALL = ("losses.py", 2, "JAX502"), ("train.py", 7, "JAX502")
CHAIN = """\
import jax


def advance(key):
    for _ in range(100):
        key, _ = jax.random.split(key)
    return key
"""
ASSIGNS = "def clear(x):\n    x[0] = 0\n    return x\n"
GIVES = "import {} as xp\nimport ops\n\nprint(ops.clear(xp.ones(3)))\n"


@pytest.fixture
def project(write):
    def project(**files):
        write("pyproject.toml", "")
        for name, text in files.items():
            write(f"{name}.py", textwrap.dedent(text))

    return project


def places(output):
    rows = (line.split(":", 3) for line in output.splitlines())
    return [(os.path.normpath(path), int(line), rest.split()[0]) for path, line, _, rest in rows]


def flake8(*argv):
    return places(run(sys.executable, "-m", "flake8", "--select=JAX", *argv).stdout)


@pytest.mark.parametrize(
    ("paths", "by_flake8"),
    [
        ([], AT_HOME),
        (["losses.py"], AT_HOME),
        (["train.py", "losses.py"], AT_HOME),
        (["train.py"], AT_CALL),
    ],
)
def test_a_helpers_mistake_shows_once_in_any_run(project, cli, paths, by_flake8):
    project(losses=LOSSES, train=TRAIN)
    assert places(cli("check", *paths).out) == [AT_HOME]
    assert flake8(*paths) == [by_flake8]


def test_it_leads_back_to_the_jit_in_the_other_file(project, cli):
    project(losses=LOSSES, train=TRAIN)
    for path in ("losses.py", "train.py"):
        (finding,) = json.loads(cli("check", "--output-format=json", path).out)
        related = [(each["filename"], each["location"]["row"]) for each in finding["related"]]
        assert related == [("train.py", 5), ("train.py", 7)]


def test_two_importers_make_one_finding(project, cli):
    project(losses=LOSSES, train=TRAIN, evaluate=TRAIN)
    for paths in (["."], ["train.py", "evaluate.py"]):
        result = cli("check", *paths)
        assert places(result.out) == [AT_HOME]
        assert "1 finding in 1 file" in result.err


@pytest.mark.parametrize(
    "files",
    [
        {"train": "import jax\nfrom losses import mean\nstep = jax.jit(mean)\n"},
        {"train": "import jax\nfrom losses import *\njax.jit(mean)(1.0, 1.0)\n"},
        {
            "kit/__init__": "from losses import mean as average\n",
            "scripts/train": "import jax, kit\njax.jit(kit.average)(1.0, 1.0)\n",
        },
        {
            "middle": "import losses\ndef loss(x):\n    return losses.mean(x, x)\n",
            "train": "import jax\ndef main():\n    import middle\n    jax.jit(middle.loss)(1.0)\n",
        },
    ],
    ids=["never called", "star", "through a package", "through a module"],
)
def test_importers_are_found_however_they_import(project, cli, files):
    project(losses=LOSSES, **files)
    assert places(cli("check", "losses.py").out) == places(cli("check").out) == [AT_HOME]


@pytest.mark.parametrize(("tags", "found"), [([], [AT_HOME]), (["raises-exception"], [])])
def test_a_notebook_is_an_importer(project, write, cli, tags, found):
    project(losses=LOSSES)
    cell = {"cell_type": "code", "metadata": {"tags": tags}, "source": TRAIN, "outputs": []}
    write("train.ipynb", json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4}, indent=1))
    assert places(cli("check", "losses.py").out) == places(cli("check").out) == found
    full = cli("check", "--output-format=full", "losses.py").out
    assert ("(cell 1, line 5)" in full) == bool(found)


def test_a_mistake_needs_no_transform(project, cli):
    project(ops=ASSIGNS, main=GIVES.format("jax.numpy"))
    assert places(cli("check", "ops.py").out) == [("ops.py", 2, "JAX503")]


def test_a_rule_may_leave_the_last_word_to_callers_in_other_files(project, cli, monkeypatch):
    monkeypatch.setattr(registry.load("JAX503"), "callers_decide", True)
    project(ops="import jax\n" + ASSIGNS)
    monkeypatch.setattr(
        registry.load("JAX503"),
        "visit_Assign",
        lambda rule, node: rule.frame.real_callers or rule.report(node, "no caller is in sight"),
    )
    assert places(cli("check", "--no-cache", "ops.py").out) == [("ops.py", 3, "JAX503")]
    project(main=GIVES.format("numpy"))
    assert cli("check", "--no-cache", "ops.py").out == ""


def test_a_message_cites_lines_from_where_it_is_shown(project, cli):
    project(
        ops="def twice(step, x):\n    step(x)\n    return x + 1\n",
        main="import jax, ops\nops.twice(jax.jit(abs, donate_argnums=0), jax.numpy.ones(3))\n",
    )
    assert "(line 2)" in cli("check", "ops.py").out


@pytest.mark.parametrize("noqa_in", ["losses", "train"])
def test_a_noqa_works_on_the_line_or_on_the_call_and_is_not_unused(project, cli, noqa_in):
    files = {"losses": LOSSES, "train": TRAIN}
    files[noqa_in] = files[noqa_in].rstrip() + "  # noqa: JAX502\n"
    project(**files)
    for path in (".", "losses.py", "train.py"):
        assert cli("check", "--unused-noqa", path).out == ""
    assert places(cli("check", "--disable-noqa").out) == [AT_HOME]


def test_a_noqa_is_unused_once_no_importer_needs_it(project, cli):
    project(losses=LOSSES.rstrip() + "  # noqa: JAX502\n", train=TRAIN.replace("@jax.jit", ""))
    assert places(cli("check", "--unused-noqa").out) == [("losses.py", 2, "JAX003")]


def test_a_noqa_on_one_importers_call_does_not_speak_for_another(project, cli):
    project(losses=LOSSES, evaluate=TRAIN.rstrip() + "  # noqa\n", train=TRAIN)
    assert places(cli("check").out) == [AT_HOME]


@pytest.mark.parametrize(("paths", "changed"), [([], "losses.py"), (["train.py"], "train.py")])
def test_add_noqa_goes_on_the_line_if_the_run_covers_it(project, cli, folder, paths, changed):
    project(losses=LOSSES, train=TRAIN)
    assert cli("check", "--add-noqa", *paths).status == 0
    assert [path.name for path in folder.glob("*.py") if "noqa" in path.read_text()] == [changed]
    assert cli("check").status == 0


def test_a_fix_is_made_in_the_helper_and_only_if_the_run_covers_it(project, cli, folder):
    main = "import jax, ops\nprint(jax.jit(ops.advance)(jax.random.PRNGKey(0)))\n"
    project(ops=CHAIN, main=main)
    before = run(sys.executable, "main.py").stdout
    assert cli("check", "--fix", "main.py").status == 1
    assert (folder / "ops.py").read_text() == CHAIN
    assert cli("check", "--fix", "ops.py").status == 0
    assert "fori_loop" in (folder / "ops.py").read_text()
    assert (folder / "main.py").read_text() == main
    assert run(sys.executable, "main.py").stdout == before != ""


def test_a_helpers_own_imports_and_names_serve_its_fix(project, cli, folder):
    ops = "from jax import jit\n\n\ndef double(x):\n    return jit(lambda v: v * 2)(x)\n"
    project(ops=ops, main="import ops\nfor i in range(100):\n    print(ops.double(1.0))\n")
    before = run(sys.executable, "main.py").stdout
    assert cli("check", "--fix", "--unsafe-fixes", "ops.py").status == 0
    assert (folder / "ops.py").read_text() != ops
    assert run(sys.executable, "main.py").stdout == before != ""


@pytest.mark.parametrize("jax_caller", ["main", "ops"])
def test_no_fix_is_offered_that_would_break_another_caller(project, cli, write, jax_caller):
    def finding():
        (only,) = json.loads(cli("check", "--output-format=json", "ops.py").out)
        return only

    if jax_caller == "main":
        project(ops=ASSIGNS, main=GIVES.format("jax.numpy"))
    else:
        project(
            ops=f"import jax\n{ASSIGNS}if __name__ == '__main__':\n  clear(jax.numpy.ones(3))\n"
        )
    assert finding()["fix"]
    write("host.py", "import jax\n" + GIVES.format("numpy"))
    assert not finding()["fix"]
    assert "host.py runs this code too" in json.dumps(finding())


@pytest.mark.parametrize(
    ("setting", "found"),
    [
        ("--extend-exclude=train.py", []),
        ("--extend-exclude=losses.py", [AT_CALL]),
        ("--per-file-ignores=losses.py:JAX502", []),
    ],
)
def test_the_configuration_decides_for_both_files(project, cli, setting, found):
    project(losses=LOSSES, train=TRAIN)
    for paths in ([], ["train.py"]):
        assert places(cli("check", setting, *paths).out) == flake8(setting, *paths) == found


def test_unsaved_text_stands_in_for_either_file(project, cli, folder):
    project(losses=LOSSES.replace("float", ""), train=TRAIN)
    moved = cli("check", "--stdin-display-name=losses.py", "-", stdin="\n" + LOSSES)
    assert places(moved.out) == [("losses.py", 3, "JAX502")]
    assert cli("check").status == 0

    lasting, path, train = Project(), folder / "losses.py", str(folder / "train.py")
    for unsaved, count in [({}, 1), ({train: "import jax\n"}, 0), ({train: TRAIN}, 1), ({}, 1)]:
        lasting.refresh(unsaved)
        assert len(engine.check(LOSSES, path, Settings(), project=lasting)) == count


@pytest.fixture
def analysed(monkeypatch):
    names, inspect = [], inspection.inspect
    monkeypatch.setattr(
        inspection, "inspect", lambda m, *rest: names.append(m.path.name) or inspect(m, *rest)
    )
    return names


def test_only_the_users_of_a_module_are_analysed_for_it(project, cli, analysed):
    files = {
        "kit/__init__": "from .losses import mean\nfrom .other import f\n",
        "kit/losses": LOSSES,
        "kit/other": "def f(): pass\n",
        "train": TRAIN.replace("losses", "kit"),
        "unrelated": "import jax, kit\njax.jit(kit.f)\n",
        "test_losses": "import jax, kit\ndef test_it():\n    kit.mean(1, 2)\n",
    }
    project(**files)
    assert cli("check", "kit/losses.py").status == 1
    assert analysed == ["train.py"]


def test_every_format_and_selection_shares_one_analysis(project, cli, analysed):
    project(losses=LOSSES, train=TRAIN, ops=ASSIGNS, main=GIVES.format("jax.numpy"))
    cli("check", "--output-format=github")
    for flags in (
        "--output-format=json",
        "--output-format=full",
        "--statistics",
        "--select=JAX502",
    ):
        assert "JAX502" in cli("check", flags).out
    assert sorted(analysed) == ["main.py", "train.py"]


@pytest.mark.parametrize(
    "command",
    [["flake8", "--select=JAX"], ["flake8_jax", "check"], ["flake8_jax", "check", "--no-cache"]],
    ids=["plugin", "command", "no cache"],
)
def test_workers_do_not_repeat_each_others_analyses(project, write, folder, monkeypatch, command):
    helpers = {f"h{i}": LOSSES for i in range(8)}
    calls = "".join(f"import {name}\njax.jit({name}.mean)(1.0, 1.0)\n" for name in helpers)
    project(**helpers, a="import jax\n" + calls, z="import jax\n" + calls)
    spy = """\
        from flake8_jax import inspection
        def inspect(module, *rest, real=inspection.inspect):
            with open("log", "a") as log:
                print(module.path.name, file=log)
            return real(module, *rest)
        inspection.inspect = inspect
    """
    monkeypatch.setenv(
        "PYTHONPATH", str(write("spy/sitecustomize.py", textwrap.dedent(spy)).parent)
    )
    assert len(places(run(sys.executable, "-m", *command, "-j3").stdout)) == 8
    assert sorted((folder / "log").read_text().split()) == ["a.py", "z.py"]


@pytest.mark.parametrize("limit", ["MAX_IMPORTERS", "MAX_IMPORTER_CHARACTERS", "MAX_PROJECT_FILES"])
def test_past_a_limit_the_user_is_told_and_the_call_is_reported(project, cli, monkeypatch, limit):
    project(losses=LOSSES, train=TRAIN)
    monkeypatch.setattr(limits, limit, 0)
    alone = cli("check", "losses.py")
    assert alone.status == 0 and "importers" in alone.err
    assert places(cli("check").out) == [AT_CALL]


def test_flake8_warns_of_a_limit_too(project, monkeypatch, capsys):
    project(losses=LOSSES, train=TRAIN)
    monkeypatch.setattr(limits, "MAX_IMPORTERS", 0)
    for paths, warns in ((["losses.py", "train.py"], False), (["losses.py"], True)):
        Application().run(["--select=JAX", "-j1", *paths])
        assert ("only the nearest importers" in capsys.readouterr().err) == warns


def test_a_module_named_setup_does_not_end_the_project(project, cli):
    train = TRAIN.replace("import losses", "from kit import losses")
    project(train=train, **{"kit/__init__": "", "kit/setup": "", "kit/losses": LOSSES})
    assert cli("check", "kit/losses.py").status == 1


def test_a_script_in_a_home_folder_starts_no_crawl(write, folder, cli, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    subprocess.run(["git", "init", "-q"], check=True)
    write("losses.py", LOSSES)
    write("train.py", TRAIN)
    write("Documents/deep/other.py", TRAIN)
    stamped, stamp = set(), Disk.stamp
    monkeypatch.setattr(Disk, "stamp", lambda disk, path: stamped.add(path) or stamp(disk, path))
    assert places(cli("check", "losses.py").out) == [AT_HOME]
    assert stamped and not any("Documents" in path for path in stamped)


def test_a_package_past_the_memory_limit_is_read_a_bounded_number_of_times(
    project, cli, monkeypatch
):
    modules = {f"kit/m{i}": "import kit\n" for i in range(30)}
    project(**modules, **{"kit/__init__": "".join(f"from . import m{i}\n" for i in range(30))})
    monkeypatch.setattr("flake8_jax.project.project._MAX_KEPT_CHARACTERS", 100)
    reads, read = [], Disk.read
    monkeypatch.setattr(Disk, "read", lambda disk, path: reads.append(path) or read(disk, path))
    assert cli("check").status == 0
    assert 30 < len(reads) < 30 * 8


BOARD = """
    import jax

    class Board:
        def __init__(self, cells):
            self.cells = cells

        @jax.jit
        def mark(self, where):
            self.cells = self.cells.at[where].set(1.0)
"""
REGISTER = "jax.tree_util.register_pytree_node(Board, lambda b: ((b.cells,), None), rebuild)\n"
MARK = "Board(jax.numpy.zeros(3)).mark(1)\n"


@pytest.mark.parametrize(
    ("code", "found"), [(MARK, ["JAX108"]), (REGISTER, []), (REGISTER + MARK, ["JAX509"])]
)
def test_an_importer_may_register_the_class(project, cli, code, found):
    project(boards=BOARD, main=f"import jax\nfrom boards import Board\n{code}")
    assert places(cli("check", "boards.py").out) == [("boards.py", 8, each) for each in found]


@pytest.mark.parametrize(
    ("rest", "is_found"),
    [
        ("", True),
        ("__all__ = ['Pose']\nHOME = Pose()  # not registered\n", True),
        ("make_pytree(Pose)\n", False),
        ("for each in (Pose, Twist):\n    make_pytree(each)\n", False),
        ("def set_up():\n    register_pytree_node(Pose, flatten, rebuild)\n", False),
    ],
)
def test_an_imported_module_may_register_its_class_in_any_way(project, cli, rest, is_found):
    main = "import jax\nfrom poses import Pose\njax.jit(lambda pose: 0)(Pose())\n"
    project(poses=f"class Pose:\n    pass\n{rest}", main=main)
    assert places(cli("check").out) == [("main.py", 3, "JAX703")] * is_found


def test_a_registration_beside_an_imported_class_is_seen_by_a_lone_rule(project, cli):
    main = "import jax\nfrom boards import Board\n@jax.jit\ndef clear(b):\n    b.cells = 0\n"
    project(boards=textwrap.dedent(BOARD) + REGISTER, main=main + "clear(Board(1.0))\n")
    assert places(cli("check", "--select=JAX509", "main.py").out) == [("main.py", 3, "JAX509")]


TANKS = """
    import functools
    import jax

    class Valve:
        def __init__(self, rate):
            self.rate = rate

        def turn(self, rate):
            self.rate = rate

    class Tank:
        def __init__(self, valves, area):
            self.valves, self.area = valves, area

        @functools.partial(jax.jit, static_argnums=0)
        def _drain(self, level):
            return level - sum(valve.rate for valve in self.valves) / self.area

        def drain(self, level):
            return self._drain(level)

        def try_out(self, rates):
            return jax.vmap(lambda rate: self.valves[0].turn(rate))(rates)
"""


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ("tank.area = 3.0", (16, "JAX102")),
        ("tank.valves[0].turn(0.5)", (16, "JAX102")),
        ("tank.try_out(jax.numpy.ones(2))", (10, "JAX506")),
    ],
)
def test_a_trace_is_followed_into_an_object_whose_state_is_ours(project, cli, change, place):
    start = "import jax\nfrom tanks import Tank, Valve\ntank = Tank([Valve(0.1)], 2.0)\n"
    project(tanks=TANKS, main=f"{start}tank.drain(1.0)\n{change}\ntank.drain(1.0)\n")
    assert ("tanks.py", *place) in places(cli("check").out)
