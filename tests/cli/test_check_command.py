import json
import shutil

import pytest
from frontend_samples import (
    BRANCH,
    CLEAN,
    DISCARDED,
    DISCARDED_FIXED,
    NOTEBOOKS,
    REUSED,
    UNSYNCED,
    code_cell,
    codes,
    notebook,
    places,
    recipe,
    succeed,
)

from flake8_jax.catalog import NAMES


def test_exit_status(cli, write):
    assert cli("check") == (0, "", "No Python files or notebooks to check.\n")
    write("clean.py", CLEAN)
    assert cli("check") == (0, "", "No findings in 1 file. Checked 0 functions as traced.\n")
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
        "check --unused-noqa --disable-noqa",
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


def test_fix_applies_safe_fixes_and_counts_what_is_left(cli, write):
    safe, unsafe = write("a.py", UNSYNCED), write("b.py", DISCARDED)
    write("c.py", BRANCH)
    assert cli("check").err == (
        "3 findings in 3 files. 1 safe fix with --fix. 1 unsafe fix with --fix --unsafe-fixes. "
        "Checked 1 function as traced.\n"
    )
    status, out, err = cli("check", "--fix")
    assert (status, codes(out)) == (1, ["JAX504", "JAX501"])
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
        "plain.py": UNSYNCED.encode(),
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
        ("x.at[0].set(1)  # noqa: E501 B2B", "x.at[0].set(1)  # noqa: E501, JAX504 B2B"),
        ("x.at[0].set(1)  # noqa: B2B", "x.at[0].set(1)  # noqa: JAX504, B2B"),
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
    write("a.py", BRANCH + DISCARDED + "x.at[1].set(2)\n")
    assert cli("check", "--statistics").out.splitlines() == [
        "    2  JAX504  discarded-update  fixes: 2 unsafe",
        "    1  JAX501  traced-branch",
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


def test_a_summary_counts_only_the_first_fixes_of_a_file(cli, write):
    write("a.py", CLEAN + "".join(f"x.at[{n}].set(1)\n" for n in range(30)))
    assert cli("check").err.startswith("30 findings in 1 file. At least 20 unsafe fixes with ")
    assert "file. 30 unsafe fixes with " in cli("check", "--output-format=full").err


def test_a_diff_with_nothing_to_change_says_so(cli, write):
    write("a.py", CLEAN)
    assert cli("check", "--diff") == (0, "", "Nothing to change. No findings in 1 file.\n")
    write("a.py", BRANCH)
    status, out, err = cli("check", "--diff")
    assert (status, out) == (1, "")
    assert err.startswith("Nothing to change. 1 finding in 1 file. None has a fix")
    write("a.py", DISCARDED)
    assert "Nothing to change. 1 finding in 1 file. 1 unsafe fix" in cli("check", "--diff").err


def test_the_diff_of_a_notebook_shows_the_changed_cells_and_no_json(cli, write):
    picture = {"output_type": "display_data", "metadata": {}, "data": {"image/png": "A" * 9999}}
    cells = CLEAN, code_cell("x.at[0].set(1)\nx", outputs=[picture])
    write("a.ipynb", notebook(*cells, indent=None))
    assert cli("check", "--diff", "--add-noqa").out.splitlines() == [
        "--- a.ipynb:cell 2",
        "+++ a.ipynb:cell 2",
        "@@ -1,2 +1,2 @@",
        "-x.at[0].set(1)",
        "+x.at[0].set(1)  # noqa: JAX504",
        " x",
    ]


def test_add_noqa_silences_what_a_merged_finding_stood_for(cli, write):
    write("a.py", REUSED + "".join(f"c{n} = jax.random.normal(key, (3,))\n" for n in range(3)))
    assert codes(cli("check").out) == ["JAX401"]
    assert cli("check", "--add-noqa") == (0, "", "Silenced 4 findings in 1 file; none left.\n")
    assert cli("check").status == 0


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, None),
        ({"pyproject.toml": "[tool.black]\n"}, None),
        ({"pyproject.toml": "[tool.ruff]\nline-length = 99\n"}, "[tool.ruff.lint]"),
        ({"pkg/ruff.toml": '[lint]\nexternal = ["JAX1", "V"]\n'}, "[lint]"),
        ({"pyproject.toml": recipe("configuration.md", "toml", "external")}, None),
        ({".ruff.toml": 'extend = "base.toml"', "base.toml": 'lint.external = ["JAX"]'}, None),
        ({"ruff.toml": 'extend = "ruff.toml"'}, "[lint]"),
    ],
)
def test_add_noqa_names_the_setting_that_ruff_needs(files, expected, cli, write):
    for name, content in {"pkg/a.py": DISCARDED, **files}.items():
        write(name, content)
    err = cli("check", "--add-noqa").err
    if expected:
        assert "lint.external" in err
        assert f'external = ["JAX"] under {expected}' in err
    else:
        assert "ruff" not in err


def test_every_kind_of_notebook_is_found_and_fixed(cli, write):
    for name, content in NOTEBOOKS.items():
        write(name, content)
    prose = write("README.md", f"```python\n{DISCARDED}```\n")
    assert codes(cli("check").out) == ["JAX301"] * 4
    assert cli("check", "--fix", *NOTEBOOKS, "README.md").err == (
        "Fixed 4 findings in 4 files; none left.\n"
    )
    assert cli("check").err.startswith("No findings in 4 files.")
    assert DISCARDED in prose.read_text()


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_on_stdin_is_known_without_its_name(name, cli):
    for flags in ([], [f"--stdin-display-name={name}"]):
        assert codes(cli("check", "-", *flags, stdin=NOTEBOOKS[name]).out) == ["JAX301"]
