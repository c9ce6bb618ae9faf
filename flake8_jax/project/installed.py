"""Tells installed packages from the user's own files."""

import os
from pathlib import Path

# What marks a virtual environment and a conda environment.
_MARKS = ("pyvenv.cfg", "conda-meta")
# What installers fill in one. Anything beside these is a project that shares its folder.
_PARTS = frozenset(
    {"bin", "etc", "include", "lib", "lib64", "libexec", "man", "sbin", "share"}
    | {"DLLs", "Include", "Lib", "Library", "Scripts", "Tools"}
    | {"conda-meta", "condabin", "envs", "pkgs", "shell"}
)
_PACKAGE_FOLDERS = ("site-packages", "dist-packages", "__pypackages__", "node_modules")


def is_environment(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, mark)) for mark in _MARKS)


def is_install_folder(folder: str) -> bool:
    parent, name = os.path.split(folder)
    if os.path.basename(parent) == "src" and os.path.exists(os.path.join(folder, ".git")):
        # pip clones an editable requirement into its environment's `src`.
        return is_environment(os.path.dirname(parent))
    return name in _PACKAGE_FOLDERS or (name in _PARTS and is_environment(parent))


def is_installed(path: str) -> bool:
    """Wherever its links lead."""
    return any(is_install_folder(str(folder)) for folder in Path(os.path.realpath(path)).parents)
