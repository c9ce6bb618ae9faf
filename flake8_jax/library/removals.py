"""The names, keywords and options that JAX has removed. scripts/jax_releases writes the table."""

import enum
from functools import cache
from pathlib import Path
from typing import NamedTuple

Version = tuple[int, ...]


class Fit(enum.StrEnum):
    """What a row's successor is."""

    ADVICE = "advice"  # words for the message, if any
    IMPORT = "import"  # the same, for a module whose name still works as an attribute
    SAME = "same"  # another name for the same thing
    TYPE = "type"  # a wider class
    ANNOTATION = "annotation"  # a class so much wider that it is no use in `isinstance`
    SIMILAR = "similar"  # a function that takes the same arguments, and `differs`
    AT = "at"  # a method of `x.at[i]`
    POSITION = "position"  # the function's first parameters, by their old names


class Removal(NamedTuple):
    name: str  # `jax.tree_map`, `jax.numpy.clip(a_min=)` or `jax.config.update("jax_array")`
    gone: str  # the first release without it
    back: str = ""  # the release that has it again
    fit: Fit = Fit.ADVICE
    successor: str = ""
    needs: str = ""  # the first release in which the successor serves, if the name is older
    module: str = ""  # what to import for the successor, if `import jax` is not enough
    differs: str = ""

    def holds_in(self, release: Version) -> bool:
        is_back = bool(self.back) and version_of(self.back) <= release
        return version_of(self.gone) <= release and not is_back


class Table:
    def __init__(self) -> None:
        releases = dict(line.split("\t") for line in _lines_of("releases.tsv"))
        self.releases = list(releases)  # the oldest first
        self.oldest_pythons = {version_of(each): version_of(releases[each]) for each in releases}
        self._lines: dict[str, list[str]] = {}
        self.keywords: dict[str, list[str]] = {}  # the removed ones of each function
        self.options: set[str] = set()  # of `jax.config`
        for line in _lines_of("removals.tsv"):
            name = line[: line.index("\t")]
            self._lines.setdefault(name, []).append(line)
            if name.endswith('")'):
                self.options.add(name.split('"')[1])
            elif name.endswith("=)"):
                function, _, keyword = name.removesuffix("=)").partition("(")
                self.keywords.setdefault(function, []).append(keyword)
        self.names = self._lines.keys()
        self.last_parts = {name.rpartition(".")[2] for name in (*self.names, *self.keywords)}

    def rows(self, name: str) -> list[Removal]:
        fields = [line.split("\t") for line in self._lines.get(name, ())]
        return [Removal(n, gone, back, Fit(fit), *rest) for n, gone, back, fit, *rest in fields]


@cache
def table() -> Table:
    return Table()


def option_row(option: str) -> str:
    """The name of the row for an option of `jax.config`."""
    return f'jax.config.update("{option}")'


def _lines_of(name: str) -> list[str]:
    """Without the title and the names of the columns."""
    return Path(__file__).with_name(name).read_text("utf-8").splitlines()[2:]


def version_of(text: str) -> Version:
    return tuple(map(int, text.split(".")))


def spelled(version: Version) -> str:
    return ".".join(map(str, version))
