"""Analyses a file at most once: in a process, and among the processes that share a cache."""

import ast
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from flake8_jax import collector, limits, notices
from flake8_jax.analysis import Analysis, Mistake
from flake8_jax.catalog import ROWS
from flake8_jax.finding import Finding
from flake8_jax.project.analyses import Key
from flake8_jax.project.cache import BusyError
from flake8_jax.project.disk import Answers, digest
from flake8_jax.project.importers import Importers
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source import parsing
from flake8_jax.source.functions import may_define

_Result = TypeVar("_Result")

_ALL_CODES = frozenset(ROWS)
_RECURSION_LIMIT_LOCK = threading.Lock()


class _Source(NamedTuple):
    text: str
    path: Path | None
    tree: ast.Module | None = None  # if a front end has parsed the text already


class Analyser:
    def __init__(self, project: Project, settings: Settings, *, fixes: bool = False) -> None:
        self.project = project
        self._codes = _ALL_CODES if settings.codes is None else settings.codes
        self.settings = settings if fixes else replace(settings, most_fixes=0)
        self.cache = project.cache_for(settings)
        self._options = _options_of(settings)
        self._current = project.while_unchanged(self.settings)

    def of_text(self, text: str, path: Path | None, tree: ast.Module | None = None) -> Analysis:
        """For a module, `text` must be what the project takes its file to hold."""
        name, source = str(path), _Source(text, path, tree)
        if not name.endswith(".py"):
            return self._known(source) or self._made(source, waits=True)
        analysis = self._current.get(name) or self._known(source) or self._made(source, waits=True)
        self._current[name] = analysis
        return analysis

    def of_files(self, paths: Sequence[str]) -> dict[str, Analysis]:
        """In the same order. Those that another process is at work on are left for last."""
        found = {path: self._current[path] for path in paths if path in self._current}
        for waits in (False, True):
            for path in [each for each in paths if each not in found]:
                source = _Source(self.project.code_of(path), Path(path))
                with suppress(BusyError):
                    found[path] = self._known(source) or self._made(source, waits=waits)
                    self._current[path] = found[path]
        return {path: found[path] for path in paths}

    def importers_of(self, path: Path | None, *, tests: bool = False) -> Importers:
        if path is None or path.suffix != ".py":
            return Importers([])
        exclude = self.settings.exclude
        return self.project.index.importers(str(path), exclude, self.cache, tests=tests)

    def outdated(self, paths: Iterable[str]) -> dict[str, int]:
        """Those that would have to be analysed, each with the size of its code."""
        found = {}
        for path in (each for each in paths if each not in self._current):
            source = _Source(self.project.code_of(path), Path(path))
            if known := self._known(source):
                self._current[path] = known
            else:
                found[path] = len(source.text)
        return found

    def _known(self, source: _Source) -> Analysis | None:
        """What can be had without analysing."""
        text, analyses = source.text, self.project.analyses
        with self.project.checking():
            if not self._involves_jax(source):
                return _only()
            if fault := limits.size_fault(text):
                return _only(notices.unchecked(fault))
            key = self._key(source)
            known = self._narrowed(analyses.recall(key))
            if known is None and self.cache:
                known = self._narrowed(analyses.load(key, self.cache))
            return known

    def _involves_jax(self, source: _Source) -> bool:
        text, settings = source.text, self.settings
        return (
            any(name.rpartition(".")[2] in text for name in settings.jit_wrappers)
            or any(may_define(text, pattern) for pattern in settings.traced)
            or self.project.reach.reaches_jax(text, str(source.path or ""))
        )

    def _made(self, source: _Source, *, waits: bool) -> Analysis:
        """Unless it `waits`, raises BusyError while another process analyses the same text."""
        key = self._key(source)
        # A front end that brings its own trees has no use for those of imported modules.
        with collector.paused(), self.project.checking(keeps_trees=source.tree is None):
            if self.cache is None or not self.cache.stores:
                return self._analyse_and_keep(source, key)
            with self.cache.claim(key.digest, waits=waits):
                known = self._narrowed(self.project.analyses.load(key, self.cache))
                return known or self._analyse_and_keep(source, key)

    def _key(self, source: _Source) -> Key:
        subject = f"{source.path} {self._options}"
        return Key(subject, digest(f"{subject}\n{source.text}"))

    def _narrowed(self, analysis: Analysis | None) -> Analysis | None:
        return analysis.narrowed(self._codes, self.settings.most_fixes) if analysis else None

    def _analyse_and_keep(self, source: _Source, key: Key) -> Analysis:
        analyse = partial(self._analyse, *source)
        analysis, answers = analyse()
        if self._needs_more_stack(analysis):
            self.project.release()
            analysis, answers = with_more_stack(analyse)
        has_failed = any(each.finding.code == "JAX002" for each in analysis.mistakes)
        is_sound = not has_failed and not self._needs_more_stack(analysis)
        self.project.analyses.store(key, analysis, answers, self.cache if is_sound else None)
        return analysis

    def _needs_more_stack(self, analysis: Analysis) -> bool:
        return self.project.needs_more_stack(each.finding for each in analysis.mistakes)

    def _analyse(
        self, text: str, path: Path | None, tree: ast.Module | None
    ) -> tuple[Analysis, Answers]:
        # Imported here, so that a run which the cache answers does not pay for libcst.
        from flake8_jax import inspection
        from flake8_jax.project import unread

        try:
            module = self.project.outline_checked(text, path, tree)
        except parsing.REFUSALS as error:
            return _only(notices.unparsable(error)), {}
        if not module.units:
            return _only(), {}
        with self.project.disk.recording() as answers:
            try:
                analysis = inspection.inspect(module, self.settings, self.project)
            except Exception as error:
                analysis = _only(notices.failure("the analysis", 1, error))
            unreadable = map(Mistake, unread.notices_for(module, self.project, answers))
            return analysis._replace(mistakes=(*analysis.mistakes, *unreadable)), answers


@lru_cache(maxsize=8)
def _options_of(settings: Settings) -> str:
    """Those that an analysis rests on. It also serves a run with fewer rules, or fewer fixes."""
    plain = Settings()
    return repr(
        replace(
            settings,
            codes=plain.codes,
            most_fixes=plain.most_fixes,
            exclude=plain.exclude,
            asks_importers=plain.asks_importers,
            use_cache=plain.use_cache,
        )
    )


def with_more_stack(work: Callable[[], _Result]) -> _Result:
    """The recursion limit is the host's: it is borrowed only for code that proves too deep."""
    with _RECURSION_LIMIT_LOCK:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, limits.MAX_RECURSION))
        try:
            return work()
        finally:
            sys.setrecursionlimit(limit)


def _only(*found: Finding) -> Analysis:
    """The analysis of a file that no rule looks at."""
    return Analysis(tuple(map(Mistake, found)), {}, _ALL_CODES)
