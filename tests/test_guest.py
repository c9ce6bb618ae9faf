"""Inside another program, the plugin leaves the process as it found it."""

import gc
import os
import subprocess
import sys

import pytest
from sized_files import as_script

from flake8_jax import collector

DEEP = "".join(f"def f{n}(x):\n    return {'g(' * 20}f{n + 1}(x){')' * 20}\n" for n in range(30))
HOST = """
import atexit, gc, sys
from flake8.api import legacy

class Log:
    def __del__(self):
        print("finalised")

def state():
    return gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), sys.getrecursionlimit()

log = Log()
log.itself = log
guide = legacy.get_style_guide(select=["JAX"], format="%(code)s")
changes, set_limit = [], sys.setrecursionlimit
sys.setrecursionlimit = lambda limit: changes.append(limit) or set_limit(limit)
register = atexit.register
atexit.register = lambda f, *a, **k: print("registered", f) or register(f, *a, **k)
before = state()
guide.check_files(["a.py"])
print(state() == before, bool(changes))
del log
gc.collect()
"""


@pytest.mark.parametrize(
    ("code", "borrows_limit"), [("", False), (DEEP, True)], ids=["plain", "deep"]
)
def test_the_host_is_left_as_it_was(write, code, borrows_limit):
    write("a.py", as_script(code and code + "f0(1)\n"))
    done = subprocess.run([sys.executable, "-c", HOST], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["JAX504", f"True {borrows_limit}", "finalised"]


@pytest.mark.parametrize(("code", "is_tuned"), [(as_script(""), True), ("x = 1\n", False)])
def test_the_flake8_command_collects_less_once_it_meets_jax(write, code, is_tuned):
    write("a.py", code)
    write(
        "sitecustomize.py",
        "import atexit, gc\nusual = gc.get_threshold()\n"
        "atexit.register(lambda: print(gc.get_threshold() != usual))\n",
    )
    command = [sys.executable, "-m", "flake8", "--select=JAX", "--no-cache", "a.py"]
    environment = {**os.environ, "PYTHONPATH": "."}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.stdout.splitlines()[-1] == str(is_tuned)


@pytest.mark.parametrize("is_on", [False, True])
def test_the_collector_is_paused_and_put_back(is_on):
    (gc.enable if is_on else gc.disable)()
    with collector.paused():
        assert not gc.isenabled()
    was_on = gc.isenabled()
    gc.enable()
    assert was_on is is_on
