"""Each fix turns its `before` fixture into the `after` one, which real JAX then runs.

In those programs, a function named `same_*` must return the same before and after, and one named
`broken_*` must fail before and pass after. In `declined`, every marked finding must have no fix.
"""

import re

import pytest
from fixing import assert_same, assert_sound, findings, fixed
from markers import FIXTURES, RULE_CODES, differences, reported, without_markers
from real_jax import run

from flake8_jax.cli.main import main
from flake8_jax.frontend.pages import page

FIXES = FIXTURES / "fixes"
PAIRS = sorted(FIXES.glob("*/*.before.py"))
FIXABLE = {code for code in RULE_CODES if "There is no automatic fix" not in page(code)}
each_pair = pytest.mark.parametrize("path", PAIRS, ids=lambda p: f"{p.parent.name}-{p.stem}")


def versions(path):
    after = path.with_name(path.name.replace("before", "after"))
    return path.read_text("utf-8"), after.read_text("utf-8")


def is_unsafe(path):
    return path.parent.name == "unsafe"


@each_pair
def test_before_becomes_after(path):
    before, after = versions(path)
    assert fixed(before, unsafe=is_unsafe(path)) == after != before
    assert_sound(before, after, unsafe=is_unsafe(path))
    assert not FIXABLE & {finding.code for finding in findings(after)}


@each_pair
def test_fixes_have_the_safety_of_their_folder(path):
    offered = {each.fix.safe for each in findings(versions(path)[0]) if each.fix}
    assert offered == {not is_unsafe(path)}


@each_pair
def test_comments_are_kept(path):
    before, after = (set(re.findall(r"# .*", text)) for text in versions(path))
    assert before <= after


@each_pair
def test_both_versions_on_real_jax(path):
    before, after = (vars(run(text)) for text in versions(path))
    cases = [name for name in before if name.startswith(("same_", "broken_"))]
    assert cases
    for name in cases:
        if name.startswith("same_"):
            assert_same(before[name](), after[name](), exactly=not is_unsafe(path))
        else:
            with pytest.raises((AssertionError, TypeError, ValueError)):
                before[name]()
            after[name]()


@each_pair
def test_noqa_on_the_reported_line_stops_the_fix(path, tmp_path):
    text = versions(path)[0]
    lines = text.split("\n")
    for number in {finding.range.start.line for finding in findings(text)}:
        lines[number - 1] += "  # noqa"
    silenced, copy = "\n".join(lines), tmp_path / "program.py"
    copy.write_text(silenced, "utf-8")
    assert main(["check", "--isolated", "--jax-strict", "--fix", "--unsafe-fixes", str(copy)]) == 0
    assert copy.read_text("utf-8") == silenced


def test_every_fixable_rule_has_a_fixture():
    found = [each for path in PAIRS for each in findings(versions(path)[0])]
    assert {each.code for each in found if each.fix} == FIXABLE


@pytest.mark.parametrize("path", sorted(FIXES.glob("declined/*.py")), ids=lambda p: p.stem)
def test_fix_declines(path):
    text = path.read_text("utf-8")
    found = findings(without_markers(text))
    assert differences(text, reported(found), strict=True) == []
    assert [(each.code, each.range.start.line) for each in found if not each.no_fix] == []


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("rules/*.py")), ids=lambda p: p.stem)
def test_fixing_the_fixtures_of_the_rules_is_sound(path):
    before = without_markers(path.read_text("utf-8"))
    assert_sound(before, fixed(before, unsafe=True), unsafe=True)
