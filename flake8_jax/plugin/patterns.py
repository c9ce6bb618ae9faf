"""Warnings for the `jax-traced` patterns that name no function, and so check nothing."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source import parsing
from flake8_jax.source.functions import functions_in, may_define

_SUBCLASS = re.compile(r"\bclass\s+(\w+)\s*[(\[]")


def unmatched_patterns(settings: Settings, project: Project, paths: Sequence[str]) -> list[str]:
    """The whole project around `paths` is searched, since a hook names only a few files."""
    files = _project_files(settings, project, paths) if settings.traced else []
    return [
        f"jax-traced has {pattern}, which matches no function of the project"
        for pattern in (settings.traced if files else ())
        if not any(fnmatchcase(name, f"*.{pattern}") for name in _names(pattern, files, project))
    ]


def _project_files(settings: Settings, project: Project, paths: Sequence[str]) -> list[str]:
    """Empty if the project is too large to say."""
    named = list(map(os.path.abspath, paths))
    files = dict.fromkeys(path for path in named if not os.path.isdir(path))
    for folder in dict.fromkeys(os.path.dirname(each) if each in files else each for each in named):
        found, unsearched = project.index.files_around(
            folder, settings.exclude, project.cache_for(settings)
        )
        if unsearched:
            return []
        files |= dict.fromkeys(found)
    return list(files)


def _names(pattern: str, files: list[str], project: Project) -> Iterator[str]:
    """The dotted name of each function that could match, as the evaluator spells it."""
    methods, subclasses = set(), set()
    for path in files:
        code = project.code_of(path)
        subclasses.update(_SUBCLASS.findall(code))
        if not may_define(code, pattern):
            continue
        module = ".".join(part for part in Path(path).with_suffix("").parts if part != "__init__")
        with suppress(*parsing.REFUSALS):
            for function in functions_in(code):
                yield f".{module}.{function.name}"
                owner, _, name = function.name.rpartition(".")
                methods |= {name} if owner else set()
    # A class may inherit a method from any other, for all that its text shows.
    yield from (f".{cls}.{method}" for cls in subclasses for method in methods)
