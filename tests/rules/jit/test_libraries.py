"""JAX106 in a package, whose users decide how often its functions run and whether under jit."""

import pytest

SCANS = """\
from jax import lax


def total(xs, rate):
    return lax.scan(lambda sum, x: (sum + rate * x, None), 0.0, xs)[0]
"""
JITS = "import jax\n\n\ndef double(x):\n    return jax.jit(lambda v: v * 2)(x)\n"
LOOP = """\
import jax.numpy as jnp
from kit.sums import total

for rate in range(10):
    print(total(jnp.ones(3), rate))
"""


@pytest.mark.parametrize(("looping", "by_default"), [("kit/tools/run.py", True), ("run.py", False)])
def test_control_flow_is_reported_for_a_loop_of_its_own_package(write, cli, looping, by_default):
    files = {"pyproject.toml": "", "kit/__init__.py": "", "kit/sums.py": SCANS, looping: LOOP}
    for name, text in files.items():
        write(name, text)
    assert ("JAX106" in cli("check", "--no-cache", ".").out) == by_default
    assert "JAX106" in cli("check", "--no-cache", "--jax-strict", ".").out


@pytest.mark.parametrize(("module", "is_reported"), [("kit.ops", True), ("ops", False)])
def test_one_call_by_an_importer_does_not_excuse_a_package(write, cli, module, is_reported):
    write("pyproject.toml", "")
    write("kit/__init__.py", "")
    write(f"{module.replace('.', '/')}.py", JITS)
    write("demo.py", f"import jax.numpy as jnp\nfrom {module} import double\ndouble(jnp.ones(3))\n")
    assert ("JAX106" in cli("check", "--no-cache", ".").out) == is_reported


def test_an_importer_that_jits_the_function_excuses_a_package(write, cli):
    write("pyproject.toml", "")
    write("kit/__init__.py", "")
    write("kit/ops.py", JITS)
    write("demo.py", "import jax\nfrom kit.ops import double\njax.jit(double)(1.0)\n")
    assert "JAX106" not in cli("check", "--no-cache", ".").out
