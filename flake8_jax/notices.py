"""The linter's findings about itself: what it skipped, and where it failed."""

import sys

from flake8_jax.catalog import ROWS
from flake8_jax.finding import Finding, Position, Range

NOTHING_TO_FIX = "code that was not checked cannot be rewritten"
# A file may be written for a newer one.
PYTHON = f"Python {sys.version_info.major}.{sys.version_info.minor}"
_TOP = Range(Position(1, 0), Position(1, 0))


def _at(line: int, column: int = 0) -> Range:
    return Range(Position(line, column), Position(line, column))


def notice(message: str, code: str = "JAX001", at: Range = _TOP) -> Finding:
    return Finding(code, ROWS[code].level, at, message, no_fix=NOTHING_TO_FIX)


def unchecked(cause: object, code: str = "JAX001", at: Range = _TOP) -> Finding:
    return notice(f"this file was not checked, because {cause}", code, at)


def skipped(line: int, column: int, reason: str) -> Finding:
    message = f"this code was not checked, because {reason}; the rest of the file was"
    return notice(message, at=_at(line, column))


def unparsable(error: Exception) -> Finding:
    if isinstance(error, SyntaxError):
        at, reason = _at(error.lineno or 1, max((error.offset or 1) - 1, 0)), error.msg
    else:
        at, reason = _TOP, str(error) if isinstance(error, ValueError) else "it nests too deeply"
    return unchecked(f"{PYTHON} cannot parse it: {reason}", at=at)


def failure(what: str, line: int, error: Exception) -> Finding:
    if isinstance(error, RecursionError):
        return skipped(line, 0, "its calls and expressions together nest too deeply")
    # The error's text can hold whole syntax trees, which take minutes to format.
    trace, origin = error.__traceback__, ""
    while trace:
        module = trace.tb_frame.f_globals.get("__name__", "")
        origin = f" in {module}:{trace.tb_lineno}" if module.startswith("flake8_jax") else origin
        trace = trace.tb_next
    message = (
        f"{what} failed here ({type(error).__name__}{origin}). This is a bug in flake8-jax: "
        "please report it with this message and the code"
    )
    return notice(message, "JAX002", _at(line))
