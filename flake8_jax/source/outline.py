"""A module cut into units, so that only those that the analysis asks for are translated."""

from __future__ import annotations

import array
import ast
import bisect
import contextlib
import enum
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

from flake8_jax.source import statements
from flake8_jax.source.statements import Import

CONSTRUCTORS = frozenset({"__init__", "__post_init__", "__new__", "setup"})
_ONLY_NAMES = "".join(c if c.isalnum() or c in "._" else " " for c in map(chr, range(128)))
# A `#` in a string has a quote after it on its line, or else hides only text.
_COMMENT = re.compile(r"""#[^\n'"{}]*(?=\n)""")
_NO_NAMES = frozenset[str]()
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)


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
        self.imports: Sequence[Import] = ()
        self.members: Sequence[Unit] = ()
        self.owner: Unit | None = None
        self.docstring = (last + 1, last)
        self.decorated = False
        self.stored_attributes = _NO_NAMES
        self.touched_attributes = _NO_NAMES  # as in `x.a[i] = v` or `x.a.append(v)`
        self.updates_item = False

    def touch(self, part: ast.AST | None) -> None:
        if attribute := statements.attribute_under(part):
            self.touched_attributes |= {attribute}

    @property
    def text(self) -> str:
        return self.module.text_of(self.first, self.last)

    @cached_property
    def chains(self) -> frozenset[str]:
        """Every name or `dotted.name` that the unit could mention."""
        before = self.module.text_of(self.first, self.docstring[0] - 1)
        after = self.module.text_of(self.docstring[1] + 1, self.last)
        return frozenset(_COMMENT.sub("", before + after).translate(_ONLY_NAMES).split())

    @cached_property
    def words(self) -> frozenset[str]:
        """Every identifier in those."""
        return frozenset(".".join(self.chains).split("."))


class Outline:
    """Where a module's statements lie and which names they bind."""

    def __init__(self, text: str, path: Path | None, tree: ast.Module | None = None) -> None:
        self.text = text
        self.path = path
        lengths = [len(line) + 1 for line in text.split("\n")]
        self._starts = array.array("L", itertools.accumulate(lengths, initial=0))
        self.changed_attributes: set[str] = set()  # stored anywhere but in a constructor
        self.global_names: set[str] = set()
        self.tree: ast.Module | None = tree or parse(
            text
        )  # dropped when it is no longer worth keeping
        self.units = self._units(self.tree.body, top_level=True)
        self.binders: dict[str, list[Unit]] = {}
        for unit in self.units:
            for name in dict.fromkeys(unit.binds):
                self.binders.setdefault(name, []).append(unit)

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
        for unit in self.all_units():
            for word in (
                {*unit.binds, *unit.stored_attributes} if unit.kind is not Kind.IMPORT else ()
            ):
                found.setdefault(word, []).append(unit)
        return found

    @cached_property
    def defined_words(self) -> frozenset[str]:
        return frozenset(self.definers)

    @cached_property
    def is_test(self) -> bool:
        """By pytest's conventions for file names."""
        name = self.path.stem if self.path else ""
        return name.startswith("test_") or name.endswith(("_test", "conftest"))

    def text_of(self, first: int, last: int) -> str:
        return self.text[self._starts[first - 1] : self._starts[last]]

    def line(self, number: int) -> str:
        return self.text_of(number, number).removesuffix("\n")

    def statements_of(self, unit: Unit) -> list[ast.stmt]:
        if self.tree is None:
            with contextlib.suppress(SyntaxError):  # such as after a lone backslash
                return self._parse_alone(unit)
        return _within(unit, self.tree or parse(self.text))

    def _parse_alone(self, unit: Unit) -> list[ast.stmt]:
        """With every line where it is in the module."""
        opening = "if 1:\n" if unit.owner else ""
        ending = "\n pass" if unit.kind is Kind.CLASS else "\n"
        padding = "\n" * (unit.first - 1 - bool(opening))
        body = parse(padding + opening + unit.text + ending).body
        return getattr(body[0], "body", []) if opening else body

    def header_size(self, node: ast.stmt) -> int:
        """The characters in a statement's lines, without those of its body."""
        return self._starts[statements.header_end(node)] - self._starts[self._first_line(node) - 1]

    def is_one_line(self, first: int | None, second: int) -> bool:
        """Whether two lines are the same, or may be joined by a backslash."""
        return not first or first == second or self.text[self._starts[first] - 2] == "\\"

    def follows_code(self, node: ast.stmt) -> bool:
        """Whether a statement may not be the first thing on its line."""
        before = self.line(node.lineno)[: node.col_offset]
        return bool(before.strip()) or self.is_one_line(node.lineno - 1, node.lineno)

    def forget_words(self) -> None:
        """They are large and can be worked out again, and outlines are kept for importers."""
        for unit in self.all_units():
            vars(unit).pop("chains", None)
            vars(unit).pop("words", None)

    def all_units(self) -> Iterator[Unit]:
        for unit in self.units:
            yield unit
            yield from unit.members

    def _units(self, body: list[ast.stmt], top_level: bool) -> list[Unit]:
        units: list[Unit] = []
        for node in body:
            first, last = self._first_line(node), node.end_lineno or node.lineno
            if units and self.is_one_line(units[-1].last, first):
                unit = units[-1]
                if unit.kind is not Kind.CLASS:
                    unit.last, unit.kind, unit.docstring = last, Kind.STATEMENT, (last + 1, last)
                    self._scan(unit, node)
                    continue
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                if self._owns_its_lines(node):
                    continue
            elif top_level and isinstance(node, ast.ClassDef) and self._splits(node):
                units.append(self._class(node, first))
                continue
            unit = Unit(self, first, last, _kind_of(node))
            if isinstance(node, _FUNCTIONS):
                unit.decorated = bool(node.decorator_list)
                if ast.get_docstring(node, clean=False) and self._owns_its_lines(node.body[0]):
                    unit.docstring = (node.body[0].lineno, node.body[0].end_lineno or last)
            self._scan(unit, node)
            units.append(unit)
        return units

    def _class(self, node: ast.ClassDef, first: int) -> Unit:
        unit = Unit(self, first, self._first_line(node.body[0]) - 1, Kind.CLASS)
        unit.binds.append(node.name)
        unit.members = self._units(node.body, top_level=False)
        for member in unit.members:
            member.owner = unit
        return unit

    def _splits(self, node: ast.ClassDef) -> bool:
        member = node.body[0]
        return not self.line(member.lineno)[: member.col_offset].strip()

    def _owns_its_lines(self, node: ast.stmt) -> bool:
        before = self.line(node.lineno).encode()[: node.col_offset]
        after = self.line(node.end_lineno or node.lineno).encode()[node.end_col_offset :]
        return not before.strip() and not after.strip()

    def _first_line(self, node: ast.stmt) -> int:
        decorators: list[ast.expr] = getattr(node, "decorator_list", [])
        if not decorators:
            return node.lineno
        line = decorators[0].lineno
        while line > 1 and not self.line(line).lstrip().startswith("@"):
            line -= 1
        return line

    def _scan(self, unit: Unit, root: ast.stmt) -> None:
        """Note what a statement binds, imports and stores."""
        blocks: list[tuple[list[Any], str | None]] = [([root], None)]
        for block, scope in blocks:  # `scope` names the innermost definition
            for node in block:
                kind = type(node)
                if scope is None:
                    unit.binds += self._bound_by(node)
                if kind in statements.ASSIGNING:
                    for target in statements.targets(node):
                        if type(target) is not ast.Name:
                            self._note_store(unit, target, scope)
                elif kind is ast.Expr:
                    receiver = getattr(getattr(node.value, "func", None), "value", None)
                    unit.updates_item |= type(receiver) is ast.Subscript
                    unit.touch(receiver)
                elif kind is ast.Import or kind is ast.ImportFrom:
                    unit.imports = [*unit.imports, *statements.imports(node)]
                elif kind is ast.Global:
                    self.global_names.update(node.names)
                for field in statements.BLOCKS[kind]:
                    blocks.append(
                        (getattr(node, field), node.name if kind in _DEFINITIONS else scope)
                    )

    def _bound_by(self, node: ast.AST) -> list[str]:
        names = statements.names_bound(node)
        if isinstance(node, ast.stmt) and ":=" in self.text_of(
            node.lineno, statements.header_end(node)
        ):
            parts = [part for each in statements.own_expressions(node) for part in ast.walk(each)]
            names += [part.target.id for part in parts if type(part) is ast.NamedExpr]
        return names

    def _note_store(self, unit: Unit, target: ast.expr, scope: str | None) -> None:
        if type(target) is ast.Subscript:
            unit.touch(target)
            # An array takes no string for an index.
            unit.updates_item |= not isinstance(getattr(target.slice, "value", 0), str)
        elif type(target) is ast.Attribute:
            unit.stored_attributes |= {target.attr}
            if scope not in CONSTRUCTORS:
                self.changed_attributes.add(target.attr)


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as invalid escapes, which are not our business
        return ast.parse(text)


def _within(unit: Unit, tree: ast.Module) -> list[ast.stmt]:
    block = getattr(_within(unit.owner, tree)[0], "body", []) if unit.owner else tree.body
    start = bisect.bisect_left(block, unit.first, key=attrgetter("lineno"))
    return block[start : bisect.bisect_right(block, unit.last, start, key=attrgetter("lineno"))]


def _kind_of(node: ast.stmt) -> Kind:
    if isinstance(node, _FUNCTIONS):
        return Kind.FUNCTION
    return Kind.IMPORT if isinstance(node, ast.Import | ast.ImportFrom) else Kind.STATEMENT
