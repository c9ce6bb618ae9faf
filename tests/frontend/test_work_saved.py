"""What a run does not do. The modules that it imports show that, where a clock could not."""

import cProfile
import os
import pstats
import re
import sys
from pathlib import Path

import pytest
from frontend_samples import DISCARDED, codes, run

from flake8_jax import engine, limits
from flake8_jax.evaluation.program import Program
from flake8_jax.settings import Settings

each_front_end = pytest.mark.parametrize(
    "command", [["flake8", "--select=JAX"], ["flake8_jax", "check"]], ids=["plugin", "command"]
)


def imports(*argv):
    done = run(sys.executable, "-X", "importtime", "-m", *argv, "-j1")
    return codes(done.stdout), set(re.findall(r"^import time:.*\| +(\S+)$", done.stderr, re.M))


@each_front_end
def test_libcst_is_imported_only_for_jax_code_that_the_cache_lacks(command, write):
    write("plain.py", "import json\n\nprint(json.dumps([]))\n")
    assert "libcst" not in imports(*command)[1]
    write("uses.py", DISCARDED)
    cold, warm, uncached = imports(*command), imports(*command), imports(*command, "--no-cache")
    assert cold[0] == warm[0] == uncached[0] == ["JAX504"]
    assert ["libcst" in modules for _, modules in (cold, warm, uncached)] == [True, False, True]


@each_front_end
def test_no_cache_writes_nothing(command, write):
    write("a.py", DISCARDED)
    write(".flake8", "[flake8]\nno-cache = true\n")
    assert imports(*command)[0] == ["JAX504"]
    assert not Path(os.environ["FLAKE8_JAX_CACHE_DIR"]).exists()


def test_a_warm_command_loads_little(write):
    write("a.py", DISCARDED)
    imports("flake8_jax", "check")
    _, modules = imports("flake8_jax", "check")
    heavy = {"pyflakes", "pycodestyle", "flake8p", "multiprocessing", "pathspec", "markdown_it"}
    assert "flake8_jax.engine" in modules
    assert not modules & {*heavy, "yaml", "tomllib", "difflib", "flake8.processor"}


# The command, which says of each analysis whether a worker made it.
TELLING = """\
import os
from flake8_jax import inspection
from flake8_jax.cli.main import main

def inspect(module, *others, real=inspection.inspect, parent=os.getpid()):
    os.write(2, f"{module.path.name} {os.getpid() != parent}\\n".encode())
    return real(module, *others)

inspection.inspect = inspect
if __name__ == "__main__":
    main()
"""


@pytest.mark.parametrize("flags", [[], ["--no-cache"], ["--fix"], ["--output-format=json"]])
def test_workers_analyse_the_importers_of_one_file_each_once(flags, write):
    write("kit/helper.py", "import jax\n\ndef value(x):\n    return float(x)\n")
    user = f"import jax, helper\n\njax.jit(helper.value)(1.0)\n#{'.' * 60_000}\n"
    for name in "abc":
        write(f"kit/{name}.py", user)
    done = run(
        sys.executable, write("telling.py", TELLING), "check", "-j2", *flags, "kit/helper.py"
    )
    made = sorted(re.findall(r"^(\w+)\.py (True|False)$", done.stderr, re.M))
    assert made == [("a", "True"), ("b", "True"), ("c", "True"), ("helper", "False")]
    assert "JAX502" in done.stdout


def test_nothing_is_analysed_where_no_code_is_selected(write):
    write("a.py", DISCARDED)
    assert "flake8_jax.engine" not in imports("flake8", "--select=E9")[1]
    assert "libcst" not in imports("flake8_jax", "check", "--per-file-ignores=a.py:JAX")[1]


def test_imported_code_is_not_run_again_and_again_past_the_limit(write, monkeypatch):
    write("ops.py", "def apply(f, x, mode):\n    return f(x) if mode else x\n")
    calls = "".join(f"    ops.apply(first, x, 'mode {i}')\n" for i in range(20))
    text = f"import jax, ops\ndef first(x):\n    return x\n@jax.jit\ndef f(x):\n{calls}"
    text += "    ops.apply(lambda v: float(v), x, 'last')\n"
    runs, run_function = [], Program._run_function
    monkeypatch.setattr(
        Program,
        "_run_function",
        lambda p, f, n: runs.append(f.function.name) or run_function(p, f, n),
    )
    monkeypatch.setattr(limits, "MAX_IMPORTED_EXPRESSIONS", 0)
    found = engine.check(text, write("main.py", text), Settings())
    assert ([each.code for each in found], runs.count("apply")) == (["JAX502"], 2)


def calls_to_check(text, path=None):
    engine.check(text, path, Settings())  # imports the rules
    with cProfile.Profile() as profile:
        assert engine.check(text, path, Settings())
    return pstats.Stats(profile).total_calls


def test_laps_that_share_one_start_take_linear_work():
    def calls_for(laps):
        text = "import time, jax\nf = jax.jit(lambda x: x * 2)\nx = jax.numpy.ones(3)\n"
        text += "start = time.time()\n"
        text += "".join(f"y{i} = f(x)\nprint(time.time() - start)\n" for i in range(laps))
        return calls_to_check(text)

    assert calls_for(140) < 6 * calls_for(35)


def test_the_data_that_a_shared_draw_meets_is_found_in_linear_work():
    def calls_for(steps):
        text = "import jax\ndef f(key, x):\n    y = jax.random.normal(key)\n"
        text += "    y = y * 2\n" * steps + "    return x + y\n"
        text += "def g(key, xs):\n    return jax.vmap(f, in_axes=(None, 0))(key, xs)\n"
        return calls_to_check(text)

    assert calls_for(240) < 6 * calls_for(60)


def test_reuses_whose_draws_feed_one_long_computation_take_linear_work():
    def calls_for(draws):
        text = "import jax\ndef f(key, total):\n"
        text += "    total = total + jax.random.normal(key)\n    print(total)\n" * draws
        return calls_to_check(text)

    assert calls_for(240) < 6 * calls_for(60)


def test_many_jits_that_each_read_a_changing_global_take_linear_work():
    def calls_for(jits):
        def each(text):
            return "".join(text.format(i=i) for i in range(jits))

        made = each("a{i} = 1\n@jax.jit\ndef f{i}(x):\n    return x * a{i}\n")
        called, changed = each("f{i}(1.0)\n"), each("a{i} = 2\n")
        return calls_to_check(f"import jax\n{made}{called}{changed}{called}")

    assert calls_for(100) < 6 * calls_for(25)


def test_many_transforms_of_one_long_function_beside_nnx_take_linear_work():
    def calls_for(size):
        text = f"{DISCARDED}import jax\nfrom flax import nnx\ndef helper(x):\n"
        text += "    x = abs(x)\n" * size + "    return x\n"
        text += "".join(f"def f{i}(x):\n    return jax.vmap(helper)(x)\n" for i in range(size))
        return calls_to_check(text)

    assert calls_for(80) < 6 * calls_for(20)


def test_a_name_that_no_star_import_gives_is_sought_once_in_each_module(write):
    def calls_for(modules):
        for i in range(modules):
            write(f"m{i}.py", "import jax\n" + "".join(f"from m{k} import *\n" for k in range(i)))
        text = f"import jax\nfrom m{modules - 1} import *\njax.jit(abs)(1.0)\njax.tree_map\n"
        return calls_to_check(text, write("main.py", text))

    # Twice the modules have four times the imports.
    assert calls_for(8) * 6 > calls_for(16)
