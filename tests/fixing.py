"""What the tests of the fixes share."""

import ast
from collections import Counter

import jax
import numpy as np
from pyflakes.checker import Checker

from flake8_jax.engine import check
from flake8_jax.fixes.edit.apply import settle
from flake8_jax.settings import Settings
from flake8_jax.source.document import Script


def findings(text, path=None):
    found = check(text, path, Settings(strict=True), fixes=True)
    assert [each.message for each in found if each.code == "JAX002"] == []
    return found


def fixed(text, *, unsafe, path=None):
    settled = settle(Script(text), lambda script: findings(script.code, path), unsafe=unsafe)
    assert settled.refused == [], "a fix would not have compiled"
    return settled.document.text


def complaints(text):
    """What pyflakes reports, without positions."""
    messages = Checker(ast.parse(text)).messages
    # A star import that is renamed is the same complaint under another name.
    named = [each for each in messages if "*" not in str(each)]
    return Counter((type(each).__name__, *each.message_args[:1]) for each in named)


def assert_sound(before, after, *, unsafe):
    compile(after, "<fixed>", "exec")
    assert fixed(after, unsafe=unsafe) == after, "a second run changed it"
    new = complaints(after) - complaints(before)
    # A safe fix leaves an import that it has made unused.
    assert [each for each in new if each[0] != "UnusedImport"] == []


def assert_same(before, after, *, exactly):
    assert jax.tree.structure(before) == jax.tree.structure(after)
    for old, new in zip(jax.tree.leaves(before), jax.tree.leaves(after), strict=True):
        old, new = np.asarray(old), np.asarray(new)
        assert (old.shape, old.dtype) == (new.shape, new.dtype)
        if exactly:
            assert old.tobytes() == new.tobytes()
        else:
            np.testing.assert_allclose(new, old, rtol=1e-4, atol=1e-5)
