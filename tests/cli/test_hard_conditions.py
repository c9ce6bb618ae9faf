"""Bad files, full disks, closed pipes and signals: a clear message, and no file harmed."""

import errno
import os
import pty
import resource
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from frontend_samples import (
    CLEAN,
    COMMAND,
    DISCARDED,
    DISCARDED_FIXED,
    codes,
    places,
    run,
)

from flake8_jax.cli import workers
from flake8_jax.cli.writer import replace_content
from flake8_jax.source.encoding import UnwritableError

FIX = ("check", "--fix", "--unsafe-fixes")

# The command, with something arranged to happen when it comes to check fatal.py.
RIGGED = """\
import os, signal, sys
from flake8_jax import engine
from flake8_jax.cli import terminal
from flake8_jax.cli.main import main

def check(text, path, *args, real=engine.check, **options):
    if path.name == "fatal.py":
        {}
    return real(text, path, *args, **options)

COMMAND_PID = int(os.environ.setdefault("COMMAND_PID", str(os.getpid())))
engine.check = check
terminal.Progress.DELAY = 0
if __name__ == "__main__":
    sys.exit(main())
"""


@pytest.fixture
def rigged(tmp_path_factory):
    def rigged(statement):
        script = tmp_path_factory.mktemp("rigged") / "rigged.py"
        script.write_text(RIGGED.format(statement))
        return [sys.executable, script]

    return rigged


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", None),
        (b"def half(:\n", None),
        (bytes(range(256)), "NUL bytes"),
        (DISCARDED.encode("utf-16"), "UTF-16"),
        (DISCARDED.encode() + b"def half(", "JAX001"),
        (DISCARDED.encode() + b"# caf\xe9\n", "byte 0xe9 on line 6"),
        (b"# coding: klingon\n" + DISCARDED.encode(), "unknown encoding"),
        (b"# coding: hex\n" + DISCARDED.encode(), "JAX001"),
        (DISCARDED.encode() + b"return\n", "not changed: it does not compile"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_left_alone_and_the_others_are_fixed(content, expected, cli, write):
    bad, good = write("bad.py", content), write("good.py", DISCARDED)
    status, out, err = cli(*FIX)
    assert expected in out + err if expected else status == 0
    assert "JAX002" not in out
    assert (bad.read_bytes(), good.read_text()) == (content, DISCARDED_FIXED)


def test_broken_links_cycles_and_pipes(cli, write, folder):
    write("real.py", DISCARDED)
    (folder / "dangling.py").symlink_to("gone.py")
    (folder / "loop.py").symlink_to("loop.py")
    (folder / "again").symlink_to(".")
    os.mkfifo(folder / "pipe.py")
    out = cli("check").out
    assert places(out) == ["dangling.py:1:1: JAX001", "loop.py:1:1: JAX001", "real.py:4:1: JAX504"]
    assert out.count("symbolic link)") == 2
    assert cli("check", "dangling.py").status == 2


def test_permissions_and_links_are_kept(cli, write, folder):
    real = write("real.py", DISCARDED)
    real.chmod(0o751)
    os.utime(real, (0, 0))
    (folder / "link.py").symlink_to("real.py")
    assert cli(*FIX).status == 0
    assert (folder / "link.py").is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == (DISCARDED_FIXED, 0o751)
    assert real.stat().st_mtime > 0
    assert sorted(os.listdir()) == ["link.py", "real.py"]


def test_a_read_only_file_is_not_changed(cli, write):
    path = write("a.py", DISCARDED)
    path.chmod(0o444)
    status, out, err = cli(*FIX)
    assert (status, codes(out), path.read_text()) == (2, ["JAX504"], DISCARDED)
    assert "error: ./a.py: not changed: it is read-only" in err
    assert "Fixed" not in err


def test_a_write_that_runs_out_of_room_leaves_the_original(write):
    path = write("a.py", DISCARDED)
    done = run(
        *COMMAND,
        *FIX,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (done.returncode, path.read_text(), os.listdir()) == (2, DISCARDED, ["a.py"])
    assert f"not changed: {os.strerror(errno.EFBIG)}" in done.stderr


def test_a_file_saved_meanwhile_is_not_overwritten(write):
    path = write("a.py", b"newer")
    with pytest.raises(UnwritableError, match="changed while"):
        replace_content("a.py", b"old", b"fixed")
    assert (path.read_bytes(), os.listdir()) == (b"newer", ["a.py"])


def test_ctrl_c_during_a_write_leaves_the_original(cli, write, monkeypatch):
    path = write("a.py", DISCARDED)
    monkeypatch.setattr(os, "fsync", lambda _: signal.default_int_handler(signal.SIGINT, None))
    assert cli(*FIX) == (130, "", "flake8-jax: interrupted\n")
    assert (path.read_text(), os.listdir()) == (DISCARDED, ["a.py"])


@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
def test_ctrl_c_stops_every_process(jobs, rigged, write):
    paths = [write(name, DISCARDED) for name in ("a.py", "fatal.py", "z.py")]
    # The command has a process group of its own. A worker left alive would hold the pipes open.
    command = rigged("os.killpg(0, signal.SIGINT); signal.pause()")
    done = run(
        *command,
        *FIX,
        jobs,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.returncode, done.stderr) == (130, "flake8-jax: interrupted\n")
    assert [path.read_text() for path in paths] == [DISCARDED] * 3


@pytest.mark.parametrize("statement", ["os.kill(os.getpid(), signal.SIGKILL)", "raise KeyError"])
def test_a_file_that_kills_its_check_is_named_and_the_rest_are_checked(statement, rigged, write):
    names = sorted(["fatal.py", "sub/fatal.py", *(f"{c}{n}.py" for c in "az" for n in range(9))])
    for name in names:
        write(name, DISCARDED)
    done = run(*rigged(statement), "check", "-j2")
    assert places(done.stdout) == [
        f"{name}:1:1: JAX002" if "fatal" in name else f"{name}:4:1: JAX504" for name in names
    ]
    assert "Traceback" not in done.stderr


def test_workers_do_not_outlive_a_killed_command(rigged, write):
    write("a.py", DISCARDED)
    write("fatal.py", DISCARDED)
    # This returns only when no process holds the pipes open.
    done = run(*rigged("os.kill(COMMAND_PID, signal.SIGKILL)"), "check", "-j2", timeout=120)
    assert done.returncode == -signal.SIGKILL


def test_spawned_workers_get_the_configuration(write):
    write("a.py", DISCARDED)
    write("b.py", DISCARDED)
    write(".flake8", "[flake8]\nper-file-ignores = a.py:JAX504\n")
    script = (
        "import multiprocessing; multiprocessing.set_start_method('spawn');"
        "from flake8_jax.cli.main import main; main()"
    )
    done = run(sys.executable, "-c", script, "check", "-j2")
    assert places(done.stdout) == ["b.py:4:1: JAX504"]


def test_all_cores_are_used_for_a_large_tree_only(write, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    paths = [write(f"{n}.py", "#" * 50_000) for n in range(100)]
    assert workers._worthwhile_workers(paths) == 8
    assert workers._worthwhile_workers(paths[:3]) <= 1


@pytest.mark.parametrize("argv", [["check"], ["check", "--diff", "--unsafe-fixes"], ["rule"]])
def test_a_closed_pipe_is_a_quiet_exit(argv, write):
    write("a.py", DISCARDED)
    reader, writer = os.pipe()
    os.close(reader)
    done = run(*COMMAND, *argv, capture_output=False, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


def test_a_name_that_stdout_cannot_encode_is_escaped(write):
    write("∇.py", DISCARDED)
    done = run(*COMMAND, "check", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert places(done.stdout) == ["\\u2207.py:4:1: JAX504"]


def test_a_terminal_gets_colour_source_and_progress(rigged, write):
    write("a.py", DISCARDED)
    write("b.py", CLEAN)
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm"}
    run(*rigged("pass"), "check", capture_output=False, stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    screen = ""
    # Linux ends a terminal's output with an error rather than an empty read.
    with suppress(OSError):
        while chunk := os.read(ours, 65536):
            screen += chunk.decode()
    os.close(ours)
    assert "Checked 1 of 2 files" in screen
    assert "\x1b[1;31m^^^^^^^^^^^^^^" in screen


def test_a_pipe_gets_no_progress(rigged, write):
    write("a.py", CLEAN)
    write("b.py", CLEAN)
    done = run(*rigged("pass"), "check", env=os.environ | {"TERM": "xterm"})
    assert done.stdout == "" and done.stderr.startswith("No findings in 2 files.")
