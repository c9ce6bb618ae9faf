"""One open file: its findings and fixes, in the protocol's terms."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from lsprotocol import types
from pygls.workspace import PositionCodec

from flake8_jax.finding import Edit, Finding, Position, Range
from flake8_jax.fixes.edit.apply import settle
from flake8_jax.frontend import noqa, pages
from flake8_jax.frontend.linter import lint
from flake8_jax.frontend.selection import Selection
from flake8_jax.source.document import Script
from flake8_jax.source.encoding import UnwritableError
from flake8_jax.source.splice import Lines

FIX_ALL = "source.fixAll.flake8-jax"

_BOM = "\ufeff"


@dataclass(frozen=True)
class Buffer:
    uri: str
    name: str
    text: str
    selection: Selection
    codec: PositionCodec

    @cached_property
    def _script(self) -> Script:
        return Script(self.text.removeprefix(_BOM))

    @cached_property
    def _findings(self) -> list[Finding]:
        return lint(self._script, self.name, self.selection, fixes=False)

    @cached_property
    def _findings_with_fixes(self) -> list[Finding]:
        """Apart from `_findings`, so that typing never waits for a fix to be built."""
        return lint(self._script, self.name, self.selection, fixes=True)

    def diagnostics(self) -> list[types.Diagnostic]:
        return list(map(self._diagnostic, self._findings))

    def hover(self, position: types.Position) -> types.Hover | None:
        here = [
            finding
            for finding in self._findings
            if (span := self._range(finding.range)).start <= position <= span.end
        ]
        if not here:
            return None
        text = "\n\n---\n\n".join(map(pages.page, dict.fromkeys(f.code for f in here)))
        content = types.MarkupContent(types.MarkupKind.Markdown, text)
        return types.Hover(content, self._range(here[0].range))

    def quick_fixes(self, span: types.Range) -> Iterator[types.CodeAction]:
        """Fixes first, then the ways to silence, for the findings on the lines of `span`."""

        def is_near(finding: Finding) -> bool:
            start, end = finding.range
            return start.line - 1 <= span.end.line and span.start.line <= end.line - 1

        # Editors ask at every move of the cursor, and nearly always there is nothing.
        if not any(map(is_near, self._findings)):
            return
        near = list(filter(is_near, self._findings_with_fixes))
        for finding in near:
            if (fix := finding.fix) and self._script.edited(fix.edits).can_replace(self._script):
                title = f"{finding.code}: {fix.title}{'' if fix.safe else ' (unsafe)'}"
                yield self._quick_fix(title, finding, fix.edits, preferred=fix.safe)
        if not self._script.can_replace(self._script):
            return
        for finding in {(f.code, f.range.start.line): f for f in near}.values():
            if edits := noqa.silence(self._script.code, [finding]):
                title = f"{finding.code}: Silence this line with # noqa"
                yield self._quick_fix(title, finding, edits, preferred=False)

    @cached_property
    def fix_all(self) -> types.CodeAction | None:
        def check(script: Script) -> list[Finding]:
            if script is self._script:
                return self._findings and self._findings_with_fixes
            return lint(script, self.name, self.selection, fixes=True)

        with suppress(UnwritableError):
            settled = settle(self._script, check, unsafe=False)
            if settled.applied:
                edit = self._difference(settled.document.lines)
                return types.CodeAction(
                    "flake8-jax: Apply all safe fixes",
                    kind=FIX_ALL,
                    edit=types.WorkspaceEdit(changes={self.uri: [edit]}),
                )
        return None

    def _difference(self, new: Lines) -> types.TextEdit:
        """One edit over the changed lines, so that the cursor and marks outside them stay put."""
        old = self._script.lines
        limit = min(len(old), len(new)) - 1
        head = next((n for n in range(limit) if old.line(n + 1) != new.line(n + 1)), limit)
        tail = 0
        while tail < limit - head and old.line(len(old) - tail) == new.line(len(new) - tail):
            tail += 1
        start = Position(head + 1, 0)
        old_end, new_end = (text.offset(Position(len(text) - tail + 1, 0)) for text in (old, new))
        span = Range(start, old.position(old_end))
        return types.TextEdit(self._range(span), new.text[new.offset(start) : new_end])

    def _quick_fix(
        self, title: str, finding: Finding, edits: Sequence[Edit], *, preferred: bool
    ) -> types.CodeAction:
        changes = [
            types.TextEdit(self._range(location.range), text)
            for location, text in self._script.changes(edits)
        ]
        return types.CodeAction(
            title,
            kind=types.CodeActionKind.QuickFix,
            diagnostics=[self._diagnostic(finding)],
            is_preferred=preferred,
            edit=types.WorkspaceEdit(changes={self.uri: changes}),
        )

    def _diagnostic(self, finding: Finding) -> types.Diagnostic:
        # Half-typed code gets JAX001 all the time, and is not a mistake in the use of JAX.
        quiet = finding.code == "JAX001"
        severity = types.DiagnosticSeverity
        return types.Diagnostic(
            self._range(finding.range),
            finding.message,
            severity=severity.Information if quiet else severity.Warning,
            code=finding.code,
            source="flake8-jax",
        )

    def _range(self, span: Range) -> types.Range:
        return types.Range(self._position(span.start), self._position(span.end))

    def _position(self, position: Position) -> types.Position:
        # Not pygls's conversion, whose lines also break at form feeds.
        lines = self._script.lines
        line, column = lines.position(lines.offset(position))
        bom = _BOM if line == 1 and self.text.startswith(_BOM) else ""
        before = bom + lines.line(line)[:column]
        return types.Position(line - 1, self.codec.client_num_units(before))
