"""One open file or notebook: its findings and fixes, in the protocol's terms."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from lsprotocol import types

from flake8_jax.analyser import Analyser
from flake8_jax.engine import Covers
from flake8_jax.explaining import explain
from flake8_jax.explanation import Explanation
from flake8_jax.finding import Edit, Finding, Range, Related, Severity
from flake8_jax.fixes.edit.apply import settle
from flake8_jax.frontend import noqa
from flake8_jax.frontend.linter import lint
from flake8_jax.frontend.selection import Selection
from flake8_jax.plugin.options import path_of
from flake8_jax.project.project import Project
from flake8_jax.server import hover
from flake8_jax.server.texts import Text
from flake8_jax.source import parsing
from flake8_jax.source.document import Document
from flake8_jax.source.encoding import UnwritableError
from flake8_jax.source.functions import FunctionName, functions_in

_SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.NOTE: types.DiagnosticSeverity.Information,
}


@dataclass(frozen=True)
class Buffer:
    document: Document
    # The text behind each of the document's sources.
    texts: Mapping[int | None, Text]
    name: str
    selection: Selection
    project: Project
    # Whether a mistake that lies in another file is shown there, and so not at the call here.
    covers: Covers
    # Why the document is empty, if the text could not be read.
    refusal: Finding | None = None
    asks_importers: bool = True  # for its diagnostics. A fix must always suit them

    def _lint(self, document: Document, *, fixes: bool) -> list[Finding]:
        if self.refusal:
            return self.selection.reported([self.refusal], self.name, "")
        return lint(
            document,
            self.name,
            self.selection,
            fixes=fixes,
            project=self.project,
            covers=self.covers,
            asks_importers=fixes or self.asks_importers,
        )

    @cached_property
    def _findings(self) -> list[Finding]:
        return self._lint(self.document, fixes=False)

    @cached_property
    def _findings_with_fixes(self) -> list[Finding]:
        """Apart from `_findings`, so that typing never waits for a fix to be built."""
        return self._findings and self._lint(self.document, fixes=True)

    def diagnostics(self) -> dict[str, list[types.Diagnostic]]:
        """By the URI of the file or cell."""
        found = defaultdict(list)
        for finding in self._findings:
            span, cell = self.document.locate(finding.range)
            if not self.texts[cell].is_deleted(span.start.line):
                found[self.texts[cell].uri].append(self._diagnostic(finding))
        return found

    def importers_diagnostics(self, later: Text) -> list[types.Diagnostic]:
        """Those that an importer brings about, at their places in a later version of the text."""
        moved = replace(self.texts[None], successor=later.successor or later)
        buffer = replace(self, texts={None: moved})
        return [
            buffer._diagnostic(finding)
            for finding in self._findings
            if finding.is_from_an_importer and not moved.is_deleted(finding.range.start.line)
        ]

    def outdated_importers(self) -> dict[str, int]:
        """Each with the size of its code."""
        analyser = Analyser(self.project, self.selection.settings)
        return analyser.outdated(analyser.importers_of(path_of(self.name)).paths)

    def analyse_importer(self, path: str) -> None:
        Analyser(self.project, self.selection.settings).of_files([path])

    def _findings_at(self, uri: str, span: types.Range) -> list[Finding]:
        def is_here(finding: Finding) -> bool:
            at = self._location(finding.range)
            return at.uri == uri and at.range.start <= span.end and span.start <= at.range.end

        # Editors ask at every move of the cursor, and nearly always there is nothing.
        if not any(map(is_here, self._findings)):
            return []
        return list(filter(is_here, self._findings_with_fixes))

    def hover(self, uri: str, at: types.Position, kind: types.MarkupKind) -> types.Hover | None:
        here = self._findings_at(uri, types.Range(at, at))
        if not here:
            return self._hover_on_function(uri, at, kind)
        return types.Hover(hover.describe(here, kind), self._location(here[0].range).range)

    def _hover_on_function(
        self, uri: str, at: types.Position, kind: types.MarkupKind
    ) -> types.Hover | None:
        for function in self._functions:
            name = self._location(function.range)
            is_here = name.uri == uri and name.range.start <= at <= name.range.end
            if is_here and (explanation := self._explanations.get(function.range)):
                content = hover.describe_function(explanation, self._cite, kind)
                return types.Hover(content, name.range)
        return None

    @cached_property
    def _functions(self) -> list[FunctionName]:
        if self.refusal or not self.selection.selects_any_in(self.name):
            return []
        try:
            return functions_in(self.document.code)
        except parsing.REFUSALS:
            return []

    @cached_property
    def _explanations(self) -> dict[Range, Explanation]:
        """Empty for a file that has nothing to do with JAX, where a hover would be noise."""
        settings = self.selection.settings
        seen = explain(self.document.code, path_of(self.name), settings, self.project)
        return {each.range: each for each in seen.functions} if seen.involves_jax else {}

    def _cite(self, path: Path | None, span: Range) -> str:
        line = span.start.line
        return f"{path.name}:{line}" if path else self.document.reword(f"line {line}")

    def quick_fixes(self, uri: str, span: types.Range) -> Iterator[types.CodeAction]:
        """Fixes first, then the ways to silence, for the findings on the lines of `span`."""
        start, end = types.Position(span.start.line, 0), types.Position(span.end.line, 2**31 - 1)
        near = self._findings_at(uri, types.Range(start, end))
        for finding in near:
            if (fix := finding.fix) is None:
                action = self._action(f"No automatic fix: {finding.no_fix}", finding)
                action.disabled = types.CodeActionDisabled(finding.no_fix)
                yield action
            elif edit := self._edit(fix.edits):
                caveat = "" if fix.safe else f", which may change {fix.may_change} (unsafe)"
                yield self._action(fix.title + caveat, finding, edit, is_preferred=fix.safe)
        if self.selection.has_unread_config:  # it may protect the file from comments too
            return
        for finding in {(f.code, f.range.start.line): f for f in near}.values():
            if edit := self._edit(noqa.silence(self.document.code, [finding])):
                yield self._action("Silence this line with # noqa", finding, edit)

    def _action(
        self,
        title: str,
        finding: Finding,
        edit: types.WorkspaceEdit | None = None,
        *,
        is_preferred: bool = False,
    ) -> types.CodeAction:
        return types.CodeAction(
            f"{finding.code}: {title}",
            kind=types.CodeActionKind.QuickFix,
            diagnostics=[self._diagnostic(finding)],
            is_preferred=is_preferred,
            edit=edit,
        )

    def _edit(self, edits: Sequence[Edit]) -> types.WorkspaceEdit | None:
        """None if the edits cannot be made, or would leave code that does not compile."""
        changes = self.document.changes(edits)
        if not changes or not self.document.edited(edits).can_replace(self.document):
            return None
        by_uri = defaultdict(list)
        for (span, cell), new in changes:
            text = self.texts[cell]
            if text.successor:
                return None
            by_uri[text.uri].append(types.TextEdit(text.range(span), new))
        return types.WorkspaceEdit(changes=dict(by_uri))

    @cached_property
    def all_safe_fixes(self) -> types.WorkspaceEdit | None:
        def check(document: Document) -> list[Finding]:
            if document is self.document:
                return self._findings_with_fixes
            return self._lint(document, fixes=True)

        with suppress(UnwritableError):
            settled = settle(self.document, check, unsafe=False, filename=self.name)
            changed = [
                (self.texts[cell], source)
                for cell, source in settled.document.sources.items()
                if source != self.document.sources[cell]
            ]
            if changed and not any(text.successor for text, _ in changed):
                changes = {text.uri: [text.edit_to(source)] for text, source in changed}
                return types.WorkspaceEdit(changes=changes)
        return None

    def _diagnostic(self, finding: Finding) -> types.Diagnostic:
        return types.Diagnostic(
            self._location(finding.range).range,
            self.document.reword(finding.message),
            severity=_SEVERITIES[finding.level],
            code=finding.code,
            source="flake8-jax",
            related_information=list(map(self._related, finding.related)) or None,
        )

    def _related(self, related: Related) -> types.DiagnosticRelatedInformation:
        if related.path is None:
            location = self._location(related.range)
        else:
            content = self.project.text_of(str(related.path)) or ""
            text = replace(next(iter(self.texts.values())), content=content, successor=None)
            location = types.Location(related.path.as_uri(), text.range(related.range))
        return types.DiagnosticRelatedInformation(location, self.document.reword(related.message))

    def _location(self, span: Range) -> types.Location:
        span, cell = self.document.locate(span)
        return types.Location(self.texts[cell].uri, self.texts[cell].range(span))
