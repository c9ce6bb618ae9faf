"""One file's findings: for flake8, and for the front ends that stand in for it."""

import argparse
import ast
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from flake8 import style_guide, utils

from flake8_jax import collector, engine, notices, unused_noqa
from flake8_jax.finding import Finding, Position
from flake8_jax.plugin.citing import message_with_paths
from flake8_jax.plugin.options import path_of, reports_unused_noqa, settings_from
from flake8_jax.project.extent import is_excluded
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source.document import Document, Script
from flake8_jax.source.encoding import UnreadableError
from flake8_jax.source.noqa import Noqa
from flake8_jax.source.opening import open_document


class _Runs:
    """The process's project. flake8 does not say when a host program starts another run."""

    def __init__(self) -> None:
        self._project = Project()
        self._paths: list[str] | None = None
        self._checked: set[str] = set()
        self._warned: set[str] = set()

    def project_for(self, filename: str, paths: list[str] | None) -> Project:
        if paths is not self._paths or filename in self._checked:
            self._project.refresh()
            self._paths, self._checked = paths, set()
        self._checked.add(filename)
        return self._project

    def warn_once(self, warning: str) -> None:
        if warning and warning not in self._warned:
            self._warned.add(warning)
            print(f"flake8-jax: warning: {warning}", file=sys.stderr)


_RUNS = _Runs()


def findings_in(
    document: Document,
    name: str,
    settings: Settings,
    project: Project,
    *,
    unused: bool,
    fixes: bool = False,
    tree: ast.Module | None = None,
    covers: engine.Covers = engine.no_other_file,
) -> list[Finding]:
    """Before noqa and selection. Every front end starts from these."""
    code, path = document.code, path_of(name)
    found = engine.check(
        code, path, settings, project=project, tree=tree, fixes=fixes, covers=covers
    )
    found = [*document.skipped, *found]
    if unused:
        found += unused_noqa.check(code, path, settings, project, found)
    return [finding for finding in found if settings.strict or not document.expects(finding)]


def check(
    text: str, tree: ast.Module, filename: str, options: argparse.Namespace
) -> Iterator[tuple[Position, str]]:
    try:
        document = open_document(filename, text)
    except UnreadableError as error:
        notice = notices.unchecked(error)
        yield notice.range.start, f"{notice.code} {notice.message}"
        return
    # In a text notebook, the code that runs is not the code that flake8 parsed.
    is_script = type(document) is Script
    settings, project = settings_from(options), _RUNS.project_for(filename, options.filenames)
    covers = partial(_is_covered, options)
    found = findings_in(
        document,
        filename,
        settings,
        project,
        unused=reports_unused_noqa(options),
        tree=tree if is_script else None,
        covers=covers,
    )
    if project.holds_nodes and _is_flake8s_process():
        collector.tune()
    _RUNS.warn_once(engine.limit_reached(path_of(filename), settings, project, covers))
    # A cell magic takes its noqa on the line below, where flake8 does not look.
    noqa = Noqa("" if is_script or options.disable_noqa else document.code)
    for finding in found:
        if finding.elsewhere and _is_ignored(options, finding.elsewhere.path, finding.code):
            continue
        if not noqa.silences(finding.range.start.line, finding.code):
            start = document.locate(finding.range).range.start
            yield start, f"{finding.code} {document.reword(message_with_paths(finding, filename))}"


def _is_flake8s_process() -> bool:
    """Whether the `flake8` command runs, and not a program that uses flake8 as a library."""
    program = Path(sys.argv[0] if sys.argv else "")
    return (program.parent.name if program.stem == "__main__" else program.stem) == "flake8"


def _is_covered(options: argparse.Namespace, path: Path) -> bool:
    """Whether flake8's run checks a file."""
    exclude = [*options.exclude, *options.extend_exclude]
    for named in map(Path, map(os.path.abspath, options.filenames or [os.curdir])):
        is_met = named in path.parents and utils.fnmatch(str(path), options.filename)
        if (named == path or is_met) and not is_excluded(str(path), str(named.parent), exclude):
            return True
    return False


def _is_ignored(options: argparse.Namespace, path: Path, code: str) -> bool:
    """Whether `per-file-ignores` would hide a code in another file."""
    guide = style_guide.StyleGuideManager(options, None).style_guide_for(str(path))
    return guide.should_report_error(code) is not style_guide.Decision.Selected
