"""An import goes when unsafe fixes have replaced the last code that used it, and only then."""

import pytest

from flake8_jax.cli.main import main
from flake8_jax.fixes.edit import orphans
from flake8_jax.source.splice import Lines

REMOVED = {
    "import a\nimport b\n": "import b\n",
    "import b\nimport x as a  # why\n": "import b\n# why\n",
    "import x as a  # type: ignore\nimport b\n": "import b\n",
    "from m import (\n    b,\n    a,  # why\n)\n": "from m import (\n    b,\n    # why\n)\n",
    "from m import a\n\nimport b\n": "import b\n",
    "import a, b\n": "import b\n",
    "import a.sub, b\n": "import b\n",
    "from . import b, a\n": "from . import b\n",
    "from m import b, a, c\n": "from m import b\n",
    "from m import a, c, b\n": "from m import b\n",
    "from m import (\n    a,\n    b,  # kept\n    c,\n)\n": "from m import (\n    b,  # kept\n)\n",
    "from m import (b,\n               a)\n": "from m import (b)\n",
    "from m import (b,  # kept\n    a)\n": "from m import (b,  # kept\n    )\n",
    "import a; import b\n": "import b\n",
    "é = 1; import b; import a\n": "é = 1; import b\n",
}
KEPT = [
    "import a, b  # noqa: F401\n",
    "import a, b\n__all__ = ['a']\n",
    "import a, b\n__all__ = sorted(['a'])\n",
    "from m import a as a, b\n",
    "import b\ntry:\n    import a\nexcept ImportError:\n    pass\n",
    "import a, b, timeit\ntimeit.timeit('a.f()', globals=globals())\n",
]
TWO_USES = """\
import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def wave(x):
    return np.sin(x) + np.cos(x) + jnp.pi
"""


def tidied(imports, filename="module.py"):
    after = imports + "print(b)\n"
    edits = orphans.removals(imports + "print(a, b, c)\n", after, filename)
    return Lines(after).splice(edits).removesuffix("print(b)\n")


@pytest.mark.parametrize("imports", REMOVED)
def test_orphan_is_removed(imports):
    assert tidied(imports) == REMOVED[imports]


@pytest.mark.parametrize("imports", KEPT)
def test_import_with_another_purpose_is_kept(imports):
    assert tidied(imports) == imports


def test_import_that_was_unused_already_is_kept():
    assert tidied("import a, b, d\n") == "import b, d\n"


@pytest.mark.parametrize(("name", "is_kept"), [("wave.py", False), ("__init__.py", True)])
def test_command_removes_what_several_fixes_orphan(tmp_path, name, is_kept):
    path = tmp_path / name
    path.write_bytes(TWO_USES.replace("\n", "\r\n").encode())
    assert main(["check", "--isolated", "--fix", "--unsafe-fixes", str(path)]) == 0
    expected = TWO_USES.replace(" np.", " jnp.")
    expected = expected if is_kept else expected.replace("import numpy as np\n", "")
    assert path.read_bytes() == expected.replace("\n", "\r\n").encode()


@pytest.mark.parametrize("flags", [[], ["--unsafe-fixes"]])
def test_a_safe_fix_leaves_an_import_that_another_file_may_take(flags, cli, write):
    text = "import jax\nfrom jax import ad_checkpoint\n\nf = ad_checkpoint.remat(abs)\n"
    path = write("common.py", text)
    write("requirements.txt", "jax>=0.9\n")
    assert cli("check", "--fix", *flags).status == 0
    assert path.read_text() == text.replace("ad_checkpoint.remat", "jax.checkpoint")
