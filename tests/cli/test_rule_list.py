"""`flake8-jax rule`, with no rule named."""

import re
import sys

import pytest
from frontend_samples import ROOT

from flake8_jax.catalog import NAMES, ROWS


@pytest.mark.parametrize("columns", [44, 80, 120])
def test_the_list_fits_the_terminal(columns, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    lines = cli("rule").out.splitlines()
    assert [line.split()[0] for line in lines] == list(NAMES)
    assert columns - 10 < max(map(len, lines)) <= columns


def test_the_list_marks_strict_rules_and_those_with_a_fix(cli):
    rows = re.findall(r"^(JAX\d+) \S+ +(strict )? *(fix )?", cli("rule").out, re.MULTILINE)
    strict = {code for code, row in ROWS.items() if row.is_strict}
    assert {code for code, mark, _ in rows if mark} == strict
    readme = (ROOT / "README.md").read_text("utf-8")
    fixable = set(re.findall(r"^\| (JAX\d+) .*safe \|$", readme, re.MULTILINE))
    assert {code for code, _, mark in rows if mark} == fixable
