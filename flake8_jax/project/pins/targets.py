"""Chooses the release that findings are about: the newest that the pins and Python allow."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import product
from typing import NamedTuple

from flake8_jax.library import nnx_changes
from flake8_jax.library.removals import Version, spelled, table, version_of
from flake8_jax.project.pins import formats
from flake8_jax.project.pins.requirements import PYTHON, Pin
from flake8_jax.project.pins.sources import Rank, Source, sources_in
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source.outline import Outline

_PYTHONS: list[Version] = [(3, minor) for minor in range(7, 20)]
# Markers are judged for each of these, so that the result is the same on every machine.
_PLATFORMS = [
    dict(zip(("sys_platform", "platform_system", "platform_machine", "os_name"), each, strict=True))
    for each in [
        ("linux", "Linux", "x86_64", "posix"),
        ("darwin", "Darwin", "arm64", "posix"),
        ("win32", "Windows", "AMD64", "nt"),
    ]
]
_RELEASE = re.compile(r"\d{1,9}(?:\.\d{1,9})*")

# The oldest Python that each release installs on.
_Releases = Mapping[Version, Version]


class TargetRelease(NamedTuple):
    """The release that findings are about, and the oldest one that a fix must work on."""

    release: Version
    why: str
    floor: Version = ()  # empty if nothing bounds it


class _Span(NamedTuple):
    oldest: Version
    newest: Version
    source: Source


def jax_target(module: Outline, settings: Settings, project: Project) -> TargetRelease:
    releases = table().oldest_pythons
    if chosen := settings.jax_version:
        series = [each for each in releases if each[:2] == chosen]  # two numbers name a series
        return TargetRelease(
            max(series, default=chosen), "set by jax-version", min(series or [chosen])
        )
    return _target("jax", releases, module, project)


def flax_target(module: Outline, settings: Settings, project: Project) -> TargetRelease:
    """Among the releases that can be installed beside the project's JAX."""
    jax = jax_target(module, settings, project).release
    releases = {each.release: each.python for each in nnx_changes.RELEASES if each.jax <= jax}
    return _target("flax", releases, module, project)


def _target(subject: str, releases: _Releases, module: Outline, project: Project) -> TargetRelease:
    own = Source("this file", Rank.LOCK, formats.pins_in_code(module.text))
    folders = project.folders_around(str(module.path.parent)) if module.path else []

    def choose() -> TargetRelease:
        levels = [[own], *(sources_in(folder, project) for folder in folders)]
        return _choose(subject, releases, levels)

    return project.remembered((subject, *releases, *folders, repr(own.pins)), choose)


def _choose(subject: str, releases: _Releases, levels: list[list[Source]]) -> TargetRelease:
    """`levels` has the checked file, and then the sources of each folder on the way up."""
    pythons, python_source = _pythons(levels)
    spans_of = partial(_spans, subject, releases, pythons)
    spans = [span for span in spans_of(levels[0]) if _bounds(span.source, subject)]
    for level in () if spans else levels[1:]:
        # A folder that pins nothing leaves it to those around it, and a lock to none of them.
        is_pinned = any(_bounds(span.source, subject) for span in spans)
        spans += spans_of([each for each in level if each.rank is Rank.LOCK or not is_pinned])
        if any(span.source.rank is Rank.LOCK for span in spans):
            break
    rank = min((span.source.rank for span in spans), default=Rank.MAIN)
    # Extras are alternatives, whereas all the main requirements must hold.
    pick = max if rank is Rank.OTHER else min
    deciding = [span for span in spans if span.source.rank is rank]
    chosen = pick(deciding, key=lambda span: span.newest, default=None)
    floors = [span.oldest for span in spans if span.source.rank <= max(rank, Rank.MAIN)]
    floor = min(filter(None, floors), default=()) if all(floors) or rank is Rank.MAIN else ()
    installable = _installable(releases, max(pythons))
    if chosen and rank is Rank.LOCK and chosen.source is not levels[0][0]:
        return TargetRelease(chosen.newest, f"locked in {chosen.source.name}", floor)
    if chosen and chosen.oldest == chosen.newest:
        return TargetRelease(chosen.newest, f"pinned in {chosen.source.name}", floor)
    if chosen and chosen.newest != max(installable):
        return TargetRelease(
            chosen.newest, f"the newest that is allowed by {chosen.source.name}", floor
        )
    if max(installable) < max(releases):
        why = f"the newest for Python {spelled(max(pythons))}, which is set in {python_source}"
    elif unread := next((each for level in levels for each in level if each.fault), None):
        why = f"the newest release, since {unread.name} {unread.fault}"
    elif chosen and _bounds(chosen.source, subject):
        why = f"the newest that is allowed by {chosen.source.name}"
    else:
        setting = " or jax-version" if subject == "jax" else ""
        why = f"the newest release, since no pin{setting} names another"
    return TargetRelease(max(installable), why, floor)


def _bounds(source: Source, subject: str) -> bool:
    return any(all(pin.options) for pin in source.pins if pin.subject == subject)


def _pythons(levels: list[list[Source]]) -> tuple[list[Version], str]:
    """The versions that the nearest pins of Python allow, and the file that holds them lowest."""
    for level in levels:
        allowed = [
            (max(pythons), pythons, source.name)
            for source in level
            for pin in source.pins
            if pin.subject == PYTHON and source.rank is not Rank.OTHER and all(pin.options)
            if (pythons := [each for each in _PYTHONS if _allows_series(pin, each)])
        ]
        if allowed:
            return min(allowed)[1:]
    return _PYTHONS, ""


def _allows_series(pin: Pin, python: Version) -> bool:
    named = [each for each in _named(pin) if each[:2] == python]
    return any(pin.allows(each) for each in [python, (*python, 99), *named])


def _spans(
    subject: str, releases: _Releases, pythons: list[Version], sources: list[Source]
) -> list[_Span]:
    """The releases that each source allows, on any platform and any of the Pythons."""
    spans = []
    for source in sources:
        pins = [pin for pin in source.pins if pin.subject == subject]
        has_markers = any(pin.marker for pin in pins)
        environments = product(pythons, _PLATFORMS) if has_markers else [(max(pythons), {})]
        allowed, installable, has_floor = set[Version](), set[Version](), True
        for python, platform in environments:
            if held := [pin for pin in pins if _applies(pin, python, platform)]:
                # jaxlib's number may lag behind that of the jax beside it.
                own = [pin for pin in held if pin.package == subject]
                common = _allowed_by(held, releases) or (_allowed_by(own, releases) if own else [])
                allowed.update(common)
                installable.update(each for each in common if releases.get(each, ()) <= python)
                has_floor &= not all(pin.allows((0,)) for pin in held)
        if found := installable or allowed:
            spans.append(_Span(min(found) if has_floor else (), max(found), source))
    return spans


def _allowed_by(pins: list[Pin], releases: _Releases) -> list[Version]:
    candidates = {*releases, *(each for pin in pins for each in _named(pin))}
    return [each for each in candidates if all(pin.allows(each) for pin in pins)]


def _installable(releases: _Releases, python: Version) -> list[Version]:
    return [each for each, oldest in releases.items() if oldest <= python] or [min(releases)]


def _named(pin: Pin) -> Iterator[Version]:
    """A pin may name a release that the tables lack."""
    for clause in (clause for option in pin.options for clause in option):
        if clause.operator not in ("<", "!=") and (number := _RELEASE.match(clause.version)):
            version = version_of(number[0])
            major, minor, patch, *rest = version + (0,) * (3 - len(version))
            yield major, minor, patch + (clause.operator == ">"), *rest


def _applies(pin: Pin, python: Version, platform: dict[str, str]) -> bool:
    versions = {"python_version": spelled(python), "python_full_version": f"{spelled(python)}.0"}
    with suppress(ValueError, KeyError):  # a comparison that means nothing
        return pin.marker is None or pin.marker.evaluate(platform | versions)
    return True
