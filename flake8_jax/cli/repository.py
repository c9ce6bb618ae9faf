"""The paths that GitHub and GitLab know files by."""

import os
from pathlib import Path

from flake8_jax.project.git import root_of


def path_from_root(path: str) -> Path:
    """The name that a forge knows a file by. It is absolute for a file outside the project."""
    here, real = Path.cwd(), Path(os.path.realpath(path))
    # The second is for a link that leads out of the repository.
    for name in (real, Path(os.path.abspath(path))):
        for root in (root_of(here), root_of(name.parent), here):
            if root and name.is_relative_to(root):
                return name.relative_to(root)
    return real
