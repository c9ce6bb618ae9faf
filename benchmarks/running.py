"""Runs commands, and reports what they cost."""

import compileall
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import flake8_jax

Command = Sequence[str | Path]

CHECK = (sys.executable, "-m", "flake8_jax", "check", "--isolated", "-j1")


class Cost(NamedTuple):
    seconds: float  # of CPU
    megabytes: float
    output: str


def compile_package() -> None:
    """As an installer does, so that no run pays for it."""
    compileall.compile_dir(Path(flake8_jax.__file__).parent, quiet=1)


def together(commands: Sequence[Command], caches: Path) -> list[Cost]:
    """All at once on one core, so that a slow spell slows them alike. Each has its own cache.

    They start in an empty folder: in the clone, even a bare flake8 would find the plugin.
    """
    core = {max(os.sched_getaffinity(0))}
    with tempfile.TemporaryDirectory() as folder:
        running = []
        for index, command in enumerate(commands):
            environment = {**os.environ, "FLAKE8_JAX_CACHE_DIR": str(caches / str(index))}
            with Path(folder, str(index)).open("w") as output:
                process = subprocess.Popen(
                    command, cwd=folder, env=environment, stdout=output, stderr=output
                )
            os.sched_setaffinity(process.pid, core)
            running.append(process)
        return [_wait(each, Path(folder, str(index))) for index, each in enumerate(running)]


def cold(command: Command) -> Cost:
    with tempfile.TemporaryDirectory() as caches:
        return together([command], Path(caches))[0]


def _wait(process: subprocess.Popen[bytes], output: Path) -> Cost:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode, text = os.waitstatus_to_exitcode(status), output.read_text()
    if process.returncode not in (0, 1) or "Traceback (most" in text or "No module named" in text:
        sys.exit(f"{process.args!r} failed: {text[-500:]}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, text)
