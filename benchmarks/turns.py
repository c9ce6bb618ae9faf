"""Compares the CPU time of commands on a machine whose speed drifts.

They take turns of a twentieth of a second, so that a slow spell slows them all alike.
"""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

TURN_SECONDS = 0.05

Command = Sequence[str | Path]


class _Runner:
    """Runs one command again and again, a turn at a time."""

    def __init__(self, command: Command, folder: str) -> None:
        self._command = command
        self._folder = folder
        self._process: subprocess.Popen[bytes] | None = None
        self._errors = Path(folder, f"errors-{id(self)}")
        self.seconds: list[float] = []

    def take_turn(self) -> None:
        if self._process is None:
            with self._errors.open("wb") as errors:
                self._process = subprocess.Popen(
                    self._command, stdout=subprocess.DEVNULL, stderr=errors, cwd=self._folder
                )
        os.kill(self._process.pid, signal.SIGCONT)
        time.sleep(TURN_SECONDS)
        os.kill(self._process.pid, signal.SIGSTOP)
        _, status, usage = os.wait4(self._process.pid, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            self._process.returncode = os.waitstatus_to_exitcode(status)
            if self._process.returncode not in (0, 1) or "Traceback" in self._errors.read_text():
                sys.exit(f"{self._command} failed: {self._errors.read_text()}")
            self.seconds.append(usage.ru_utime + usage.ru_stime)
            self._process = None

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()


def mean_seconds(commands: Sequence[Command], rounds: int) -> list[float]:
    """Goes on until the slowest has run `rounds` times."""
    with tempfile.TemporaryDirectory() as folder:
        runners = [_Runner(command, folder) for command in commands]
        try:
            while any(len(runner.seconds) < rounds for runner in runners):
                for runner in runners:
                    runner.take_turn()
        finally:
            for runner in runners:
                runner.stop()
    return [statistics.mean(runner.seconds) for runner in runners]
