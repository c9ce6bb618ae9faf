"""Settings that flake8 would drop without a word, each with what to write instead."""

import argparse
import re
from collections.abc import Iterable, Iterator
from typing import Any

from flake8_jax.catalog import NAMES, ROWS
from flake8_jax.plugin.options import (
    OPTIONS,
    keys_read,
    reports_unused_noqa,
    selected_codes,
    settings_from,
)

_CODES_BY_NAME = {name: code for code, name in NAMES.items()}
_CODE_LISTS = ("select", "extend-select", "ignore", "extend-ignore")
_FLAGS_ONLY = ("unsafe-fixes", "add-noqa", "output-format")
_LIKE_A_CODE = re.compile(r"JAX[\w-]*|(?i:jax)[0-9]*")
# A word that is not followed by a colon, so is no file's name.
_CODE_IN_MAPPING = re.compile(r"(?<![^\s,:])[\w-]+(?![^\s,]|\s*:)")


def mistakes(manager: Any, options: argparse.Namespace) -> list[str]:
    """Warnings. Raises ValueError where flake8 could not go on."""
    found = [*_unknown_keys(manager), *_switched_off(options)]
    for key in _CODE_LISTS:
        found += bad_codes(key, getattr(options, key.replace("-", "_")) or ())
    mapping = _mapping_text(options.per_file_ignores)
    return [*found, *bad_codes("per-file-ignores", _CODE_IN_MAPPING.findall(mapping))]


def bad_codes(key: str, words: Iterable[str]) -> Iterator[str]:
    for word in dict.fromkeys(words):
        if code := _CODES_BY_NAME.get(word.lower().replace("_", "-")):
            yield f"{key} takes codes, not names: write {code} for {word}"
        elif not _LIKE_A_CODE.fullmatch(word):
            continue
        elif not any(code.startswith(word.upper()) for code in ROWS):
            yield f"{key} names {word}, but no rule has that code. `flake8-jax rule` lists them"
        elif not word.isupper():
            yield f"{key} takes codes in capitals: write {word.upper()} for {word}"


def _unknown_keys(manager: Any) -> Iterator[str]:
    for key in keys_read(manager):
        if key in manager.config_options_dict:
            continue
        if (flag := key.replace("_", "-")) in _FLAGS_ONLY:
            yield f"there is no setting {key!r}. Pass --{flag} to `flake8-jax check`"
        elif key.startswith(("jax", "unused-noq", "unused_noq")):
            import difflib

            ours = [option.flag.removeprefix("--") for option in OPTIONS]
            close = difflib.get_close_matches(key, ours, n=1, cutoff=0.7)
            advice = f"Did you mean {close[0]}?" if close else f"There are {', '.join(ours)}"
            yield f"there is no setting {key!r}. {advice}"


def _switched_off(options: argparse.Namespace) -> Iterator[str]:
    """A rule that is asked for, but needs a second setting."""
    named = [*(options.select or ()), *(options.extend_select or ())]
    if not settings_from(options).strict:
        for code in named:
            if code in ROWS and ROWS[code].is_strict:
                yield f"{code} is reported only with --jax-strict (or jax-strict = true)"
    if reports_unused_noqa(options):
        if (selected := list(selected_codes(options))) and "JAX003" not in selected:
            yield "--unused-noqa reports JAX003, which is not selected: add --extend-select=JAX003"
    elif "JAX003" in named:
        yield "JAX003 is reported only with --unused-noqa (or unused-noqa = true)"


def _mapping_text(mapping: str | list[str] | dict[str, Any]) -> str:
    if isinstance(mapping, dict):
        entries = (
            f'"{files}: {", ".join(map(str, codes)) if isinstance(codes, list) else codes}"'
            for files, codes in mapping.items()
        )
        raise ValueError(
            "per-file-ignores is a list in flake8, not a table. "
            f"Write per-file-ignores = [{', '.join(entries)}] under [tool.flake8]"
        )
    return mapping if isinstance(mapping, str) else "\n".join(mapping)
