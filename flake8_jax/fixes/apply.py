"""Applying fixes, pass after pass, until none is left."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from flake8_jax.finding import Edit, Finding, Fix, Range
from flake8_jax.source.document import Document
from flake8_jax.source.encoding import UnwritableError

MAX_PASSES = 100

D = TypeVar("D", bound=Document)


class Settled(NamedTuple, Generic[D]):
    document: D
    applied: int
    remaining: list[Finding]
    # The remaining findings whose fix would have left code that does not compile.
    refused: list[Finding]


def settle(document: D, check: Callable[[D], list[Finding]], *, unsafe: bool) -> Settled[D]:
    """Fix what `check` finds. A fix that clashes with another waits for the next pass."""
    applied = 0
    for _ in range(MAX_PASSES):
        findings = check(document)
        fixable = [f for f in findings if f.fix and (f.fix.safe or unsafe)]
        fixes = [finding.fix for finding in fixable if finding.fix]
        step = _advance(document, fixes) if fixes else None
        if step is None:
            return Settled(document, applied, findings, fixable)
        document, count = step
        applied += count
    raise UnwritableError(f"its fixes did not settle in {MAX_PASSES} passes, which is a bug")


def _advance(document: D, fixes: Sequence[Fix]) -> tuple[D, int] | None:
    """Apply as many fixes as fit together; if that breaks the code, the first that does not."""
    edits, count = _compatible(fixes)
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


def _compatible(fixes: Iterable[Fix]) -> tuple[list[Edit], int]:
    """The edits of the fixes that do not clash with an earlier one, and how many fixes that is."""
    chosen: list[Edit] = []
    shared: set[Edit] = set()
    taken: list[Range] = []
    count = 0
    for fix in fixes:
        new = [edit for edit in fix.edits if edit not in shared]
        if any(_touches(edit.range, taken) for edit in new):
            continue
        count += 1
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
