"""What `check` and `explain` both do before they start."""

import argparse
from collections.abc import Sequence

from flake8_jax.cli.terminal import complain
from flake8_jax.frontend.selection import ConfigError, Selection
from flake8_jax.plugin.patterns import unmatched_patterns
from flake8_jax.project.project import Project


def read_selection(args: argparse.Namespace) -> Selection | None:
    """None, after saying why, if the options or the configuration are wrong."""
    try:
        selection = Selection(args.flake8)
    except ConfigError as error:
        complain(f"error: {' '.join(str(error).split())}")
        return None
    for warning in selection.warnings:
        complain(f"warning: {warning}")
    return selection


def warn_excluded(path: str) -> None:
    complain(f"warning: {path}: not checked, because the configuration excludes it")


def warn_of_unmatched_patterns(
    selection: Selection, project: Project, files: Sequence[str]
) -> None:
    for warning in unmatched_patterns(selection.settings, project, files):
        complain(f"warning: {warning}")
