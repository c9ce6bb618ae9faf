"""Asks git about a repository, without running any program that the repository's config names."""

import os
import re
from pathlib import Path
from typing import NamedTuple

# Listing files can start two such programs: a file monitor, and the transport with which a
# partial clone fetches what it lacks. The first is switched off, and no transport is allowed.
_LIST = ("-c", "core.fsmonitor=", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}
# A hook inherits these, and they would point git at the hook's repository from any folder.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_UNOPENED = re.compile(r"could not open directory '(.*)/': ")


class Listing(NamedTuple):
    names: list[str]  # relative, with `/`. A repository inside this one is one name
    unopened: list[str]  # the real paths of the folders that git could not read


def root_of(folder: Path) -> Path | None:
    """The nearest folder, from this one upward, that holds a `.git`."""
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def list_files(folder: Path) -> Listing | None:
    """The files under a folder that git tracks, and the new ones that it does not ignore.

    None outside a repository, without git, or if git refuses, as it does another user's clone.
    """
    root = root_of(folder)
    if root is None:
        return None
    import subprocess  # slow to import, and a run on named files needs none

    inherited = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *_LIST],
            env=inherited | _ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    names = {name.rstrip("/") for name in os.fsdecode(done.stdout).split("\0")} - {"", "."}
    unopened = [str(root / name) for name in _UNOPENED.findall(os.fsdecode(done.stderr))]
    return Listing(sorted(names), unopened)
