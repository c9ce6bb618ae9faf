"""What makes the README's test command work on a new machine, and what keeps it so."""

import re
import runpy

import pytest
from frontend_samples import ROOT
from packaging.requirements import Requirement

PYTHONS = ["3.11", "3.12", "3.13", "3.14"]
JAX_LIBRARIES = {"jax", "flax", "equinox", "optax", "dm-haiku", "chex", "numpyro"}


@pytest.fixture
def package(monkeypatch):
    declared = {}
    monkeypatch.setattr("setuptools.setup", declared.update)
    runpy.run_path(str(ROOT / "setup.py"))
    return declared


def test_ci_runs_the_readmes_one_test_command():
    readme = (ROOT / "README.md").read_text("utf-8")
    (command,) = re.findall(r"^python3 -m venv .*pytest$", readme, re.MULTILINE)
    assert f"\n{command} || exit\n" in (ROOT / ".ci/run").read_text("utf-8")


@pytest.mark.parametrize("python", PYTHONS)
def test_each_python_is_declared_and_gets_one_release_of_each_jax_library(python, package):
    assert f"Programming Language :: Python :: {python}" in package["classifiers"]
    pinned = [
        each.name
        for each in map(Requirement, package["extras_require"]["test"])
        if each.name in JAX_LIBRARIES
        and str(each.specifier).startswith("==")
        and (not each.marker or each.marker.evaluate({"python_version": python}))
    ]
    assert sorted(pinned) == sorted(JAX_LIBRARIES)
