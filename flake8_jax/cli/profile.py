"""`flake8-jax profile`: run a program under the watcher, and print the report when it ends."""

import argparse
import atexit
import importlib.util
import os
import sys
from contextlib import suppress
from pathlib import Path

from flake8_jax.cli.terminal import complain, printable
from flake8_jax.profile import program, report
from flake8_jax.profile.user_code import UserCode
from flake8_jax.profile.watcher import Watcher


def profile(args: argparse.Namespace) -> int:
    if importlib.util.find_spec("jax") is None:
        complain(
            f"error: jax is not installed for {sys.executable}. `profile` runs the program, "
            "so install flake8-jax in the program's own environment"
        )
        return 2
    target = program.WatchedProgram(args.program[0], args.program[1:], args.is_module)
    try:
        own = target.prepare()
        if args.output:
            _check_output(args.output, own)
    except OSError as error:
        complain(f"error: {error.filename}: {error.strerror}")
        return 2
    except ImportError as error:
        complain(f"error: {error}")
        return 2

    finish = _Finish(args, Watcher(UserCode(own)))
    # Registered first, it runs last: after the program's threads and its own exit handlers.
    atexit.register(finish)
    try:
        if args.seconds:
            program.stop_after(args.seconds)
        return target.run()
    except program.TimeIsUp:
        atexit.unregister(finish)  # its threads may never end
        complain(f"stopped the program after {args.seconds:g} s")
        finish()
        return 0


def _check_output(path: str, own: tuple[str, ...]) -> None:
    """Fail before a long run and not after it, and leave an earlier report as it is."""
    if path.endswith(".py") or os.path.realpath(path) in map(os.path.realpath, own):
        raise OSError(0, "the report would overwrite Python source", path)
    existed = os.path.lexists(path)
    open(path, "a").close()
    if not existed:
        os.remove(path)


class _Finish:
    """Writes the report. The program may have changed folder, forked or replaced its streams."""

    def __init__(self, args: argparse.Namespace, watcher: Watcher) -> None:
        self._args = args
        self._watcher = watcher
        self._folder = Path.cwd()
        self._process = os.getpid()

    def __call__(self) -> None:
        if os.getpid() != self._process:
            return
        if self._args.seconds:
            program.cancel_stop()
        result = self._watcher.stop()
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        sys.stderr = sys.__stderr__
        if self._args.output_format == "json":
            report.add_findings(result.entries, str(self._folder))
            lines = [report.as_json(result, self._name)]
        else:
            report.add_findings(report.dear_entries(result), str(self._folder))
            lines = list(map(printable, report.as_text(result, self._name)))
        text = "".join(line + "\n" for line in lines)
        if not (self._args.output and self._save(text)):
            print(text, end="", file=sys.stderr)
        for warning in result.warnings:
            complain(f"warning: {warning}")
        complain(report.summary(result))

    def _save(self, text: str) -> bool:
        try:
            (self._folder / self._args.output).write_text(text, encoding="utf-8")
        except OSError as error:
            complain(f"error: {self._args.output}: {error.strerror}. The report follows")
            return False
        return True

    def _name(self, filename: str) -> str:
        path = Path(filename)
        return str(path.relative_to(self._folder) if path.is_relative_to(self._folder) else path)
