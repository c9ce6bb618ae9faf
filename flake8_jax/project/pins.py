"""Which release of JAX a file runs on, by its project's pins and lock files."""

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from flake8_jax.library.removals import Version, table, version_of
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source.outline import Outline

_LOCKS = ("*.lock", "pylock*.toml", "conda-lock.y*ml")
_CONDA = ("*env*.y*ml", "*conda*.y*ml")
_LISTS = ("*requirements*.txt", "*requirements*.in", "constraints*.txt", "Dockerfile")
_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "pixi.toml")
_SET_UP_FOLDERS = {
    "requirements": ("*.txt", "*.in"),
    **dict.fromkeys(("docker", "envs", "environments", "scripts"), (*_LISTS, *_CONDA)),
}

_NUMBER = r"\d{1,9}(?:\.\d{1,9})*"
_CLAUSE = re.compile(rf"(===?|[<>!~]=|[<>=^~]|) *v?({_NUMBER})(\.?\*)?[\w.+]*")
_NAME = r"(?<![\w./-])jax(?:lib)?(?:\[[\w, -]*\])?"
_BOUND = rf"[<>=!~]=?=? *{_NUMBER}[\w.*+]*"
# The bounds, then the rest of the line: `jax[cpu]>=0.4,<0.5; ...`, and conda's `jax=0.4`.
_REQUIREMENT = re.compile(rf"{_NAME} *\(?({_BOUND}(?: *, *{_BOUND})*)(?=(.{{0,3}}))", re.IGNORECASE)
# Poetry's and Pipenv's `jax = "^0.4"` and `jax = { version = "^0.4" }`.
_ENTRY = re.compile(rf"""^ *"?{_NAME}"? *= *(?:\{{[^}}]*?version *= *)?["']([^"']+)()""", re.M)
_LOCKED = re.compile(
    rf"""(?:name(?: =|:) "?jax"?\s+version(?: =|:) ["']?|"jax": \{{[^}}]*?"==|/jax-)({_NUMBER})"""
)
_COMMENT = re.compile(r"(?:^|\s)#.*")
# A script's own metadata, and a notebook's cell that installs JAX.
_IN_FILE = re.compile(r"^# /// script\n(?:#.*\n)+|^[#%! ]*pip3? install\b.*", re.M)


class Target(NamedTuple):
    """The release that findings are about, and the oldest one that a fix must work on."""

    release: Version
    why: str
    floor: Version = ()


class _Pin(NamedTuple):
    oldest: Version  # empty if there is no lower bound
    newest: Version
    source: str
    is_lock: bool = False
    is_unread: bool = False


def target_of(module: Outline, settings: Settings, project: Project) -> Target:
    if chosen := settings.jax_version:
        # Two numbers name a series.
        series = [each for each in map(version_of, table().releases) if each[:2] == chosen]
        return Target(max(series, default=chosen), "set by jax-version", min([chosen, *series]))
    pins = _declared("\n".join(_IN_FILE.findall(module.text)).replace("#", ""), "this file")
    if not pins and module.path:
        folder = str(module.path.parent)
        pins = project.remembered(("pins", folder), partial(_pins_for, folder, project))
    newest = version_of(table().releases[-1])
    if not pins:
        return Target(newest, "the newest release, since no pin or jax-version names another")
    tightest = min(pins, key=lambda pin: (pin.newest, not pin.is_lock))
    if tightest.is_unread:
        return Target(newest, f"the newest release, since {tightest.source} is not saved as UTF-8")
    why = "locked in" if tightest.is_lock else "the newest that is allowed by"
    why = "pinned in" if tightest.oldest == tightest.newest and not tightest.is_lock else why
    return Target(tightest.newest, f"{why} {tightest.source}", min(pin.oldest for pin in pins))


def _pins_for(start: str, project: Project) -> list[_Pin]:
    """Those of the nearest folder that has any, and the lock file of a workspace around it."""
    pins: list[_Pin] = []
    for folder in project.folders_around(start):
        locks = project.files_in(folder, _LOCKS)
        names = [] if pins else project.files_in(folder, (*_MANIFESTS, *_LISTS, *_CONDA))
        if not pins:
            for inner, patterns in _SET_UP_FOLDERS.items():
                found = project.files_in(os.path.join(folder, inner), patterns)
                names += [f"{inner}/{name}" for name in found]
            wheels = project.files_in(folder, ["*.dist-info"])  # one, if this is an unpacked wheel
            names += [f"{wheels[0]}/METADATA"] if len(wheels) == 1 else []
        for name in dict.fromkeys([*names, *locks]):
            text = project.text_of(os.path.join(folder, name)) or ""
            if "\0" in text:  # UTF-16, as PowerShell saves the output of `pip freeze`
                pins.append(_Pin((), version_of(table().releases[-1]), name, is_unread=True))
            pins += _locked(text, name) if name in locks else _declared(text, name)
        if any(pin.is_lock for pin in pins):
            break
    return pins


def _locked(text: str, source: str) -> list[_Pin]:
    """A lock may hold one release for each version of Python."""
    found = [version_of(each) for each in _LOCKED.findall(text)]
    return [_Pin(min(found), max(found), source, is_lock=True)] if found else []


def _declared(text: str, source: str) -> list[_Pin]:
    """All must hold, apart from those with an environment marker, of which one does."""
    text = _COMMENT.sub("", text.partition("\n\n")[0] if source.endswith("METADATA") else text)
    pins: list[_Pin] = []
    marked: list[_Pin] = []
    for bounds, after in (*_REQUIREMENT.findall(text), *_ENTRY.findall(text)):
        options = [pin for each in bounds.split("|") if (pin := _pin(each, source))]
        (marked if ";" in after else pins).extend(_any_of(options))
    return pins + _any_of(marked)


def _any_of(pins: list[_Pin]) -> list[_Pin]:
    if not pins:
        return []
    return [pins[0]._replace(oldest=min(pins).oldest, newest=max(pin.newest for pin in pins))]


def _pin(bounds: str, source: str) -> _Pin | None:
    clauses = _CLAUSE.findall(bounds)
    try:
        specifier = SpecifierSet(",".join(part for each in clauses for part in _standard(*each)))
    except InvalidSpecifier:
        return None
    named = [number for sign, number, _ in clauses if sign not in ("<", "!=")]
    allowed = [version_of(each) for each in specifier.filter([*table().releases, *named])]
    if not clauses or not allowed:
        return None
    has_floor = any(sign not in ("<", "<=", "!=") for sign, _, _ in clauses)
    return _Pin(min(allowed) if has_floor else (), max(allowed), source)


def _standard(sign: str, number: str, star: str) -> Iterator[str]:
    """Poetry's and conda's operators, as pip's."""
    if sign in ("^", "~"):  # alike for as long as JAX's first number is 0
        yield f">={number}"
        yield f"=={'.'.join(number.split('.')[:2])}.*"
    elif sign == "=" or (star and sign in ("", "==", "!=")):
        yield f"{'!=' if sign == '!=' else '=='}{number}.*"
    else:
        yield f"{sign or '=='}{number}"
