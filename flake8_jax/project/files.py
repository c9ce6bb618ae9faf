"""The project's own files under a folder."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from flake8_jax.project import git, installed
from flake8_jax.project.gitignore import Ignored


class ProjectFiles:
    """What git tracks, and new files that it does not ignore, apart from installed packages.

    Where git lists nothing, the folder is walked and its `.gitignore` files are obeyed. No link
    to a folder is followed. `excludes` names more folders to leave out, and with `everything`
    only those are.
    """

    def __init__(
        self,
        top: str,
        excludes: Callable[[str], bool] = lambda folder: False,
        *,
        everything: bool = False,
    ) -> None:
        self.paths: list[str] = []  # of any suffix, and each begins with `top`
        self.errors: list[OSError] = []
        self.is_ignored = False  # git leaves out `top` itself
        self._excludes = excludes
        self._everything = everything
        real = os.path.realpath(top)
        if everything or not self._add_listed(top, real):
            above = Ignored.above(Path(real))
            self.is_ignored = above is None
            self._walk(top, real, above or Ignored())

    def _add_listed(self, top: str, real_top: str) -> bool:
        """Add what git lists. False if that is nothing."""
        listing = git.list_files(Path(real_top))
        if listing is None or not listing.names:
            return False

        @cache
        def is_entered(folder: str) -> bool:
            return not folder or (
                is_entered(os.path.dirname(folder))
                and self._enters(os.path.join(top, folder), os.path.join(real_top, folder))
            )

        unopened = [os.path.relpath(folder, real_top) for folder in listing.unopened]
        for name in map(os.path.normpath, [*listing.names, *unopened]):
            path = os.path.join(top, name)
            # git goes on listing a file that was deleted, or that a sparse checkout leaves out.
            if not is_entered(os.path.dirname(name)) or not os.path.lexists(path):
                continue
            if os.path.islink(path) or not os.path.isdir(path):
                self.paths.append(path)
            elif is_entered(name):
                self._add_inner(path, os.path.join(real_top, name))
        return True

    def _add_inner(self, folder: str, real: str) -> None:
        """A folder that git names as a whole: another repository, or one that it cannot read."""
        if not os.path.exists(os.path.join(real, ".git")):
            self._entries(folder)  # for its error
        elif not self._add_listed(folder, real):
            self._walk(folder, real, Ignored())

    def _walk(self, top: str, real_top: str, above: Ignored) -> None:
        pending = [(top, real_top, above)]
        for folder, real_folder, outer in pending:
            ignored = outer.inside(real_folder)
            for entry in self._entries(folder):
                real = os.path.join(real_folder, entry.name)
                is_folder = entry.is_dir(follow_symlinks=False)
                if not self._everything and ignored.covers(real, is_folder=is_folder):
                    continue
                if not is_folder:
                    self.paths.append(entry.path)
                elif self._enters(entry.path, real):
                    is_root = os.path.exists(os.path.join(real, ".git"))
                    if not (is_root and self._add_listed(entry.path, real)):
                        pending.append((entry.path, real, ignored))

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            return list(os.scandir(folder))
        except OSError as error:
            self.errors.append(error)
            return []

    def _enters(self, folder: str, real: str) -> bool:
        if os.path.basename(real) in (".git", ".ipynb_checkpoints") or self._excludes(folder):
            return False
        return self._everything or not installed.is_install_folder(real)
