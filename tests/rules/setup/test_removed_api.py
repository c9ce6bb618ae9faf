"""Removed names raise on real JAX, and what the fixes write in their place runs."""

import textwrap

import pytest
from fixing import assert_sound, findings, fixed
from real_jax import run

from flake8_jax.engine import check
from flake8_jax.library.removals import version_of
from flake8_jax.settings import Settings

HEADER = "import jax\nimport jax.numpy as jnp\n\nx = jnp.array([1.0, 2.0, 3.0])\n"

# A program that leaves a true value in `ok`, and what its fix writes.
SAFE = [
    ("ok = jax.tree_map(abs, [-1]) == [1]", "jax.tree_util.tree_map(abs"),
    ("ok = jax.tree_multimap(max, [1], [2]) == [2]", "jax.tree_util.tree_map(max"),
    ("ok = jnp.product(x) == 6 and jnp.alltrue(x)", "jnp.prod(x) == 6 and jnp.all(x)"),
    ("ok = 1 - jnp.NINF > jnp.NINF**2 - 1 or jnp.NINF < 0", "1 - -jnp.inf > (-jnp.inf)**2"),
    ("ok = jnp.where(x > 1, x=x, y=0).sum() == 5", "jnp.where(x > 1, x, 0)"),
    ("ok = jnp.clip(a=x, a_min=2).sum() == 7", "jnp.clip(x, 2)"),
    ("from jax.config import config\nok = config is jax.config", "from jax import config\n"),
    ("from jax.numpy import product\nok = product(x) == 6", "import prod as product\n"),
    (
        "from jax import jit, tree_leaves, tree_map\nok = tree_leaves(tree_map(jit(abs), [1]))",
        "from jax import jit\n",
    ),
    (
        "from jax import (\n    jit,  # fast\n    tree_map,  # old\n)\nok = tree_map(jit(abs), 1)",
        "from jax.tree_util import tree_map\nfrom jax import (\n    jit,  # fast\n    # old\n)",
    ),
    ("from jax import tree_leaves, tree_map\nok = tree_leaves(tree_map(abs, 1))", "tree_util"),
    ("from jax.experimental import stax\nok = stax.Relu", "from jax.example_libraries import stax"),
    (
        "from jax.experimental.stax import Dense, Relu as R\nok = Dense and R",
        "from jax.example_libraries.stax import Dense, Relu as R\n",
    ),
    ("import jax.experimental.stax as st\nok = st.Relu", "import jax.example_libraries.stax as st"),
    (
        "from jax.experimental.optimizers import sgd\nok = sgd",
        "example_libraries.optimizers import",
    ),
]
UNSAFE = [
    # From Python 3.14 on, an annotation runs only when it is read.
    (
        "def f(key: jax.random.KeyArray): ...\nok = f.__annotations__",
        "key: jax.Array",
        "singledispatch",
    ),
    ("from jax.random import KeyArray\nok = KeyArray", "import Array as KeyArray", "wider"),
    ("ok = jax.ops.index_update(x, jax.ops.index[1:], 0).sum() == 1", "x.at[1:].set(0)", "JAX"),
    ("ok = jax.ops.index_add(x + 1, (0,), 1)[0] == 3", "(x + 1).at[(0,)].add(1)", "JAX array"),
    ("ok = jnp.trapz(x) == 4", "jnp.trapezoid(x)", "before JAX 0.4.26"),
    ("ok = jnp.in1d(x, x).all()", "jnp.isin(x, x)", "shape"),
    ("ok = isinstance(x, jnp.DeviceArray)", "isinstance(x, jax.Array)", "wider"),
    ("ok = jax.random.shuffle(jax.random.key(0), x).sum()", "x, independent=True)", "order"),
    ("ok = jnp.clip(x, a_max=int('2'), a_min=int('1')).sum()", "int('1'), int('2')", "order"),
    (
        "def f(a): return jax.ops.index_update(a, 0, 1)\nok = eval('f(x)')[0]",
        "a.at[0]",
        "JAX array",
    ),
    ("ok = jax.core.Primitive('p')", "import jax\nimport jax.extend.core\n", "before"),
]
DECLINED = [
    "isinstance(x, jax.random.KeyArray)",
    'jax.config.update("jax_eager_pmap", True)',
    "y = jnp.clip(*[x], a_min=0)",
    "y = jnp.clip(x, min=0, a_max=1)",
    "y = jnp.clip(x, 0, a_min=1)",
    "from jax.numpy import NINF",
    "jax.device_put_replicated(x, jax.devices())",
]


def assert_mended(code, written, *, unsafe):
    before = f"{HEADER}{code}\n"
    with pytest.raises((AttributeError, ImportError, TypeError)):
        run(before)
    after = fixed(before, unsafe=unsafe)
    assert written in after
    assert run(after).ok
    assert findings(after) == []
    assert_sound(before, after, unsafe=unsafe)


@pytest.mark.parametrize(("code", "written"), SAFE)
def test_safe_fix(code, written):
    assert_mended(code, written, unsafe=False)


@pytest.mark.parametrize(("code", "written", "may_change"), UNSAFE)
def test_unsafe_fix(code, written, may_change):
    assert_mended(code, written, unsafe=True)
    assert may_change in findings(f"{HEADER}{code}\n")[0].fix.may_change
    assert fixed(f"{HEADER}{code}\n", unsafe=False) == f"{HEADER}{code}\n"


@pytest.mark.parametrize("code", DECLINED)
def test_no_fix(code):
    with pytest.raises((AttributeError, ImportError, TypeError)):
        run(f"{HEADER}{code}\n")
    (finding,) = findings(f"{HEADER}{code}\n")
    assert (finding.code, bool(finding.no_fix)) == ("JAX901", True)


def test_the_import_that_a_fix_needs_is_added():
    text = "import jax.numpy as jnp\n\n\ndef f(x: jnp.DeviceArray):\n    return jnp.sum(x)\n"
    assert fixed(text, unsafe=True) == "import jax\n" + text.replace("jnp.DeviceArray", "jax.Array")


def test_all_uses_of_a_name_are_one_finding_with_one_fix():
    text = "import jax\n" + "jax.tree_map(abs, 1)\n" * 4
    (finding,) = check(text, None, Settings(), fixes=True)
    assert (len(finding.related), len(finding.fix.edits)) == (3, 4)


@pytest.mark.parametrize(
    ("version", "successor"),
    [((0, 5), None), ((0, 6, 0), "jax.tree.map"), (None, "jax.tree_util.tree_map")],
)
def test_the_release_decides_the_finding_and_the_successor(version, successor):
    found = check(
        "import jax\njax.tree_map(abs, 1)\n", None, Settings(jax_version=version), fixes=True
    )
    assert [each.fix.edits[0].text for each in found] == ([successor] if successor else [])


def test_a_name_that_came_back_is_reported_only_in_between():
    text = "import jax\njax.make_mesh((1,), ('x',), axis_types=None)\n"
    counts = [len(check(text, None, Settings(jax_version=(0, 5, n)))) for n in (0, 1, 3)]
    assert counts == [0, 1, 0]


USE = "def f(tree):\n    return jax.tree_map(abs, tree)\n"
PATCH = "import jax\njax.tree_map = jax.tree.map\n"
GUARDED = "import jax\n{}\nif {}:\n    jax.tree_map(abs, 1)\n"
FLAG = "import jax\nOLD = jax.__version__ < '0.5'\nDEBUG = True\n"


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({"p/a.py": f"import jax\n{USE}"}, 1),
        ({"p/a.py": f"import jax\n{USE}", "p/__init__.py": PATCH}, 0),
        ({"p/a.py": f"import jax\n{USE}", "p/__init__.py": "from . import b", "p/b.py": PATCH}, 0),
        ({"p/a.py": f"import jax, b\n{USE}", "b.py": "import jax\nsetattr(jax, 'tree_map', 1)"}, 0),
        ({"p/a.py": f"import jax, b\n{USE}", "b.py": "import os\nos.tree_map = 1"}, 1),
        ({"p/a.py": f"from b import jax\n{USE}", "b.py": "import jax"}, 1),
        ({"p/a.py": GUARDED.format("from b import OLD", "OLD"), "b.py": FLAG}, 0),
        ({"p/a.py": GUARDED.format("import b", "b.OLD"), "b.py": FLAG}, 0),
        ({"p/a.py": GUARDED.format("from b import DEBUG", "DEBUG"), "b.py": FLAG}, 1),
        ({"p/a.py": GUARDED.format("from b import X", "X"), "b.py": "from p.a import X"}, 1),
    ],
)
def test_patches_guards_and_imports_in_other_modules(write, files, count):
    paths = {name: write(name, text) for name, text in files.items()}
    found = check(files["p/a.py"], paths["p/a.py"], Settings())
    assert [each.code for each in found] == ["JAX901"] * count


@pytest.mark.parametrize(
    "code",
    [
        "from __future__ import annotations\nimport jax\ndef f(k: jax.random.KeyArray): ...",
        f"{PATCH}{USE}",
        f"{FLAG}{USE}g = f if OLD else abs",
        "import jax\ndef f(k: 'jax.random.KeyArray'): ...",
        "try:\n    import jax.numpy as np\nexcept ImportError:\n    import numpy as np\nnp.product",
        """
        import jax
        def f(tree):
            try:
                return jax.tree.map(abs, tree)
            except AttributeError:
                pass
            return jax.tree_map(abs, tree)
        """,
        """
        import jax, unittest
        @unittest.skipIf(jax.__version_info__ >= (0, 6), "gone")
        class Old:
            def check(self):
                jax.tree_map(abs, 1)
        """,
    ],
)
def test_quiet(code):
    assert findings(textwrap.dedent(code) + "\n") == []


@pytest.mark.parametrize(
    ("code", "last_with", "first_without"),
    [
        ("from jax.experimental import pallas as pl\npl.load", "0.8.3", "0.12.2"),
        ("import jax\njax.jit(abs, in_axis_resources=None)", "0.4.3", "0.12.2"),
        ("from jax.experimental.array_api import floor", "0.4.35", "0.5.0"),
        ("import jax\nfrom jaxlib.xla_extension import Device", "0.6.0", "0.6.1"),
        ("from jax import config\nconfig.update('jax_eager_pmap', True)", "0.5.3", "0.6.0"),
    ],
)
def test_a_name_is_reported_only_where_it_is_gone(code, last_with, first_without):
    settings = [Settings(jax_version=version_of(each)) for each in (last_with, first_without)]
    assert [len(check(f"{code}\n", None, each)) for each in settings] == [0, 1]


@pytest.mark.parametrize(
    ("code", "floor", "is_safe"),
    [
        ("from jax.experimental.array_api import floor", "0.4.23", False),
        ("from jax.experimental.pallas import tpu\ntpu.ANY", "0.6.2", False),
        ("from jax.experimental.pallas import tpu\ntpu.ANY", "0.7.2", True),
    ],
)
def test_a_fix_is_safe_only_where_the_successor_is_the_same(write, code, floor, is_safe):
    write("requirements.txt", f"jax>={floor}\n")
    text = f"import jax\n{code}\n"
    assert [each.fix.safe for each in findings(text, write("a.py", text))] == [is_safe]


def test_a_module_is_imported_if_some_release_needs_that(write):
    write("requirements.txt", "jax>=0.4.30\n")
    text = "import jax\njax.experimental.export.Exported\n"
    after = fixed(text, unsafe=False, path=write("a.py", text))
    assert after == "import jax\nimport jax.export\njax.export.Exported\n"
