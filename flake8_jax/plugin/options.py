"""The options that flake8-jax adds to flake8's, and the settings that they give."""

import argparse
import configparser
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from flake8.style_guide import Decision, DecisionEngine

from flake8_jax.catalog import ROWS
from flake8_jax.settings import Settings

# Below two passes there is nothing to roll.
_LEAST_UNROLL_LIMIT = 2
_VERSION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9}){1,3})(?:\.?(?:dev|rc|post)[0-9]*)?")
_NAME_PATTERN = re.compile(r"[\w*?\[\]!]+(?:\.[\w*?\[\]!]+)*")


class Option(NamedTuple):
    flag: str
    value: str | None  # its name in the help; None for a switch
    help: str
    default: str = ""
    is_list: bool = False


OPTIONS = (
    Option("--jax-strict", None, "also report what is true, but often harmless or meant"),
    Option(
        "--jax-traced",
        "PATTERNS",
        "functions that only your users jit, such as *.step, comma-separated",
        is_list=True,
    ),
    Option("--jax-version", "VERSION", "the JAX release that you run on (default: from your pins)"),
    Option(
        "--jax-unroll-limit",
        "N",
        f"report a loop in compiled code from this many passes (default: {Settings.unroll_limit})",
        default=str(Settings.unroll_limit),
    ),
    Option(
        "--jax-jit-wrappers",
        "NAMES",
        "dotted names of your own functions that act like jax.jit, comma-separated",
        is_list=True,
    ),
    Option("--unused-noqa", None, "report a `# noqa` for a JAX code that silences nothing"),
    Option("--no-cache", None, "neither read nor write flake8-jax's cache on disk"),
)


class _ConfigKeys(dict[str, Any]):
    """flake8's table of config keys. It notes each key of a file, for flake8 drops unknown ones."""

    def __init__(self, known: dict[str, Any]) -> None:
        super().__init__(known)
        self.read: list[str] = []

    def get(self, key: str, default: Any = None, /) -> Any:
        self.read.append(key)
        return super().get(key, default)


def add_to(manager: Any) -> None:
    manager.config_options_dict = _ConfigKeys(manager.config_options_dict)
    for option in OPTIONS:
        # Not `store_true`, for which flake8 meets a bad value in a file with a traceback.
        kind = {"metavar": option.value} if option.value else {"action": "store_const", "const": 1}
        manager.add_option(
            option.flag,
            **kind,
            default=option.default,
            comma_separated_list=option.is_list,
            parse_from_config=True,
            help=f"{option.help[0].upper()}{option.help[1:]}.",
        )


def keys_read(manager: Any) -> list[str]:
    """The keys of the config file that flake8 read, known or not."""
    keys: _ConfigKeys = manager.config_options_dict
    return keys.read


def selected_codes(options: argparse.Namespace) -> Iterator[str]:
    """Our codes that `select` and `ignore` let through."""
    decider = DecisionEngine(options)
    return (code for code in ROWS if decider.decision_for(code) is Decision.Selected)


def path_of(filename: str) -> Path | None:
    """Where to look for a file's imports: nowhere, for stdin without a display name."""
    return None if filename in ("stdin", "-") else Path(filename)


def settings_from(options: argparse.Namespace) -> Settings:
    """Raises ValueError, with what to write, for a value that makes no sense."""
    return Settings(
        strict=_switch(options, "jax-strict"),
        unroll_limit=_unroll_limit(str(options.jax_unroll_limit)),
        jit_wrappers=tuple(map(_wrapper, options.jax_jit_wrappers)),
        traced=tuple(map(_traced, options.jax_traced)),
        jax_version=_version(str(options.jax_version)) if options.jax_version else None,
        disable_noqa=options.disable_noqa,
        exclude=(*options.exclude, *options.extend_exclude),
        codes=frozenset(selected_codes(options)),
        use_cache=not _switch(options, "no-cache"),
    )


def reports_unused_noqa(options: argparse.Namespace) -> bool:
    return _switch(options, "unused-noqa") and not options.disable_noqa


def _switch(options: argparse.Namespace, key: str) -> bool:
    value = str(getattr(options, key.replace("-", "_")) or False)
    if value.lower() not in configparser.RawConfigParser.BOOLEAN_STATES:
        raise ValueError(f"{key} must be true or false, not {value!r}")
    return configparser.RawConfigParser.BOOLEAN_STATES[value.lower()]


def _unroll_limit(limit: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", limit) or int(limit) < _LEAST_UNROLL_LIMIT:
        raise ValueError(
            f"jax-unroll-limit must be a whole number, {_LEAST_UNROLL_LIMIT} or more, not {limit!r}"
        )
    return int(limit)


def _wrapper(name: object) -> str:
    if not all(part.isidentifier() for part in str(name).split(".")):
        raise ValueError(
            f"jax-jit-wrappers takes dotted names such as mylib.utils.fast_jit, not {name!r}"
        )
    return str(name)


def _traced(pattern: object) -> str:
    if not isinstance(pattern, str) or not _NAME_PATTERN.fullmatch(pattern):
        raise ValueError(
            f"jax-traced takes patterns for dotted names, such as *.step, not {pattern!r}"
        )
    return pattern


def _version(text: str) -> tuple[int, ...]:
    match = _VERSION.fullmatch(text)
    if not match:
        raise ValueError(f"jax-version takes one release, such as 0.4.30, not {text!r}")
    if text == "0.1":
        raise ValueError("jax-version is '0.1', which is how TOML reads 0.10. Write \"0.10.0\"")
    return tuple(map(int, match[1].split(".")))
