"""Keeps Python's cycle collector away from syntax trees, which are large and not garbage.

Left alone, it would search those kept for importers again and again.
"""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Freezing also spares any garbage of the moment, so it is done seldom, and undone now and then.
_WORTH_FREEZING = 3000
_MOST_FROZEN = 1_000_000

_frozen = 0
atexit.register(gc.freeze)  # the process is about to free it all


@contextmanager
def paused() -> Iterator[None]:
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            _freeze_survivors()
            gc.enable()


def collect() -> None:
    """Free the garbage among what is frozen, too."""
    global _frozen
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    _frozen = 0


def _freeze_survivors() -> None:
    global _frozen
    if _frozen > _MOST_FROZEN:
        collect()
    elif (survivors := gc.get_count()[0]) > _WORTH_FREEZING:
        gc.freeze()
        _frozen += survivors
