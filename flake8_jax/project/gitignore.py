"""Reads `.gitignore` files where git cannot be asked, as in an unpacked archive."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from flake8_jax.project.git import root_of

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# pathspec lets a folder's pattern match all inside it. So patterns and paths both get a last part,
# which no file is called: this, and then `d` for a folder or `f` for a file.
_END = "\0"


class Ignored(NamedTuple):
    """The `.gitignore` files that apply in one folder, with their folders, the outermost first."""

    files: tuple[tuple[str, "GitIgnoreSpec"], ...] = ()

    @classmethod
    def above(cls, folder: Path) -> Self | None:
        """Those of its parents, up to the repository's root or else the current folder.

        None if they leave the folder out.
        """
        ignored = cls()
        top = root_of(folder) or Path.cwd()
        for child in (*reversed(folder.parents), folder):
            if top in child.parents:
                ignored = ignored.inside(str(child.parent))
                if ignored.covers(str(child), is_folder=True):
                    return None
        return ignored

    def inside(self, folder: str) -> Self:
        """With this folder's own patterns added. A nested repository starts afresh."""
        is_root = os.path.exists(os.path.join(folder, ".git"))
        lines: list[str] = []
        for name in (".git/info/exclude", ".gitignore") if is_root else (".gitignore",):
            if os.path.isfile(file := os.path.join(folder, name)):
                with suppress(OSError):
                    lines += Path(file).read_text("utf-8-sig", "surrogateescape").split("\n")
        outer = () if is_root else self.files
        own = ((os.path.join(folder, ""), _compile([*map(_ended, lines)])),) if lines else ()
        return type(self)((*outer, *own))

    def covers(self, path: str, *, is_folder: bool) -> bool:
        """`path` is absolute. The innermost file that speaks of it decides."""
        entry = f"{path}/{_END}{'d' if is_folder else 'f'}"
        for folder, spec in reversed(self.files):
            verdict = spec.check_file(entry.removeprefix(folder)).include
            if verdict is not None:
                return verdict
        return False


def _ended(line: str) -> str:
    """The pattern, for an entry alone. To git, `!data/` does not bring back what is inside."""
    line = line if line.endswith("\\ ") else line.rstrip(" ")
    sign, pattern = ("!", line[1:]) if line.startswith("!") else ("", line)
    name = pattern.rstrip("/")
    if not name or line.startswith("#"):
        return ""
    start = "" if "/" in name else "**/"
    inside = "/*" if name.rpartition("/")[2] == "**" else ""
    return f"{sign}{start}{name}{inside}/{_END}{'?' if name == pattern else 'd'}"


def _compile(lines: list[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec  # slow to import, and needed only beside a .gitignore

    try:
        return GitIgnoreSpec.from_lines(lines)
    except (ValueError, re.error):
        # git passes over a pattern that makes no sense, and keeps the others.
        if len(lines) == 1:
            return GitIgnoreSpec([])
        return GitIgnoreSpec([each for line in lines for each in _compile([line]).patterns])
