"""Prints each cell's findings before the cell runs. It needs nothing of IPython but the shell."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import metadata
from typing import Any

from flake8_jax import engine
from flake8_jax.cli.terminal import printable
from flake8_jax.finding import Finding
from flake8_jax.frontend.linter import lint
from flake8_jax.frontend.selection import ConfigError, Selection
from flake8_jax.live import profile_magic
from flake8_jax.live.history import History, Run
from flake8_jax.project.project import Project
from flake8_jax.source.notebooks.notebook import CellList

# The kernel does not know its notebook's name. This one finds imports in the current folder.
_NAME = "notebook.ipynb"
# The one rule that is about what earlier versions of a cell left behind.
_STALE_CAPTURE = "JAX109"

_loaded: dict[Any, "Checker"] = {}


def load(shell: Any) -> None:
    unload(shell)
    checker = _loaded[shell] = Checker(shell)
    shell.events.register("pre_run_cell", checker.before_cell)
    shell.events.register("post_run_cell", checker.after_cell)
    shell.register_magic_function(partial(profile_magic.run_cell, shell), "cell", "jax_profile")


def unload(shell: Any) -> None:
    if checker := _loaded.pop(shell, None):
        shell.events.unregister("pre_run_cell", checker.before_cell)
        shell.events.unregister("post_run_cell", checker.after_cell)
        del shell.magics_manager.magics["cell"]["jax_profile"]


class Checker:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._selection = _selection()
        self._project = Project()
        self._history = History()
        self._path = os.path.abspath(_NAME)
        self._running: tuple[object, Run] | None = None
        # Ids, so that no array is kept alive.
        self._ids_before_run: dict[str, int] = {}
        self._stale_shown: set[tuple[frozenset[Run], str]] = set()
        # The cells that ran before this, and the one that loads it.
        for number, source in enumerate(shell.history_manager.input_hist_raw[1:], 1):
            self._history.add(number, source)
        # Import the analysis now, and not in the middle of the user's work.
        engine.check("import jax\njax.jit(abs)\n", None, self._selection.settings)

    def before_cell(self, info: Any) -> None:
        # A magic such as `%%capture` runs its body as a cell inside the cell.
        # A run that is kept out of the history is a front end's own, and has no cell number.
        if self._running or not info.store_history:
            return
        try:
            number = len(self._shell.history_manager.input_hist_raw)
            run = self._history.add(number, info.raw_cell, getattr(info, "cell_id", None))
            self._running = info, run
            self._ids_before_run = self._ids() if run.uses_run else {}
            self._look_around()
            written, ran = self._history.as_written(run), self._history.as_run(run)
            found = self._lint(written)
            _say(*self._mistakes(run, written, found))
            found = found if ran.code == written.code else self._lint(ran, only=_STALE_CAPTURE)
            _say(*self._stale_calls(run, ran, found))
        except Exception as error:
            _say(f"flake8-jax raised {type(error).__name__}. Please report this bug, with the cell")

    def after_cell(self, result: Any) -> None:
        """There is no result if an asynchronous cell was interrupted."""
        if not self._running or not (result is None or result.info is self._running[0]):
            return
        run, self._running = self._running[1], None
        run.is_outdated = result is None or not result.success
        # A training loop that is stopped by hand has compiled its step.
        is_interrupted = result is None or isinstance(result.error_in_exec, KeyboardInterrupt)
        run.has_failed = run.is_outdated and not is_interrupted
        if run.uses_run:
            changed = self._ids().items() - self._ids_before_run.items()
            names = {name for name, _ in changed if name in self._ids_before_run}
            self._history.record_run_magic(run, set(filter(str.isidentifier, names)))

    def _ids(self) -> dict[str, int]:
        return {name: id(value) for name, value in self._shell.user_ns.items()}

    def _look_around(self) -> None:
        self._project.refresh()
        self._assume_running_jax()
        with suppress(FileNotFoundError):  # a cell may have deleted the current folder
            self._path = os.path.abspath(_NAME)

    def _lint(self, notebook: CellList, only: str | None = None) -> list[Finding]:
        selection, project = self._selection, self._project
        return lint(notebook, self._path, selection, fixes=False, project=project, only=only)

    def _mistakes(self, run: Run, notebook: CellList, found: list[Finding]) -> Iterator[str]:
        """What the cell brings about, in code that the user can still see."""
        # IPython itself says that a cell does not parse, and the context is not the whole session.
        unsure = {"JAX001", "JAX003", _STALE_CAPTURE}
        if not all(_holds(notebook, each) for each in self._history.other_users(run)):
            unsure.add("JAX302")  # a cell that was left out may have been the warm-up
        new = []
        for finding in found:
            if finding.code not in unsure:
                runs, key = self._runs(finding, notebook), (finding.code, _line(finding, notebook))
                is_current = run in runs and not any(each.is_outdated for each in runs)
                if is_current and key not in runs[0].shown:
                    new.append((runs[0], key))
                    yield from _describe(finding, notebook)
        for owner, key in new:
            owner.shown.add(key)

    def _stale_calls(self, run: Run, notebook: CellList, found: list[Finding]) -> Iterator[str]:
        """JAX109, by the order in which the cells really ran."""
        for finding in found:
            runs = self._runs(finding, notebook) if finding.code == _STALE_CAPTURE else []
            # What `%run` or a cell that was left out assigned may equal the old value.
            is_sure = all(_holds(notebook, each) and not each.uses_run for each in runs[1:])
            if run in runs and is_sure:
                run.is_stale = True
                key = frozenset(runs) - {run}, _line(finding, notebook)
                if key not in self._stale_shown:
                    self._stale_shown.add(key)
                    yield from _describe(finding, notebook)
                    yield "    After jax.clear_caches(), the next call uses the new value"

    def _runs(self, finding: Finding, notebook: CellList) -> list[Run]:
        """The run that holds the finding, and then those of its related places."""
        spans = [finding.range, *(each.range for each in finding.related if each.path is None)]
        return [self._history.runs[notebook.locate(span).cell or 0] for span in spans]

    def _assume_running_jax(self) -> None:
        """Whatever the project pins, the cell runs on the kernel's own release."""
        settings = self._selection.settings
        if settings.jax_version is None and (version := _installed_jax()):
            self._selection.settings = replace(settings, jax_version=version)


def _holds(notebook: CellList, run: Run) -> bool:
    return notebook.sources.get(run.number) == run.source


def _line(finding: Finding, notebook: CellList) -> str:
    location = notebook.locate(finding.range)
    return notebook.lines_at(location).line(location.range.start.line).strip()


def _describe(finding: Finding, notebook: CellList) -> Iterator[str]:
    ((line, column), _), cell = notebook.locate(finding.range)
    yield f"cell {cell}:{line}:{column + 1}: {finding.code} {notebook.reword(finding.message)}"
    yield f"    {_line(finding, notebook)}"


def _installed_jax() -> tuple[int, ...] | None:
    try:
        return tuple(map(int, re.findall(r"\d+", metadata.version("jax"))[:3]))
    except metadata.PackageNotFoundError:
        return None


def _selection() -> Selection:
    try:
        selection = Selection(["--no-cache"])
    except ConfigError as error:
        _say(f"flake8-jax: {error}. The defaults are used instead")
        return Selection(["--no-cache", "--isolated"])
    _say(*(f"flake8-jax: {warning}" for warning in selection.warnings))
    return selection


def _say(*lines: str) -> None:
    if lines:
        print("\n".join(map(printable, lines)), file=sys.stderr, flush=True)
