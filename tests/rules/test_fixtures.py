"""Each rule reports the marked lines of its fixtures, and nothing else."""

import re

import pytest
from markers import (
    FIXTURES,
    RULE_CODES,
    differences,
    expected,
    near_misses,
    quoted,
    reported,
    without_markers,
)

from flake8_jax.catalog import NAMES
from flake8_jax.engine import check
from flake8_jax.settings import Settings

RULES = FIXTURES / "rules"
each_fixture = pytest.mark.parametrize("path", sorted(RULES.glob("*.py")), ids=lambda p: p.stem)


def lint(path, **settings):
    return check(without_markers(path.read_text("utf-8")), None, Settings(**settings))


@each_fixture
def test_findings_are_the_marked_lines(path):
    wrong = differences(path.read_text("utf-8"), reported(lint(path)))
    assert not wrong, "\n".join(wrong)


@each_fixture
def test_strict_mode_adds_the_lines_marked_strict(path):
    found = reported(lint(path, strict=True))
    wrong = differences(path.read_text("utf-8"), found, strict=True)
    assert not wrong, "\n".join(wrong)


@each_fixture
def test_messages_say_what_their_markers_quote(path):
    said = [(f.range.start.line, f.code, f.message) for f in lint(path, strict=True)]
    for line, code, words in quoted(path.read_text("utf-8")):
        assert any(each[:2] == (line, code) and words in each[2] for each in said), (line, words)


@each_fixture
def test_messages_are_one_line(path):
    assert [each.message for each in lint(path, strict=True) if "\n" in each.message] == []


@each_fixture
def test_markers_are_well_formed(path):
    text = path.read_text("utf-8")
    bare = without_markers(text)
    compile(bare, str(path), "exec")
    assert not re.search(r"JAX\d", bare), "a misspelt marker would be ignored"
    assert not set(expected(text, strict=True)) & set(near_misses(text))


@pytest.mark.parametrize("code", RULE_CODES)
def test_near_misses_are_at_least_as_many_as_mistakes(code):
    paths = RULES.glob(NAMES[code].replace("-", "_") + "*.py")
    text = "\n".join(path.read_text("utf-8") for path in paths)
    mistakes = [pair for pair in expected(text, strict=True) if pair[1] == code]
    quiet = [pair for pair in near_misses(text) if pair[1] == code]
    assert 10 <= len(mistakes) <= len(quiet)


def test_code_that_may_register_a_class_is_not_skipped():
    method = "import jax\nclass Model:\n    @jax.jit\n    def apply(self, x):\n        return x\n"
    registering = "def register(cls):\n    jax.tree_util.register_pytree_node(cls, pack, unpack)\n"
    assert reported(check(method, None, Settings())) == [(3, "JAX108")]
    assert check(method + registering, None, Settings()) == []


def test_unroll_limit_is_a_setting():
    text = (
        "import jax\n@jax.jit\ndef f(x):\n    for _ in range(8):\n        x = jax.numpy.sin(x)\n"
        "    return x\n"
    )
    assert reported(check(text, None, Settings(unroll_limit=8))) == [(4, "JAX202")]
    assert reported(check(text, None, Settings(unroll_limit=9))) == []
