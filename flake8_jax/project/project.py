"""What a run knows about the files around the checked one, and the owner of every cache."""

import ast
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from flake8_jax import limits, notices
from flake8_jax.analysis import Analysis
from flake8_jax.finding import Finding
from flake8_jax.project.analyses import Analyses
from flake8_jax.project.cache import Cache
from flake8_jax.project.disk import Answers, Disk
from flake8_jax.project.importers import Index
from flake8_jax.project.locating import PROJECT_MARKERS, is_tabled, upward
from flake8_jax.project.reach import Reach
from flake8_jax.settings import Settings
from flake8_jax.source import outlining, parsing
from flake8_jax.source.document import Document, Script
from flake8_jax.source.encoding import UnreadableError
from flake8_jax.source.opening import open_document
from flake8_jax.source.outline import Outline
from flake8_jax.source.statements import Import

_Answer = TypeVar("_Answer")

# These bound memory, and never change a finding.
_MAX_PARSED_CHARACTERS = 1_000_000  # as Python's trees, about 30 bytes each
_MAX_TRANSLATED_CHARACTERS = 2_000_000  # as nodes, which take about as much
_MAX_KEPT_CHARACTERS = 5_000_000  # with their outlines, about ten bytes each
_MAX_REMEMBERED = 1000


class Project:
    """A front end owns one, and uses it in one thread. Modules are read, never imported."""

    def __init__(self, scratch: str = "", *, stores: bool = True) -> None:
        """`scratch` is a folder that the processes of one run share in place of the cache.

        Unless it `stores`, it only reads the cache.
        """
        self._stores = stores
        self._scratch = scratch
        self.disk = Disk()
        self.reach = Reach(self.disk)
        self.index = Index(self.disk, self.code_of)
        self.analyses = Analyses(self.disk)
        self._unchanged: dict[Settings, dict[str, Analysis]] = {}
        self._notebooks: dict[str, tuple[tuple[int, ...], str]] = {}  # a stamp, and the code
        self._path = cache(Path)  # making one, and its hash, are slow
        self._ran_out_of_stack = False
        self._outlines: dict[str, Outline | str] = {}  # a string says why there is none
        self._parsed: dict[Outline, None] = {}  # those that hold trees or nodes, the latest last
        self._remembered: dict[Hashable, tuple[Any, Answers]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Project, (self._scratch,)  # a worker process starts with an empty one

    @property
    def holds_nodes(self) -> bool:
        return bool(self._parsed)

    def release(self) -> None:
        """Let go of texts, outlines and what was worked out from them."""
        self.disk.release()
        if any(len(table) > limits.MAX_PROJECT_FILES for table in self._unchanged.values()):
            self._forget_unchanged()  # the run has gone on to another project
            self.reach = Reach(self.disk)
            self.index = Index(self.disk, self.code_of)
        self._ran_out_of_stack = False
        for kept in (self._outlines, self._parsed, self._remembered, self._notebooks):
            kept.clear()

    def refresh(self, unsaved: Mapping[str, str] | None = None) -> None:
        """Notice what has changed on disk. Until then, each file is taken to be as it was read.

        `unsaved` gives the code that stands in for some files from now on, by absolute path.
        """
        self.disk.stand_ins = dict(unsaved or {})
        for path in self.disk.refresh():
            self._outlines.pop(path, None)
        self.reach = Reach(self.disk)
        self.index.refresh()
        self._forget_unchanged()

    @contextmanager
    def standing_in(self, path: Path | None, text: str) -> Iterator[None]:
        """Meanwhile, a module's importers see this text in place of its file."""
        name = str(path)
        if not name.endswith(".py") or self.disk.file(name).text == text:
            yield
            return
        before = self.disk.stand_ins.get(name)
        self._stand_in(name, text)
        try:
            yield
        finally:
            self._stand_in(name, before)

    def _stand_in(self, path: str, text: str | None) -> None:
        self.disk.stand_in(path, text)
        self._outlines.pop(path, None)
        self.reach.notice(path)
        self.index.notice(path)
        self._forget_unchanged()

    def _forget_unchanged(self) -> None:
        for table in self._unchanged.values():
            table.clear()

    def while_unchanged(self, settings: Settings) -> dict[str, Analysis]:
        """A table for analyses by path, which is emptied when any file may have changed."""
        return self._unchanged.setdefault(settings, {})

    def cache_for(self, settings: Settings) -> Cache | None:
        return self._cache if settings.use_cache or self._scratch else None

    @cached_property
    def _cache(self) -> Cache:
        return Cache(self._scratch, stores=self._stores)

    def document_of(self, path: str) -> Document:
        """A script or notebook of the project. It is empty if it cannot be read."""
        file = self.disk.read(path)
        if path in self.disk.stand_ins:
            return Script(file.text)
        try:
            return open_document(path, "" if file.fault else file.text)
        except UnreadableError:
            return Script("")

    def code_of(self, path: str) -> str:
        """What the engine checks of a script or notebook."""
        if path.endswith(".py"):
            return self.document_of(path).code
        stamp = self.disk.stamp(path)
        if path not in self._notebooks or self._notebooks[path][0] != stamp:
            self._notebooks[path] = stamp, self.document_of(path).code
        return self._notebooks[path][1]

    def origin(self, importer: Path | None, imported: Import) -> Path | str | None:
        """A module of the project, the name of an outside one, or None if it is missing."""
        name = imported.module
        if importer is None or (not imported.level and is_tabled(name, importer)):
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
        file = self.disk.file(path)
        self.disk.ask("text", path)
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
        return self._using(module) if isinstance(module, Outline) else None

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
        return self._using(module)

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
            is_full = self.disk.characters_read > _MAX_KEPT_CHARACTERS
            parsed = translated = 0
            for module in reversed(list(self._parsed)):
                parsed += len(module.text) if module.tree else 0
                translated += module.translated
                is_outdated = self._outlines.get(str(module.path)) is not module
                if is_full or is_outdated or translated > _MAX_TRANSLATED_CHARACTERS:
                    module.slim()
                    del self._parsed[module]
                elif not keeps_trees or parsed > _MAX_PARSED_CHARACTERS:
                    module.tree = None
            if is_full or self._ran_out_of_stack:
                self.release()

    def _using(self, module: Outline) -> Outline:
        self._parsed[module] = self._parsed.pop(module, None)
        return module


def _refusal(error: Exception) -> str:
    if isinstance(error, SyntaxError):
        return f"{notices.PYTHON} cannot parse its line {error.lineno or 1}: {error.msg}"
    return str(error) if isinstance(error, ValueError) else f"it nests {limits.OUT_OF_STACK}"
