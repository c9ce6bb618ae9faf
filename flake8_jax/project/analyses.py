"""Each file's latest analysis: in memory for this run, and in the cache for other processes.

One is used only while the disk gives the same answers as when it was made.
"""

import functools
from pathlib import Path
from typing import Any, NamedTuple

from flake8_jax.analysis import Analysis, CallSite, Coverage, Mistake
from flake8_jax.finding import Edit, Finding, Fix, Position, Range, Related, Severity
from flake8_jax.project.cache import Cache
from flake8_jax.project.disk import Answers, Disk

# Bounds memory, and never changes a finding.
_MOST_KEPT = 2000


class Key(NamedTuple):
    subject: str  # a file, and the settings
    digest: str  # of those and of its text


class _Entry(NamedTuple):
    key: Key
    analysis: Analysis
    answers: Answers


class Analyses:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._entries: dict[str, _Entry] = {}  # by subject, the latest used last

    def recall(self, key: Key) -> Analysis | None:
        entry = self._entries.get(key.subject)
        if entry and entry.key == key and self._disk.confirms(entry.answers):
            self._keep(entry)
            return entry.analysis
        return None

    def load(self, key: Key, cache: Cache) -> Analysis | None:
        if (data := cache.load(key.digest)) is None:
            return None
        mistakes, coverage, codes, rows = data
        answers = {(kind, path, name): answer for kind, path, name, answer in rows}
        if not self._disk.confirms(answers):
            return None
        analysis = Analysis(
            tuple(_mistake(*each) for each in mistakes),
            {_path(path): Coverage(*map(frozenset, lines)) for path, lines in coverage},
            _shared(frozenset(codes)),
        )
        self._keep(_Entry(key, analysis, answers))
        return analysis

    def store(self, key: Key, analysis: Analysis, answers: Answers, cache: Cache | None) -> None:
        self._keep(_Entry(key, analysis, answers))
        # What rests on an unsaved text would only push out what rests on the file.
        if cache and not any(("text", path, "") in answers for path in self._disk.stand_ins):
            rows = [(*question, answer) for question, answer in answers.items()]
            coverage = list(analysis.coverage.items())
            cache.store(key.digest, [analysis.mistakes, coverage, analysis.codes, rows])

    def _keep(self, entry: _Entry) -> None:
        self._entries.pop(entry.key.subject, None)
        self._entries[entry.key.subject] = entry
        if len(self._entries) > _MOST_KEPT:
            del self._entries[next(iter(self._entries))]


@functools.cache
def _shared(codes: frozenset[str]) -> frozenset[str]:
    """One copy for the thousands of analyses that have the same codes."""
    return codes


def _mistake(finding: Any, path: Any, repeats: Any, calls: Any, *rest: Any) -> Mistake:
    sites = tuple(CallSite(_path(where), _range(at)) for where, at in calls)
    return Mistake(_finding(*finding), _path(path), tuple(map(_range, repeats)), sites, *rest)


def _finding(
    code: str, level: str, where: Any, message: str, related: Any, fix: Any, *rest: Any
) -> Finding:
    places = tuple(Related(_path(path), _range(at), said) for path, at, said in related)
    return Finding(code, Severity(level), _range(where), message, places, fix and _fix(*fix), *rest)


def _fix(title: str, edits: Any, may_change: str, coined: Any, path: Any) -> Fix:
    changes = tuple(Edit(_range(at), text) for at, text in edits)
    return Fix(title, changes, may_change, tuple(map(tuple, coined)), _path(path))


def _range(where: Any) -> Range:
    return Range(Position(*where[0]), Position(*where[1]))


def _path(name: str | None) -> Path | None:
    return Path(name) if name else None
