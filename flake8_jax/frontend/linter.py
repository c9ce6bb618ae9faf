"""The engine's findings in one document, as flake8 would filter them."""

from dataclasses import replace

from flake8_jax import engine, unused_noqa
from flake8_jax.finding import Finding
from flake8_jax.frontend.selection import Selection
from flake8_jax.notices import NOTHING_TO_FIX
from flake8_jax.plugin.options import path_of
from flake8_jax.project.project import Project
from flake8_jax.source.document import Document

_NOT_CHECKED = ("JAX001", "JAX002")


def lint(
    document: Document,
    name: str,
    selection: Selection,
    *,
    fixes: bool,
    project: Project,
    most_fixes: int | None = None,
) -> list[Finding]:
    if not selection.selects_any_in(name):
        return []
    code, path, settings = document.code, path_of(name), selection.settings
    if most_fixes:
        settings = replace(settings, most_fixes=most_fixes)
    found = [*document.skipped, *engine.check(code, path, settings, project=project, fixes=fixes)]
    if selection.reports_unused_noqa:
        found += unused_noqa.check(code, path, settings, project, found)
    return [_as_offered(finding, document) for finding in selection.reported(found, name, code)]


def _as_offered(finding: Finding, document: Document) -> Finding:
    if finding.code in _NOT_CHECKED:
        return replace(finding, no_fix=finding.no_fix or NOTHING_TO_FIX)
    if finding.fix and (obstacle := document.obstacle(finding.fix.edits)):
        return replace(finding, fix=None, no_fix=obstacle)
    return finding
