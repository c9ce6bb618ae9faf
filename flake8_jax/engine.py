"""Text in, findings out. Every front end calls `check`, so they cannot disagree."""

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flake8_jax import collector, notices
from flake8_jax.finding import Finding
from flake8_jax.project import modules, reach
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source import outlining, parsing
from flake8_jax.source.outline import Kind

# Evaluation recurses in pure Python, as deep as the limits on nesting and calls allow.
_RECURSION_LIMIT = 50_000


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

    `text` has LF newlines and no BOM. `path` only says where imports are found.
    """
    try:
        if modules.is_full():
            modules.forget()
            collector.collect()
        path = path and Path(os.path.abspath(path))
        has_wrapper = any(name.rpartition(".")[2] in text for name in settings.jit_wrappers)
        if not has_wrapper and not reach.reaches_jax(text, path):
            return []
        with collector.paused():
            return _check(text, path, settings, project or Project(), tree, fixes)
    except Exception as error:
        return [notices.failure("the analysis", 1, error)]


def _check(
    text: str,
    path: Path | None,
    settings: Settings,
    project: Project,
    tree: ast.Module | None,
    fixes: bool,
) -> list[Finding]:
    try:
        module = modules.known_outline(path, text) or outlining.outline(text, path, tree)
    except parsing.REFUSALS as error:
        return [notices.unparsable(error)]
    modules.remember(module)
    units = {unit for unit in module.all_units() if unit.kind is not Kind.IMPORT}
    findings: set[Finding] = set()
    if units:
        module.tree = module.tree or tree or parsing.parse(text)
        with _room_to_recurse():
            from flake8_jax import inspection  # the first thing to need libcst

            findings = inspection.inspect(module, units, settings, project, fixes)
    modules.slim(module)
    return sorted(findings, key=lambda finding: (finding.range.start, finding.code))


@contextmanager
def _room_to_recurse() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
