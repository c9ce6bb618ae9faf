"""flake8's decisions: which files and codes it selects, and what noqa silences.

flake8 has no public way to ask, so this module uses its internals.
"""

import argparse
import configparser
import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flake8
from flake8 import exceptions, style_guide, utils
from flake8.main import options as flake8_options
from flake8.options.aggregator import aggregate_options
from flake8.options.manager import OptionManager

from flake8_jax.catalog import NAMES
from flake8_jax.finding import Finding
from flake8_jax.frontend import config
from flake8_jax.frontend.config import CONFIG_FILES, ConfigError
from flake8_jax.plugin import options as our_options
from flake8_jax.plugin import spelling
from flake8_jax.source.noqa import Noqa
from flake8_jax.source.opening import is_notebook

__all__ = ["CONFIG_FILES", "ConfigError", "Selection"]

_LOG = logging.getLogger(__name__)


class Selection:
    """What flake8 would do with these arguments, in the current folder."""

    def __init__(self, argv: Sequence[str] = ()) -> None:
        self._argv = argv
        self.warnings: list[str] = []
        try:
            self._read(argv)
        except (
            ConfigError,
            ValueError,
            argparse.ArgumentError,
            configparser.Error,
            exceptions.Flake8Exception,
        ) as error:
            # A warning is often the cause, and says what to write.
            raise ConfigError("; ".join([str(error), *self.warnings])) from None
        except (AssertionError, AttributeError, OSError, TypeError) as error:
            raise ConfigError(f"the flake8 configuration is not valid: {error}") from None
        self.stdin_name: str = self._options.stdin_display_name or "stdin"
        self.jobs: int | None = None if self._options.jobs.is_auto else self._options.jobs.n_jobs

    def _read(self, argv: Sequence[str]) -> None:
        """flake8's own steps, but without loading other plugins.

        They would slow the start, may be missing from a hook's environment and, if local to the
        project, would run its code.
        """
        early_parser = flake8_options.stage1_arg_parser()
        early_parser.add_argument("--toml-config")
        flags, rest = early_parser.parse_known_args(argv)
        found = config.load(flags, self.warnings)
        manager = _option_manager(early_parser)
        _check_types(manager, found.values)
        try:
            self._options = aggregate_options(manager, found.as_parser(), str(found.folder), rest)
        except ValueError:
            for key in ("ignore", "extend-ignore"):
                words = re.findall(r"[\w-]+", str(found.values.get(key, "")))
                self.warnings += spelling.bad_codes(key, words)
            raise
        self.warnings += spelling.mistakes(manager, self._options)
        self.settings = our_options.settings_from(self._options)
        self.reports_unused_noqa = our_options.reports_unused_noqa(self._options)
        self._guides = style_guide.StyleGuideManager(self._options, None)
        self._folder = Path(os.path.abspath(found.folder))
        # Such a file may say what must not be changed.
        self.has_unread_config = found.has_unread
        if not any(arg.startswith("--per-file-ignores") for arg in rest):
            self._anchor_per_file_ignores()

    def _anchor_per_file_ignores(self) -> None:
        """flake8 starts their patterns at the current folder. Start them at the config's too."""
        guides = self._guides.style_guides
        for pattern, codes in utils.parse_files_to_codes_mapping(self._options.per_file_ignores):
            anchored = utils.normalize_path(pattern, str(self._folder))
            guides.append(guides[0].copy(filename=anchored, extend_ignore_with=codes))

    def __reduce__(self) -> tuple[Any, ...]:
        # flake8's objects do not pickle, so a spawned worker reads the config again.
        return Selection, (self._argv,)

    @property
    def selects_any(self) -> bool:
        return any(our_options.selected_codes(self._options))

    def selects_any_in(self, name: str) -> bool:
        """False if `per-file-ignores` leaves nothing to report in the file."""
        guide = self._guides.style_guide_for(name)
        return any(_selects(guide, code) for code in NAMES)

    def excludes(self, path: str) -> bool:
        patterns = [*self._options.exclude, *self._options.extend_exclude]
        return bool(utils.matches_filename(path, patterns, "%(path)s: %(whether)sexcluded", _LOG))

    def excludes_a_folder_of(self, path: str) -> bool:
        """flake8 does not ask this of a file that is named, or of the current folder."""
        folders = Path(os.path.abspath(path)).parents
        return any(self.excludes(str(each)) for each in folders if self._folder in each.parents)

    def includes(self, path: str) -> bool:
        """Whether a file met in a folder is one to check."""
        patterns = self._options.filename
        # flake8 cannot read notebooks, so no pattern written for it names them.
        return bool(utils.fnmatch(path, patterns)) or ("*.py" in patterns and is_notebook(path))

    def reported(self, findings: Sequence[Finding], name: str, code: str) -> list[Finding]:
        """The findings in `code` that flake8 would print for the file `name`."""
        if not findings:
            return []
        guide = self._guides.style_guide_for(name)
        selected = [finding for finding in findings if _selects(guide, finding.code)]
        if not selected or self._options.disable_noqa:
            return selected
        noqa = Noqa(code)
        return [each for each in selected if not noqa.silences(each.range.start.line, each.code)]


def _option_manager(early_parser: argparse.ArgumentParser) -> Any:
    manager = OptionManager(
        version=flake8.__version__, plugin_versions="", parents=[early_parser], formatter_names=[]
    )
    manager.parser.exit_on_error = False
    flake8_options.register_default_options(manager)
    manager.extend_default_select(["JAX"])
    our_options.add_to(manager)
    return manager


def _check_types(manager: Any, values: dict[str, Any]) -> None:
    """TOML can hold what flake8 fails on, with an error that names no setting."""
    for key, option in manager.config_options_dict.items():
        value = values.get(key, "")
        if option.comma_separated_list or option.config_name == "per_file_ignores":
            words = value if isinstance(value, list) else [value]
            is_ruffs_table = isinstance(value, dict) and not option.comma_separated_list
            if not is_ruffs_table and not all(isinstance(word, str) for word in words):
                raise ConfigError(f"{key} takes a string or a list of strings, not {value!r}")


def _selects(guide: Any, code: str) -> bool:
    return guide.should_report_error(code) is style_guide.Decision.Selected
