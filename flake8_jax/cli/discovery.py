"""Which files a run covers, and which of them it may write."""

import os
from collections.abc import Iterable
from pathlib import Path

from flake8_jax.frontend.selection import Selection
from flake8_jax.project import installed
from flake8_jax.project.files import ProjectFiles
from flake8_jax.project.gitignore import Ignored
from flake8_jax.source.opening import is_notebook

_MARKDOWN = (".md", ".markdown")


class Discovery:
    """The files that flake8 would check, under the names it would print, and the notebooks.

    In a folder, it leaves out what git ignores and what is installed.
    """

    def __init__(self, paths: Iterable[str], selection: Selection) -> None:
        self._selection = selection
        self.errors: list[OSError] = []
        self.excluded: list[str] = []  # of the named files
        # True for a file that was reached only by naming a folder that git ignores.
        self._found: dict[str, bool] = {}
        for path in paths:
            self._add(path)
        self.files = sorted(self._found)

    def protected(self) -> dict[str, str]:
        """The files that are not the user's to change, each with the reason."""
        ignored = "git ignores its folder, so it is changed only if it is named itself"
        reasons = {path: ignored for path, is_ignored in self._found.items() if is_ignored}
        for path in filter(self._selection.excludes_a_folder_of, self.files):
            reasons[path] = "the configuration excludes its folder"
        for path in filter(installed.is_installed, self.files):
            reasons[path] = "it belongs to an installed package"
        return reasons

    def _add(self, path: str) -> None:
        try:
            os.stat(path)
        except OSError as error:
            self.errors.append(error)
            return
        if os.path.isdir(path):
            if not self._selection.excludes(path):
                self._add_folder(path)
        elif path.lower().endswith(_MARKDOWN) and not is_notebook(path):
            pass  # pre-commit cannot tell prose from a notebook, so it names both
        elif self._selection.excludes(path):
            self.excluded.append(path)
        else:
            self._found[path] = False

    def _add_folder(self, top: str) -> None:
        listed = ProjectFiles(top, self._selection.excludes)
        files = list(filter(self._checks, listed.paths))
        if not files and installed.is_environment(top) and not os.path.samefile(top, "."):
            listed = ProjectFiles(top, self._selection.excludes, everything=True)
            files = list(filter(self._checks, listed.paths))
        self.errors += listed.errors
        # Someone who works inside an ignored folder has made it their project.
        is_protected = listed.is_ignored and Ignored.above(Path.cwd()) is not None
        for path in files:
            self._found[path] = is_protected and self._found.get(path, True)

    def _checks(self, path: str) -> bool:
        if not self._selection.includes(path) or self._selection.excludes(path):
            return False
        # Reading a pipe or a device could wait for ever. A broken link is kept, to be reported.
        return os.path.isfile(path) or not os.path.exists(path)
