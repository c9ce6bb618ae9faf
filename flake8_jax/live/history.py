"""The cells that a session has run, and the few of them that bear on the newest one."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from heapq import merge
from itertools import chain

from flake8_jax.library.state import CLEAR_CACHES
from flake8_jax.limits import MAX_EARLIER_LINES, MAX_RUNS_SINCE_EDIT
from flake8_jax.source.notebooks.cell import Cell
from flake8_jax.source.notebooks.notebook import CellList
from flake8_jax.source.notebooks.variables import Variables, forgetting

_LIKENESS = 0.8
_LINES_A_CELL = 5  # checking a short cell costs as much as a few lines


@dataclass(eq=False)
class Run:
    """One execution of a cell. Only Jupyter front ends give the cell an id."""

    number: int
    source: str
    cell_id: str | None
    variables: Variables
    uses_run: bool
    # It failed, or the same cell has run again: its values may live on, but its text is gone.
    is_outdated: bool = False
    # It raised, so there is no telling how much of it ran.
    has_failed: bool = False
    # It was found to call a function that was compiled with an old value.
    is_stale: bool = False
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
        self._cache_clearers: list[int] = []
        self._bound_by_run: dict[int | None, Set[str]] = {}

    def add(self, number: int, source: str, cell_id: str | None = None) -> Run:
        number = max(number, next(reversed(self.runs), 0) + 1)
        cell = Cell.of_source(source, number)
        run = Run(number, source, cell_id, cell.variables, cell.uses_run)
        for earlier in self.runs.values():
            if run.repeats(earlier, is_recent=number - earlier.number <= MAX_RUNS_SINCE_EDIT):
                earlier.is_outdated = True
                run.shown |= earlier.shown
        self.runs[number] = run
        for name in run.variables.bound:
            self._binders[name].append(number)
        for name in run.variables.free:
            self._readers[name].append(number)
        if CLEAR_CACHES.rpartition(".")[2] in source:
            self._cache_clearers.append(number)
        return run

    def record_run_magic(self, newest: Run, names: Set[str]) -> None:
        """Take note of the variables that the newest cell turned out to bind through `%run`."""
        self._bound_by_run[newest.number] = names
        for name in names - newest.variables.bound:
            newest.variables.bound.add(name)
            self._binders[name].append(newest.number)

    def as_written(self, newest: Run) -> CellList:
        """The cells that bear on this run, with only the latest version of each where possible."""
        current = (run for run in self.other_users(newest) if not run.is_outdated)
        return self._notebook(self._chosen(newest, current))

    def as_run(self, newest: Run) -> CellList:
        """The runs that bear on this one, earlier versions included: jit remembers those.

        Stale calls are left out once found, since a rule reports only the first that it sees.
        """
        needed = self._chosen(newest, ())
        names = {name for run in needed for name in run.variables.free if self._is_variable(name)}
        mentions = [index[name] for index in (self._readers, self._binders) for name in names]
        runs = self._latest_first([*mentions, self._cache_clearers])
        return self._notebook(self._chosen(newest, runs, lambda r: r.has_failed or r.is_stale))

    def _notebook(self, chosen: Set[Run]) -> CellList:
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
        return CellList(sources, bound_by_run=self._bound_by_run)

    def _chosen(
        self, newest: Run, others: Iterable[Run], is_left_out: Callable[[Run], bool] | None = None
    ) -> Set[Run]:
        """This run and then the others, each with what it needs, while checking stays quick."""
        chosen = set()
        room = MAX_EARLIER_LINES + newest.size
        for first in chain([newest], others):
            queue = [first]
            for run in queue:
                if is_left_out and is_left_out(run):
                    continue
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
        return self._latest_first(self._readers[name] for name in names)

    def _latest_first(self, numbers: Iterable[list[int]]) -> Iterator[Run]:
        return (self.runs[number] for number in merge(*map(reversed, numbers), reverse=True))

    def _is_variable(self, name: str) -> bool:
        binders = self._binders.get(name)
        return bool(binders) and name not in self.runs[self._binders[name][-1]].variables.imported


def _are_alike(old: str, new: str) -> bool:
    """By their beginnings, since comparing takes quadratic time."""
    return SequenceMatcher(None, old[:300], new[:300], autojunk=False).ratio() >= _LIKENESS
