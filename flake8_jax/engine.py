"""Text in, findings out. Every front end calls `check`, so they cannot disagree."""

import ast
import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

from flake8_jax import collector, limits, notices
from flake8_jax.finding import Finding
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source import parsing

_RECURSION_LIMIT_LOCK = threading.Lock()


def check(
    text: str,
    path: Path | None,
    settings: Settings,
    *,
    project: Project | None = None,
    tree: ast.Module | None = None,
    fixes: bool = False,
) -> list[Finding]:
    """Findings in order, before noqa and selection. It never raises.

    `text` has LF newlines and no BOM. `path` only says where imports and pins are found.
    """
    try:
        project = project or Project()
        path = path and Path(os.path.abspath(path))
        # A front end that brings its own trees has no use for those of imported modules.
        with collector.paused(), project.checking(keeps_trees=tree is None):
            has_wrapper = any(name.rpartition(".")[2] in text for name in settings.jit_wrappers)
            if not has_wrapper and not project.reach.reaches_jax(text, str(path or "")):
                return []
            if fault := limits.size_fault(text):
                return [notices.unchecked(fault)]
            key = project.cache.key(text, path, settings, fixes) if settings.use_cache else ""
            if key and (entry := project.cache.load(key)) and project.disk.confirms(entry[1]):
                return entry[0]
            analyse = partial(_analyse, text, path, settings, project, tree, fixes, key)
            findings = analyse()
            return _with_room(analyse, project) if project.needs_more_stack(findings) else findings
    except Exception as error:
        return [notices.failure("the analysis", 1, error)]


def _analyse(
    text: str,
    path: Path | None,
    settings: Settings,
    project: Project,
    tree: ast.Module | None,
    fixes: bool,
    key: str,
) -> list[Finding]:
    # Imported here, so that a run which the cache answers does not pay for libcst.
    from flake8_jax import inspection
    from flake8_jax.project import unread

    try:
        module = project.outline_checked(text, path, tree)
    except parsing.REFUSALS as error:
        return [notices.unparsable(error)]
    if not module.units:
        return []
    with project.disk.recording() as answers:
        try:
            found = set(inspection.inspect(module, settings, project, fixes))
        except RecursionError as error:
            found = {notices.failure("the analysis", 1, error)}
        found.update(unread.notices_for(module, project, answers))
    findings = sorted(found, key=lambda finding: (finding.range, finding.code, finding.message))
    is_sound = not project.needs_more_stack(findings) and all(f.code != "JAX002" for f in findings)
    if key and is_sound:
        project.cache.store(key, findings, answers)
    return findings


def _with_room(analyse: Callable[[], list[Finding]], project: Project) -> list[Finding]:
    """The recursion limit is the host's: it is borrowed only for code that proves too deep."""
    project.forget()
    with _RECURSION_LIMIT_LOCK:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, limits.MAX_RECURSION))
        try:
            return analyse()
        finally:
            sys.setrecursionlimit(limit)
