"""A unit parsed by libcst, and where its nodes lie in the module's text."""

from collections import OrderedDict
from functools import cached_property
from typing import NamedTuple

import libcst as cst
from libcst.metadata import CodePosition, CodeRange, MetadataWrapper, PositionProvider

from flake8_jax.finding import Position, Range
from flake8_jax.source import limits, parsing, syntax
from flake8_jax.source.outline import Kind, Outline, Unit

# Parsed code takes about 8 kB a line, so only this much outlives the check that needed it.
_KEPT_LINES = 15_000


class Piece:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit  # replaced when an edit elsewhere moves the same text
        self.problem: str | None = None
        self.statements: list[syntax.Statement] = []
        text = _with_stubs(unit)
        indented = text.lstrip("\f")[:1] in " \t"
        self._added_lines = int(indented)
        ending = "\n pass\n" if unit.kind is Kind.CLASS else "\n\n"
        self._text = "if 1:\n" * indented + text + ending
        self._module = self._parse()
        body = self._module.body
        if indented and body:
            self.statements = syntax.statements(cst.ensure_type(body[0], cst.If).body)
        else:
            self.statements = syntax.flatten(body)

    def _parse(self) -> cst.Module:
        if self.unit.first > limits.MAX_LINES:
            self.problem = limits.TOO_LONG
            return cst.Module(body=[])
        if parsed := parsing.parse(self._text):
            module, self._text = parsed
            return module
        self.problem = "libcst cannot parse it"
        return cst.Module(body=[])

    @cached_property
    def parents(self) -> dict[cst.CSTNode, cst.CSTNode]:
        nodes = syntax.walk(self._module)
        return {child: node for node in nodes for child in syntax.children(node)}

    @cached_property
    def variables(self) -> dict[str, list[cst.Name]]:
        """Every mention of each variable."""
        found: dict[str, list[cst.Name]] = {}
        for name in syntax.variables(self._module):
            found.setdefault(name.value, []).append(name)
        return found

    def range_of(self, node: cst.CSTNode) -> Range:
        """Where a node lies, without its own parentheses."""
        layout = self._header if node in self._header.ranges else self._whole
        found = layout.ranges[node]
        return Range(self._position(found.start, layout), self._position(found.end, layout, -1))

    @cached_property
    def _whole(self) -> "_Layout":
        return _layout(self._module)

    @cached_property
    def _header(self) -> "_Layout":
        """The layout of a function's decorators alone, where many findings lie."""
        if self.unit.kind is not Kind.FUNCTION or not self.unit.decorated or not self.statements:
            return _Layout({}, [])
        function = cst.ensure_type(self.statements[0], cst.FunctionDef)
        top: cst.CSTNode = cst.FunctionDef(
            cst.Name("f"), cst.Parameters(), cst.IndentedBlock([]), function.decorators
        )
        outer = self._module.body[0]
        if isinstance(outer, cst.If):
            top = outer.with_changes(body=outer.body.with_changes(body=[top]))
        layout = _layout(self._module.with_changes(body=[top]))
        kept = [node for each in function.decorators for node in syntax.walk(each)]
        return _Layout({node: layout.ranges[node] for node in kept}, layout.lines)

    @cached_property
    def _lines(self) -> list[str]:
        return self._text.split("\n")

    def _position(self, at: CodePosition, layout: "_Layout", lean: int = 0) -> Position:
        """libcst measures its printed text, which can lose a space: count other characters."""
        line, printed = self._lines[at.line - 1], layout.lines[at.line - 1]
        column = at.column
        if not line.startswith(printed[: column + 1]):
            solid = [i for i, character in enumerate(line) if not character.isspace()]
            before = len("".join(printed[:column].split())) + lean
            column = solid[before] - lean if 0 <= before < len(solid) else column
        return Position(at.line - self._added_lines + self.unit.first - 1, column)


class _Layout(NamedTuple):
    ranges: dict[cst.CSTNode, CodeRange]
    lines: list[str]


def _layout(module: cst.Module) -> _Layout:
    ranges = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
    return _Layout(dict(ranges), module.code.split("\n"))


def _with_stubs(unit: Unit) -> str:
    """The unit's text with each statement past a limit replaced by a stub of the same extent."""
    if not unit.skipped:
        return unit.text
    lines = unit.text.split("\n")
    for each in sorted(unit.skipped, reverse=True):
        first, last = each.first - unit.first, each.last - unit.first
        head, tail = f"{lines[first][: each.start]}{each.stub}__skipped__(", lines[last][each.end :]
        closing = max(each.end - 1, 0) if tail.strip() else 0
        if first == last:
            lines[first] = f"{head.ljust(closing)}){tail}"
        else:
            lines[first : last + 1] = [head, *[""] * (last - first - 1), f"{' ' * closing}){tail}"]
    return "\n".join(lines)


class _Cache:
    def __init__(self) -> None:
        self._pieces: OrderedDict[Unit, Piece] = OrderedDict()
        self._lines = 0
        self._checked: Outline | None = None

    def piece_of(self, unit: Unit) -> Piece:
        if unit in self._pieces:
            self._pieces.move_to_end(unit)
        else:
            self._keep(Piece(unit))
        return self._pieces[unit]

    def problem_of(self, unit: Unit) -> str | None:
        """Why a unit that was asked for could not be parsed."""
        return self._pieces[unit].problem if unit in self._pieces else None

    def prepare(self, module: Outline) -> None:
        """Call between checks only: an analysis relies on nodes keeping their identity."""
        previous, self._checked = self._checked, module
        if previous and previous is not module:
            if previous.path == module.path:
                self._carry_over(previous, module)
            for unit in previous.all_units() if previous.is_test else ():
                self._drop(unit)  # nothing imports a test
        while self._lines > _KEPT_LINES:
            self._drop(next(iter(self._pieces)))

    def _carry_over(self, old: Outline, new: Outline) -> None:
        """After an edit, most definitions are as they were."""
        kept = {(u.kind, u.text): self._pieces[u] for u in old.all_units() if u in self._pieces}
        for unit in old.all_units():
            self._drop(unit)
        for unit in new.all_units():
            piece = kept.pop((unit.kind, unit.text), None)
            if piece and not piece.problem and unit.first <= limits.MAX_LINES:
                piece.unit = unit
                self._keep(piece)

    def _keep(self, piece: Piece) -> None:
        self._drop(piece.unit)
        self._pieces[piece.unit] = piece
        self._lines += piece.unit.last - piece.unit.first + 1

    def _drop(self, unit: Unit) -> None:
        if self._pieces.pop(unit, None):
            self._lines -= unit.last - unit.first + 1


_cache = _Cache()
piece_of, problem_of, prepare = _cache.piece_of, _cache.problem_of, _cache.prepare


class Site(NamedTuple):
    """A node, and the unit that can place it."""

    node: cst.CSTNode
    unit: Unit

    @property
    def range(self) -> Range:
        return piece_of(self.unit).range_of(self.node)

    @property
    def parent(self) -> cst.CSTNode | None:
        return piece_of(self.unit).parents.get(self.node)

    def ancestors(self) -> list[cst.CSTNode]:
        """The enclosing nodes, innermost first."""
        parents, found = piece_of(self.unit).parents, [self.node]
        while found[-1] in parents:
            found.append(parents[found[-1]])
        return found[1:]
