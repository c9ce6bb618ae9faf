"""Which files a run covers."""

import os
from collections.abc import Callable, Iterable, Iterator

from flake8_jax.frontend.selection import Selection

# What marks a virtual environment and a conda environment.
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def discover(
    paths: Iterable[str], selection: Selection, on_error: Callable[[OSError], None]
) -> list[str]:
    """The files that flake8 would check, under the names it would print, and the notebooks."""
    found: set[str] = set()
    for path in paths:
        try:
            os.stat(path)
        except OSError as error:
            on_error(error)
            continue
        if not selection.excludes(path):
            found.update(_walk(path, selection, on_error) if os.path.isdir(path) else [path])
    return sorted(found)


def _walk(top: str, selection: Selection, on_error: Callable[[OSError], None]) -> Iterator[str]:
    for root, folders, files in os.walk(top, onerror=on_error):
        folders[:] = [name for name in folders if _enters(os.path.join(root, name), selection)]
        for name in files:
            path = os.path.join(root, name)
            if selection.includes(path) and not selection.excludes(path) and not _is_special(path):
                yield path


def _enters(folder: str, selection: Selection) -> bool:
    if selection.excludes(folder) or os.path.basename(folder) == ".ipynb_checkpoints":
        return False
    # flake8 does walk into environments, but then `--fix` would rewrite installed packages.
    return not any(os.path.exists(os.path.join(folder, mark)) for mark in _ENVIRONMENT_MARKS)


def _is_special(path: str) -> bool:
    """Reading a pipe or a device could wait for ever. A broken link is kept, to be reported."""
    return not os.path.isfile(path) and os.path.exists(path)
