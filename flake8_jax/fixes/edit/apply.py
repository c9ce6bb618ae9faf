"""Applying fixes, pass after pass, until none is left."""

import re
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from flake8_jax.finding import Edit, Finding, Fix, Range
from flake8_jax.fixes.edit import orphans
from flake8_jax.source.document import Document, Script
from flake8_jax.source.encoding import UnwritableError

# Beyond one pass for each fix that the first check finds.
_SPARE_PASSES = 100
_VARIABLE = re.compile(r"(?<![\w.])[^\W\d]\w*")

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
    # Another file may take a name from this one, so safe fixes leave every import in place.
    has_unsafe = False
    findings = check(document)
    for _ in range(len(findings) + _SPARE_PASSES):
        fixable = [f for f in findings if f.fix and (f.fix.safe or unsafe)]
        fixes = [finding.fix for finding in fixable if finding.fix]
        step = _advance(document, fixes) if fixes else None
        if step is not None:
            has_unsafe |= not all(fix.safe for fix in fixes)
        elif has_unsafe:
            step = _without_orphans(original, document, filename)
        if step is None:
            return Settled(document, applied, findings, fixable)
        document, count = step
        applied += count
        findings = check(document)
    raise UnwritableError("its fixes did not settle, which is a bug in flake8-jax")


def _advance(document: D, fixes: Sequence[Fix]) -> tuple[D, int] | None:
    """Apply as many fixes as fit together, without those that break the code."""
    words = set(re.findall(r"\w+", document.code))

    def attempt(group: Sequence[Fix]) -> tuple[D, int] | None:
        edits, count = _compatible(group, _Names(words))
        edited = document.edited(edits)
        is_sound = edited.code != document.code and edited.can_replace(document)
        return (edited, count) if is_sound else None

    def sound_halves(group: Sequence[Fix]) -> Iterator[Sequence[Fix]]:
        middle = len(group) // 2
        for half in (group[:middle], group[middle:]) if middle else ():
            yield from [half] if attempt(half) else sound_halves(half)

    fixes = [fix for fix in fixes if document.changes(fix.edits) is not None]
    if step := attempt(fixes):
        return step
    if not document.can_replace(document):
        raise UnwritableError("it does not compile as it is")
    groups = list(sound_halves(fixes))
    return (
        (attempt([fix for each in groups for fix in each]) or attempt(groups[0]))
        if groups
        else None
    )


def _without_orphans(original: D, document: D, filename: str) -> tuple[D, int] | None:
    """Not in a notebook, where magics and later cells may use an import unseen."""
    if not isinstance(document, Script):
        return None
    edits = orphans.removals(original.code, document.code, filename)
    edited = document.edited(edits)
    return (edited, 0) if edits and edited.can_replace(document) else None


class _Names:
    """Each fix picks its new names without knowing of the others, so two may pick the same."""

    def __init__(self, words: set[str]) -> None:
        self._words = words
        self._scopes: dict[str, set[int]] = defaultdict(set)
        self._numbers: Counter[tuple[str, int]] = Counter()

    def renamed(self, fix: Fix) -> Fix:
        """The fix, with a number after each name that an earlier one has taken."""
        own = dict(fix.coined)
        new = {}
        for name, scope in fix.coined:
            if self._has(name, scope):
                new[name] = self._numbered(name, scope, own)
                own[new[name]] = scope
        if not new:
            return fix
        edits = [
            edit._replace(text=_VARIABLE.sub(lambda word: new.get(word[0], word[0]), edit.text))
            for edit in fix.edits
        ]
        coined = [(new.get(name, name), scope) for name, scope in fix.coined]
        return replace(fix, edits=tuple(edits), coined=tuple(coined))

    def take(self, fix: Fix) -> None:
        for name, scope in fix.coined:
            self._scopes[name].add(scope)

    def _has(self, name: str, scope: int) -> bool:
        scopes = self._scopes[name]
        return not scopes.isdisjoint((scope, 0)) if scope else bool(scopes)

    def _numbered(self, name: str, scope: int, own: dict[str, int]) -> str:
        stem = re.sub(r"_\d+$", "", name)
        while True:
            name = f"{stem}_{self._numbers[stem, scope] + 2}"
            if name not in self._words and name not in own and not self._has(name, scope):
                return name
            self._numbers[stem, scope] += 1


def _compatible(fixes: Iterable[Fix], names: _Names) -> tuple[list[Edit], int]:
    """The edits of the fixes that do not clash with an earlier one, and how many fixes that is."""
    chosen: list[Edit] = []
    shared: set[Edit] = set()
    taken: list[Range] = []
    stacks: dict[Range, Edit] = {}  # the last edit to put whole statements at each place
    count = 0
    for written, findings in Counter(fixes).items():
        fix = names.renamed(written)
        new = [edit for edit in fix.edits if edit not in shared]
        apart = [edit for edit in new if not _can_follow(edit, stacks.get(edit.range))]
        if any(_touches(edit.range, taken) for edit in apart):
            continue
        count += findings
        names.take(fix)
        shared.update(filter(_can_be_shared, new))
        for edit in apart:
            insort(taken, edit.range)
        for edit in new:
            chosen.append(_below(edit, stacks.get(edit.range)))
            if _indent_of_statements(edit) is not None:
                stacks[edit.range] = edit
    return chosen, count


def _indent_of_statements(edit: Edit) -> str | None:
    """None unless the edit only puts whole statements above a line."""
    start, end = edit.range
    lines = [line for line in edit.text.split("\n") if line.strip()]
    if start != end or start.column or not edit.text.endswith("\n") or not lines:
        return None
    is_whole = not lines[-1].lstrip().startswith(("@", "#"))
    return lines[0].removesuffix(lines[0].lstrip()) if is_whole else None


def _can_follow(edit: Edit, above: Edit | None) -> bool:
    """Neither fix knows of the other's statements, so any order of them will do."""
    return above is not None and _indent_of_statements(edit) == _indent_of_statements(above)


def _below(edit: Edit, above: Edit | None) -> Edit:
    has_gap = above is not None and above.text.endswith("\n\n")
    return edit._replace(text=edit.text.lstrip("\n")) if has_gap else edit


def _can_be_shared(edit: Edit) -> bool:
    """Two fixes need one added import between them, but a closing bracket each."""
    return "\n" in edit.text or edit.range.start != edit.range.end


def _touches(span: Range, taken: list[Range]) -> bool:
    """Meeting at a point counts, since the order of the two edits could matter."""
    index = bisect_left(taken, span)
    neighbours = taken[max(index - 1, 0) : index + 1]
    return any(other.start <= span.end and span.start <= other.end for other in neighbours)
