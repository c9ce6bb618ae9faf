"""Programs at the edges of the safe fixes for JAX901 and JAX003, run before and after.

A program for JAX901 is written for an older JAX. It is first run with the removed names put back
as they were, and what it leaves in `result` must be the same once it is fixed and they are gone.
"""

import contextlib
from unittest import mock

import jax
import jax.numpy as jnp
import pytest
from fixing import assert_same
from real_jax import run

HEADER = "import jax\nimport jax.numpy as jnp\n\nx = jnp.arange(4.0)\n"
CLIP = jnp.clip
OLD_NAMES = [
    (jax, "tree_map", jax.tree_util.tree_map),
    (jax, "tree_leaves", jax.tree_util.tree_leaves),
    (jax.random, "PRNGKeyArray", type(jax.random.key(0))),
    (jnp, "product", jnp.prod),
    (jnp, "NINF", -jnp.inf),
    (jnp, "clip", lambda a, a_min=None, a_max=None: CLIP(a, a_min, a_max)),
]
FIXED = {
    "successor's name is taken": """
prod = 2.0
from jax.numpy import product
result = product(x + prod), prod
""",
    "a parameter hides jax": """
def total(jax):
    return jnp.product(jax)
result = total(x + 1)
""",
    "the name of a submodule is a variable": """
tree_util = tree = 3
result = jax.tree_map(lambda leaf: leaf * tree_util * tree, [x])
""",
    "a negative constant beside operators": """
result = 2 ** jnp.NINF, jnp.NINF**2, -jnp.NINF, 1 -jnp.NINF, jnp.NINF.real
""",
    "imports in a class body": """
class Tools:
    from jax import tree_leaves, tree_map
    doubled = tree_leaves(tree_map(lambda leaf: 2 * leaf, {"a": x}))
result = Tools.doubled
""",
    "a skipped bound, with an argument that assigns": """
result = jnp.clip(x, a_max=(top := 2.0)), top
""",
    "a used noqa beside an unused one": """
x.at[0].set(1)  # noqa: JAX401, JAX504
result = x
""",
    "noqa in a string that spans lines": """
text = '''a  # noqa: JAX401
b'''
result = len(text)  # noqa: JAX401
""",
    "noqa after a backslash, at the end of the file": """
result = 1 + \\
    2  # noqa: JAX401""",
    "noqa alone in a block and in brackets": """
def f():
    # noqa: JAX401
    return (1,
            # noqa: JAX501
            2)
result = f()
""",
}
LEFT_ALONE = {
    "a class of keys under singledispatch": """
import functools
@functools.singledispatch
def kind(value):
    return 0
@kind.register
def _(value: jax.random.PRNGKeyArray):
    return 1
result = kind(x), kind(jax.random.key(0))
""",
    "arguments that would change places": """
bounds = [1.0, 2.0]
result = jnp.clip(x, a_max=bounds.pop(), a_min=bounds.pop())
""",
    "a label that an f-string prints": """
result = len(f"{jnp.product(x)=}")
""",
}


def result_on_old_jax(text):
    with contextlib.ExitStack() as stack:
        for module, name, value in OLD_NAMES:
            stack.enter_context(mock.patch.object(module, name, value, create=True))
        return run(text).result


def safely_fixed(text, cli, write):
    path = write("program.py", text)
    assert "JAX002" not in cli("check", "--fix", "--unused-noqa").out
    return path.read_text()


@pytest.mark.parametrize("code", FIXED.values(), ids=FIXED)
def test_a_safe_fix_keeps_the_result(code, cli, write):
    after = safely_fixed(HEADER + code, cli, write)
    assert after != HEADER + code
    assert_same(result_on_old_jax(HEADER + code), run(after).result, exactly=True)


@pytest.mark.parametrize("code", LEFT_ALONE.values(), ids=LEFT_ALONE)
def test_a_fix_that_changes_the_result_is_unsafe(code, cli, write, folder):
    assert safely_fixed(HEADER + code, cli, write) == HEADER + code
    cli("check", "--fix", "--unsafe-fixes")
    after = run((folder / "program.py").read_text()).result
    with pytest.raises(AssertionError):
        assert_same(result_on_old_jax(HEADER + code), after, exactly=True)
