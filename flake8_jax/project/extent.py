"""Which files are searched for a module's importers. The search is bounded wherever it starts."""

import os
from collections.abc import Sequence
from fnmatch import fnmatch
from typing import NamedTuple

from flake8_jax import limits
from flake8_jax.project.files import ProjectFiles
from flake8_jax.project.locating import PROJECT_MARKERS, Locator, upward

_SUFFIXES = (".py", ".ipynb")


class Extent(NamedTuple):
    """The files in `folder` itself, and all of those under `tree`."""

    folder: str
    tree: str = ""

    def holds(self, path: str) -> bool:
        is_under = bool(self.tree) and path.startswith(os.path.join(self.tree, ""))
        return is_under or os.path.dirname(path) == self.folder


def extents(folder: str, locator: Locator) -> list[Extent]:
    """The project around a folder, then its package, then the folder alone.

    A home folder is no project, though a repository of dotfiles may make it look like one.
    """
    home = os.path.expanduser("~")
    found: list[Extent] = []
    package, is_in_package = "", True
    for each in upward(folder):
        if each == home or each == os.path.dirname(each):
            break
        entries = locator.entries(each)
        if markers := entries.intersection(PROJECT_MARKERS):
            found.insert(0, Extent(each, each))
            # In a package, `setup.py` is likely to be a module like any other.
            if markers != {"setup.py"} or "__init__.py" not in entries:
                break
        is_in_package &= "__init__.py" in entries
        package = each if is_in_package else package
    if package:
        found.append(Extent(os.path.dirname(package), package))
    return [*found, Extent(folder)]


def files_of(extent: Extent, locator: Locator, exclude: Sequence[str]) -> list[str] | None:
    """Its modules and notebooks, apart from the excluded. None if it is too large to search."""
    folders = 0

    def is_skipped(folder: str) -> bool:
        nonlocal folders
        folders += 1
        return folders > limits.MAX_PROJECT_FOLDERS or _matches(folder, exclude)

    paths = ProjectFiles(extent.tree, is_skipped).paths if extent.tree else []
    if extent.folder != extent.tree:
        paths += [os.path.join(extent.folder, name) for name in locator.entries(extent.folder)]
    paths = [path for path in paths if path.endswith(_SUFFIXES)]
    if folders > limits.MAX_PROJECT_FOLDERS or len(paths) > limits.MAX_PROJECT_FILES:
        return None
    return sorted(path for path in paths if not _matches(path, exclude))


def is_excluded(path: str, top: str, exclude: Sequence[str]) -> bool:
    """Whether flake8 would leave a file out, or a folder on the way to it from `top`."""
    below = (each for each in upward(path) if len(each) > len(top))
    return any(_matches(each, exclude) for each in below)


def _matches(path: str, patterns: Sequence[str]) -> bool:
    name = os.path.basename(path)
    return any(fnmatch(path if os.sep in each else name, each) for each in patterns)
