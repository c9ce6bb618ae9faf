"""Keeps Python's cycle collector away from syntax trees, which are large and not garbage."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache


@contextmanager
def paused() -> Iterator[None]:
    """For one check. The collector is left as it was found, so this is fit for a guest."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


@cache
def tune() -> None:
    """Only for a process that exists to lint: a host would lose its finalisers."""
    gc.set_threshold(700_000, 2, 1)  # more objects than a project keeps
    atexit.register(gc.freeze)  # the process is about to free it all
