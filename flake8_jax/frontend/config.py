"""Finds and reads the one config file, for the command and the editor alike.

It is the nearest file that configures flake8. Unlike flake8, this counts `pyproject.toml` in
every folder on the way up, with or without Flake8-pyproject.
"""

import argparse
import configparser
import os
from pathlib import Path
from typing import Any, NamedTuple

from flake8_jax.plugin import pyproject

_INI_FILES = ("setup.cfg", "tox.ini", ".flake8")
CONFIG_FILES = (*_INI_FILES, pyproject.NAME)

_SECTION = "flake8"
_WRONG_SECTIONS = ("flake8-jax", "flake8_jax", "flake8:jax", "tool:flake8", "tool.flake8")


class ConfigError(Exception):
    """The options or a config file are wrong."""


class _UnreadableConfigError(ConfigError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"the config {path} cannot be read: {' '.join(cause.split())}")


class Config(NamedTuple):
    values: dict[str, Any]
    folder: Path  # where the paths in it start
    has_unread: bool = False  # a file was passed over that may have had settings

    def as_parser(self) -> configparser.RawConfigParser:
        """The form that flake8 reads. Its values are strings, or lists from TOML."""
        parser = configparser.RawConfigParser()
        parser.add_section(_SECTION)
        for key, value in self.values.items():
            parser.set(_SECTION, key, str(value) if isinstance(value, int) else value)
        return parser


def load(flags: argparse.Namespace, warnings: list[str]) -> Config:
    """Obeys --isolated, --config, --toml-config and --append-config."""
    named = flags.toml_config or (None if flags.isolated else flags.config)
    if named:
        values = _named(Path(named), warnings, is_toml=bool(flags.toml_config))
        config = Config(values, Path(named).parent)
    else:
        config = Config({}, Path.cwd()) if flags.isolated else _nearest(warnings)
    for extra in () if flags.isolated else flags.append_config:
        config.values.update(_named(Path(extra), warnings))
    return config


def _named(path: Path, warnings: list[str], *, is_toml: bool = False) -> dict[str, Any]:
    if not path.exists() or path.is_dir():
        raise ConfigError(f"the config file {path} does not exist")
    if is_toml or path.suffix.lower() == ".toml":
        values, heading = pyproject.flake8_table(path, warnings), "[tool.flake8]"
    else:
        values, heading = _ini_section(path, warnings), "[flake8]"
    if values is None:
        warnings.append(f"{path} sets nothing, because it has no {heading} section")
    return values or {}


def _nearest(warnings: list[str]) -> Config:
    has_unread = False
    for folder in pyproject.folders_upward():
        table = pyproject.flake8_table(folder / pyproject.NAME, warnings)
        found = [] if table is None else [(pyproject.NAME, table)]
        for name in _INI_FILES:
            try:
                values = _ini_section(folder / name, warnings)
            except _UnreadableConfigError as error:
                # flake8 passes over such a file too, and says so only in its log.
                warnings.append(f"{error}. It is ignored")
                values, has_unread = None, True
            if values is not None:
                found.append((name, values))
        if found:
            (winner, values), *others = found
            warnings += [
                f"[flake8] in {folder / name} is not read, because {winner} beside it is. "
                "Move its JAX settings there"
                for name, lost in others
                if "jax" in str(lost).lower()
            ]
            return Config(values, folder, has_unread)
    return Config({}, Path.cwd(), has_unread)


def _ini_section(path: Path, warnings: list[str]) -> dict[str, Any] | None:
    """None if the file is missing or has no `[flake8]`."""
    if not os.path.lexists(path) or path.is_dir():
        return None
    parser = configparser.RawConfigParser()
    try:
        text = path.read_text("utf-8")
        parser.read_string(text.removeprefix("\ufeff"), str(path))
    except OSError as error:
        raise _UnreadableConfigError(path, str(error.strerror)) from None
    except UnicodeDecodeError:
        raise _UnreadableConfigError(path, "it is not saved as UTF-8") from None
    except configparser.ParsingError as error:
        raise _UnreadableConfigError(path, error.message) from None
    if text.startswith("\ufeff") and _SECTION in parser:
        warnings.append(f"flake8 itself reads {path} only if it is saved without a byte-order mark")
    warnings += [
        f"[{name}] in {path} is not read. Put its settings under [flake8]"
        for name in parser.sections()
        if name != _SECTION and name.strip().lower() in (_SECTION, *_WRONG_SECTIONS)
    ]
    if _SECTION in parser:
        return dict(parser[_SECTION])
    return {} if "flake8:local-plugins" in parser else None
