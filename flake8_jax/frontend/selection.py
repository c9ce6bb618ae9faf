"""flake8's decisions: its config files, which codes it selects, and what noqa silences.

flake8 has no public way to ask, so this module, and no other, uses its internals.
"""

import argparse
import configparser
import io
import logging
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import flake8
from flake8 import defaults, exceptions, style_guide, utils
from flake8.main import options as flake8_options
from flake8.options import aggregator, config, manager
from flake8.processor import FileProcessor
from flake8.violation import Violation

from flake8_jax.catalog import NAMES
from flake8_jax.finding import Finding
from flake8_jax.plugin import Plugin, settings_from

CONFIG_FILES = ("setup.cfg", "tox.ini", ".flake8", "pyproject.toml")
NOQA: re.Pattern[str] = defaults.NOQA_INLINE_REGEXP

_LOG = logging.getLogger(__name__)
_ANY_NOQA = re.compile("noqa", re.IGNORECASE)


class ConfigError(Exception):
    """The options or a config file are wrong."""


class Selection:
    """What flake8 would do with these arguments, in the current folder."""

    def __init__(self, argv: Sequence[str] = ()) -> None:
        self._argv = argv
        self.warnings: list[str] = []
        try:
            with _collect_warnings(self.warnings):
                self._options = _parse(argv, self.warnings)
            self.settings = settings_from(self._options)
            self._guides = style_guide.StyleGuideManager(self._options, None)
        except tomllib.TOMLDecodeError as error:
            raise ConfigError(f"the TOML configuration is not valid: {error}") from None
        except (argparse.ArgumentError, configparser.Error, exceptions.Flake8Exception) as error:
            raise ConfigError(str(error)) from None
        except (AssertionError, AttributeError, OSError, TypeError, ValueError) as error:
            raise ConfigError(f"the flake8 configuration is not valid: {error}") from None
        self.stdin_name: str = self._options.stdin_display_name or "stdin"
        self.jobs: int | None = None if self._options.jobs.is_auto else self._options.jobs.n_jobs

    def __reduce__(self) -> tuple[Any, ...]:
        # flake8's objects do not pickle, so a spawned worker reads the config again.
        return Selection, (self._argv,)

    @property
    def selects_any(self) -> bool:
        return any(_selects(self._guides.default_style_guide, code) for code in NAMES)

    def excludes(self, path: str) -> bool:
        patterns = [*self._options.exclude, *self._options.extend_exclude]
        return bool(utils.matches_filename(path, patterns, "%(path)s: %(whether)sexcluded", _LOG))

    def includes(self, path: str) -> bool:
        """Whether a file met in a folder is one to check."""
        patterns = self._options.filename
        # flake8 cannot read notebooks, so no pattern written for it names them.
        if "*.py" in patterns and path.endswith(".ipynb"):
            return True
        return bool(utils.fnmatch(path, patterns))

    def reported(self, findings: Sequence[Finding], name: str, code: str) -> list[Finding]:
        """The findings in `code` that flake8 would print for the file `name`."""
        if not findings:
            return []
        guide = self._guides.style_guide_for(name)
        selected = [finding for finding in findings if _selects(guide, finding.code)]
        # Finding the noqa comments means tokenizing the file, which most files can skip.
        if not selected or self._options.disable_noqa or not _ANY_NOQA.search(code):
            return selected
        processor = FileProcessor(name, self._options, lines=io.StringIO(code).readlines())
        if processor.should_ignore_file():
            return []
        return [finding for finding in selected if not _is_silenced(finding, processor)]


def _selects(guide: Any, code: str) -> bool:
    return guide.should_report_error(code) is style_guide.Decision.Selected


def _is_silenced(finding: Finding, processor: Any) -> bool:
    line, column = finding.range.start
    text = processor.noqa_line_for(line) or "".join(processor.lines[line - 1 : line])
    violation = Violation(finding.code, processor.filename, line, column, finding.message, text)
    return bool(violation.is_inline_ignored(disable_noqa=False))


def _parse(argv: Sequence[str], warnings: list[str]) -> argparse.Namespace:
    """flake8's own steps, but without loading other plugins.

    They would slow the start, may be missing from a hook's environment and, if local to the
    project, would run its code.
    """
    early_parser = flake8_options.stage1_arg_parser()
    early, rest = early_parser.parse_known_args(argv)
    cfg, cfg_dir = config.load_config(early.config, early.append_config, isolated=early.isolated)
    options = manager.OptionManager(
        version=flake8.__version__, plugin_versions="", parents=[early_parser], formatter_names=[]
    )
    options.parser.exit_on_error = False
    flake8_options.register_default_options(options)
    options.extend_default_select(["JAX"])
    Plugin.add_options(options)
    _add_pyproject_support(options, rest, warnings)
    parsed: argparse.Namespace = aggregator.aggregate_options(options, cfg, cfg_dir, rest)
    return parsed


def _add_pyproject_support(options: Any, argv: Sequence[str], warnings: list[str]) -> None:
    try:
        import flake8p
    except ImportError:
        advice = "needs Flake8-pyproject: install flake8-jax with its `pyproject` extra"
        if any(argument.startswith("--toml-config") for argument in argv):
            raise ConfigError(f"--toml-config {advice}") from None
        pyproject = Path("pyproject.toml")
        if pyproject.is_file() and b"[tool.flake8]" in pyproject.read_bytes():
            warnings.append(f"[tool.flake8] in pyproject.toml is ignored; reading it {advice}")
    else:
        flake8p.Plugin.add_options(options)


@contextmanager
def _collect_warnings(warnings: list[str]) -> Iterator[None]:
    """flake8 passes over a config file that it cannot parse, and says so only in its log."""

    def collect(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            warnings.append(" ".join(record.getMessage().split()))
        return False

    config.LOG.addFilter(collect)
    try:
        yield
    finally:
        config.LOG.removeFilter(collect)
