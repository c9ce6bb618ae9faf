"""Whether a file has anything to do with JAX. It is asked of every file, so it parses nothing."""

import os
import re
from collections.abc import Iterator

from flake8_jax.library.names import MENTIONS_JAX
from flake8_jax.project.disk import Disk

# Deliberately loose: it only decides whether a file deserves a real look.
_IMPORT = re.compile(
    r"(?:\bfrom[ \t]+(\.*)[ \t]*([\w.]*)[\s\\]+)?import\b[ \t]*(\([^)]*\)|(?:\\\n|[^\n;])*)"
)
_DOTTED = re.compile(r"[^\W\d][\w.]*")


class Reach:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._verdicts: dict[str, bool] = {}
        self._imported: dict[str, list[str] | None] = {}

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
        for start in (word.start() for word in re.finditer("import", text)):
            line = max(text.rfind("\n", 0, start), start - 200, 0)
            match = _IMPORT.search(text, line, start + 5000)
            if not match:
                continue
            dots, module, names = match.groups()
            for name in _DOTTED.findall(names) or [""]:
                parts = [part for part in f"{module or ''}.{name}".split(".") if part]
                found = ask("module", folder, dots or parts.pop(0)) if dots or parts else ""
                while found:
                    if found.endswith(".py"):
                        yield found
                    found = ask("submodule", found, parts.pop(0)) if parts else ""
