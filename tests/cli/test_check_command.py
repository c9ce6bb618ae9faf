import json
import shutil

import pytest
from frontend_samples import (
    CLEAN,
    DISCARDED,
    DISCARDED_FIXED,
    REUSED,
    UNSYNCED,
    codes,
    notebook,
    places,
    recipe,
    succeed,
)

from flake8_jax.catalog import NAMES
from flake8_jax.frontend.selection import Selection
from flake8_jax.settings import Settings


def test_exit_status(cli, write):
    assert cli("check") == (0, "", "No Python files or notebooks to check.\n")
    write("clean.py", CLEAN)
    assert cli("check") == (0, "", "No findings in 1 file.\n")
    write("bad.py", DISCARDED)
    assert cli("check").status == 1
    assert cli("check", "--exit-zero").status == 0


def test_a_missing_path_is_an_error_and_the_rest_is_checked(cli, write):
    write("bad.py", DISCARDED)
    status, out, err = cli("check", "typo.py", "--quiet", "bad.py")
    assert (status, places(out)) == (2, ["bad.py:4:1: JAX504"])
    assert err == "flake8-jax: error: typo.py: No such file or directory\n"


def test_a_path_may_start_with_a_dash(cli, write):
    write("-a.py", DISCARDED)
    assert places(cli("check", "--", "-a.py").out) == ["-a.py:4:1: JAX504"]


@pytest.mark.parametrize(
    "argv",
    [
        "",
        "check --no-such-flag",
        "check --fix --add-noqa",
        "check --add-noqa --disable-noqa",
        "check --diff --output-format=json",
        "check --statistics --output-format=sarif",
        "check - .",
        "check -j many",
        "check --config missing.cfg",
        "check --per-file-ignores JAX101",
    ],
)
def test_misuse(argv, cli):
    status, out, err = cli(*argv.split())
    assert (status, out) == (2, "")
    assert "error: " in err


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (".flake8", "[flake8]\nselect = E,F,W\n", "no JAX code is selected"),
        (".flake8", "[flake8]\nextend-ignore = static-self\n", "static-self"),
        (".flake8", "[flake8]\nselect = JAX\nselect = E\n", "already exists"),
        (".flake8", "[flake8]\njobs = many\n", "many"),
        ("pyproject.toml", "[tool.flake8\n", "TOML"),
    ],
)
def test_a_bad_config_is_explained(name, content, expected, cli, write):
    write(name, content)
    status, _, err = cli("check")
    assert status == 2
    assert expected in err


def test_a_config_that_flake8_passes_over_gets_a_warning(cli, write):
    write(".flake8", "\ufeff[flake8]\nextend-ignore = JAX504\n")
    assert "warning: ignoring unparseable config" in cli("check").err


def test_local_flake8_plugins_are_not_run(cli, write, folder):
    write(".flake8", "[flake8:local-plugins]\nextension = X = local:Checker\npaths = .\n")
    write("local.py", "open('ran', 'w').close()\n")
    assert cli("check").status == 0
    assert not (folder / "ran").exists()


def test_environments_and_checkpoints_are_skipped_unless_named(cli, write):
    write("env/pyvenv.cfg", "")
    write("env/lib/installed.py", DISCARDED)
    write(".ipynb_checkpoints/old.ipynb", notebook(DISCARDED))
    assert cli("check").out == ""
    assert codes(cli("check", "env", ".ipynb_checkpoints").out) == ["JAX504", "JAX504"]


def test_fix_applies_safe_fixes_and_counts_what_is_left(cli, write):
    safe, unsafe = write("a.py", UNSYNCED), write("b.py", DISCARDED)
    write("c.py", REUSED)
    assert cli("check").err == (
        "3 findings in 3 files. 1 safe fix with --fix. 1 unsafe fix with --fix --unsafe-fixes.\n"
    )
    status, out, err = cli("check", "--fix")
    assert (status, codes(out)) == (1, ["JAX504", "JAX401"])
    assert err == "Fixed 1 finding in 1 file; 2 left. 1 unsafe fix with --fix --unsafe-fixes.\n"
    assert "block_until_ready" in safe.read_text()
    assert unsafe.read_text() == DISCARDED

    before = safe.stat()
    cli("check", "--fix", "--unsafe-fixes")
    assert unsafe.read_text() == DISCARDED_FIXED
    assert (safe.stat().st_ino, safe.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_only_reported_findings_are_fixed(cli, write):
    silenced = "x.at[1].set(2)  # noqa: JAX5\n"
    mixed, ignored = write("a.py", DISCARDED + silenced), write("b.py", DISCARDED)
    assert cli("check", "--fix", "--unsafe-fixes", "--per-file-ignores=b.py:JAX504").status == 0
    assert (mixed.read_text(), ignored.read_text()) == (DISCARDED_FIXED + silenced, DISCARDED)


def test_two_fixes_add_one_import(cli, write):
    path = write("a.py", UNSYNCED + "\n\n" + UNSYNCED.partition("\n\n\n")[2].replace("meas", "s"))
    assert cli("check", "--fix").err == "Fixed 2 findings in 1 file; none left.\n"
    assert path.read_text().count("import jax\n") == 1


@pytest.mark.parametrize(
    ("given", "argv", "status", "expected"),
    [
        (DISCARDED, ["--unsafe-fixes"], 0, DISCARDED_FIXED),
        (DISCARDED, [], 1, DISCARDED),
        (DISCARDED + "def (", ["--unsafe-fixes"], 1, DISCARDED + "def ("),
        (DISCARDED, ["--unsafe-fixes", "--stdin-display-name=a", "--exclude=a"], 0, DISCARDED),
    ],
    ids=["fixed", "unfixed", "broken", "excluded"],
)
def test_fixing_stdin_always_writes_the_text_and_nothing_else(given, argv, status, expected, cli):
    result = cli("check", "--fix", *argv, "-", stdin=given.replace("\n", "\r\n"))
    assert result[:2] == (status, expected.replace("\n", "\r\n"))


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_diff_is_a_patch_that_does_what_fix_does(cli, write):
    files = {
        "crlf.py": DISCARDED.replace("\n", "\r\n").encode(),
        "sub/no newline.py": DISCARDED.rstrip().encode(),
        "latin.py": f"# coding: latin-1\n{DISCARDED}# é\n".encode("latin-1"),
        "book.ipynb": notebook(UNSYNCED).encode(),
    }
    paths = [write(name, content) for name, content in files.items()]
    status, patch, err = cli("check", "--diff", "--unsafe-fixes")
    assert (status, err) == (1, "Would fix 4 findings in 4 files; none left.\n")
    assert [path.read_bytes() for path in paths] == list(files.values())

    succeed("git", "apply", "-p0", write("patch", patch.encode(errors="surrogateescape")))
    patched = [path.read_bytes() for path in paths]
    assert cli("check", "--diff", "--unsafe-fixes")[:2] == (0, "")
    for name, content in files.items():
        write(name, content)
    cli("check", "--fix", "--unsafe-fixes")
    assert [path.read_bytes() for path in paths] == patched


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x.at[0].set(1)  # why", "x.at[0].set(1)  # why  # noqa: JAX504"),
        ("x.at[0].set(1)  # noqa: E501 why", "x.at[0].set(1)  # noqa: E501, JAX504 why"),
        ("x.at[0].set(1); x.at[1].set(1)", "x.at[0].set(1); x.at[1].set(1)  # noqa: JAX504"),
        ("x.at[0].set(\n    1)", "x.at[0].set(  # noqa: JAX504\n    1)"),
        ("x.at[0] \\\n    .set(1)", "x.at[0] \\\n    .set(1)  # noqa: JAX504"),
        ('x.at[0].set(len("""\n"""))', 'x.at[0].set(len("""\n"""))  # noqa: JAX504'),
    ],
)
def test_add_noqa(before, after, cli, write):
    path = write("a.py", f"{CLEAN}{before}\n")
    assert cli("check", "--add-noqa").status == 0
    assert path.read_text() == f"{CLEAN}{after}\n"
    assert cli("check", "--add-noqa") == (0, "", "No findings in 1 file.\n")


@pytest.mark.parametrize("line", ['x.at[0].set(len("# noqa: E1"))', "x.at[0].set(1) +"])
def test_add_noqa_reports_what_it_cannot_silence(line, cli, write):
    path = write("a.py", f"{CLEAN}{line}\n")
    assert cli("check", "--add-noqa").status == 1
    assert path.read_text() == f"{CLEAN}{line}\n"


def test_statistics(cli, write):
    write("a.py", REUSED + DISCARDED + "x.at[1].set(2)\n")
    assert cli("check", "--statistics").out.splitlines() == [
        "    2  JAX504  discarded-update  fixes: 2 unsafe",
        "    1  JAX401  key-reuse",
    ]
    counts = json.loads(cli("check", "--statistics", "--output-format=json").out)
    assert counts[0] == {"code": "JAX504", "name": "discarded-update", "count": 2}


def test_rule(cli):
    assert [line.split()[:2] for line in cli("rule").out.splitlines()] == [
        [code, name] for code, name in NAMES.items()
    ]
    assert cli("rule", "jax101").out.startswith("# static-self (JAX101)\n")
    assert cli("rule", "static-self") == cli("rule", "JAX101")
    status, _, err = cli("rule", "key-resue")
    assert status == 2
    assert "Did you mean JAX401 (key-reuse)?" in err


@pytest.mark.parametrize(
    ("name", "language"), [(".flake8", "ini"), ("pyproject.toml", "toml")], ids=["ini", "toml"]
)
def test_the_documented_configuration(name, language, cli, write):
    write(name, recipe("configuration.md", language, "jax-unroll-limit"))
    write("benchmarks/a.py", REUSED)
    write("b.py", REUSED)
    assert [place.split(":")[0] for place in places(cli("check").out)] == ["b.py"]
    assert Selection().settings == Settings(16, ("mylib.utils.fast_jit",))
