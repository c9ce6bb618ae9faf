"""A module cut into units, so that only those that the analysis asks for are translated."""

from __future__ import annotations

import array
import ast
import enum
import itertools
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from flake8_jax.source.noqa import Noqa
from flake8_jax.source.statements import Import

CONSTRUCTORS = frozenset({"__init__", "__post_init__", "__new__", "setup"})
ONLY_NAMES = "".join(c if c.isalnum() or c in "._" else " " for c in map(chr, range(128)))
# A `#` in a string has a quote after it on its line, or else hides only text.
_COMMENT = re.compile(r"""#[^\n'"{}]*(?=\n)""")
_TEST = re.compile(r"\bdef test|\b(pytest|unittest|absltest|TestCase)\b")
_CELL = re.compile(r"^[ \t]*#\s*%%(\s|$)", re.MULTILINE)


def has_a_cell_mark(text: str) -> bool:
    """Every kind of notebook is checked as a module with `# %%` between its cells."""
    return _CELL.search(text) is not None


class Kind(enum.Enum):
    FUNCTION = enum.auto()
    CLASS = enum.auto()  # the header alone; each member is a unit of its own
    IMPORT = enum.auto()
    STATEMENT = enum.auto()


class Unit:
    """Whole lines that hold a top-level statement or a member of a top-level class."""

    def __init__(self, module: Outline, first: int, last: int, kind: Kind) -> None:
        self.module = module
        self.first = first
        self.last = last
        self.kind = kind
        self.binds: list[str] = []
        self.edits: list[str] = []  # the lists and dicts that it may change in place
        self.imports: list[Import] = []
        self.members: Sequence[Unit] = ()
        self.owner: Unit | None = None
        self.docstring = (last + 1, last)
        self.decorated = False
        self.stored_attributes: set[str] = set()
        self.touched_attributes: set[str] = set()  # as in `x.a[i] = v` or `x.a.append(v)`
        self.piece: Any = None  # for `piece_of`, which alone needs libcst

    @property
    def text(self) -> str:
        return self.module.text_of(self.first, self.last)

    @cached_property
    def chains(self) -> frozenset[str]:
        """Every name or `dotted.name` that the unit could mention."""
        before = self.module.text_of(self.first, self.docstring[0] - 1)
        after = self.module.text_of(self.docstring[1] + 1, self.last)
        return frozenset(_COMMENT.sub("", before + after).translate(ONLY_NAMES).split())

    @cached_property
    def words(self) -> frozenset[str]:
        """Every identifier in those."""
        return frozenset(".".join(self.chains).split("."))


class Outline:
    """Where a module's statements lie and which names they bind."""

    def __init__(self, text: str, path: Path | None) -> None:
        self.text = text
        self.path = path
        lengths = [len(line) + 1 for line in text.split("\n")]
        self._starts = array.array("L", itertools.accumulate(lengths, initial=0))
        self.changed_attributes: set[str] = set()  # stored anywhere but in a constructor
        self.global_names: set[str] = set()
        self.units: list[Unit] = []
        self.tree: ast.Module | None = None  # large, so not kept for long
        self.translated = 0  # characters, in the units that have nodes

    @cached_property
    def binders(self) -> dict[str, list[Unit]]:
        """The top-level units that bind each name, in order."""
        found: dict[str, list[Unit]] = {}
        for unit in self.units:
            for name in dict.fromkeys(unit.binds):
                found.setdefault(name, []).append(unit)
        return found

    @cached_property
    def writers(self) -> dict[str, list[Unit]]:
        """The top-level units that bind each name, or edit its list or dict, in order."""
        found: dict[str, list[Unit]] = {}
        for unit in self.units:
            edited = [n for n in unit.edits if n in found and found[n][-1].kind is Kind.STATEMENT]
            for name in dict.fromkeys(unit.binds + edited):
                found.setdefault(name, []).append(unit)
        return found

    @cached_property
    def imports(self) -> dict[str, list[Import]]:
        """Every import in any scope, by the name that it binds."""
        found: dict[str, list[Import]] = {}
        for unit in self.all_units():
            for imported in unit.imports:
                found.setdefault(imported.name, []).append(imported)
        return found

    @cached_property
    def definers(self) -> dict[str, list[Unit]]:
        """The units that give each word a meaning, as a variable, a method or an attribute."""
        found: dict[str, list[Unit]] = {}
        for unit in (each for each in self.all_units() if each.kind is not Kind.IMPORT):
            for word in {*unit.binds, *unit.stored_attributes}:
                found.setdefault(word, []).append(unit)
        return found

    @cached_property
    def defined_words(self) -> frozenset[str]:
        return frozenset(self.definers)

    @cached_property
    def is_test(self) -> bool:
        """By pytest's conventions. A script that evaluates a model may have such a name too."""
        name = self.path.stem if self.path else ""
        is_named = name.startswith("test_") or name.endswith("_test")
        return name == "conftest" or (is_named and _TEST.search(self.text) is not None)

    @cached_property
    def noqa(self) -> Noqa:
        return Noqa(self.text)

    def text_of(self, first: int, last: int) -> str:
        return self.text[self._starts[first - 1] : self._starts[last]]

    def line(self, number: int) -> str:
        return self.text_of(number, number).removesuffix("\n")

    def first_line(self, node: ast.stmt) -> int:
        """With a definition's decorators."""
        decorators: list[ast.expr] = getattr(node, "decorator_list", [])
        if not decorators:
            return node.lineno
        line = decorators[0].lineno
        while line > 1 and not self.line(line).lstrip().startswith("@"):
            line -= 1
        return line

    def is_one_line(self, first: int, second: int) -> bool:
        """Whether two lines are the same, or may be joined by a backslash."""
        return first == second or self.text[self._starts[first] - 2] == "\\"

    def starts_its_line(self, node: ast.stmt) -> bool:
        return not self.line(node.lineno)[: node.col_offset].strip()

    def follows_code(self, node: ast.stmt) -> bool:
        """Whether a statement may not be the first thing on its line."""
        return not self.starts_its_line(node) or self.is_one_line(node.lineno - 1, node.lineno)

    def slim(self) -> None:
        """Drop what is large and can be worked out again, a unit at a time."""
        self.tree, self.translated = None, 0
        vars(self).pop("noqa", None)
        for unit in self.all_units():
            unit.piece = None
            vars(unit).pop("chains", None)
            vars(unit).pop("words", None)

    def all_units(self) -> Iterator[Unit]:
        for unit in self.units:
            yield unit
            yield from unit.members
