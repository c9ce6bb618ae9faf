import re
import sys

import pytest
from awkward_small_files import small_files
from frontend_samples import UNSYNCED, places, run

HEADER = "import jax.numpy as jnp"
PROBE = "x = jnp.zeros(3); x.at[0].set(1)"
FILES = small_files(HEADER, PROBE)
FIXED = small_files(HEADER, PROBE.replace("; x.at", "; x = x.at"))
NAMES = [
    name
    for name in FILES
    if not (needs := re.search(r"_py3(\d+)$", name)) or sys.version_info >= (3, int(needs[1]))
]


def expected_place(name):
    lines = [line.decode(errors="replace") for line in FILES[name].splitlines()]
    ((number, line),) = ((n, line) for n, line in enumerate(lines, 1) if PROBE in line)
    return f"{name}.py:{number}:{line.index('x.at') + 1}: JAX504"


@pytest.mark.parametrize("name", NAMES)
def test_the_finding_is_in_its_place_and_the_fix_changes_no_other_byte(name, cli, write):
    path = write(f"{name}.py", FILES[name])
    result = cli("check", "--quiet")
    assert (places(result.out), result.err) == ([expected_place(name)], "")
    assert cli("check", "--fix", "--unsafe-fixes").status == 0
    assert path.read_bytes() == FIXED[name]


@pytest.mark.parametrize("name", NAMES)
def test_add_noqa_only_adds_the_comment(name, cli, write):
    path = write(f"{name}.py", FILES[name])
    assert cli("check", "--add-noqa").status == 0
    assert path.read_bytes() == small_files(HEADER, f"{PROBE}  # noqa: JAX504")[name]


def test_flake8_reports_the_same_places(write):
    for name in NAMES:
        write(f"{name}.py", FILES[name])
    done = run(sys.executable, "-m", "flake8", "--select=JAX")
    assert sorted(places(done.stdout)) == sorted(map(expected_place, NAMES))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("    ", "\t").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.rstrip().encode(),
        lambda text: f"#!/usr/bin/env python\n# coding: latin-1\n{text}# é\n".encode("latin-1"),
    ],
    ids=["crlf", "cr", "tabs", "bom", "no-final-newline", "latin-1"],
)
def test_added_lines_follow_the_habits_of_the_file(save, cli, write):
    plain, awkward = write("plain.py", UNSYNCED), write("awkward.py", save(UNSYNCED))
    assert cli("check", "--fix").status == 0
    assert plain.read_text().count("\n") > UNSYNCED.count("\n")
    assert awkward.read_bytes() == save(plain.read_text())
