"""Whether the rest of a project may use a class. The analysis only sees what a file imports."""

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from flake8_jax.project.locating import PROJECT_MARKERS

_MAX_FILES = 5000


def may_use(path: Path | None, name: str) -> bool:
    """True if another file names the class, or if there are too many files to tell."""
    files = list(itertools.islice(_project_files(path), _MAX_FILES)) if path else []
    return len(files) == _MAX_FILES or any(_names(each, name) for each in files if each != path)


def _names(file: Path, name: str) -> bool:
    try:
        text = file.read_text("utf-8", errors="replace") if file.is_file() else ""
    except OSError:
        return False
    if name not in text or not re.search(rf"\b{name}\b", text):
        return False
    has_its_own = re.search(rf"\bclass {name}\b", text)
    return not has_its_own or bool(re.search(rf"\.{name}\b|\b{name} as ", text))


def _project_files(path: Path) -> Iterator[Path]:
    """Those of the whole project, or else of the file's package and the scripts beside it."""
    for folder in path.parents:
        if any(os.path.exists(folder / marker) for marker in PROJECT_MARKERS):
            yield from _files_under(folder)
            return
    packages = list(itertools.takewhile(lambda f: os.path.exists(f / "__init__.py"), path.parents))
    if packages:
        yield from _files_under(packages[-1])
    yield from (packages[-1] if packages else path).parent.glob("*.py")


def _files_under(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        if "pyvenv.cfg" in files:
            folders.clear()
        folders[:] = [each for each in folders if not each.startswith((".", "node_modules"))]
        yield from (Path(folder, each) for each in files if each.endswith((".py", ".ipynb")))
