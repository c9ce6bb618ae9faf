"""The cells that a session has run, and the few of them that bear on the newest one."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from heapq import merge
from itertools import chain

from flake8_jax.source.notebooks.cell import Cell
from flake8_jax.source.notebooks.variables import Variables, forgetting

_LIKENESS = 0.8
_RECENT_RUNS = 5
# Of earlier cells, checked with each new one. A short cell costs as much as a few lines.
_MAX_LINES = 400
_LINES_A_CELL = 5


@dataclass(eq=False)
class Run:
    """One execution of a cell. Only Jupyter front ends give the cell an id."""

    number: int
    source: str
    cell_id: str | None
    variables: Variables
    # It failed, or the same cell has run again: its values may live on, but its text is gone.
    is_outdated: bool = False
    # What was shown for this cell, in any of its runs.
    shown: set[tuple[str, str]] = field(default_factory=set)

    @property
    def size(self) -> int:
        return self.source.count("\n") + _LINES_A_CELL

    def repeats(self, earlier: "Run", *, is_recent: bool) -> bool:
        """Whether this is the same cell again, perhaps edited."""
        if self.cell_id and earlier.cell_id:
            return self.cell_id == earlier.cell_id
        new, old = self.variables, earlier.variables
        if self.source == earlier.source:
            return True
        # `f = jit(f)` builds on the cell that defined `f`, and does not replace it.
        if (new.free - old.free) & old.bound:
            return False
        if old.assigned and old.assigned <= new.assigned:
            return True
        may_be_edited = not old.assigned or old.assigned & new.assigned
        return bool(is_recent and may_be_edited) and _are_alike(earlier.source, self.source)


class History:
    def __init__(self) -> None:
        self.runs: dict[int, Run] = {}
        self._binders: dict[str, list[int]] = defaultdict(list)
        self._readers: dict[str, list[int]] = defaultdict(list)

    def add(self, number: int, source: str, cell_id: str | None = None) -> Run:
        number = max(number, next(reversed(self.runs), 0) + 1)
        run = Run(number, source, cell_id, Cell.of_source(source, number).variables)
        for earlier in self.runs.values():
            if run.repeats(earlier, is_recent=number - earlier.number <= _RECENT_RUNS):
                earlier.is_outdated = True
                run.shown |= earlier.shown
        self.runs[number] = run
        for name in run.variables.bound:
            self._binders[name].append(number)
        for name in run.variables.free:
            self._readers[name].append(number)
        return run

    def context(self, newest: Run) -> dict[int, str]:
        """A notebook that ends in this run, so small that checking it takes no noticeable time."""
        chosen = self._chosen(newest)
        mentioned = {name for run in chosen for name in run.variables.free}
        sources = {}
        rebound: set[str] = set()
        for number, run in self.runs.items():
            if run not in chosen:
                rebound |= run.variables.assigned & mentioned
                continue
            if rebound:
                # It stands in for the cells that were left out.
                sources[number - 1], rebound = forgetting(rebound), set()
            sources[number] = run.source
        return sources

    def _chosen(self, newest: Run) -> Set[Run]:
        """What it is made of, then the latest cells that used the same, and what those need."""
        chosen = set()
        room = _MAX_LINES + newest.size
        current = (run for run in self.other_users(newest) if not run.is_outdated)
        for first in chain([newest], current):
            queue = [first]
            for run in queue:
                # However little room is left, code means nothing without its imports.
                if run not in chosen and (room > 0 or run.variables.imported):
                    chosen.add(run)
                    room -= run.size
                    queue += self._needs(run, newest)
            if room <= 0:
                break
        return chosen

    def _needs(self, run: Run, newest: Run) -> Iterator[Run]:
        """The cells that bound its names: when it ran, and now, as its functions see them."""
        for name in sorted(run.variables.free | {"*"}):
            binders = self._binders.get(name, [])
            for moment in (run.number, newest.number):
                if index := bisect_left(binders, moment):
                    yield self.runs[binders[index - 1]]

    def other_users(self, newest: Run) -> Iterator[Run]:
        """They may have spent a key or compiled a function, by themselves or through a helper."""
        names = {name for name in newest.variables.free if self._is_variable(name)}
        readers = {number for name in names for number in self._readers[name]}
        names.update(*(self.runs[number].variables.assigned for number in readers))
        latest_first = merge(*(reversed(self._readers[name]) for name in names), reverse=True)
        return (self.runs[number] for number in latest_first)

    def _is_variable(self, name: str) -> bool:
        binders = self._binders.get(name)
        return bool(binders) and name not in self.runs[self._binders[name][-1]].variables.imported


def _are_alike(old: str, new: str) -> bool:
    """By their beginnings, since comparing takes quadratic time."""
    return SequenceMatcher(None, old[:300], new[:300], autojunk=False).ratio() >= _LIKENESS
