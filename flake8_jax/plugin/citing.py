"""How output names a file other than the checked one: by a path that a terminal can open."""

import os
import re
from pathlib import Path

from flake8_jax.finding import Finding


def path_beside(checked: str, path: Path) -> str:
    """A file's path, written the way the checked file's is."""
    if os.path.isabs(checked) or path.drive != Path.cwd().drive:
        return str(path)
    name, here = os.path.relpath(path), os.curdir + os.sep
    return here + name if checked.startswith(here) and name[:2] != os.pardir else name


def message_with_paths(finding: Finding, checked: str) -> str:
    """The message, with each `model.py:12` written as `src/model.py:12`.

    The engine gives only the name, since its findings hold for any current folder.
    """
    places = [(each.path, each.range.start.line) for each in finding.related if each.path]

    def with_path(match: re.Match[str]) -> str:
        named = {path for path, _ in places if path.name == match["name"]}
        if len(named) > 1:
            named = {path for path in named if (path, int(match["line"])) in places}
        if len(named) != 1:
            return match[0]
        return f"{path_beside(checked, named.pop())}:{match['line']}"

    # Quoted code is matched too, so that it is left alone.
    names = "|".join(re.escape(path.name) for path, _ in places)
    citation = rf"`[^`]*`|(?<![^ (])(?P<name>{names}):(?P<line>\d+)"
    return re.sub(citation, with_path, finding.message) if places else finding.message
