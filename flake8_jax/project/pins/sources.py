"""The files around a folder that pin something, and how much each one counts."""

import enum
import os
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from flake8_jax.project.pins import formats
from flake8_jax.project.pins.requirements import Pin
from flake8_jax.project.project import Project


class Rank(enum.IntEnum):
    """The lowest rank that names a package decides its release."""

    LOCK = enum.auto()
    MAIN = enum.auto()  # what installing the project installs
    OTHER = enum.auto()  # an extra, a group, or a file for some other purpose


_FILES = {
    Rank.LOCK: (
        *("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pixi.lock", "requirements.lock"),
        *("pylock*.toml", "conda-lock.y*ml", "environment?lock.y*ml"),
    ),
    Rank.MAIN: (
        *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "pixi.toml", "Dockerfile"),
        *("requirements.txt", "requirements.in", "constraints.txt", "environment.y*ml"),
        *("requirements/base.*", "requirements/requirements.*", ".python-version"),
    ),
    Rank.OTHER: (
        *("*requirements*.txt", "*requirements*.in", "requirements*.lock", "constraints*.txt"),
        *("*env*.y*ml", "*conda*.y*ml", "requirements/*.txt", "requirements/*.in"),
        *(
            f"{folder}/{name}"
            for folder in ("docker", "envs", "environments", "scripts")
            for name in ("*requirements*.txt", "Dockerfile", "*env*.y*ml", "*conda*.y*ml")
        ),
    ),
}


class Source(NamedTuple):
    name: str
    rank: Rank
    pins: list[Pin]
    fault: str = ""  # why it was not read, as a clause


def sources_in(folder: str, project: Project) -> list[Source]:
    return project.remembered(("pins", folder), partial(_sources_in, folder, project))


def _sources_in(folder: str, project: Project) -> list[Source]:
    ranks: dict[str, Rank] = {}
    for rank, patterns in _FILES.items():
        for name in _matches(folder, patterns, project):
            ranks.setdefault(name, rank)
    wheels = project.files_in(folder, ["*.dist-info"])
    if len(wheels) == 1:  # this is an unpacked wheel, and no environment
        ranks[f"{wheels[0]}/METADATA"] = Rank.MAIN
    found = []
    for name, rank in ranks.items():
        try:
            pins = list(_read(os.path.join(folder, name), project))
        except UnicodeError:
            found.append(Source(name, rank, [], "is not saved as UTF-8"))
        except (ValueError, RecursionError):
            found.append(Source(name, rank, [], "does not parse"))
        else:
            found.append(Source(name, rank, [pin for pin in pins if not pin.is_optional]))
            found += [Source(name, Rank.OTHER, [pin]) for pin in pins if pin.is_optional]
    return found


def _matches(folder: str, patterns: tuple[str, ...], project: Project) -> Iterator[str]:
    by_folder: dict[str, list[str]] = {}
    for inner, _, name in (pattern.rpartition("/") for pattern in patterns):
        by_folder.setdefault(inner, []).append(name)
    yield from project.files_in(folder, by_folder.pop(""))
    for inner in project.files_in(folder, list(by_folder)):
        for name in project.files_in(os.path.join(folder, inner), by_folder[inner]):
            yield f"{inner}/{name}"


def _read(path: str, project: Project) -> Iterator[Pin]:
    """With the requirements files that it includes, each of them once."""
    paths = [path]
    for each in paths:
        text = project.text_of(each) or ""
        if "\0" in text:  # UTF-16, as PowerShell saves the output of `pip freeze`
            raise UnicodeError
        yield from formats.pins_in(os.path.basename(each) if each == path else ".txt", text)
        for name in formats.included_by(text) if each.endswith((".txt", ".in")) else ():
            other = os.path.normpath(os.path.join(os.path.dirname(each), name))
            if other not in paths:
                paths.append(other)
