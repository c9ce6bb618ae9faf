"""Code is a test only if a test runner would collect it."""

import pytest
from real_jax import codes

BODY = """
    {indent}for x in range(99):
    {indent}    jax.jit(lambda v: v + 1)(x)
"""


def checked(header):
    return codes("import jax\n" + header + BODY.format(indent="    " * ("class" in header)))


@pytest.mark.parametrize(
    "header",
    [
        "def test_sum():",
        "def test_sum(tmp_path, size=3):",
        "import pytest\ndef test_sum(model):",
        "class TestSum:\n    def test_small(self):",
        "import unittest\nclass Sums(unittest.TestCase):\n    def check(self, size):",
    ],
)
def test_collected(header):
    assert checked(header) == []


@pytest.mark.parametrize(
    "header",
    [
        "def test_step(state, batch):",
        "def testify():",
        "class Trainer:\n    def test_epoch(self):",
        "class TestLoop:\n    def __init__(self): ...\n    def test_epoch(self):",
    ],
)
def test_not_collected(header):
    assert checked(header) == ["JAX106"]
