"""Applying fixes, pass after pass, until none is left."""

import re
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from flake8_jax.finding import Edit, Finding, Fix, Range
from flake8_jax.fixes.edit import orphans
from flake8_jax.source.document import Document, Script
from flake8_jax.source.encoding import UnwritableError

# Beyond one pass for each fix that the first check finds.
_SPARE_PASSES = 100
_WORD = re.compile(r"[^\W\d]\w*")
_TOP_LEVEL_DEFINITION = ("def ", "async def ", "class ")

D = TypeVar("D", bound=Document)


class Settled(NamedTuple, Generic[D]):
    document: D
    applied: int
    remaining: list[Finding]
    # The remaining findings whose fix would have left code that does not compile.
    refused: list[Finding]


def settle(
    document: D, check: Callable[[D], list[Finding]], *, unsafe: bool, filename: str = ""
) -> Settled[D]:
    """Fix what `check` finds. A fix that clashes with another waits for the next pass."""
    original, applied = document, 0
    findings = check(document)
    for _ in range(len(findings) + _SPARE_PASSES):
        fixable = [f for f in findings if f.fix and (f.fix.safe or unsafe)]
        fixes = [finding.fix for finding in fixable if finding.fix]
        step = _advance(document, fixes) if fixes else None
        if step is None and applied:
            step = _without_orphans(original, document, filename)
        if step is None:
            return Settled(document, applied, findings, fixable)
        document, count = step
        applied += count
        findings = check(document)
    raise UnwritableError("its fixes did not settle, which is a bug in flake8-jax")


def _advance(document: D, fixes: Sequence[Fix]) -> tuple[D, int] | None:
    """Apply as many fixes as fit together; if that breaks the code, the first that does not."""
    edits, count = _compatible(fixes, _Vocabulary(document.code))
    edited = document.edited(edits)
    if edited.code != document.code and edited.can_replace(document):
        return edited, count
    if not document.can_replace(document):
        raise UnwritableError("it does not compile as it is")
    for fix in fixes:
        edited = document.edited(fix.edits)
        if edited.code != document.code and edited.can_replace(document):
            return edited, 1
    return None


def _without_orphans(original: D, document: D, filename: str) -> tuple[D, int] | None:
    """Not in a notebook, where magics and later cells may use an import unseen."""
    if not isinstance(document, Script):
        return None
    edits = orphans.removals(original.code, document.code, filename)
    edited = document.edited(edits)
    return (edited, 0) if edits and edited.can_replace(document) else None


class _Vocabulary:
    """The words of a module, and of each stretch from one top-level definition to the next."""

    def __init__(self, code: str) -> None:
        self._starts = [0]
        self._words: list[set[str]] = [set()]
        for number, line in enumerate(code.split("\n"), 1):
            if line.startswith(_TOP_LEVEL_DEFINITION):
                self._starts.append(number)
                self._words.append(set())
            self._words[-1].update(_WORD.findall(line))
        self._all = set[str]().union(*self._words)

    def additions(self, edits: Iterable[Edit]) -> set[tuple[int | None, str]]:
        """Each word that the edits bring into a stretch, or (None) into the whole module."""
        added: set[tuple[int | None, str]] = set()
        for edit in edits:
            stretch = bisect_right(self._starts, edit.range.start.line) - 1
            words = set(_WORD.findall(edit.text))
            added.update((stretch, word) for word in words - self._words[stretch])
            added.update((None, word) for word in words - self._all)
        return added


def _compatible(fixes: Iterable[Fix], vocabulary: _Vocabulary) -> tuple[list[Edit], int]:
    """The edits of the fixes that do not clash with an earlier one, and how many fixes that is."""
    chosen: list[Edit] = []
    shared: set[Edit] = set()
    taken: list[Range] = []
    coined: set[tuple[int | None, str]] = set()
    count = 0
    for fix in fixes:
        new = [edit for edit in fix.edits if edit not in shared]
        # Each fix picks unused names without knowing of the others, so two may pick the same.
        words = vocabulary.additions(new)
        if words & coined or any(_touches(edit.range, taken) for edit in new):
            continue
        count += 1
        coined |= words
        chosen += new
        shared.update(filter(_can_be_shared, new))
        for edit in new:
            insort(taken, edit.range)
    return chosen, count


def _can_be_shared(edit: Edit) -> bool:
    """Two fixes need one added import between them, but a closing bracket each."""
    return "\n" in edit.text or edit.range.start != edit.range.end


def _touches(span: Range, taken: list[Range]) -> bool:
    """Meeting at a point counts, since the order of the two edits could matter."""
    index = bisect_left(taken, span)
    neighbours = taken[max(index - 1, 0) : index + 1]
    return any(other.start <= span.end and span.start <= other.end for other in neighbours)
