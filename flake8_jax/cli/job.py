"""All the work on one file, short of writing it."""

from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from flake8_jax.cli.report import Report, place, whole_file
from flake8_jax.finding import Finding
from flake8_jax.fixes.edit.apply import settle
from flake8_jax.frontend import noqa
from flake8_jax.frontend.linter import lint
from flake8_jax.frontend.selection import Selection
from flake8_jax.source import encoding
from flake8_jax.source.document import Document, Location, Script
from flake8_jax.source.encoding import UnreadableError, UnwritableError
from flake8_jax.source.notebooks import ipynb
from flake8_jax.source.notebooks.notebook import Notebook


class Action(Enum):
    REPORT = auto()
    FIX = auto()
    ADD_NOQA = auto()


@dataclass(frozen=True)
class Rewrite:
    old: bytes
    new: bytes
    # How many findings it fixes or silences.
    count: int


@dataclass
class Outcome:
    path: str
    # What is left once the rewrite, if there is one, is made.
    reports: list[Report] = field(default_factory=list)
    rewrite: Rewrite | None = None
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Job:
    selection: Selection
    action: Action
    unsafe: bool
    # Whether the output mentions fixes. Building them takes time.
    offers: bool

    def run(self, path: str, data: bytes | None = None) -> Outcome:
        try:
            return self._run(path, Path(path).read_bytes() if data is None else data)
        except OSError as error:
            link = " (it is a symbolic link)" if Path(path).is_symlink() else ""
            return self._failed(path, "JAX001", f"it cannot be read: {error.strerror}{link}")
        except UnreadableError as error:
            return self._failed(path, "JAX001", str(error))
        except Exception as error:
            return self.crashed(path, f"flake8-jax raised {type(error).__name__}")

    def crashed(self, path: str, cause: str) -> Outcome:
        return self._failed(path, "JAX002", f"{cause}. Please report this bug, with the file")

    def _failed(self, path: str, code: str, cause: str) -> Outcome:
        finding = whole_file(code, f"this file was not checked, because {cause}")
        report = Report(path, code, finding.message, Location(finding.range), file_line=1)
        return Outcome(path, [report] if self.selection.reported([finding], path, "") else [])

    def _run(self, path: str, data: bytes) -> Outcome:
        outcome = Outcome(path)
        document = _open(data, outcome)
        try:
            if self.action is Action.FIX:
                return self._fix(document, data, outcome)
            if self.action is Action.ADD_NOQA:
                return self._add_noqa(document, data, outcome)
        except UnwritableError as error:
            outcome.errors.append(f"not changed: {error}")
        return _reporting(
            lint(document, path, self.selection, fixes=self.offers), document, outcome
        )

    def _fix(self, document: Document, data: bytes, outcome: Outcome) -> Outcome:
        def check(version: Document) -> list[Finding]:
            return lint(version, outcome.path, self.selection, fixes=True)

        fixed = settle(document, check, unsafe=self.unsafe, filename=outcome.path)
        if fixed.applied:
            outcome.rewrite = Rewrite(data, fixed.document.encode(data), fixed.applied)
        for code in sorted({finding.code for finding in fixed.refused}):
            outcome.warnings.append(
                f"a fix for {code} was left out, because its result does not compile. "
                "Please report this bug"
            )
        return _reporting(fixed.remaining, fixed.document, outcome)

    def _add_noqa(self, document: Document, data: bytes, outcome: Outcome) -> Outcome:
        findings = lint(document, outcome.path, self.selection, fixes=False)
        edits = noqa.silence(document.code, findings) if findings else []
        edits = [edit for edit in edits if document.changes([edit])]
        if not edits or not (edited := document.edited(edits)).can_replace(document):
            return _reporting(findings, document, outcome)
        remaining = lint(edited, outcome.path, self.selection, fixes=False)
        outcome.rewrite = Rewrite(data, edited.encode(data), len(findings) - len(remaining))
        return _reporting(remaining, edited, outcome)


def _open(data: bytes, outcome: Outcome) -> Document:
    if outcome.path.lower().endswith(".ipynb"):
        return Notebook(ipynb.decode(data))
    decoded = encoding.decode(data)
    if decoded.fault:
        outcome.warnings.append(f"{decoded.fault}; read as Latin-1, as flake8 does")
    return Script(decoded.text)


def _reporting(findings: list[Finding], document: Document, outcome: Outcome) -> Outcome:
    outcome.reports = sorted(
        (place(finding, document, outcome.path) for finding in findings),
        key=lambda report: (report.location.cell, report.location.range.start),
    )
    return outcome
