"""What analysing one file gives. It is plain data, and the unit that the cache keeps.

`train.py` jits `losses.mean`, which branches on its argument. The analysis of `train.py` then
holds a mistake whose path is `losses.py`, and that of `losses.py` holds none. `placement` makes
each file's findings from these. As in a related place, a path of None is the analysed file.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from flake8_jax.finding import Finding, Range


class CallSite(NamedTuple):
    path: Path | None
    range: Range


class Mistake(NamedTuple):
    """A finding, in the analysed file or in code that it runs."""

    finding: Finding
    path: Path | None = None
    # Other places in that file with the same cause, which the finding stands for too.
    repeats: tuple[Range, ...] = ()
    # For a mistake in another file: the calls that lead there, the analysed file's first.
    calls: tuple[CallSite, ...] = ()
    has_noqa: bool = False
    has_noqa_on_a_call: bool = False
    function: int = 0  # the first line of the top-level function or method that holds it
    rests_on_callers: bool = False  # other arguments might not give it
    awaits_callers: bool = False  # it stands only while no caller is in sight

    @property
    def places(self) -> list[tuple[str, Range]]:
        """What identifies it within its file, whichever analysis found it."""
        return [(self.finding.code, each) for each in (self.finding.range, *self.repeats)]

    @property
    def is_notice(self) -> bool:
        """Whether it is about the linter itself. One place may have several of these."""
        return self.finding.code in ("JAX001", "JAX002")

    @property
    def wants_fix(self) -> bool:
        return not self.has_noqa and not self.is_notice


class Coverage(NamedTuple):
    """The functions of one file that an analysis ran, each by its first line."""

    called: frozenset[int] = frozenset()  # top-level functions and methods, with real arguments
    called_whole: frozenset[int] = frozenset()  # those in which constants ruled out no code
    traced: frozenset[int] = frozenset()  # any `def`
    of_pytrees: frozenset[int] = frozenset()  # the methods of classes that a call registered
    compiled: frozenset[int] = frozenset()  # those of `called` that ran under jit


class Analysis(NamedTuple):
    mistakes: tuple[Mistake, ...]
    coverage: dict[Path | None, Coverage]
    codes: frozenset[str]  # of the rules that ran

    def narrowed(self, codes: frozenset[str], most_fixes: int | None) -> "Analysis | None":
        """What a run of these rules would give, with so many fixes. None if it lacks some."""
        if codes is not self.codes and not codes <= self.codes:
            return None
        if not self.mistakes:
            return self
        kept, wanted = [], 0
        for mistake in self.mistakes:
            finding = mistake.finding
            if finding.code not in codes and not mistake.is_notice:
                continue
            wanted += mistake.wants_fix
            if not mistake.wants_fix:
                kept.append(mistake)
            elif most_fixes is not None and wanted > most_fixes:
                kept.append(mistake._replace(finding=replace(finding, fix=None, no_fix="")))
            elif finding.fix or finding.no_fix:
                kept.append(mistake)
            else:
                return None
        return self._replace(mistakes=tuple(kept))
