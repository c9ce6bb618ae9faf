"""Analyses a file at most once: in a process, and among the processes that share a cache."""

import ast
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from flake8_jax import collector, limits, notices
from flake8_jax.analysis import Analysis, Mistake
from flake8_jax.catalog import ROWS
from flake8_jax.finding import Finding
from flake8_jax.project.cache import BusyError
from flake8_jax.project.disk import Answers, digest
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source import parsing

_Result = TypeVar("_Result")

_ALL_CODES = frozenset(ROWS)
_RECURSION_LIMIT_LOCK = threading.Lock()


class Analyser:
    def __init__(self, project: Project, settings: Settings, *, fixes: bool = False) -> None:
        self.project = project
        codes = _ALL_CODES if settings.codes is None else settings.codes
        self._codes = codes
        self.settings = replace(
            settings, codes=codes, most_fixes=settings.most_fixes if fixes else 0
        )
        self.cache = project.cache_for(settings)
        # An analysis also serves a run that selects fewer rules, or shows fewer fixes.
        self._options = repr(
            replace(settings, codes=None, most_fixes=None, exclude=(), use_cache=False)
        )

    def of_text(
        self, text: str, path: Path | None, tree: ast.Module | None = None, *, waits: bool = True
    ) -> Analysis:
        """Unless it `waits`, raises BusyError while another process analyses the same text."""
        if fault := limits.size_fault(text):
            return _only(notices.unchecked(fault))
        # A front end that brings its own trees has no use for those of imported modules.
        with collector.paused(), self.project.checking(keeps_trees=tree is None):
            has_wrapper = any(n.rpartition(".")[2] in text for n in self.settings.jit_wrappers)
            if not has_wrapper and not self.project.reach.reaches_jax(text, str(path or "")):
                return _only()
            slot = (str(path or ""), self._options)
            key = digest(f"{slot}\n{text}")
            analyses = self.project.analyses
            if known := self._narrowed(analyses.recall(slot, key)):
                return known
            if self.cache and (known := self._narrowed(analyses.load(slot, key, self.cache))):
                return known
            if self.cache is None or not self.cache.stores:
                return self._analyse_and_keep(text, path, tree, slot, key)
            with self.cache.claim(key, waits=waits):
                known = self._narrowed(analyses.load(slot, key, self.cache))
                return known or self._analyse_and_keep(text, path, tree, slot, key)

    def of_files(self, paths: Iterable[str]) -> dict[str, Analysis]:
        """In the same order. Those that another process is at work on are left for last."""
        current = self.project.while_unchanged(self.settings)
        paths = list(paths)
        for waits in (False, True):
            for path in (each for each in paths if each not in current):
                try:
                    code = self.project.code_of(path)
                    current[path] = self.of_text(code, Path(path), waits=waits)
                except BusyError:
                    continue
        return {path: current[path] for path in paths}

    def _narrowed(self, analysis: Analysis | None) -> Analysis | None:
        return analysis.narrowed(self._codes, self.settings.most_fixes) if analysis else None

    def _analyse_and_keep(
        self, text: str, path: Path | None, tree: ast.Module | None, slot: tuple[str, str], key: str
    ) -> Analysis:
        analyse = partial(self._analyse, text, path, tree)
        analysis, answers = analyse()
        if self._needs_more_stack(analysis):
            self.project.release()
            analysis, answers = with_more_stack(analyse)
        has_failed = any(each.finding.code == "JAX002" for each in analysis.mistakes)
        is_sound = not has_failed and not self._needs_more_stack(analysis)
        self.project.analyses.store(slot, key, analysis, answers, self.cache if is_sound else None)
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
