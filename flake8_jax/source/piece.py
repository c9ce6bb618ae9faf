"""A unit as libcst nodes, and where those lie in the module's text."""

import ast
from dataclasses import dataclass
from functools import cache, cached_property

import libcst as cst

from flake8_jax import limits
from flake8_jax.finding import Range
from flake8_jax.source import layout, parsing, syntax
from flake8_jax.source.outline import Kind, Unit
from flake8_jax.source.translation.expressions import Expressions
from flake8_jax.source.translation.statements import Statements

_BRIEF_WIDTH = 40


class Piece:
    def __init__(self, unit: Unit) -> None:
        self._module = unit.module
        unit.module.translated += len(unit.text)
        self.layout = layout.Layout(unit)
        self.is_unread = unit.first > limits.MAX_LINES
        written = [] if self.is_unread else parsing.statements_of(unit)
        translator = Statements(unit.module, has_members=unit.kind is Kind.CLASS)
        self._lines = translator.lines(written)
        self._translator = translator
        self.skipped = translator.skipped
        self.statements = syntax.flatten(self._lines)
        self.quoted: set[cst.CSTNode] = set()  # code that lies in a string
        # Every importer evaluates the same loops again.
        self.assigned_names = cache(syntax.assigned_names)
        self._quotations: dict[tuple[str, cst.CSTNode], cst.Lambda] = {}

    @cached_property
    def _origins(self) -> dict[cst.CSTNode, layout.Span]:
        return dict(zip(self._translator.made, self._translator.spans, strict=True))

    @cached_property
    def parents(self) -> dict[cst.CSTNode, cst.CSTNode]:
        return syntax.parents(cst.Module(self._lines))

    @cached_property
    def variables(self) -> dict[str, list[cst.Name]]:
        """Every mention of each variable."""
        found: dict[str, list[cst.Name]] = {}
        for name in (name for line in self._lines for name in syntax.variables(line)):
            found.setdefault(name.value, []).append(name)
        return found

    def quotation(self, written: ast.Lambda, host: cst.CSTNode) -> cst.Lambda:
        """A function read from a string. All its nodes lie where `host` does."""
        key = (ast.dump(written), host)
        if key not in self._quotations:
            made = self._quotations[key] = Expressions().expression(written)
            self.quoted.update(syntax.walk(made))
            self.parents.update(syntax.parents(made))
            self._origins.update(dict.fromkeys(syntax.walk(made), self._origins[host]))
        return self._quotations[key]

    def range_of(self, node: cst.CSTNode) -> Range:
        """Where a node lies, without its own parentheses."""
        if node not in self._origins:
            return self._implied_range(node)
        found = layout.range_of(self._origins[node], self._module.line)
        return self.layout.inside(found) if self._includes_parentheses(node, found) else found

    def outer_range_of(self, node: cst.CSTNode) -> Range:
        """With an expression's own parentheses."""
        found = self.range_of(node)
        while isinstance(node, cst.BaseExpression) and (wider := self.layout.enclosed(found)):
            if self._ends_arguments(node, wider):
                break
            found = wider
        return found

    def _implied_range(self, node: cst.CSTNode) -> Range:
        """For a node that Python does not place: from its first part to its last."""
        parts = [self.outer_range_of(each) for each in self._placed_parts(node)]
        if not parts:
            start = self.range_of(self.parents[node]).start
            return Range(start, start)
        start, end = min(part.start for part in parts), max(part.end for part in parts)
        return Range(self.layout.before(start)[1] if type(node) is cst.Decorator else start, end)

    def _placed_parts(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        return [
            part
            for child in syntax.children(node)
            for part in ([child] if child in self._origins else self._placed_parts(child))
        ]

    def _includes_parentheses(self, node: cst.CSTNode, where: Range) -> bool:
        """Python counts those of a generator and of a tuple as part of it."""
        if node in self.quoted:
            return False
        if type(node) is cst.Tuple and node.elements:
            return where.start < self.outer_range_of(node.elements[0]).start
        return type(node) is cst.GeneratorExp

    def _ends_arguments(self, node: cst.CSTNode, where: Range) -> bool:
        """Whether the parentheses around a sole argument are the call's, class's or def's."""
        argument = self.parents.get(node)
        if type(argument) is cst.Param:
            return node is argument.name
        owner = self.parents[argument] if type(argument) is cst.Arg else None
        if type(owner) is cst.ClassDef:
            return self.layout.after(where.end)[0] == ":"
        return owner is not None and self.range_of(owner).end == where.end


def piece_of(unit: Unit) -> Piece:
    """The same nodes each time, until `Outline.slim`, which is called only between checks."""
    piece: Piece = unit.piece or Piece(unit)
    unit.piece = piece
    return piece


@dataclass(slots=True, unsafe_hash=True)
class Site:
    """A node, and the unit that can place it."""

    node: cst.CSTNode
    unit: Unit

    @property
    def range(self) -> Range:
        return piece_of(self.unit).range_of(self.node)

    @property
    def outer_range(self) -> Range:
        return piece_of(self.unit).outer_range_of(self.node)

    @property
    def is_parenthesized(self) -> bool:
        return self.outer_range != self.range

    @property
    def is_quoted(self) -> bool:
        return self.node in piece_of(self.unit).quoted

    @property
    def text(self) -> str:
        """As it is written, with its own parentheses."""
        return piece_of(self.unit).layout.text(self.outer_range)

    @property
    def brief(self) -> str:
        """Its text on one short line, for a message."""
        text = " ".join(self.text.split())
        return text if len(text) <= _BRIEF_WIDTH else text[: _BRIEF_WIDTH - 3] + "..."

    @property
    def parent(self) -> cst.CSTNode | None:
        return piece_of(self.unit).parents.get(self.node)

    def ancestors(self) -> list[cst.CSTNode]:
        """The enclosing nodes, innermost first."""
        parents, found = piece_of(self.unit).parents, [self.node]
        while found[-1] in parents:
            found.append(parents[found[-1]])
        return found[1:]
