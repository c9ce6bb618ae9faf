"""The flake8 configuration of each open folder, read again when it changes."""

import os
from collections.abc import Callable, Iterable
from contextlib import chdir
from pathlib import Path

from flake8_jax.frontend.selection import CONFIG_FILES, ConfigError, Selection

_Stamp = list[tuple[Path, int, int, int]]


class Folders:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._loaded: dict[Path, tuple[_Stamp, Selection | None]] = {}

    def selection(self, root: Path, path: Path | None) -> Selection | None:
        """What flake8 would do in `root`. None if it would not check the file."""
        stamp = _stamp(root)
        if root not in self._loaded or self._loaded[root][0] != stamp:
            self._loaded[root] = stamp, self._load(root)
        selection = self._loaded[root][1]
        if selection and path:
            inside_root = (part for part in (path, *path.parents) if root in part.parents)
            if any(selection.excludes(str(part)) for part in inside_root):
                return None
        return selection

    def _load(self, root: Path) -> Selection | None:
        try:
            # flake8 finds its config, and anchors the patterns in it, from the current folder.
            with chdir(next(filter(os.path.isdir, (root, *root.parents)), root)):
                selection = Selection()
        except (ConfigError, OSError) as error:
            self._warn(f"nothing in {root} is checked: {error}")
            return None
        for warning in selection.warnings:
            self._warn(warning)
        if selection.has_unread_config:
            self._warn(f"no fix is offered in {root} until its config can be read")
        if not selection.selects_any:
            self._warn(f"the flake8 configuration of {root} selects no JAX code")
        return selection


def root_and_path(folders: Iterable[Path], path: Path | None) -> tuple[Path, Path | None]:
    """Where the user would run flake8, and the file as flake8 would see it from there.

    That is the innermost open folder that holds the file. flake8 never sees a link to it.
    """
    roots = [Path(os.path.realpath(folder)) for folder in folders]
    if path is None:
        return roots[0] if roots else Path.cwd(), None
    real = {parent: Path(os.path.realpath(parent)) for parent in path.parents}
    parent = next((parent for parent in real if real[parent] in roots), path.parent)
    return real[parent], real[parent] / path.relative_to(parent)


def _stamp(root: Path) -> _Stamp:
    stamp = []
    for folder in (root, *root.parents):
        for name in CONFIG_FILES:
            path = folder / name
            try:
                # A broken link and a file without permission count, since they withhold fixes.
                status = os.stat(path, follow_symlinks=os.path.exists(path))
            except OSError:
                continue
            stamp.append((path, status.st_mtime_ns, status.st_size, status.st_mode))
    return stamp
