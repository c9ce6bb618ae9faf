"""flake8's entry point. Every flake8 run imports it, so it must stay light."""

import argparse
import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flake8_jax.settings import Settings

# Below two passes there is nothing to roll.
_LEAST_UNROLL_LIMIT = 2


class Plugin:
    settings = Settings()

    def __init__(self, tree: ast.Module, lines: list[str], filename: str) -> None:
        self._tree = tree
        self._lines = lines
        self._filename = filename

    def run(self) -> Iterator[tuple[int, int, str, type]]:
        # Imported here, so that `flake8 --version` and the parent of `flake8 -j` do not pay.
        from flake8_jax import engine
        from flake8_jax.source.splice import with_lf

        # flake8 leaves CR in text from stdin when it has to guess the encoding.
        text = with_lf("".join(self._lines))
        for finding in engine.check(text, path_of(self._filename), self.settings, tree=self._tree):
            line, column = finding.range.start
            yield line, column, f"{finding.code} {finding.message}", Plugin

    @staticmethod
    def add_options(manager: Any) -> None:
        manager.add_option(
            "--jax-strict",
            action="store_true",
            parse_from_config=True,
            help="Also report what is true, but often harmless or meant.",
        )
        manager.add_option(
            "--jax-traced",
            metavar="PATTERNS",
            default="",
            parse_from_config=True,
            comma_separated_list=True,
            help="Functions that only your users jit, such as *.step, comma-separated.",
        )
        manager.add_option(
            "--jax-version",
            metavar="VERSION",
            parse_from_config=True,
            help="The JAX release that the project runs on. (Default: from its pins)",
        )
        manager.add_option(
            "--jax-unroll-limit",
            metavar="N",
            default=str(Settings.unroll_limit),
            parse_from_config=True,
            help="Report a Python loop in compiled code from this many passes. "
            "(Default: %(default)s)",
        )
        manager.add_option(
            "--jax-jit-wrappers",
            metavar="NAMES",
            default="",
            parse_from_config=True,
            comma_separated_list=True,
            help="Dotted names of your own functions that act like jax.jit, comma-separated.",
        )

    @classmethod
    def parse_options(cls, manager: Any, options: argparse.Namespace, _paths: list[str]) -> None:
        # Checked here rather than by `type=`, which a list read from a config file bypasses.
        try:
            cls.settings = settings_from(options)
        except ValueError as error:
            manager.parser.exit(2, f"flake8-jax: error: {error}\n")


def path_of(filename: str) -> Path | None:
    """Where to look for a file's imports: nowhere, for stdin without a display name."""
    return None if filename in ("stdin", "-") else Path(filename)


def settings_from(options: argparse.Namespace) -> Settings:
    limit = str(options.jax_unroll_limit)
    if not re.fullmatch(r"[0-9]{1,18}", limit) or int(limit) < _LEAST_UNROLL_LIMIT:
        raise ValueError(
            f"jax-unroll-limit must be a whole number, {_LEAST_UNROLL_LIMIT} or more, not {limit!r}"
        )
    wrappers = tuple(map(str, options.jax_jit_wrappers))
    for name in wrappers:
        if not all(part.isidentifier() for part in name.split(".")):
            raise ValueError(
                f"jax-jit-wrappers takes dotted names such as mylib.utils.fast_jit, not {name!r}"
            )
    version = options.jax_version
    return Settings(
        strict=bool(options.jax_strict),
        unroll_limit=int(limit),
        jit_wrappers=wrappers,
        traced=tuple(map(str, options.jax_traced)),
        jax_version=tuple(map(int, str(version).split("."))) if version else None,
        disable_noqa=options.disable_noqa,
    )
