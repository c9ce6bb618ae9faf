"""The engine's findings in one document, as flake8 would filter them."""

from dataclasses import replace

from flake8_jax import engine
from flake8_jax.finding import Finding
from flake8_jax.frontend.selection import Selection
from flake8_jax.plugin import path_of
from flake8_jax.source.document import Document


def lint(document: Document, name: str, selection: Selection, *, fixes: bool) -> list[Finding]:
    found = engine.check(document.code, path_of(name), selection.settings, fixes=fixes)
    return [
        replace(finding, fix=None)
        if finding.fix and document.changes(finding.fix.edits) is None
        else finding
        for finding in selection.reported([*document.skipped, *found], name, document.code)
    ]
