"""Which package a file belongs to. A package is written for callers that are out of sight."""

from pathlib import Path

from flake8_jax.project.project import Project
from flake8_jax.source.outline import Outline


def package_of(project: Project, module: Outline) -> Path | None:
    """The outermost folder around a file that has an `__init__.py`, within its project."""
    folders = project.folders_around(str(module.path.parent)) if module.path else []
    packages = [each for each in folders if project.files_in(each, ["__init__.py"])]
    return Path(packages[-1]) if packages else None
