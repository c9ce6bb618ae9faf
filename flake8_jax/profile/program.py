"""Runs a script or a module in this process, as Python itself would."""

import builtins
import gc
import importlib.machinery
import importlib.util
import os
import runpy
import signal
import sys
import traceback
import weakref
from pathlib import Path
from types import FrameType, ModuleType
from typing import NamedTuple

_INTERRUPTED = 130
_SECONDS_TO_RETRY = 0.01


class TimeIsUp(BaseException):
    """Not a KeyboardInterrupt, whose handler might save a model that is half trained."""


class WatchedProgram(NamedTuple):
    target: str
    arguments: list[str]
    is_module: bool

    def prepare(self) -> tuple[str, ...]:
        """Set `sys.path` and `sys.argv`. Returns the program's own paths, even if installed.

        Raises OSError or ImportError if there is no such program.
        """
        sys.argv = [self.target, *self.arguments]
        if not sys.flags.safe_path:
            sys.path[0] = os.getcwd() if self.is_module else str(Path(self.target).resolve().parent)
        if not self.is_module:
            Path(self.target).read_bytes()
            return (os.path.abspath(self.target),)
        package = self.target.partition(".")[0]
        if not package or (spec := importlib.util.find_spec(package)) is None:
            raise ImportError(f"no module named {self.target!r}")
        folders = [os.path.join(each, "") for each in spec.submodule_search_locations or ()]
        return tuple(folders) or (str(spec.origin),)

    def run(self) -> int:
        """The exit status. SystemExit and TimeIsUp pass through."""
        try:
            if self.is_module:
                runpy.run_module(self.target, run_name="__main__", alter_sys=True)
            else:
                _run_script(os.path.abspath(self.target))
        except (SystemExit, TimeIsUp):
            raise
        except BaseException as error:
            trail = error.__traceback__
            while trail and trail.tb_frame.f_globals["__name__"] in (__name__, "runpy"):
                trail = trail.tb_next
            sys.excepthook(type(error), error.with_traceback(trail), trail)
            return _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
        return 0


def _run_script(path: str) -> None:
    """Unlike `runpy.run_path`, this leaves `sys.argv[0]` as typed, and `__main__` in place."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __loader__=loader, __builtins__=builtins, __cached__=None)
    exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), vars(main))


def stop_after(seconds: float) -> None:
    """Raise TimeIsUp in the main thread, and again each second if something swallowed it."""
    raised: weakref.WeakSet[TimeIsUp] = weakref.WeakSet()

    def remembered(error: TimeIsUp) -> TimeIsUp:
        raised.add(error)
        return error

    def ring(_: int, frame: FrameType | None) -> None:
        if raised:  # while one is alive, the program is still cleaning up
            return
        if frame is None or _can_unwind(frame):
            raise remembered(TimeIsUp())
        signal.setitimer(signal.ITIMER_REAL, _SECONDS_TO_RETRY, 1)

    signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds, 1)


def _can_unwind(frame: FrameType) -> bool:
    """Whether an exception raised in the frame would reach the program as it is.

    Python prints and drops one in a callback of the garbage collector, and JAX has such a callback.
    An extension module that is loading turns it into an ImportError.
    """
    loader = importlib.machinery.ExtensionFileLoader
    barriers = (*gc.callbacks, loader.create_module, loader.exec_module)
    codes = {getattr(each, "__code__", None) for each in barriers}
    return all(each.f_code not in codes for each, _ in traceback.walk_stack(frame))


def cancel_stop() -> None:
    signal.setitimer(signal.ITIMER_REAL, 0)
