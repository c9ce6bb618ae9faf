"""The index of imports: which files use a module, directly or through others.

A use through a package counts for the module that defines the name. So after
`from .losses import mean` in `kit/__init__.py`, a file that calls `kit.mean` is an importer of
`kit/losses.py`, and not of all else in `kit`.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from flake8_jax import limits
from flake8_jax.project import extent, scanning
from flake8_jax.project.cache import Cache
from flake8_jax.project.disk import Disk
from flake8_jax.project.extent import Extent
from flake8_jax.project.scanning import Scan

# Some file systems keep times so coarsely that a newer file could change without a new stamp.
_SETTLED_NANOSECONDS = 2_000_000_000


class Importers(NamedTuple):
    paths: list[str]  # the nearest first
    skipped: Sequence[str] = ()  # some of those that lie past the limit
    unsearched: str = ""  # a folder that was too large to search

    def warning(self, covers: Callable[[Path], bool] = lambda _: False) -> str:
        """Empty unless a limit left out an importer that the run does not cover either."""
        if self.unsearched:
            cause = f"{self.unsearched} is too large to search for importers"
        elif not all(covers(Path(each)) for each in self.skipped):
            cause = "only the nearest importers of a much imported module were analysed"
        else:
            return ""
        return f"{cause}. A mistake that another one brings about shows when that file is checked"


class _Row(NamedTuple):
    stamp: tuple[int, ...]
    size: int  # of its code
    scan: Scan


class _Graph(NamedTuple):
    files: list[str]
    users: dict[str, list[str]]  # of each module


class Index:
    def __init__(self, disk: Disk, code_of: Callable[[str], str]) -> None:
        self._disk = disk
        self._code_of = code_of
        self._rows: dict[str, _Row] = {}
        self._extents: dict[str, list[Extent]] = {}
        self._graphs: dict[tuple[Extent, Sequence[str]], _Graph | None] = {}
        self._outdated: dict[tuple[Extent, Sequence[str]], _Graph | None] = {}

    def refresh(self) -> None:
        """List the files again. A graph is kept unless they, or what they import, have changed."""
        self._extents.clear()
        self._outdated |= self._graphs
        self._graphs = {}

    def notice(self, path: str) -> None:
        """One file's text has changed."""
        if path in self._rows:
            self._update(path)
        elif any(each.holds(path) for each, _ in self._graphs):
            self.refresh()

    def files_around(
        self, folder: str, exclude: Sequence[str], cache: Cache | None
    ) -> tuple[list[str], str]:
        """The files that are searched from a folder, and any folder that was too large."""
        graph, unsearched = self._graph_around(folder, exclude, cache)
        return graph.files, unsearched

    def is_excluded(self, path: str, exclude: Sequence[str]) -> bool:
        top = self._extents_around(os.path.dirname(path))[0].folder
        return extent.is_excluded(path, top, exclude)

    def importers(
        self, path: str, exclude: Sequence[str], cache: Cache | None, *, tests: bool = False
    ) -> Importers:
        graph, unsearched = self._graph_around(os.path.dirname(path), exclude, cache)
        if not self._scan(path).has_code:
            return Importers([])
        queue, seen, size = [path], {path}, 0
        for module in queue:
            for user in graph.users.get(module, ()):
                if user in seen or (self._rows[user].scan.is_test and not tests):
                    continue
                size += self._rows[user].size
                if size > limits.MAX_IMPORTER_CHARACTERS or len(queue) > limits.MAX_IMPORTERS:
                    skipped = [each for each in graph.users[module] if each not in seen]
                    return Importers(queue[1:], skipped, unsearched)
                seen.add(user)
                queue.append(user)
        return Importers(queue[1:], (), unsearched)

    def _extents_around(self, folder: str) -> list[Extent]:
        if folder not in self._extents:
            self._extents[folder] = extent.extents(folder, self._disk.locator)
        return self._extents[folder]

    def _graph_around(
        self, folder: str, exclude: Sequence[str], cache: Cache | None
    ) -> tuple[_Graph, str]:
        """That of the widest extent that can be searched, and the folder that could not be."""
        unsearched = ""
        for each in self._extents_around(folder):
            if (each, exclude) not in self._graphs:
                graph = self._build(each, exclude, cache)
                self._graphs[each, exclude] = graph
            if graph := self._graphs[each, exclude]:
                return graph, unsearched
            unsearched = unsearched or each.tree or each.folder
        return _Graph([], {}), unsearched

    def _build(self, where: Extent, exclude: Sequence[str], cache: Cache | None) -> _Graph | None:
        files = extent.files_of(where, self._disk.locator, exclude)
        if files is None:
            return None
        unsaved = (each for each in self._disk.stand_ins if not os.path.exists(each))
        files += sorted(filter(where.holds, unsaved))
        for folder, paths in groupby(sorted(files, key=os.path.dirname), os.path.dirname):
            self._update_folder(folder, list(paths), cache)
        earlier = self._outdated.pop((where, exclude), None)
        if earlier and earlier.files == files:
            return earlier
        users = defaultdict(list)
        for path in files:
            for module in self._used_by(path):
                users[module].append(path)
        return _Graph(files, users)

    def _update_folder(self, folder: str, paths: list[str], cache: Cache | None) -> None:
        """The cache has an entry for each folder, so that one edit rewrites little of it."""
        stored = {}
        if cache and any(path not in self._rows for path in paths):
            for name, stamp, size, scan in cache.load(f"imports in {folder}") or ():
                stored[os.path.join(folder, name)] = _Row(tuple(stamp), size, Scan(*scan))
            self._rows |= {path: row for path, row in stored.items() if path not in self._rows}
        scanned = [path for path in paths if self._update(path)]
        settled = time.time_ns() - _SETTLED_NANOSECONDS

        def can_keep(path: str) -> bool:
            stamp = self._rows[path].stamp
            return path not in self._disk.stand_ins and max(stamp, default=0) < settled

        if cache and any(map(can_keep, scanned)):
            rows = [(os.path.basename(each), *self._rows[each]) for each in filter(can_keep, paths)]
            cache.store(f"imports in {folder}", rows)

    def _update(self, path: str) -> bool:
        """Scan a file unless its row is up to date. Returns whether it was scanned."""
        stamp, old = self._disk.stamp(path), self._rows.get(path)
        if old and old.stamp == stamp:
            return False
        code = self._code_of(path)
        self._rows[path] = _Row(stamp, len(code), scanning.scan(code, Path(path)))
        if old and old.scan != self._rows[path].scan:
            self._graphs.clear()
            self._outdated.clear()
        return True

    def _scan(self, path: str) -> Scan:
        if path not in self._rows:
            self._update(path)
        return self._rows[path].scan

    def _used_by(self, path: str) -> set[str]:
        return {each for use in self._scan(path).uses for each in self._definers(path, use, set())}

    def _definers(self, user: str, dotted: str, followed: set[tuple[str, str]]) -> Iterator[str]:
        """The modules that a dotted name leads to, through the imports of packages."""
        locator = self._disk.locator
        start, names = scanning.split(dotted)
        found = locator.module(os.path.dirname(user), start)
        for index, name in enumerate(names if found else ()):
            is_package = found.endswith("__init__.py") and (found, name) not in followed
            meanings = self._scan(found).names.get(name, []) if is_package else []
            followed.add((found, name))
            for meaning in meanings:
                yield from self._definers(found, ".".join([meaning, *names[index + 1 :]]), followed)
            if inner := locator.submodule(found, name):
                found = inner
            elif meanings:
                return
            else:
                break
        if found.endswith(".py"):
            yield found
