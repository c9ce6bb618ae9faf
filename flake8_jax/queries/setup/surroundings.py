"""The project's code that is likely to run before the checked file, and may set JAX up for it."""

import os
import re
from pathlib import Path

from flake8_jax import limits
from flake8_jax.queries.facts import Facts
from flake8_jax.source.outline import Outline

# These run before the files beside and below them.
_RUN_FIRST = ("__init__.py", "conftest.py", "sitecustomize.py")


def modules_around(facts: Facts, pattern: str) -> list[Outline]:
    """Those whose text matches, in any case. That is a cheap first test, which spares parsing."""
    search = re.compile(pattern, re.IGNORECASE).search
    paths = [Path(path) for path, text in facts[_texts].items() if search(text)]
    return list(filter(None, map(facts.project.outline_of, paths)))


def _texts(facts: Facts) -> dict[str, str]:
    """The text of each such file, and of what it and the checked file import, by path."""
    project, path = facts.project, facts.module.path
    if path is None:
        return {}
    found = {str(path): facts.module.text}
    for folder in project.folders_around(str(path.parent)):
        for first in (os.path.join(folder, name) for name in project.files_in(folder, _RUN_FIRST)):
            found.setdefault(first, project.text_of(first) or "")
    latest = dict(found)
    for _ in range(limits.MAX_IMPORTS_TO_SETUP):
        paths = {p for each in latest for p in project.reach.imported_files(latest[each], each)}
        latest = {each: project.text_of(each) or "" for each in sorted(paths - found.keys())}
        found |= latest
    del found[str(path)]
    return found
