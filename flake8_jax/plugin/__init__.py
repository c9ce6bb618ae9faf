"""flake8's entry point. Every flake8 run imports it, so it must stay light."""

import argparse
import ast
import sys
from collections.abc import Iterator
from typing import Any

from flake8_jax.plugin import options as our_options
from flake8_jax.plugin import pyproject, spelling


class Plugin:
    def __init__(
        self, tree: ast.Module, lines: list[str], filename: str, options: argparse.Namespace
    ) -> None:
        self._tree = tree
        self._lines = lines
        self._filename = filename
        # Read for each file, because a host program may change them after `parse_options`.
        self._options = options

    def run(self) -> Iterator[tuple[int, int, str, type]]:
        if not any(our_options.selected_codes(self._options)):
            return
        # Imported here, so that `flake8 --version` and the parent of `flake8 -j` do not pay.
        from flake8_jax.plugin.checking import check

        text = "".join(self._lines)
        for (line, column), message in check(text, self._tree, self._filename, self._options):
            yield line, column, message, Plugin

    @staticmethod
    def add_options(manager: Any) -> None:
        our_options.add_to(manager)

    @staticmethod
    def parse_options(manager: Any, options: argparse.Namespace, paths: list[str]) -> None:
        # Checked here rather than by `type=`, which a list read from a config file bypasses.
        try:
            settings = our_options.settings_from(options)
            warnings = spelling.mistakes(manager, options)
        except ValueError as error:
            manager.parser.exit(2, f"flake8-jax: error: {error}\n")
            raise
        # flake8 takes these flags out before a plugin sees the options.
        if not any(arg.startswith(("--isolated", "--config", "--toml-config")) for arg in sys.argv):
            warnings += pyproject.unread_by_flake8(our_options.keys_read(manager))
        if settings.traced and _is_the_main_process():
            from flake8_jax.plugin.patterns import unmatched_patterns
            from flake8_jax.project.project import Project

            named = [path for path in paths or ["."] if path != "-"]
            warnings += unmatched_patterns(settings, Project(), named)
        for warning in warnings if _is_the_main_process() else ():
            print(f"flake8-jax: warning: {warning}", file=sys.stderr)


def _is_the_main_process() -> bool:
    """A spawned worker parses the options again."""
    import multiprocessing  # flake8 has loaded it, but the command need not

    return multiprocessing.parent_process() is None
