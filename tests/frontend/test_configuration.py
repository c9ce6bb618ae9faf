"""A setting works, or a message says what to write."""

import sys

import flake8.defaults
import pytest
from frontend_samples import DISCARDED, REUSED, codes, places, recipe, run

from flake8_jax.catalog import ROWS
from flake8_jax.frontend.selection import Selection
from flake8_jax.settings import Settings

IGNORES_504 = '[tool.flake8]\nextend-ignore = ["JAX504"]\n'
MISSPELT = {
    "key": (".flake8", "[flake8]\njax-stict = true\n", "Did you mean jax-strict?"),
    "toml-key": ("pyproject.toml", "[tool.flake8]\njax_colour = 1\n", "There are jax-strict, "),
    "noqa-key": (".flake8", "[flake8]\nunused-noqas = true\n", "Did you mean unused-noqa?"),
    "flag": (".flake8", "[flake8]\nunsafe_fixes = true\n", "Pass --unsafe-fixes to"),
    "code": (".flake8", "[flake8]\nselect = JAX504,JAX410\n", "names JAX410, but no rule"),
    "name": (".flake8", "[flake8]\nselect = JAX5,key-reuse\n", "write JAX401 for key-reuse"),
    "case": (".flake8", "[flake8]\nextend-select = jax401\n", "write JAX401 for jax401"),
    "per-file-code": ("tox.ini", "[flake8]\nper-file-ignores = a.py:JAX8\n", "names JAX8,"),
    "per-file-name": (
        "tox.ini",
        "[flake8]\nper-file-ignores =\n  c.py: E1, key-reuse\n  b.py: E1\n",
        "write JAX401 for key-reuse",
    ),
    "table": ("pyproject.toml", "[tool.flake8-jax]\nstrict = true\n", "under [tool.flake8]"),
    "strict": (".flake8", "[flake8]\nextend-select = JAX510\n", "only with --jax-strict"),
    "noqa": (".flake8", "[flake8]\nextend-select = JAX003\n", "only with --unused-noqa"),
    "noqa-off": (".flake8", "[flake8]\nselect = JAX5\nunused-noqa = 1\n", "is not selected"),
}
WRONG = {
    "switch": (".flake8", "[flake8]\njax-strict = maybe\n", "jax-strict must be true or false"),
    "limit": (".flake8", "[flake8]\njax-unroll-limit = 1\n", "2 or more, not '1'"),
    "version": (".flake8", "[flake8]\njax-version = >=0.4\n", "such as 0.4.30, not '>=0.4'"),
    "traced": (".flake8", "[flake8]\njax-traced = env.py:step\n", "such as *.step"),
    "ruff-table": (
        "pyproject.toml",
        '[tool.flake8.per-file-ignores]\n"tests/*" = ["JAX4", "E5"]\n',
        'per-file-ignores = ["tests/*: JAX4, E5"]',
    ),
}
# flake8 itself meets these before a plugin can speak.
WRONG_FOR_FLAKE8 = {
    "none": (".flake8", "[flake8]\nselect = E,F,W\n", "no JAX code is selected"),
    "ignored-name": (".flake8", "[flake8]\nextend-ignore = static-self\n", "write JAX101 for"),
    "per-file": (".flake8", "[flake8]\nper-file-ignores = a.py:key-reuse\n", "write JAX401 for"),
    "twice": (".flake8", "[flake8]\nselect = JAX\nselect = E\n", "flake8' [line 3]"),
    "number": ("pyproject.toml", "[tool.flake8]\nignore = [504]\n", "ignore takes a string or"),
    "no-list": ("pyproject.toml", "[tool.flake8]\nexclude = {a = 1}\n", "exclude takes a string"),
    "mapping": ("pyproject.toml", "[tool.flake8]\nper-file-ignores = [1]\n", "ignores takes a"),
    "jobs": (".flake8", "[flake8]\njobs = many\n", "many"),
    "toml": ("pyproject.toml", "[tool.flake8\n", "pyproject.toml is not valid TOML"),
    "utf-16": ("pyproject.toml", IGNORES_504.encode("utf-16"), "is not saved as UTF-8"),
}


def each(cases):
    return pytest.mark.parametrize(("name", "content", "expected"), cases.values(), ids=cases)


@each(MISSPELT)
def test_a_setting_that_does_nothing_gets_a_warning(name, content, expected, cli, write):
    write(name, content)
    write("z.py", DISCARDED)
    _, out, err = cli("check")
    assert codes(out) == ["JAX504"]
    assert err.startswith("flake8-jax: warning: ")
    assert expected in err


@each(WRONG | WRONG_FOR_FLAKE8)
def test_a_bad_config_is_explained(name, content, expected, cli, write):
    write(name, content)
    status, _, err = cli("check")
    assert status == 2
    assert expected in err


@each({key: (MISSPELT | WRONG)[key] for key in ("key", "code", "table", "switch", "ruff-table")})
def test_flake8_says_the_same(name, content, expected, write):
    write(name, content)
    err = run(sys.executable, "-m", "flake8").stderr
    assert err.count(expected) == 1
    assert "Traceback" not in err


def test_flake8_is_told_of_a_table_that_it_does_not_read(write, folder):
    write("pyproject.toml", IGNORES_504)
    write("pkg/a.py", "")
    flake8 = sys.executable, "-m", "flake8"
    assert "must run in that folder" in run(*flake8, cwd="pkg").stderr
    assert run(*flake8).stderr == run(*flake8, "--isolated", cwd="pkg").stderr == ""


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({".flake8": "\ufeff[flake8]\nignore = JAX504\n"}, "without a byte-order mark"),
        ({"setup.cfg": "[flake8-jax]\nstrict = true\n"}, "under [flake8]"),
        (
            {"pyproject.toml": IGNORES_504, "tox.ini": "[flake8]\njax-strict = 1\n"},
            "tox.ini is not",
        ),
    ],
)
def test_a_file_that_is_passed_over_gets_a_warning(files, expected, cli, write):
    for name, content in files.items():
        write(name, content)
    assert expected in cli("check").err


def test_pyproject_is_found_from_a_subfolder(cli, write, monkeypatch):
    settings = 'per-file-ignores = ["pkg/old/*: JAX401"]\nextend-exclude = ["pkg/made"]\n'
    write("pyproject.toml", "\ufeff" + IGNORES_504 + settings)
    write("pkg/pyproject.toml", "[tool.black]\n")
    for name in ("a.py", "old/b.py", "made/c.py"):
        write(f"pkg/{name}", REUSED + DISCARDED)
    monkeypatch.chdir("pkg")
    assert places(cli("check").out) == ["a.py:5:5: JAX401"]
    write("pkg/tox.ini", "[flake8]\nselect = JAX504\n")
    assert codes(cli("check").out) == ["JAX504"] * 3


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", ["JAX401"]),
        ("--isolated", ["JAX401", "JAX504"]),
        ("--config=other.cfg", ["JAX504"]),
        ("--config=other.toml", ["JAX504"]),
        ("--toml-config=other.toml", ["JAX504"]),
        ("--append-config=other.cfg", []),
    ],
)
def test_flags_choose_the_file(flags, expected, cli, write):
    write("a.py", REUSED + DISCARDED)
    write("pyproject.toml", IGNORES_504)
    write("other.cfg", "[flake8]\nignore = JAX401\n")
    write("other.toml", '[tool.flake8]\nignore = "JAX401"\n')
    assert codes(cli("check", *flags.split()).out) == expected


def test_a_named_file_without_the_section_gets_a_warning(cli, write):
    write("other.cfg", "[tool]\n")
    assert "other.cfg sets nothing" in cli("check", "--config=other.cfg").err


@pytest.mark.parametrize(
    ("written", "version"),
    [("0.10", (0, 10)), ('"0.4.30"', (0, 4, 30)), ('"0.5.1.dev3"', (0, 5, 1))],
)
def test_a_version_is_read_as_written(written, version, write):
    write("pyproject.toml", f"[tool.flake8]\njax-version = {written}\n")
    assert Selection().settings.jax_version == version


def test_local_flake8_plugins_are_not_run(cli, write, folder):
    write(".flake8", "[flake8:local-plugins]\nextension = X = local:Checker\npaths = .\n")
    write("local.py", "open('ran', 'w').close()\n")
    assert cli("check").status == 0
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("name", "language"), [(".flake8", "ini"), ("pyproject.toml", "toml")], ids=["ini", "toml"]
)
def test_the_documented_configuration(name, language, cli, write):
    write(name, recipe("configuration.md", language, "jax-traced"))
    write("benchmarks/a.py", REUSED)
    write("b.py", REUSED)
    write("env.py", "class Env:\n    def step(self): ...\n    def reset(self): ...\n")
    _, out, err = cli("check")
    assert (places(out), "warning" in err) == (["b.py:5:5: JAX401"], False)
    assert Selection().settings == Settings(
        strict=True,
        traced=("*.step", "*.reset"),
        jax_version=(0, 6, 2),
        exclude=flake8.defaults.EXCLUDE,
        codes=frozenset(ROWS) - {"JAX302"},
        use_cache=True,
    )
