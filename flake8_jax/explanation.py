"""What the analysis saw of one function: plain data, for `flake8-jax explain` and the editor."""

import enum
from pathlib import Path
from typing import NamedTuple

from flake8_jax.finding import Range


class Binding(enum.StrEnum):
    """What a parameter holds in a trace."""

    TRACER = "tracer"  # or a pytree of them
    STATIC = "static"
    UNKNOWN = "unknown"


class TracedRun(NamedTuple):
    """One way in which a function is traced. As in a related place, None is the same file."""

    transform: str
    path: Path | None
    range: Range
    parameters: tuple[tuple[str, Binding], ...]


class LostCall(NamedTuple):
    """A call that was not followed: one in a traced function, or one that is given the function."""

    path: Path | None
    range: Range
    callee: str
    reason: str  # a clause
    is_given_the_function: bool
    wrapper: str = ""  # the callee's dotted name, if `jax-jit-wrappers` could describe it


class Explanation(NamedTuple):
    name: str
    range: Range
    traces: tuple[TracedRun, ...] = ()
    gaps: tuple[LostCall, ...] = ()
