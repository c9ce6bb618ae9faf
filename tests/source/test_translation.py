"""Translated nodes are those that libcst's parser makes, and lie where it says."""

import ast
import sys
from pathlib import Path

import pytest
from libcst_oracle import differences
from markers import FIXTURES, reported

import flake8_jax
from flake8_jax.engine import check
from flake8_jax.settings import Settings
from flake8_jax.source.outline import Kind
from flake8_jax.source.outlining import outline
from flake8_jax.source.parsing import statements_of

SOURCES = [
    FIXTURES / "syntax.py",
    *sorted((FIXTURES / "rules").glob("*.py")),
    *sorted((Path(flake8_jax.__file__).parent / "fixes").glob("[!_]*.py")),
]
MISTAKE = "jnp.zeros(3).at[0].set(1)"


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.stem)
def test_libcst_agrees_on_every_node_and_range(path):
    found, compared = differences(path.read_text("utf-8"))
    assert found == []
    assert compared > 50


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.stem)
def test_a_unit_parsed_alone_is_the_same_and_in_the_same_place(path):
    def dumped(unit):
        nodes = statements_of(unit)
        if unit.kind is Kind.CLASS:
            nodes = [*nodes[0].decorator_list, *nodes[0].bases, *nodes[0].keywords]
        return [ast.dump(node, include_attributes=True) for node in nodes]

    module = outline(path.read_text("utf-8"), None)
    whole = list(map(dumped, module.all_units()))
    module.tree = None
    assert list(map(dumped, module.all_units())) == whole


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax is new in 3.12")
def test_syntax_with_no_translation_is_still_searched():
    text = f"import jax.numpy as jnp\ndef f[T](a: T):\n    type Pair = tuple[T, T]\n    {MISTAKE}\n"
    assert reported(check(text, None, Settings())) == [(4, "JAX504")]


def test_code_that_python_parses_and_would_not_compile_is_still_checked():
    misplaced = "try: pass\n    except: pass\n    except KeyError: pass"
    text = f"import jax.numpy as jnp\ndef f():\n    {misplaced}\n    {MISTAKE}\n"
    assert reported(check(text, None, Settings())) == [(6, "JAX504")]


def test_a_mistake_in_timed_text_is_placed_at_the_call_and_not_fixed():
    text = (
        "import timeit, jax\nf = jax.jit(lambda x, n: x, static_argnums=1)\n"
        "timeit.repeat('jax.block_until_ready(f(1, [2]))', globals=globals())\n"
    )
    (finding,) = check(text, None, Settings(), fixes=True)
    assert (finding.code, finding.range.start, finding.fix) == ("JAX103", (3, 0), None)
