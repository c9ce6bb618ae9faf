"""Text in, findings out. Every front end calls `check`, so they cannot disagree."""

import ast
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from flake8_jax import notices
from flake8_jax.analyser import Analyser
from flake8_jax.finding import Finding
from flake8_jax.placement import Survey
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings

# Whether a run reports on a file too.
Covers = Callable[[Path], bool]


def no_other_file(path: Path) -> bool:
    return False


def check(
    text: str,
    path: Path | None,
    settings: Settings,
    *,
    project: Project | None = None,
    tree: ast.Module | None = None,
    fixes: bool = False,
    covers: Covers = no_other_file,
) -> list[Finding]:
    """Findings in order, before noqa and `per-file-ignores`. It never raises.

    `text` has LF newlines and no BOM. It stands in for the file at `path`, which says where
    imports, importers and pins are found.
    """
    try:
        with surveying(text, path, settings, project or Project(), tree, fixes=fixes) as survey:
            found = {*survey.findings(), *survey.findings_at_calls(covers)}
    except Exception as error:
        return [notices.failure("the analysis", 1, error)]
    return sorted(found, key=lambda finding: (finding.range, finding.code, finding.message))


def limit_reached(path: Path | None, settings: Settings, project: Project, covers: Covers) -> str:
    """A warning if some of a file's importers go unchecked, and else nothing."""
    path = path and Path(os.path.abspath(path))
    return Analyser(project, settings).importers_of(path).warning(covers)


@contextmanager
def surveying(
    text: str,
    path: Path | None,
    settings: Settings,
    project: Project,
    tree: ast.Module | None = None,
    *,
    fixes: bool = False,
    tests: bool = False,
) -> Iterator[Survey]:
    """The analyses of a file and of its importers, which include its `tests` if that is asked."""
    path = path and Path(os.path.abspath(path))
    with project.standing_in(path, text):
        yield Survey(Analyser(project, settings, fixes=fixes), text, path, tree, tests=tests)
