"""Finds the file that an import names, by listing folders."""

import os
import sys
from functools import cache
from pathlib import Path

PROJECT_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")
_MAX_LEVELS_UP = 4


def forget() -> None:
    for lookup in (locate, submodule, _roots, _top_level, _entries):
        lookup.cache_clear()


@cache
def locate(importer: Path, module: str, level: int = 0) -> Path | None:
    """A module's file, or a namespace package's folder, as `importer` would find it."""
    parts = module.split(".") if module else []
    found: Path | None
    if level > len(importer.parents):
        return None
    if level:
        folder = importer.parents[level - 1]
        found = folder / "__init__.py" if "__init__.py" in _entries(folder) else folder
    elif parts[0] in sys.stdlib_module_names:
        return None
    else:
        found = _top_level(importer.parent, parts.pop(0))
    for part in parts:
        found = found and submodule(found, part)
    return found


@cache
def submodule(package: Path, name: str) -> Path | None:
    if package.suffix == ".py" and package.name != "__init__.py":
        return None
    folder = package.parent if package.suffix == ".py" else package
    entries = _entries(folder)
    inside = _entries(folder / name) if name in entries else frozenset()
    if "__init__.py" in inside:
        return folder / name / "__init__.py"
    if f"{name}.py" in entries:
        return folder / f"{name}.py"
    return folder / name if inside else None


@cache
def _top_level(folder: Path, name: str) -> Path | None:
    found = [module for root in _roots(folder) if (module := submodule(root, name))]
    # As in Python, a real module anywhere beats a bare folder.
    return min(found, key=lambda module: module.suffix != ".py", default=None)


@cache
def _roots(folder: Path) -> list[Path]:
    """The folders that a file in `folder` is likely to have on `sys.path`."""
    roots: list[Path] = []
    levels = 0
    for candidate in (folder, *folder.parents):
        entries = _entries(candidate)
        is_top = any(marker in entries for marker in PROJECT_MARKERS)
        if "__init__.py" in entries and not is_top:
            continue
        roots += [candidate, candidate / "src"] if "src" in entries else [candidate]
        levels += 1
        if is_top or levels == _MAX_LEVELS_UP:
            break
    return [*roots, folder]


@cache
def _entries(folder: Path) -> frozenset[str]:
    try:
        return frozenset(os.listdir(folder))
    except (OSError, ValueError):
        return frozenset()
