"""All the work on one file, short of writing it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from flake8_jax import engine, notices
from flake8_jax.analyser import Analyser
from flake8_jax.cli.report import Placer, ShownFinding, whole_file
from flake8_jax.finding import Finding
from flake8_jax.frontend.linter import lint
from flake8_jax.frontend.selection import Selection
from flake8_jax.plugin.options import path_of
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source.document import Document
from flake8_jax.source.encoding import UnreadableError, UnwritableError
from flake8_jax.source.opening import open_document


class Action(Enum):
    REPORT = auto()
    FIX = auto()
    ADD_NOQA = auto()
    ANALYSE = auto()  # only fill the cache


class Offers(Enum):
    """What the output says of fixes."""

    NONE = auto()
    COUNTED = auto()
    SHOWN = auto()


# A fix takes a pass over its file to build, so a summary counts only so many in each.
_MOST_FIXES = {Offers.NONE: 0, Offers.COUNTED: 20, Offers.SHOWN: None}


class Rewrite(NamedTuple):
    old: bytes
    new: bytes
    # How many findings it fixes or silences.
    findings: int
    # For a notebook in JSON, the old and new source of each changed cell.
    cells: Mapping[int, tuple[str, str]]


@dataclass
class Outcome:
    path: str
    # What is left once the rewrite, if there is one, is made.
    reports: list[ShownFinding] = field(default_factory=list)
    rewrite: Rewrite | None = None
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    traced: int = 0  # how many of its functions were checked as traced
    # Why some of its importers were not analysed, if the run does not make up for that.
    limit: str = ""


class Job(NamedTuple):
    selection: Selection
    project: Project
    action: Action
    unsafe: bool
    offers: Offers
    # The files that are only reported on, each with the reason.
    protected: Mapping[str, str]
    covered: frozenset[str] = frozenset()  # the absolute path of each file of the run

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

    def outdated_importers(self, paths: Sequence[str]) -> dict[str, int]:
        """Those that checking the paths would analyse, each with the size of its code."""
        analyser = self._analyser()
        checked = map(os.path.abspath, filter(self.selection.selects_any_in, paths))
        found = [each for path in checked for each in analyser.importers_of(Path(path)).paths]
        return analyser.outdated(dict.fromkeys(found))

    @property
    def _settings(self) -> Settings:
        return replace(self.selection.settings, most_fixes=_MOST_FIXES[self.offers])

    def _analyser(self) -> Analyser:
        return Analyser(self.project, self._settings, fixes=True)

    def crashed(self, path: str, cause: str) -> Outcome:
        return self._failed(path, "JAX002", f"{cause}. Please report this bug, with the file")

    def _failed(self, path: str, code: str, cause: str) -> Outcome:
        reported = self.selection.reported([notices.unchecked(cause, code)], path, "")
        return Outcome(path, [whole_file(path, notice) for notice in reported])

    def _run(self, path: str, data: bytes) -> Outcome:
        outcome = Outcome(path)
        if self.action is Action.ANALYSE:
            self._analyser().of_files([path])
            return outcome
        document = open_document(path, data)
        if self.action is not Action.REPORT and path not in self.protected:
            change = self._fix if self.action is Action.FIX else self._add_noqa
            try:
                edited, count, findings = change(document, outcome)
                if count:
                    cells = _changed_cells(document, edited)
                    outcome.rewrite = Rewrite(data, edited.encode(data), count, cells)
                    data = outcome.rewrite.new
                return self._reporting(findings, edited, data, outcome)
            except UnwritableError as error:
                outcome.errors.append(f"not changed: {error}")
        return self._reporting(self._lint(document, path, self.offers), document, data, outcome)

    def _lint(self, document: Document, path: str, offers: Offers) -> list[Finding]:
        return lint(
            document,
            path,
            self.selection,
            fixes=True,
            project=self.project,
            most_fixes=_MOST_FIXES[offers],
            covers=self._covers,
        )

    def _fix(self, document: Document, outcome: Outcome) -> tuple[Document, int, list[Finding]]:
        from flake8_jax.fixes.edit.apply import settle  # loads pyflakes

        def check(version: Document) -> list[Finding]:
            return self._lint(version, outcome.path, Offers.SHOWN)

        fixed = settle(document, check, unsafe=self.unsafe, filename=outcome.path)
        for code in sorted({finding.code for finding in fixed.refused}):
            outcome.warnings.append(
                f"a fix for {code} was left out, because its result does not compile. "
                "Please report this bug"
            )
        return fixed.document, fixed.applied, fixed.remaining

    def _add_noqa(
        self, document: Document, outcome: Outcome
    ) -> tuple[Document, int, list[Finding]]:
        """Silencing the first finding of one cause reveals the next, so this repeats."""
        from flake8_jax.frontend import noqa

        findings = self._lint(document, outcome.path, Offers.NONE)
        count = 0
        while findings:
            edits = noqa.silence(document.code, findings)
            edits = [edit for edit in edits if document.changes([edit])]
            if not edits or not (edited := document.edited(edits)).can_replace(document):
                break
            remaining = self._lint(edited, outcome.path, Offers.NONE)
            silenced = len(_places(findings) - _places(remaining))
            if not silenced:
                break
            document, findings, count = edited, remaining, count + silenced
        return document, count, findings

    def _reporting(
        self, findings: list[Finding], document: Document, data: bytes, outcome: Outcome
    ) -> Outcome:
        placer = Placer(outcome.path, document, data, self.project.text_of)
        reports = [placer.report(each) for each in findings if not each.elsewhere]
        if reason := self.protected.get(outcome.path):
            if any(report.fix or self.action is Action.ADD_NOQA for report in reports):
                outcome.warnings.append(f"not changed: {reason}")
            reports = [report._replace(fix=None, no_fix=reason) for report in reports]
        for path, finding in (each.elsewhere for each in findings if each.elsewhere):
            report = placer.other_file(path).report(finding)
            outside = "the run does not cover this file" if finding.fix else report.no_fix
            reports.append(report._replace(fix=None, no_fix=outside, is_outside_the_run=True))
        outcome.reports = reports
        if self.selection.selects_any_in(outcome.path):
            self._describe_sight(document, outcome)
        return outcome

    def _describe_sight(self, document: Document, outcome: Outcome) -> None:
        # With the options of the check that has just run, its analyses are at hand.
        settings, path = self._settings, path_of(outcome.path)
        with engine.surveying(document.code, path, settings, self.project, fixes=True) as survey:
            outcome.traced = len(survey.traced)
        outcome.limit = survey.importers.warning(self._covers)

    def _covers(self, path: Path) -> bool:
        return str(path) in self.covered


def _places(findings: list[Finding]) -> set[tuple[str, object]]:
    return {(finding.code, finding.range.start) for finding in findings}


def _changed_cells(old: Document, new: Document) -> dict[int, tuple[str, str]]:
    before, after = old.sources, new.sources
    return {
        number: (source, after[number])
        for number, source in before.items()
        if number is not None and source != after[number]
    }
