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
            _say(*self._report(run))
        except Exception as error:
            _say(f"flake8-jax raised {type(error).__name__}. Please report this bug, with the cell")

    def after_cell(self, result: Any) -> None:
        """There is no result if an asynchronous cell was interrupted."""
        if self._running and (result is None or result.info is self._running[0]):
            self._running[1].is_outdated = result is None or not result.success
            self._running = None

    def _report(self, run: Run) -> Iterator[str]:
        context = self._history.context(run)
        notebook = CellList(context)
        self._project.refresh()
        self._assume_running_jax()
        with suppress(FileNotFoundError):  # a cell may have deleted the current folder
            self._path = os.path.abspath(_NAME)
        found = lint(notebook, self._path, self._selection, fixes=False, project=self._project)
        # IPython itself says that a cell does not parse, and the context is not the whole session.
        unsure = {"JAX001", "JAX003"}
        if any(context.get(each.number) != each.source for each in self._history.other_users(run)):
            unsure.add("JAX302")  # a cell that was left out may have been the warm-up
        new = [f for f in found if f.code not in unsure and self._is_news(f, notebook, run)]
        for finding in new:
            owner, (line, column), text = self._place(finding, notebook)
            owner.shown.add((finding.code, text))
            message = notebook.reword(finding.message)
            yield f"cell {owner.number}:{line}:{column + 1}: {finding.code} {message}"
            yield f"    {text}"

    def _is_news(self, finding: Finding, notebook: CellList, run: Run) -> bool:
        """Whether the cell brings it about, from code that the user can still see."""
        owner, _, text = self._place(finding, notebook)
        if (finding.code, text) in owner.shown:
            return False
        related = (notebook.locate(each.range) for each in finding.related if each.path is None)
        others = {self._history.runs[location.cell or 0] for location in related}
        involved = {owner, *others}
        return run in involved and not any(each.is_outdated for each in involved)

    def _place(self, finding: Finding, notebook: CellList) -> tuple[Run, tuple[int, int], str]:
        location = notebook.locate(finding.range)
        start = location.range.start
        text = notebook.lines_at(location).line(start.line).strip()
        return self._history.runs[location.cell or 0], start, text

    def _assume_running_jax(self) -> None:
        """Whatever the project pins, the cell runs on the kernel's own release."""
        settings = self._selection.settings
        if settings.jax_version is None and (version := _installed_jax()):
            self._selection.settings = replace(settings, jax_version=version)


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
