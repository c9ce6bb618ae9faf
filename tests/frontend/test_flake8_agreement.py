"""flake8 with the plugin and the command give the same lines."""

import sys

import pytest
from frontend_samples import (
    CALLER,
    COMMAND,
    DISCARDED,
    LIBRARY,
    NOTEBOOKS,
    REUSED,
    codes,
    places,
    run,
)

FLAKE8 = [sys.executable, "-m", "flake8"]
LOOP = """\
import jax
import jax.numpy as jnp


@jax.jit
def f(x):
    for _ in range(8):
        x = jnp.sin(x)
    return x
"""
WRAPPED = """\
import jax
from elsewhere import fast


@fast
def f(x):
    y = jax.numpy.sum(x)
    if y > 0:
        return x
"""
A, B = "a.py:4:1: JAX504", "pkg/b.py:4:1: JAX504"


def agreed(*argv, **options):
    """The JAX lines that both print."""
    ours = run(*COMMAND, "check", *argv, **options)
    theirs = run(*FLAKE8, *argv, **options)
    assert "Traceback" not in ours.stderr + theirs.stderr
    assert ours.stdout.splitlines() == [x for x in theirs.stdout.splitlines() if ": JAX" in x]
    return ours.stdout


@pytest.mark.parametrize(
    ("config", "argv", "expected"),
    [
        ("", [], [A, B]),
        ("", ["-j2"], [A, B]),
        ("", ["pkg", "--select=JAX5"], [B]),
        ("", ["--extend-ignore", "JAX5"], []),
        ("", ["--select=JAX504", "--ignore=JAX5"], [A, B]),
        ("", ["--exclude=pkg"], [A]),
        ("", ["--extend-exclude=pkg", "pkg/b.py"], [B]),
        ("", ["--filename=*/b.py"], [B]),
        ("select = E,JAX1", [], []),
        ("select = E", ["--extend-select=JAX"], [A, B]),
        ("extend-ignore = JAX504", ["--isolated"], [A, B]),
        ("extend-exclude = ./pkg", [], [A]),
        ("per-file-ignores = pkg/*:JAX5", [], [A]),
        ("per-file-ignores = pkg/*:JAX5 pkg/b.py:E501", [], [A, B]),
    ],
)
def test_selection(config, argv, expected, write):
    write("a.py", DISCARDED)
    write("pkg/b.py", DISCARDED)
    write(".flake8", f"[flake8]\n{config}\n")
    assert places(agreed(*argv)) == expected


def test_config_files(write, folder):
    write("pkg/b.py", DISCARDED + REUSED)
    write("other.cfg", "[flake8]\nextend-ignore = JAX401\n")
    write("setup.cfg", "[flake8]\nextend-ignore = JAX504\n")
    assert codes(agreed(cwd=folder / "pkg")) == ["JAX401"]
    assert codes(agreed("--config", "other.cfg")) == ["JAX504"]
    write("pyproject.toml", '[tool.flake8]\nignore = ["JAX401"]\njax-unroll-limit = 8\n')
    write("loop.py", LOOP)
    assert codes(agreed()) == ["JAX202", "JAX504"]


def test_noqa(write):
    silent = {
        "bare": "x.at[0].set(1)  # noqa",
        "prefix": "x.at[0].set(1)  # noqa:E501,JAX5",
        "backslash": "x.at[0] \\\n    .set(1)  # noqa: JAX504",
        "whole_file": "x.at[0].set(1)\n# flake8: noqa",
    }
    reported = {
        "brackets": "x.at[0].set(\n    1)  # noqa: JAX504",
        "no_space": "x.at[0].set(1)  #noqa",
        "other_code": "x.at[0].set(1)  # noqa: JAX101",
    }
    for name, line in (silent | reported).items():
        write(f"{name}.py", DISCARDED.replace("x.at[0].set(1)", line))
    assert places(agreed()) == [f"{name}.py:4:1: JAX504" for name in reported]
    assert len(places(agreed("--disable-noqa"))) == len(silent | reported)


def test_stdin(write):
    assert places(agreed("-", input=DISCARDED)) == ["stdin:4:1: JAX504"]
    named = ["-", "--stdin-display-name=pkg/new.py"]
    write("pkg/library.py", LIBRARY)
    assert codes(agreed(*named, input=CALLER)) == ["JAX103"]
    assert agreed(*named, "--per-file-ignores=pkg/*:JAX", input=DISCARDED) == ""
    assert agreed(*named, "--exclude=new.py", input=DISCARDED) == ""


def test_scripts_with_cells(write):
    for name in ("cells.py", "reactive.py"):
        write(name, NOTEBOOKS[name])
    assert codes(agreed()) == ["JAX301", "JAX301"]


def test_unused_noqa(write):
    write("a.py", DISCARDED.replace("(1)", "(1)  # noqa: JAX504") + "y = 1  # noqa: JAX401\n")
    assert places(agreed("--unused-noqa")) == ["a.py:6:8: JAX003"]


def test_our_options_reach_every_worker(write):
    write("loop.py", LOOP)
    write("wrapped.py", WRAPPED)
    assert agreed("-j2") == ""
    flags = ["--jax-unroll-limit=8", "--jax-jit-wrappers=elsewhere.fast,other.jit"]
    assert codes(agreed("-j2", *flags)) == ["JAX202", "JAX501"]
    write("tox.ini", "[flake8]\njax-unroll-limit = 8\njax-jit-wrappers =\n    elsewhere.fast\n")
    assert codes(agreed("-j2")) == ["JAX202", "JAX501"]


@pytest.mark.parametrize("command", [FLAKE8, [*COMMAND, "check"]], ids=["flake8", "command"])
@pytest.mark.parametrize("setting", ["jax-unroll-limit=many", "jax-jit-wrappers=@jit"])
def test_a_bad_option_is_named(command, setting, write):
    by_flag = run(*command, f"--{setting}")
    write(".flake8", f"[flake8]\n{setting}\n")
    by_config = run(*command)
    name, value = setting.split("=")
    assert by_flag.returncode == by_config.returncode == 2
    assert by_flag.stderr == by_config.stderr
    assert name in by_flag.stderr
    assert repr(value) in by_flag.stderr
