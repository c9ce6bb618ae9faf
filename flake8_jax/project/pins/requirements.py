"""Single requirements, in pip's spelling and in those of Poetry and conda."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import packaging.version
from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from flake8_jax.library.removals import Version, spelled

PYTHON = "python"
# The packages of interest, and what a pin of each one holds down.
_SUBJECTS = {"jax": "jax", "jaxlib": "jax", "flax": "flax", PYTHON: PYTHON}
_CLAUSE = re.compile(r"(===?|[<>!~]=|[<>=^~]|) *v?(\d{1,9}(?:\.\d{1,9})*)(\.?\*)?[\w.+]*")
# `conda-forge::jax=0.4.14=build`
_CONDA = re.compile(r"(?:\S+::)?([\w.-]+) *((?:[<>=!~]*[\d.*]+[,|]?)*)")
_OPTION = re.compile(r"\s--?[a-z].*")  # such as `--hash=...`


class Pin(NamedTuple):
    package: str
    options: tuple[SpecifierSet, ...]  # one of them must hold
    marker: Marker | None = None
    is_optional: bool = False  # it is in an extra or a group

    @property
    def subject(self) -> str:
        return _SUBJECTS[self.package]

    def allows(self, release: Version) -> bool:
        return any(not option or _parsed(release) in option for option in self.options)


@cache
def _parsed(release: Version) -> packaging.version.Version:
    return packaging.version.Version(spelled(release))


def from_pip(texts: Iterable[Any], *, is_optional: bool = False) -> Iterator[Pin]:
    """Those of the texts that are requirements of JAX or Flax."""
    for text in texts:
        if not isinstance(text, str) or not text.lstrip().lower().startswith(("jax", "flax")):
            continue
        try:
            requirement = Requirement(_OPTION.sub("", text).strip())
        except InvalidRequirement:
            continue
        if (package := requirement.name.lower()) in _SUBJECTS:
            marker, is_extra = requirement.marker, "extra" in str(requirement.marker)
            # A build's label, as in `0.4.7+cuda11`, says nothing of the names in a release.
            bounds = ",".join(str(each).partition("+")[0] for each in requirement.specifier)
            options = (SpecifierSet(bounds),)
            yield Pin(package, options, None if is_extra else marker, is_optional or is_extra)


def from_bounds(name: str, bounds: Any, *, is_optional: bool = False) -> Iterator[Pin]:
    """For bounds that stand apart from the name, such as `^0.4 || 0.5.*`. A list has options."""
    if name.lower() not in _SUBJECTS:
        return
    entries = bounds if isinstance(bounds, list) else [bounds]
    texts = [each.get("version", "") if isinstance(each, dict) else each for each in entries]
    try:
        options = tuple(_specifier(part) for text in texts for part in re.split(r"\|+", str(text)))
    except InvalidSpecifier:
        return
    yield Pin(name.lower(), options, is_optional=is_optional)


def from_conda(text: str) -> Iterator[Pin]:
    if match := _CONDA.match(text):
        yield from from_bounds(match[1], match[2])


def from_pip_or_conda(text: str) -> list[Pin]:
    """For a command's argument, or a line that `conda list --export` may have written."""
    return list(from_pip([text])) or [pin for pin in from_conda(text) if all(pin.options)]


def _specifier(bounds: str) -> SpecifierSet:
    clauses = _CLAUSE.findall(bounds)
    return SpecifierSet(",".join(part for each in clauses for part in _standard(*each)))


def _standard(sign: str, number: str, star: str) -> Iterator[str]:
    """Poetry's and conda's operators, as pip's."""
    if sign in ("^", "~"):
        fixed = 1 if sign == "^" and not number.startswith("0") else 2
        yield f">={number}"
        yield f"=={'.'.join(number.split('.')[:fixed])}.*"
    elif sign == "=" or (star and sign in ("", "==", "!=")):
        yield f"{'!=' if sign == '!=' else '=='}{number}.*"
    else:
        yield f"{sign or '=='}{number}"
