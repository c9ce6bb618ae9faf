"""The engine's findings in one document, as flake8 would filter them."""

from dataclasses import replace

from flake8_jax.engine import Covers, no_other_file
from flake8_jax.finding import Finding
from flake8_jax.frontend.selection import Selection
from flake8_jax.plugin.checking import findings_in
from flake8_jax.project.project import Project
from flake8_jax.source.document import Document


def lint(
    document: Document,
    name: str,
    selection: Selection,
    *,
    fixes: bool,
    project: Project,
    most_fixes: int | None = None,
    covers: Covers = no_other_file,
    asks_importers: bool = True,
    only: str | None = None,
) -> list[Finding]:
    """`only` is the code of the one rule to run, where the others' findings would be dropped."""
    if not selection.selects_any_in(name):
        return []
    settings = replace(selection.settings, most_fixes=most_fixes, asks_importers=asks_importers)
    if only:
        settings = replace(settings, codes=frozenset({only}))
    found = findings_in(
        document,
        name,
        settings,
        project,
        fixes=fixes,
        unused=selection.reports_unused_noqa and asks_importers and not only,
        covers=covers,
    )
    found = [each for each in found if not _is_ignored_elsewhere(each, selection)]
    reported = selection.reported(found, name, document.code)
    return [_as_offered(finding, document, selection) for finding in reported]


def _is_ignored_elsewhere(finding: Finding, selection: Selection) -> bool:
    """Whether `per-file-ignores` hides it in the file that holds the mistake."""
    there = finding.elsewhere
    return there is not None and not selection.reported([there.finding], str(there.path), "")


def _as_offered(finding: Finding, document: Document, selection: Selection) -> Finding:
    if finding.fix and selection.has_unread_config:
        reason = "a flake8 config that cannot be read may protect this file. Mend that first"
        return replace(finding, fix=None, no_fix=reason)
    if finding.fix and (obstacle := document.obstacle(finding.fix.edits)):
        return replace(finding, fix=None, no_fix=obstacle)
    return finding
