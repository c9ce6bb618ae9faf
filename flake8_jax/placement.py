"""Puts each mistake on the line that must change.

A file's findings are the mistakes that lie in it, from its own analysis and from those of its
importers. A mistake that it brings about in another file is a finding at its call, unless the
run reports it in that file.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from flake8_jax.analyser import Analyser
from flake8_jax.analysis import Analysis, Coverage, Mistake
from flake8_jax.catalog import GIVES_WAY_TO, NEEDS_NO_JIT, NEEDS_NO_PYTREE
from flake8_jax.finding import Elsewhere, Finding, Position, Range, Related, Severity
from flake8_jax.project.importers import Importers
from flake8_jax.source.document import Document

_BY_WEIGHT = list(Severity)  # the gravest first
_NOTHING = Coverage()
# How a message cites a line, outside the code that it quotes.
_CITATION = re.compile(r"`[^`]*`|\bline (\d+)|([\w.-]+\.py):(\d+)")


class Survey:
    """The analyses that can hold a mistake in one file: its own, under None, and its importers'."""

    def __init__(
        self,
        analyser: Analyser,
        text: str,
        path: Path | None,
        tree: ast.Module | None = None,
        *,
        tests: bool = False,
    ) -> None:
        self._analyser = analyser
        self.path = path
        self.own = analyser.of_text(text, path, tree)
        is_asked = analyser.settings.asks_importers
        self.importers = analyser.importers_of(path, tests=tests) if is_asked else Importers([])
        self.analyses: dict[Path | None, Analysis] = {None: self.own}
        for name, analysis in analyser.of_files(self.importers.paths).items():
            if path in analysis.coverage:
                self.analyses[Path(name)] = analysis

    def coverage(self, source: Path | None) -> Coverage:
        """What one of the analyses ran of this file."""
        return self.analyses[source].coverage.get(source and self.path, _NOTHING)

    @property
    def traced(self) -> set[int]:
        """The line of each function that was checked as traced."""
        return {line for source in self.analyses for line in self.coverage(source).traced}

    def findings(self) -> list[Finding]:
        """Those that lie in the file, each once."""
        reports: dict[tuple[str, Range], dict[Path | None, Mistake]] = defaultdict(dict)
        candidates = [each for each in self._mistakes_here() if not self._is_overruled(*each)]
        places = {mistake.places[0] for _, mistake in candidates}
        candidates = [each for each in candidates if not _gives_way(each[1], places)]
        for source, mistake in candidates:
            for place in mistake.places:
                reports[place].setdefault(source, mistake)
        found, shown = [], set()
        candidates.sort(key=lambda each: _BY_WEIGHT.index(each[1].finding.level))
        for source, mistake in candidates:
            place = mistake.places[0]
            if mistake.is_notice:
                found.append(mistake.finding)
            elif place not in shown and not self._is_meant(source, mistake):
                shown.update(mistake.places)
                finding = self._as_seen_at_home(source, mistake) if source else mistake.finding
                found.append(self._with_common_fix(finding, reports[place]))
        return found

    def findings_at_calls(self, covers: Callable[[Path], bool]) -> Iterator[Finding]:
        """For the mistakes that the file brings about in others, where those do not show."""
        for mistake in self.own.mistakes:
            home = mistake.path
            if home is None or mistake.has_noqa or mistake.has_noqa_on_a_call:
                continue
            is_found_at_home = self._is_an_importer_of(home)
            if covers(home) and (is_found_at_home or self._is_shown_at_home(home, mistake)):
                continue
            if not self._is_found_on_the_way(home, mistake):
                at_home = self._as_seen_at_home(self.path, mistake)
                yield _at_call(home, mistake, at_home if is_found_at_home else None)

    def places_that_silence(self) -> Iterator[tuple[str, Range]]:
        """Each place in the file where a noqa for a code would silence a mistake."""
        for source, analysis in self.analyses.items():
            here = source and self.path
            for mistake in analysis.mistakes:
                yield from mistake.places if mistake.path == here else ()
                yield from (
                    (mistake.finding.code, at) for path, at in mistake.calls if path == here
                )

    def _is_an_importer_of(self, home: Path) -> bool:
        index, exclude = self._analyser.project.index, self._analyser.settings.exclude
        is_listed = str(self.path) in self._analyser.importers_of(home).paths
        return is_listed and not index.is_excluded(str(home), exclude)

    def _is_shown_at_home(self, home: Path, mistake: Mistake) -> bool:
        survey = Survey(self._analyser, self._analyser.project.code_of(str(home)), home)
        return any(mistake.places[0] in each.places for _, each in survey._mistakes_here())

    def _is_found_on_the_way(self, home: Path, mistake: Mistake) -> bool:
        """Whether a module that the calls pass through has the mistake without this file."""
        modules = [str(path) for path in dict.fromkeys([home, *dict(mistake.calls)]) if path]
        return any(
            str(other.path or module) == str(home) and mistake.places[0] in other.places
            for module, analysis in self._analyser.of_files(modules).items()
            for other in analysis.mistakes
        )

    def _mistakes_here(self) -> Iterator[tuple[Path | None, Mistake]]:
        for source, analysis in self.analyses.items():
            here = source and self.path
            yield from ((source, each) for each in analysis.mistakes if each.path == here)

    def _is_overruled(self, source: Path | None, mistake: Mistake) -> bool:
        """Whether an importer calls a function, or registers a class, where it assumed none did."""
        others = [self.coverage(each) for each in self.analyses if each != source]
        if mistake.finding.code == NEEDS_NO_PYTREE:
            return any(mistake.function in each.of_pytrees for each in others)
        is_assumed = mistake.finding.code == NEEDS_NO_JIT and not mistake.rests_on_callers
        if is_assumed and any(mistake.function in each.compiled for each in others):
            return True
        return mistake.awaits_callers and any(mistake.function in e.called_whole for e in others)

    def _is_meant(self, source: Path | None, mistake: Mistake) -> bool:
        """Whether the importer says so: by a noqa, or by marking the cell as one that raises."""
        if source is None or mistake.has_noqa_on_a_call:
            return mistake.has_noqa_on_a_call
        document = self._analyser.project.document_of(str(source))
        at_call = replace(mistake.finding, range=mistake.calls[0].range)
        return not self._analyser.settings.strict and document.expects(at_call)

    def _as_seen_at_home(self, source: Path | None, mistake: Mistake) -> Finding:
        """A mistake from the analysis of `source`, worded for the file that it lies in."""
        finding, home = mistake.finding, mistake.path
        if source is None or home is None:
            return finding
        document = self._analyser.project.document_of(str(source))

        in_source = partial(in_other_file, document, source)

        def cite(match: re.Match[str]) -> str:
            if match[1]:
                start = Position(int(match[1]), 0)
                return f"{source.name}:{in_source(Range(start, start)).range.start.line}"
            return f"line {match[3]}" if match[2] == home.name else match[0]

        related = tuple(
            Related(None if path == home else path, at, said) if path else in_source(at, said)
            for path, at, said in finding.related
        )
        message = _CITATION.sub(cite, finding.message)
        return replace(finding, message=message, related=related, is_from_an_importer=True)

    def _with_common_fix(self, finding: Finding, reports: dict[Path | None, Mistake]) -> Finding:
        """A fix stands only if it is right for every caller that reaches the code."""
        own = reports.get(None)
        if own and own.finding.range == finding.range and not own.rests_on_callers:
            return replace(finding, fix=own.finding.fix, no_fix=own.finding.no_fix)
        if finding.fix is None:
            return finding
        functions = {each.function for each in reports.values() if each.rests_on_callers}
        for source in self.analyses:
            if source not in reports and not functions.isdisjoint(self.coverage(source).called):
                who = source.name if source else "this file"
                reason = f"{who} runs this code too, in a way that is no mistake"
                return replace(finding, fix=None, no_fix=reason)
        fix = finding.fix
        for other in (each.finding for each in reports.values()):
            if other.range != finding.range:
                continue
            if other.fix is None:
                return replace(finding, fix=None, no_fix=other.no_fix)
            if other.fix.edits != fix.edits:
                reason = "its callers would each need a different change"
                return replace(finding, fix=None, no_fix=reason)
            fix = other.fix if fix.safe else fix
        return replace(finding, fix=fix)


def _gives_way(mistake: Mistake, places: set[tuple[str, Range]]) -> bool:
    """Whether a finding that shows the harm of this one stands in the same place."""
    code, where = mistake.places[0]
    return not mistake.finding.related and (GIVES_WAY_TO.get(code, ""), where) in places


def in_other_file(document: Document, path: Path, span: Range, message: str = "") -> Related:
    """A range of a document's code, as a place in its file. In a notebook, a line of the JSON."""
    location = document.locate(span)
    if location.cell is None:
        return Related(path, location.range, message)
    start = Position(document.file_line(location), 0)
    where = f"cell {location.cell}, line {location.range.start.line}"
    return Related(path, Range(start, start), f"{message} ({where})")


def _at_call(home: Path, mistake: Mistake, at_home: Finding | None) -> Finding:
    finding, call = mistake.finding, mistake.calls[0].range
    related = [each for each in finding.related if (each.path, each.range) != (None, call)]
    return Finding(
        finding.code,
        finding.level,
        call,
        f"in {home.name}:{finding.range.start.line}, {finding.message}",
        (Related(home, finding.range, "the mistake is here"), *related),
        no_fix="the code to change is in another file",
        elsewhere=Elsewhere(home, at_home) if at_home else None,
    )
