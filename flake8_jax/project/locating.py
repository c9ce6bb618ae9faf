"""Finds the file that an import names, by listing folders.

Paths are strings here, and "" is nothing: `pathlib` would cost more than the rest of a cached run.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from flake8_jax import limits
from flake8_jax.library.names import ALIASES, KNOWN_LIBRARIES, TABLED_MODULES

PROJECT_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")
_INIT = "__init__.py"


def upward(folder: str) -> Iterator[str]:
    """A folder, then each one around it."""
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def is_tabled(name: str, importer: Path) -> bool:
    """The tables stand for a library. Its own files still read the modules they leave out."""
    library = name.partition(".")[0]
    if name in ALIASES or library not in KNOWN_LIBRARIES:
        return name in ALIASES
    is_internal = "._" in name or (library != "jax" and name not in TABLED_MODULES)
    return not is_internal or library not in importer.parts


class Locator:
    """Each folder is listed once."""

    def __init__(self) -> None:
        self._entries: dict[str, frozenset[str]] = {}
        self._submodules: dict[tuple[str, str], str] = {}
        self._roots: dict[str, list[str]] = {}

    def entries(self, folder: str) -> frozenset[str]:
        if folder not in self._entries:
            try:
                self._entries[folder] = frozenset(os.listdir(folder))
            except (OSError, ValueError):
                self._entries[folder] = frozenset()
        return self._entries[folder]

    def module(self, folder: str, name: str) -> str:
        """The file, or namespace package, that `name` or `..name` means to a file in `folder`."""
        parts = [part for part in name.split(".") if part]
        if level := len(name) - len(name.lstrip(".")):
            found = "".join(list(upward(folder))[level - 1 : level])
            if found and _INIT in self.entries(found):
                found = os.path.join(found, _INIT)
        elif parts[0] in sys.stdlib_module_names:
            return ""
        else:
            found = self._top_level(folder, parts.pop(0))
        for part in parts:
            found = found and self.submodule(found, part)
        return found

    def submodule(self, package: str, name: str) -> str:
        if (package, name) not in self._submodules:
            self._submodules[package, name] = self._find(package, name)
        return self._submodules[package, name]

    def _find(self, package: str, name: str) -> str:
        folder = package
        if package.endswith(".py"):
            folder, file = os.path.split(package)
            if file != _INIT:
                return ""
        entries = self.entries(folder)
        inside = self.entries(os.path.join(folder, name)) if name in entries else frozenset()
        if _INIT in inside:
            return os.path.join(folder, name, _INIT)
        if f"{name}.py" in entries:
            return os.path.join(folder, f"{name}.py")
        return os.path.join(folder, name) if inside else ""

    def _top_level(self, folder: str, name: str) -> str:
        if folder not in self._roots:
            self._roots[folder] = [*self._search_path(folder), folder]
        found = [module for root in self._roots[folder] if (module := self.submodule(root, name))]
        # As in Python, a real module anywhere beats a bare folder.
        return min(found, key=lambda module: not module.endswith(".py"), default="")

    def _search_path(self, folder: str) -> Iterator[str]:
        """The folders that a file in `folder` is likely to have on `sys.path`."""
        levels = 0
        for candidate in upward(folder):
            entries = self.entries(candidate)
            is_top = not entries.isdisjoint(PROJECT_MARKERS)
            if _INIT in entries and not is_top:
                continue
            yield candidate
            if "src" in entries:
                yield os.path.join(candidate, "src")
            levels += 1
            if is_top or levels == limits.MAX_FOLDERS_UP:
                return
