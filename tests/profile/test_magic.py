"""`%%jax_profile`, in IPython's own shell and in a Jupyter kernel."""

import re

import pytest
from real_notebooks import ipython, kernel

from flake8_jax import limits

CELL = """\
%%jax_profile
import jax
for n in range(3):
    y = jax.jit(lambda x: x + 1)(n)
int(y)"""


@pytest.fixture
def shell(monkeypatch):
    monkeypatch.setattr(limits, "MIN_SHOWN_SECONDS", 0)
    monkeypatch.setattr(limits, "MIN_SHOWN_SHARE", 0)
    with ipython() as shell:
        shell.run_cell("%load_ext flake8_jax", store_history=True)
        yield shell


def test_a_cell_keeps_its_value_and_its_variables(shell, capsys):
    assert shell.run_cell(CELL, store_history=True).result == 3
    assert shell.user_ns["n"] == 2
    assert "In[2]:4: recompile, 3 compiles" in capsys.readouterr().err


def test_a_cell_that_raises_still_fails_and_is_still_reported(shell, capsys):
    result = shell.run_cell(f"{CELL} / 0", store_history=True)
    assert isinstance(result.error_in_exec, ZeroDivisionError)
    assert "recompile, 3 compiles" in capsys.readouterr().err


def test_options_are_refused(shell, capsys):
    assert not shell.run_cell("%%jax_profile --fast\nran = 1").success
    assert "ran" not in shell.user_ns and "takes no options" in capsys.readouterr().err


def test_unloading_removes_the_magic(shell):
    shell.run_cell("%unload_ext flake8_jax")
    assert shell.find_cell_magic("jax_profile") is None


def test_in_a_jupyter_kernel():
    with kernel() as run:
        run("%load_ext flake8_jax")
        shown = run(CELL)
    assert re.search(r"In\[2\]:4\b", shown) and "3 compiles took" in shown


def test_the_linter_reads_a_profiled_cell(shell, capsys):
    shell.run_cell("import jax.numpy as jnp", store_history=True)
    shell.run_cell("%%jax_profile\njnp.ones(3).at[0].set(2)\npass", store_history=True)
    assert "cell 3:2:1: JAX504" in capsys.readouterr().err
