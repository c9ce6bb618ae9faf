"""Whether a file has anything to do with JAX. It is asked of every file, so it parses nothing."""

import os
from collections.abc import Iterator

from flake8_jax.library.names import MENTIONS_JAX
from flake8_jax.project import scanning
from flake8_jax.project.disk import Disk


class Reach:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._verdicts: dict[str, bool] = {}
        self._imported: dict[str, list[str] | None] = {}

    def notice(self, path: str) -> None:
        """One file's text has changed."""
        if path in self._imported:
            del self._imported[path]
            self._verdicts.clear()

    def reaches_jax(self, text: str, path: str) -> bool:
        """Whether the text imports a JAX library, or a module that does, however indirectly."""
        if MENTIONS_JAX.search(text):
            return True
        came_from = dict.fromkeys(self.imported_files(text, path) if path else (), "")
        queue = list(came_from)
        for module in queue:
            if self._verdicts.get(module) is False:
                continue
            onward = None if self._verdicts.get(module) else self._onward(module)
            if onward is None:
                while module:
                    self._verdicts[module], module = True, came_from[module]
                return True
            for other in onward:
                if other not in came_from:
                    came_from[other] = module
                    queue.append(other)
        self._verdicts.update(dict.fromkeys(queue, False))
        return False

    def _onward(self, module: str) -> list[str] | None:
        """The modules to look in next; None if this one imports JAX itself."""
        if module not in self._imported:
            text = self._disk.file(module).text
            files = self.imported_files(text, module)
            self._imported[module] = None if MENTIONS_JAX.search(text) else [*dict.fromkeys(files)]
        return self._imported[module]

    def imported_files(self, text: str, importer: str) -> Iterator[str]:
        """Every module that the text may import, and the packages that those lie in."""
        ask, folder = self._disk.ask, os.path.dirname(importer)
        for dotted in dict.fromkeys(each.dotted for each in scanning.imports_in(text)):
            start, names = scanning.split(dotted)
            found = ask("module", folder, start) if start else ""
            while found:
                if found.endswith(".py"):
                    yield found
                found = ask("submodule", found, names.pop(0)) if names else ""
