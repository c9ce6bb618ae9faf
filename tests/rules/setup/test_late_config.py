"""Late settings do nothing on real JAX. Each needs a process of its own."""

import json
import os
import subprocess
import sys
import typing

import pytest
from fixing import assert_sound, findings, fixed

from flake8_jax.engine import check
from flake8_jax.library import jax_config
from flake8_jax.settings import Settings

ENVIRONMENT = {
    name: value for name, value in os.environ.items() if name[:4] not in ("JAX_", "XLA_")
}
X64 = 'jax.config.update("jax_enable_x64", True)\n'
GRID = "GRID = jnp.linspace(0.0, 0.1, 4)\n"
IMPORTS = "import os\n\nimport jax\nimport jax.numpy as jnp\n\n"


def printed(text):
    done = subprocess.run([sys.executable, "-c", text], env=ENVIRONMENT, capture_output=True)
    return done.stdout.decode().strip() or done.stderr.decode().splitlines()[-1].partition(":")[0]


@pytest.mark.parametrize(
    ("code", "before", "after"),
    [
        ('os.environ["JAX_ENABLE_X64"] = "1"\nprint(jnp.ones(1).dtype)\n', "float32", "float64"),
        (
            "key = jax.random.key(0)\n"
            'os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"  # four\n'
            'print(len(jax.devices("cpu")))\n',
            "1",
            "4",
        ),
        (
            'x = jnp.ones(1)\njax.config.update("jax_num_cpu_devices", 2)\n'
            'print(len(jax.devices("cpu")))\n',
            "RuntimeError",
            "2",
        ),
        (f"{GRID}{X64}print(abs(float(jnp.ones(4) @ GRID) - 0.2) < 1e-12)\n", "False", "True"),
    ],
)
def test_the_setting_takes_effect_only_after_the_fix(code, before, after):
    text = IMPORTS + code
    assert [each.code for each in findings(text)] == ["JAX902"]
    mended = fixed(text, unsafe=True)
    assert fixed(text, unsafe=False) == text
    assert findings(mended) == []
    assert_sound(text, mended, unsafe=True)
    assert (printed(text), printed(mended)) == (before, after)


def test_each_listed_option_is_read_on_import():
    script = (
        "import json, os; seen = set(); get = os._Environ.__getitem__\n"
        "os._Environ.__getitem__ = lambda self, name: seen.add(name) or get(self, name)\n"
        "import jax; print(json.dumps([sorted(seen), sorted(jax.config.values)]))"
    )
    read, known = json.loads(printed(script))
    listed = [name for name in jax_config.read_on_import() if name in known]
    assert {"jax_enable_x64", "jax_platforms", "jax_platform_name"} <= set(listed)
    assert [name for name in listed if name.upper() not in read] == []


@pytest.mark.parametrize(
    "code",
    [
        'import subprocess\nos.environ["JAX_PLATFORMS"] = "cpu"\nsubprocess.run(["job"])\n',
        'os.environ["JAX_PLATFORMS"] = "cpu"\njax.config.update("jax_platform_name", "cpu")\n',
        f"{X64}{GRID}print(GRID)\n",
        f"{GRID}print(GRID)\n{X64}print(GRID.dtype)\n",
        f"{GRID}{X64}print(GRID)\n{X64.replace('True', 'False')}",
        f"{GRID}def show():\n    print(GRID)\nshow()\n{X64}",
        f"INDEX = jnp.arange(4)\n{X64}print(INDEX)\n",
        f"A = jnp.array([[-16.0, 0.5]], dtype=jnp.float64)\n{X64}print(A)\n",
        f"LOW = jnp.ones(4, dtype=jnp.float32)\n{X64}print(LOW)\n",
        f"def main():\n    {X64}main()\n{GRID}print(GRID)\n",
        'def start():\n    os.environ["XLA_FLAGS"] = "-x"\nstart()\nx = jnp.ones(1)\n',
        'f = jax.jit(abs)\nt = jnp.finfo(jnp.float32)\nos.environ["XLA_FLAGS"] = "-x"\n',
    ],
)
def test_quiet(code):
    assert findings(IMPORTS + code) == []


@pytest.mark.parametrize(
    "code",
    [
        'x = jnp.ones(1)\nflags = "-x"\nos.environ["XLA_FLAGS"] = flags\n',
        'x = jnp.ones(1)\nif x.size:\n    os.environ["XLA_FLAGS"] = "-x"\n',
        'def main():\n    x = jnp.ones(1)\n    os.environ["XLA_FLAGS"] = "-x"\n',
    ],
)
def test_no_fix(code):
    assert [(each.code, bool(each.no_fix)) for each in findings(IMPORTS + code)] == [
        ("JAX902", True)
    ]


HELPER = 'import os\ndef use_cpu():\n    os.environ["JAX_PLATFORMS"] = "cpu"\n'


@pytest.mark.parametrize(
    ("text", "other", "lines"),
    [
        ('import os\nimport b\nos.environ["JAX_DEBUG_NANS"] = "1"\n', "import jax\n", [3]),
        ('import os\nimport b\nos.environ["JAX_DEBUG_NANS"] = "1"\nimport jax\n', "", []),
        ("import jax\nimport b\nb.use_cpu()\n", HELPER, [3]),
        ("import b\nb.use_cpu()\nimport jax\n", HELPER, []),
        (f"import jax\nfrom b import GRID\n{X64}print(GRID)\n", IMPORTS + GRID, [3]),
        (f"import jax\nfrom b import GRID\n{X64}print(GRID)\n", IMPORTS + X64 + GRID, []),
    ],
)
def test_across_modules(write, text, other, lines):
    write("b.py", other)
    assert [each.range.start.line for each in findings(text, write("a.py", text))] == lines


TIDE = (
    "import jax.numpy as jnp\n\n\ndef height(phase, lag=jnp.array(0.1)):\n    return phase + lag\n"
)
# Nothing is looked up, and the backend's error comes before any connection.
JOIN = (
    'jax.distributed.initialize("127.0.0.1:1", 1, 0, [0], cluster_detection_method="deactivate",'
    ' coordinator_bind_address="127.0.0.1:0", initialization_timeout=1)\n'
)


def lines_reported(text, path=None):
    return [each.range.start.line for each in check(text, path, Settings())]


def test_a_default_is_made_before_its_user_can_ask_for_64_bits(write):
    user = f"import jax, tide\n{X64}print(float(tide.height(0.0)) == 0.1)"
    assert lines_reported(TIDE, write("tide.py", TIDE)) == [4]
    assert printed(user) == "False"
    mended = fixed(TIDE, unsafe=True)
    assert_sound(TIDE, mended, unsafe=True)
    write("tide.py", mended)
    assert printed(user) == "True"


@pytest.mark.parametrize(
    ("header", "before", "after"),
    [
        ("", "jax.Array", "typing.Optional[jax.Array]"),
        ("from typing import Optional\n", "jax.random.PRNGKey", "Optional[jax.random.PRNGKey]"),
        ("", "jax.Array | None", "jax.Array | None"),
    ],
)
def test_the_annotation_admits_the_new_default(header, before, after):
    text = f"{header}import jax\n" + TIDE.replace("lag=", f"lag: {before} = ")
    mended = fixed(text, unsafe=True)
    assert_sound(text, mended, unsafe=True)
    assert f"lag: {after} = None" in mended
    program = {}
    exec(mended, program)
    assert type(None) in typing.get_args(program["height"].__annotations__["lag"])


def test_a_key_as_a_default_matters_in_a_package_that_has_users(write):
    text = "import jax\n\n\nclass Sampler:\n    key: jax.Array = jax.random.key(0)\n"
    path = write("kit/sampling.py", text)
    write("kit/__init__.py", "")
    write(".git/HEAD", "")
    assert lines_reported(text, path) == []
    write("pyproject.toml", "")
    assert lines_reported(text, path) == [5]
    for rest in ('if __name__ == "__main__":\n    pass\n', "ONE = jax.numpy.ones(1)\n"):
        assert lines_reported(text + rest, path) == []


@pytest.mark.parametrize(
    "code",
    [
        "def f(x=jnp.array(0.1)): return x\n",
        "def f(x=jnp.array(0.1)):\n    return 0 if x is None else x\n",
        "N = 3\ndef f(N, x=jnp.linspace(0, 1, N)):\n    return x[:N]\n",
    ],
)
def test_a_default_that_cannot_move_into_the_body(code):
    assert [bool(each.no_fix) for each in findings(IMPORTS + code)] == [True]


@pytest.mark.parametrize(
    "start",
    [
        "if jax.process_count() > 0:\n    ",
        "def shuffle(rows, key=jax.random.key(0)): ...\n",
        "import grid\n",
    ],
)
def test_initializing_a_cluster_raises_once_the_backend_has_started(start, write):
    write("grid.py", IMPORTS + GRID)
    text = IMPORTS + start + JOIN
    assert lines_reported(text, write("a.py", text)) == [6]
    caught = "import sys\nsys.excepthook = lambda kind, error, trace: print(error)\n"
    assert "must be called before" in printed(caught + text)


def test_a_helper_that_joins_the_cluster_is_not_late_for_itself():
    helper = f"def make_mesh(name):\n    {JOIN}    return jax.devices()\n"
    callers = "def train(mesh):\n    return mesh or make_mesh('b')\ntrain(make_mesh('a'))\n"
    assert findings(IMPORTS + helper + callers) == []


def test_what_does_not_start_the_backend_may_precede_the_cluster():
    before = "f = jax.jit(abs)\ndef g(make=lambda: jnp.ones(1), t=jnp.dtype('f4')): ...\n"
    assert findings(IMPORTS + before + JOIN + GRID) == []


def test_a_variable_that_is_read_later_stays_set():
    text = IMPORTS + 'os.environ["JAX_PLATFORMS"] = "cpu"\nprint(os.environ["JAX_PLATFORMS"])\n'
    mended = fixed(text, unsafe=True)
    assert (findings(mended), printed(mended)) == ([], "cpu")
