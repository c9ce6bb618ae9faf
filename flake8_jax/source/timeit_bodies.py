"""The code that `%timeit` and `%%timeit` run, as a function whose names are local."""

import re
from bisect import bisect_right
from functools import lru_cache

from flake8_jax.library.names import last_part
from flake8_jax.library.timing import MAGIC_START, MAGIC_STOP
from flake8_jax.source.outline import Outline

_MARKER = re.compile(rf'{last_part(MAGIC_START)}\("(\w+)"|{last_part(MAGIC_STOP)}\(')


def timeit_body(module: Outline, line: int) -> range | None:
    """The lines of the timed code that holds a line."""
    bodies = _bodies(module)
    count = bisect_right(bodies, line, key=lambda body: body.start)
    return bodies[count - 1] if count and line in bodies[count - 1] else None


@lru_cache(maxsize=2)
def _bodies(module: Outline) -> list[range]:
    found: list[range] = []
    started: list[tuple[str, int]] = []
    line, offset = 1, 0
    for marker in _MARKER.finditer(module.text):
        line += module.text.count("\n", offset, marker.start())
        offset = marker.start()
        if marker[1]:
            started.append((marker[1], line))
        elif started:
            magic, first = started.pop()
            if magic == "timeit" and "timeit" not in dict(started):
                found.append(range(first, line + 1))
    return found
