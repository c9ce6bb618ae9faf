"""What a run knows about the files around the checked one, and the owner of every cache."""

import ast
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from flake8_jax import limits, notices
from flake8_jax.finding import Finding
from flake8_jax.library.names import ALIASES, KNOWN_LIBRARIES, TABLED_MODULES
from flake8_jax.project.cache import Cache
from flake8_jax.project.disk import Answers, Disk
from flake8_jax.project.locating import PROJECT_MARKERS, upward
from flake8_jax.project.reach import Reach
from flake8_jax.settings import Settings
from flake8_jax.source import outlining, parsing
from flake8_jax.source.outline import Outline
from flake8_jax.source.statements import Import

_Answer = TypeVar("_Answer")

# These bound memory, and never change a finding.
_MAX_PARSED_CHARACTERS = 300_000  # as trees and nodes, which each full collection must search
_MAX_KEPT_CHARACTERS = 5_000_000  # with their outlines, about ten bytes each
_MAX_REMEMBERED = 1000


class Project:
    """A front end owns one, and uses it in one thread. Modules are read, never imported."""

    def __init__(self) -> None:
        self.forget()

    def __reduce__(self) -> tuple[Any, ...]:
        return Project, ()  # a worker process starts with an empty one

    def forget(self) -> None:
        self.disk = Disk()
        self.reach = Reach(self.disk)
        self._path = cache(Path)  # making one, and its hash, are slow
        self._ran_out_of_stack = False
        self._outlines: dict[str, Outline | str] = {}  # a string says why there is none
        # Those that hold trees or nodes, the latest used last, and whether each was imported.
        self._parsed: dict[Outline, bool] = {}
        self._remembered: dict[Hashable, tuple[Any, Answers]] = {}

    def refresh(self) -> None:
        """Notice what has changed on disk. Until then, each file is taken to be as it was read."""
        for path in self.disk.refresh():
            self._outlines.pop(path, None)
        self.reach = Reach(self.disk)

    @cached_property
    def cache(self) -> Cache:
        return Cache()

    def origin(self, importer: Path | None, imported: Import) -> Path | str | None:
        """A module of the project, the name of an outside one, or None if it is missing."""
        name = imported.module
        if importer is None or (not imported.level and _is_tabled(name, importer)):
            return None if imported.level else name
        found = self.disk.ask("module", os.path.dirname(importer), "." * imported.level + name)
        return self._path(found) if found else None if imported.level else name

    def submodule(self, package: Path, name: str) -> Path | None:
        found = self.disk.ask("submodule", str(package), name)
        return self._path(found) if found else None

    def files_in(self, folder: str, patterns: Sequence[str]) -> list[str]:
        """The names in a folder that match any of some shell patterns, in order."""
        return [
            name for name in self.disk.ask("files", folder, "/".join(patterns)).split("/") if name
        ]

    def folders_around(self, folder: str) -> list[str]:
        """From a folder up to the root of its repository, or else of its project."""
        folders = list(upward(folder))
        for markers in ([".git"], [*PROJECT_MARKERS, "*.dist-info"]):
            for count, each in enumerate(folders, 1):
                if self.files_in(each, markers):
                    return folders[:count]
        return folders[: limits.MAX_FOLDERS_UP]

    def text_of(self, path: str) -> str | None:
        """None for a file that is missing, undecodable or too large."""
        self.disk.ask("text", path)
        file = self.disk.file(path)
        return None if file.fault else file.text

    def outline_of(self, path: Path) -> Outline | None:
        """None for a module that is missing, broken or too large."""
        name = str(path)
        text = self.text_of(name)
        if name not in self._outlines:
            try:
                fault = self.disk.file(name).fault
                self._outlines[name] = fault if text is None else outlining.outline(text, path)
            except parsing.REFUSALS as error:
                self._ran_out_of_stack |= isinstance(error, RecursionError)
                self._outlines[name] = _refusal(error)
        module = self._outlines[name]
        return self._using(module, is_imported=True) if isinstance(module, Outline) else None

    def fault_of(self, path: str) -> str:
        """Why a file that `outline_of` was asked for has no outline, as a clause."""
        module = self._outlines.get(path)
        return module if isinstance(module, str) and self.disk.file(path).stamp else ""

    def outline_checked(self, text: str, path: Path | None, tree: ast.Module | None) -> Outline:
        """Importers share it, unless the text is an unsaved buffer. Raises what the parser does."""
        file = self.disk.file(str(path)) if path else None
        is_saved = file is not None and not file.fault and file.text == text
        module = self._outlines.get(str(path)) if is_saved else None
        if not isinstance(module, Outline):
            module = outlining.outline(text, path, tree)
            if is_saved:
                self._outlines[str(path)] = module
        module.tree = module.tree or tree or parsing.parse(text)
        return self._using(module, is_imported=False)

    def remembered(self, key: Hashable, work: Callable[[], _Answer]) -> _Answer:
        """Plain data, worked out once for as long as all that `work` asks of the project holds."""
        known = self._remembered.pop(key, None)
        if known is None or not self.disk.confirms(known[1]):
            with self.disk.recording() as answers:
                known = work(), answers
        self._remembered[key] = known
        if len(self._remembered) > _MAX_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        answer: _Answer = known[0]
        return answer

    def own_findings(
        self, module: Outline, settings: Settings, work: Callable[[], Sequence[Finding]]
    ) -> Sequence[Finding]:
        """What `work` finds in an imported module, once for all of its importers."""
        findings = self.remembered((module.path, module.text, settings), work)
        self._ran_out_of_stack = self.needs_more_stack(findings)
        return findings

    def needs_more_stack(self, findings: Iterable[Finding]) -> bool:
        """Whether the recursion limit cut short these findings, or something that is kept."""
        return self._ran_out_of_stack or any(
            each.code == "JAX001" and limits.OUT_OF_STACK in each.message for each in findings
        )

    @contextmanager
    def checking(self, *, keeps_trees: bool = True) -> Iterator[None]:
        """Memory is given back only as a check ends: it relies on nodes keeping their identity."""
        try:
            yield
        finally:
            size = sum(len(module.text) for module, is_used in self._parsed.items() if is_used)
            is_full = self.disk.characters_read > _MAX_KEPT_CHARACTERS
            for module, is_imported in list(self._parsed.items()):
                if is_full or size > _MAX_PARSED_CHARACTERS or not is_imported:
                    size -= len(module.text) * is_imported
                    module.slim()
                    del self._parsed[module]
                elif not keeps_trees:
                    module.tree = None
            if is_full or self._ran_out_of_stack:
                self.forget()

    def _using(self, module: Outline, *, is_imported: bool) -> Outline:
        self._parsed[module] = self._parsed.pop(module, False) or is_imported
        return module


def _refusal(error: Exception) -> str:
    if isinstance(error, SyntaxError):
        return f"{notices.PYTHON} cannot parse its line {error.lineno or 1}: {error.msg}"
    return str(error) if isinstance(error, ValueError) else f"it nests {limits.OUT_OF_STACK}"


def _is_tabled(name: str, importer: Path) -> bool:
    """The tables stand for a library. Its own files still read the modules they leave out."""
    library = name.partition(".")[0]
    if name in ALIASES or library not in KNOWN_LIBRARIES:
        return name in ALIASES
    is_internal = "._" in name or (library != "jax" and name not in TABLED_MODULES)
    return not is_internal or library not in importer.parts
