"""Compares the releases, oldest first, and makes a row for each name or keyword that was lost."""

import re
import tomllib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from flake8_jax.library.names import last_part
from flake8_jax.library.removals import Fit, Removal, option_row
from jax_releases import options
from jax_releases.release import Release

_KNOWN = tomllib.loads(Path(__file__).with_name("successors.toml").read_text("utf-8"))
# Signatures here change with every release, and few users call them by keyword.
_UNSTABLE = re.compile(r"jax\.(experimental|extend|interpreters|core|lib|pallas|api_util)\b")
_STABLE = ("jax.experimental.pjit.pjit", "jax.experimental.shard_map.shard_map")
_DOTTED = re.compile(r"\bjax(?:\.\w+)+")


class History:
    def __init__(self, releases: list[Release]) -> None:
        self._releases = releases
        self._newest = releases[-1]

    def removals(self) -> list[Removal]:
        names = sorted(set().union(*[release.offered for release in self._releases]))
        rows = [row for name in names for row in (*self._of_name(name), *self._of_keywords(name))]
        spans = {row[:3]: row for row in rows if row.fit is not Fit.IMPORT}
        rows = [row for row in rows if not _goes_with_its_module(row, spans)]
        for name, (gone, advice) in _KNOWN["jaxlib"].items():
            rows.append(Removal(name, gone, successor=advice))
        settable = sorted(set().union(*map(options.defined, self._releases)))
        return rows + [row for option in settable for row in self._of_option(option)]

    def _gaps(self, first: int, works: Callable[[Release], bool]) -> Iterator[tuple[int, str, str]]:
        """For each run of releases that lack something: the last to have it, its start and end."""
        has = [index >= first and works(each) for index, each in enumerate(self._releases)]
        for index in range(first + 1, len(has)):
            if has[index - 1] and not has[index]:
                back = self._releases[has.index(True, index)].version if any(has[index:]) else ""
                yield index - 1, self._releases[index].version, back

    def _of_name(self, name: str) -> Iterator[Removal]:
        first = next(i for i, release in enumerate(self._releases) if name in release.offered)
        gaps = list(self._gaps(first, lambda release: release.has(name)))
        for last, gone, back in gaps:
            if back and not self._newest.module(name.rpartition(".")[0]):
                back = ""  # an object took its module's name, and cannot be imported from
            yield self._with_successor(Removal(name, gone, back), first, last)
        if not gaps:
            advice = _KNOWN["advice"].get(name, "")
            for _, gone, back in self._gaps(first, lambda release: bool(release.module(name))):
                yield Removal(name, gone, back, Fit.IMPORT, advice)

    def _of_option(self, option: str) -> Iterator[Removal]:
        def has(release: Release) -> bool:
            return option in options.defined(release)

        name = option_row(option)
        for _, gone, back in self._gaps(list(map(has, self._releases)).index(True), has):
            yield Removal(name, gone, back, successor=_KNOWN["advice"].get(name, ""))

    def _of_keywords(self, name: str) -> Iterator[Removal]:
        if not has_keyword_rows(name):
            return
        signatures = {r: r.signature(name) if name in r.offered else None for r in self._releases}
        for keyword in sorted({k for s in signatures.values() if s for k in s.keywords}):
            # Where the signature cannot be read, the keyword is taken to be as it was.
            takes, is_taken = {}, False
            for release, signature in signatures.items():
                is_taken = keyword in signature.keywords if signature else is_taken
                takes[release] = is_taken
            first = list(takes.values()).index(True)
            for last, gone, back in self._gaps(first, takes.__getitem__):
                row = Removal(f"{name}({keyword}=)", gone, back)
                now = signatures[self._releases[last + 1]]
                order = _KNOWN["position"].get(name) or (now.positional if now else ())
                if keyword in [each.rstrip("?") for each in order]:
                    yield row._replace(fit=Fit.POSITION, successor=" ".join(order))
                elif not keyword.startswith("_"):
                    yield row._replace(successor=_KNOWN["advice"].get(row.name, ""))

    def _with_successor(self, row: Removal, first: int, last: int) -> Removal:
        name, differs = row.name, ""
        fit = next((f for f in Fit if name in _KNOWN.get(f, ()) and f is not Fit.POSITION), None)
        successor = _KNOWN[fit][name] if fit else self._same_object(name, last)
        if fit is Fit.SIMILAR:
            successor, differs = _KNOWN[fit][name]
        elif fit in (Fit.AT, Fit.ADVICE):
            return row._replace(fit=fit, successor=successor)
        elif not successor:
            return row._replace(successor=self._named_in_warning(name, last))
        elif not fit and _UNSTABLE.match(name) and last_part(name) != last_part(successor):
            # It may have been aliased on its way out.
            return row._replace(successor=f"`{successor}`")
        target = _DOTTED.findall(successor)[0]

        def serves(release: Release) -> bool:
            is_compared = release.has(name) and not is_listed_by_hand(name)
            differs = is_compared and release.origin(name) != release.origin(target)
            return release.has(target) and not differs

        lacking = [i for i, each in enumerate(self._releases) if i >= first and not serves(each)]
        since = self._releases[lacking[-1] + 1 if lacking else first :]
        if not since:
            return row._replace(successor=f"`{successor}`")
        module = target if self._newest.module(target) else target.rpartition(".")[0]
        module = "" if all(each.is_loaded_with_jax(module) for each in since) else module
        needs = since[0].version if lacking else ""
        return Removal(*row[:3], fit or Fit.SAME, successor, needs, module, differs)

    def _same_object(self, name: str, last: int) -> str:
        """Another name for what this one last stood for, which has worked ever since."""
        origin = self._releases[last].origin(name)
        for index in (last, last + 1) if origin.startswith("jax.") else ():
            later = self._releases[index:]
            others = [n for n in _by_origin(later[0]).get(origin, ()) if _is_meant(name, n)]
            lasting = [n for n in others if all(r.has(n) for r in later) and self._is_current(n)]
            if lasting:
                return min(lasting, key=lambda other: _distance(name, other))
        return ""

    def _named_in_warning(self, name: str, last: int) -> str:
        owner, _, attribute = name.rpartition(".")
        modules = [release.module(owner) for release in self._releases[last : last + 2]]
        warnings = " ".join(each.deprecations.get(attribute, "") for each in modules if each)
        named = (each for each in _DOTTED.findall(warnings) if not name.startswith(each))
        return next((f"`{each}`" for each in named if self._is_current(each)), "")

    def _is_current(self, name: str) -> bool:
        owner, _, last = name.rpartition(".")
        module = self._newest.module(owner)
        return name in self._newest.offered and not (module and last in module.deprecations)


def has_keyword_rows(name: str) -> bool:
    return name in _STABLE or not _UNSTABLE.match(name)


def is_listed_by_hand(name: str) -> bool:
    """Whether successors.toml vouches for the successor, so that it need not be the same object."""
    return name in _KNOWN["forwards"]["names"] or any(name in _KNOWN.get(fit, ()) for fit in Fit)


@cache
def _by_origin(release: Release) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in sorted(release.offered):
        found.setdefault(release.origin(name), []).append(name)
    return found


def _is_meant(name: str, other: str) -> bool:
    """Not a module's alias for its own use, nor a name in some unrelated experiment."""
    if other.startswith(("jax.experimental.", "jax.example_libraries.", "jax.pallas.")):
        return other.split(".")[-2] in name.split(".")
    return True


def _distance(name: str, other: str) -> tuple[bool, bool, int]:
    return bool(_UNSTABLE.match(other)), last_part(name) != last_part(other), len(other)


def _goes_with_its_module(row: Removal, spans: dict[tuple[str, str, str], Removal]) -> bool:
    """Whether the module's own row says as much."""
    parts = row.name.split(".")
    modules = [spans.get((".".join(parts[:n]), row.gone, row.back)) for n in range(2, len(parts))]
    return any(each.fit is not Fit.ADVICE or not row.successor for each in modules if each)
