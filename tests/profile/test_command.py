"""`flake8-jax profile` runs a program as Python would, and reports however it ends."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "flake8_jax", "profile"]
JSON = ["--output-format=json", "--output", "report.json"]
SLOW = """\
import jax
for _ in range(3):
    jax.jit(lambda x: x + 1)(1.0)
"""
SHOW = """\
import gc, sys
print(sys.argv, sys.path[0], __name__, __file__, sys.modules["__main__"].__dict__ is globals())
print(gc.get_threshold(), gc.isenabled(), sys.stdout.errors, "jax" in sys.modules, input())
"""


def run(*arguments, command=COMMAND):
    return subprocess.run([*command, *arguments], input="typed\n", capture_output=True, text=True)


def places(folder):
    entries = json.loads((folder / "report.json").read_text())
    return [(each["kind"], each["filename"], each["row"], each["count"]) for each in entries]


@pytest.mark.parametrize("target", [["kit/show.py"], ["-m", "kit.show"]], ids=["script", "module"])
def test_the_program_sees_what_python_would_show_it(write, target):
    write("kit/show.py", SHOW)
    arguments = [*target, "--seconds", "--out", "-m", "--", "-h", "a b"]
    watched, plain = run(*arguments), run(*arguments, command=[sys.executable])
    assert (watched.returncode, watched.stdout) == (0, plain.stdout)
    assert watched.stderr.startswith("flake8-jax: 0 compiles")


@pytest.mark.parametrize(
    "text",
    [
        "raise SystemExit(7)",
        "raise SystemExit('no data')",
        "def f():\n    open('absent')\nf()",
        "def f(:",
        "import atexit, sys\natexit.register(print, 'bye', file=sys.stderr)",
        "import os\nif os.fork():\n    os.wait()",
    ],
)
def test_it_ends_as_under_python_and_then_reports_once(write, text):
    write("a.py", text)
    watched, plain = run("a.py"), run("a.py", command=[sys.executable])
    *own, last = watched.stderr.splitlines()
    assert (watched.returncode, own) == (plain.returncode, plain.stderr.splitlines())
    assert last.startswith("flake8-jax: 0 compiles")


def test_json_after_an_exception_in_another_folder(write, folder):
    setup = "import os\nos.environ['JAX_ENABLE_X64'] = '1'\nos.chdir('..')\n"
    write("a.py", f"{setup}{SLOW}print(jax.numpy.ones(1).dtype)\n1 / 0\n")
    done = run(*JSON, "a.py")
    assert (done.returncode, done.stdout) == (1, "float64\n")
    assert places(folder) == [("recompile", "a.py", 6, 3)]
    (entry,) = json.loads((folder / "report.json").read_text())
    assert entry["seconds"] > 0 and "new function" in entry["cause"]
    assert entry["rule"] == entry["finding"]["code"] == "JAX106"


def test_a_healthy_program_gets_an_empty_list(write, folder):
    write("a.py", "print(1)")
    assert "No recompile" in run(*JSON, "a.py").stderr
    assert places(folder) == []


def test_an_installed_module_is_the_users_code_when_it_is_the_program(write, folder, monkeypatch):
    write("site-packages/kit/__main__.py", SLOW)
    monkeypatch.setenv("PYTHONPATH", str(folder / "site-packages"))
    run(*JSON, "-m", "kit")
    assert places(folder) == [("recompile", "site-packages/kit/__main__.py", 3, 3)]


def test_ctrl_c(write, folder):
    handler = "import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
    write("a.py", f"{SLOW}{handler}print(flush=True)\nwhile True:\n    pass\n")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, *JSON, "a.py"], text=True, **pipes) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate()[1]
    assert process.returncode == 130
    assert places(folder) == [("recompile", "a.py", 3, 3)]


def test_seconds_stops_a_program_that_swallows_it_once_and_lets_it_clean_up(write):
    write(
        "a.py",
        "import time\ntry:\n    time.sleep(600)\nexcept BaseException:\n    pass\n"
        "try:\n    time.sleep(600)\nexcept KeyboardInterrupt:\n    print('saved')\n"
        "finally:\n    time.sleep(1.2)\n    print('closed')\n",
    )
    done = run("--seconds", "1", "a.py")
    assert (done.returncode, done.stdout) == (0, "closed\n")
    assert re.fullmatch(r".*stopped the program after 1 s\n.*0 compiles.*\n", done.stderr)


IN_THE_COLLECTOR = """\
def wait(*_):
    time.sleep(0.75)
gc.callbacks.append(wait)
gc.collect()
gc.disable()
"""
# The extension module of jaxlib imports NumPy as it loads.
IN_AN_EXTENSION = """\
class Slow:
    def find_spec(self, name, *_):
        if name == "numpy.linalg":
            time.sleep(1.5)
sys.meta_path.insert(0, Slow())
import jax
"""


@pytest.mark.parametrize("wait", [IN_THE_COLLECTOR, IN_AN_EXTENSION], ids=["gc", "extension"])
def test_seconds_waits_until_the_program_can_be_stopped_cleanly(wait, write):
    write("a.py", f"import gc, sys, time\n{wait}time.sleep(600)\n")
    done = run("--seconds", "1", "a.py")
    assert done.returncode == 0
    assert re.fullmatch(r".*stopped the program after 1 s\n.*0 compiles.*\n", done.stderr)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ([], "name a script"),
        (["absent.py"], "absent.py: No such file"),
        (["."], "Is a directory"),
        (["-m", "absent"], "no module named 'absent'"),
        (["--seconds", "0", "a.py"], "positive number"),
        (["--seconds", "nan", "a.py"], "positive number"),
        (["--output", "absent/report.json", "a.py"], "absent/report.json: No such file"),
        (["--output", ".", "a.py"], "Is a directory"),
        (["--output", "a.py", "a.py"], "would overwrite"),
    ],
)
def test_bad_input_is_refused_before_the_program_runs(write, arguments, error):
    script = write("a.py", "print('ran')")
    done = run(*arguments)
    assert (done.returncode, done.stdout, script.read_text()) == (2, "", "print('ran')")
    assert error in done.stderr and "Traceback" not in done.stderr


def test_without_jax(write):
    write("a.py", "print('ran')")
    hide = "import sys; sys.modules['jax'] = None; from flake8_jax.cli.main import main"
    done = run("profile", "a.py", command=[sys.executable, "-c", f"{hide}; sys.exit(main())"])
    assert (done.returncode, done.stdout) == (2, "")
    assert "jax is not installed" in done.stderr


def test_a_report_that_cannot_be_saved_goes_to_stderr(write, folder):
    (folder / "out").mkdir()
    write("a.py", "import os\nos.rmdir('out')")
    done = run("--output-format=json", "--output=out/report.json", "a.py")
    assert done.returncode == 0
    assert "The report follows\n[]\n" in done.stderr


def test_checking_never_imports_the_profile(write):
    write("a.py", SLOW)
    script = (
        "import sys; from flake8_jax.cli.main import main; main(['check', '-q', '-j1']);"
        "print([name for name in sys.modules if name.startswith('flake8_jax.profile')])"
    )
    assert run(command=[sys.executable, "-c", script]).stdout.splitlines()[-1] == "[]"


def test_the_manual_shows_real_output(write):
    page = (ROOT / "docs/slow-code.md").read_text("utf-8")
    write("train.py", re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    shown = re.search(r"\$ flake8-jax profile train.py\n(.*?)```", page, re.DOTALL)[1]
    # Which entries are folded depends on the machine's speed, and so do the figures.
    unfold = (
        "import sys; from flake8_jax import limits; from flake8_jax.cli.main import main;"
        "limits.MIN_SHOWN_SECONDS = limits.MIN_SHOWN_SHARE = 0; sys.exit(main())"
    )
    real = run("profile", "train.py", command=[sys.executable, "-c", unfold]).stderr
    figures = re.compile(r"[\d.]+ s\b|\d+%|\d+ compiles took")
    assert figures.sub("", real) == figures.sub("", shown)
