"""Collects the edits of one fix, in the file's own layout."""

import re
from collections import Counter
from functools import lru_cache

import libcst as cst

from flake8_jax.finding import Edit, Fix, NoFixError, Position, Range
from flake8_jax.model.frames import Frame
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax
from flake8_jax.source.layout import Layout
from flake8_jax.source.outline import Unit
from flake8_jax.source.piece import Site, piece_of

_ATOMS = (cst.Name, cst.Attribute, cst.Subscript, cst.Call, cst.BaseNumber, cst.List)
_SUITES = (cst.For, cst.While, cst.FunctionDef)
_ONE_STRING = re.compile(r"""[rRuU]?('{3}|"{3}|'|")(?:(?!\1).)*\1""")
_ECHO = re.compile(r"=\s*[}!:]")
_FIRST_FREE_LINE = 3  # a shebang and an encoding must stay above it


class Editor:
    """Nodes given to it belong to `frame`, which a fix may change as it goes."""

    def __init__(self, facts: Facts, frame: Frame) -> None:
        self.facts = facts
        self.frame = frame
        self.module = frame.unit.module
        self.coined: dict[str, int] = {}  # as in `Fix.coined`
        self._edits: list[Edit] = []
        self._displaced_comments: Counter[str] = Counter()
        self._risks: dict[str, None] = {}

    def fix(self, title: str, *, may_change: str = "") -> Fix:
        """A fix is safe unless it says what it `may_change`."""
        written = "\n".join(edit.text for edit in self._edits)
        if any(written.count(each) < count for each, count in self._displaced_comments.items()):
            raise NoFixError("it would drop a comment")
        # Insertions at one place become one edit, so that their order is certain.
        merged: dict[Range, str] = {}
        for edit in sorted(self._edits, key=_new_lines_outermost):
            merged[edit.range] = merged.get(edit.range, "") + edit.text
        edits = tuple(Edit(*each) for each in sorted(merged.items()))
        may_change = ", and ".join(filter(None, [may_change, *self._risks]))
        return Fix(title, edits, may_change, tuple(self.coined.items()), self.module.path)

    def admit(self, risk: str) -> None:
        """One more thing that the fix may change, which makes it unsafe."""
        self._risks[risk] = None

    def site(self, node: cst.CSTNode) -> Site:
        return self.frame.site(node)

    def range(self, node: cst.CSTNode) -> Range:
        """With the node's own parentheses, and a definition's decorators."""
        found = self.site(node).outer_range
        if isinstance(node, cst.FunctionDef | cst.ClassDef) and node.decorators:
            return Range(self.site(node.decorators[0]).range.start, found.end)
        return found

    def whole_lines(self, statement: cst.CSTNode) -> Range:
        start, end = self.range(statement)
        return Range(Position(start.line, 0), Position(end.line, len(self.module.line(end.line))))

    def text(self, where: cst.CSTNode | Range) -> str:
        return self._layout.text(where if isinstance(where, Range) else self.range(where))

    def comments_in(self, where: cst.CSTNode | Range) -> list[str]:
        return self._layout.comments_in(where if isinstance(where, Range) else self.range(where))

    def is_commented(self, statement: cst.CSTNode) -> bool:
        """Whether a comment lies on a statement's lines, or introduces it."""
        lines = self.whole_lines(statement)
        is_introduced = self.above_comments(lines.start.line) < lines.start.line
        return is_introduced or bool(self.comments_in(lines))

    def following(self, node: cst.CSTNode) -> str:
        """The next character of code."""
        return self._layout.after(self.range(node).end)[0]

    @property
    def _layout(self) -> Layout:
        return piece_of(self.frame.unit).layout

    def operand(self, node: cst.BaseExpression) -> str:
        """An expression's text, fit to stand beside any operator or comma."""
        is_atom = isinstance(node, _ATOMS) or self.site(node).is_parenthesized
        return self.text(node) if is_atom else f"({self.text(node)})"

    def argument(self, node: cst.BaseExpression) -> str:
        """An expression's text, fit to be one argument."""
        return self.operand(node) if isinstance(node, cst.Tuple | cst.Yield) else self.text(node)

    def standalone(self, node: cst.BaseExpression) -> str:
        """An expression's text, fit to leave the brackets that let it span lines."""
        text = self.text(node)
        is_enclosed = self.site(node).is_parenthesized or (
            type(node) is cst.Call and "\n" not in self.text(node.func)
        )
        needs_brackets = "\n" in text or type(node) is cst.NamedExpr
        return f"({text})" if needs_brackets and not is_enclosed else text

    def indent(self, statement: cst.CSTNode) -> str:
        line = self.module.line(self.range(statement).start.line)
        space = line[: len(line) - len(line.lstrip(" \t\f"))]
        return space.rpartition("\f")[2]

    def indent_step(self, statement: cst.CSTNode) -> str:
        """One level of indentation, as the code around a statement writes it."""
        for node in (statement, *self.site(statement).ancestors()):
            if isinstance(node, _SUITES) and type(node.body) is cst.IndentedBlock:
                return self.indent(node.body.body[0]).removeprefix(self.indent(node)) or "    "
        return "    "

    def line_holding(self, node: cst.CSTNode) -> cst.BaseStatement | None:
        """The statement around a node, if it has its lines to itself."""
        for each in (node, *self.site(node).ancestors()):
            if type(each) is cst.SimpleStatementSuite:
                return None
            if isinstance(each, cst.BaseStatement):
                start = self.range(each).start
                is_first = not self.module.line(start.line)[: start.column].strip()
                is_shared = type(each) is cst.SimpleStatementLine and len(each.body) > 1
                is_elif = type(self.site(each).parent) is cst.If
                is_continued = start.line > 1 and self.module.line(start.line - 1).endswith("\\")
                return each if is_first and not (is_shared or is_elif or is_continued) else None
        return None

    def above_comments(self, line: int) -> int:
        """The first line of the comments that introduce a line."""
        while line > _FIRST_FREE_LINE and _is_comment(self.module.line(line - 1)):
            line -= 1
        return line

    def needs_gap_above(self, line: int) -> bool:
        """Whether a definition that starts here wants a blank line before it."""
        previous = self.module.line(line - 1).partition("#")[0].strip() if line > 1 else ""
        return bool(previous) and not previous.endswith(":")

    def replace(self, where: cst.CSTNode | Range, text: str) -> None:
        if self.frame.unit.module is not self.module:
            raise NoFixError("it would change two files")
        span = where if isinstance(where, Range) else self.range(where)
        before = self.module.line(span.start.line)[: span.start.column]
        after = self.module.line(span.end.line)[span.end.column :]
        # `return-x` and `f(x)if` need no space, but a name in their place does.
        text = " " * _would_join(before, text) + text + " " * _would_join(text, after)
        edit = Edit(span, text)
        if any(start <= span.start and span.end <= end for start, end in _echoed(self.frame.unit)):
            self.admit("the label that `=` prints in an f-string")
        if "\n" not in text or edit not in self._edits:
            self._displaced_comments.update(self.comments_in(span) if span.start < span.end else ())
            self._edits.append(edit)

    def insert(self, at: Position, text: str) -> None:
        self.replace(Range(at, at), text)

    def wrap(self, node: cst.BaseExpression, function: str) -> None:
        needs_brackets = isinstance(node, cst.Tuple | cst.Yield)
        start, end = self.range(node) if needs_brackets else self.site(node).range
        extra = needs_brackets and not self.site(node).is_parenthesized
        self.insert(start, f"{function}({'(' * extra}")
        self.insert(end, ")" * (1 + extra))

    def insert_lines(self, number: int, indent: str, *lines: str) -> None:
        self.insert(Position(number, 0), "".join(_indented(indent, each) + "\n" for each in lines))

    def insert_before(self, statement: cst.CSTNode, *lines: str) -> None:
        self.insert_lines(self.range(statement).start.line, self.indent(statement), *lines)

    def insert_after(self, statement: cst.CSTNode, *lines: str) -> None:
        indent, end = self.indent(statement), self.whole_lines(statement).end
        self.insert(end, "".join("\n" + _indented(indent, each) for each in lines))

    def delete_lines(self, first: int, last: int) -> None:
        self._edits.append(Edit(Range(Position(first, 0), Position(last + 1, 0)), ""))

    def delete(self, statement: cst.CSTNode) -> None:
        start, end = self.range(statement)
        self.delete_lines(start.line, end.line)


def as_written(string: Site) -> cst.SimpleString | None:
    """A string with its own prefix and quotes. None if it is several, written side by side."""
    text = piece_of(string.unit).layout.text(string.range)
    return cst.SimpleString(text) if _ONE_STRING.fullmatch(text) else None


def tuple_of(items: list[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def packed(items: list[str]) -> str:
    """One item as it is, and several as a tuple."""
    return tuple_of(items) if len(items) > 1 else "".join(items)


@lru_cache(maxsize=8)
def _echoed(unit: Unit) -> list[Range]:
    """The expressions whose own text an f-string shows, as in `f"{x=}"`."""
    piece = piece_of(unit)
    nodes = [n for s in piece.statements for n in syntax.walk(s)] if _ECHO.search(unit.text) else []
    fields = [each.expression for each in nodes if type(each) is cst.FormattedStringExpression]
    ranges = map(piece.outer_range_of, fields)
    return [each for each in ranges if piece.layout.after(each.end)[0] == "="]


def _new_lines_outermost(edit: Edit) -> int:
    return -1 if edit.text.endswith("\n") else int(edit.text.startswith("\n"))


def _is_comment(line: str) -> bool:
    """The last line of a string can look like one."""
    return line.lstrip().startswith("#") and '"""' not in line and "'''" not in line


def _would_join(left: str, right: str) -> bool:
    return bool(left and right) and f"_{left[-1]}{right[0]}".isidentifier()


def _indented(indent: str, line: str) -> str:
    return indent + line if line else ""
