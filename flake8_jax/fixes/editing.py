"""Collects the edits of one fix, in the file's own names and indentation."""

import libcst as cst

from flake8_jax.analysis.facts import Facts
from flake8_jax.analysis.frames import Frame
from flake8_jax.analysis.values import UNKNOWN, External
from flake8_jax.finding import Edit, Fix, Position, Range
from flake8_jax.library.names import is_jax
from flake8_jax.source import syntax
from flake8_jax.source.outline import Kind
from flake8_jax.source.piece import Site

_USUAL_NAMES = {"jax.numpy": "jnp"}


class Editor:
    def __init__(self, facts: Facts, frame: Frame) -> None:
        self.facts = facts
        self.frame = frame
        self.module = frame.unit.module
        self._edits: list[Edit] = []
        self._taken: set[str] = set()

    def fix(self, title: str, *, safe: bool) -> Fix:
        # Insertions at one place become one edit, so that their order is certain.
        merged: dict[Range, str] = {}
        for edit in dict.fromkeys(self._edits):
            merged[edit.range] = merged.get(edit.range, "") + edit.text
        return Fix(title, safe, tuple(Edit(*each) for each in sorted(merged.items())))

    def at(self, frame: Frame) -> "Editor":
        """Continue the same fix in another frame."""
        self.frame = frame
        return self

    def site(self, node: cst.CSTNode) -> Site:
        return Site(node, self.frame.unit)

    def range(self, node: cst.CSTNode) -> Range:
        """With the node's own parentheses, and a definition's decorators."""
        found = self.site(node).range
        if opening := getattr(node, "lpar", None):
            if isinstance(node, cst.BaseExpression) and isinstance(opening, tuple | list):
                return Range(self.site(opening[0]).range.start, self.site(node.rpar[-1]).range.end)
        if decorators := getattr(node, "decorators", None):
            return Range(self.site(decorators[0]).range.start, found.end)
        return found

    def text(self, where: cst.CSTNode | Range) -> str:
        start, end = where if isinstance(where, Range) else self.range(where)
        lines = self.module.text_of(start.line, end.line).split("\n")[: end.line - start.line + 1]
        lines[-1] = lines[-1][: end.column]
        return "\n".join(lines)[start.column :]

    def operand(self, node: cst.BaseExpression) -> str:
        """An expression's text, fit to stand beside any operator or comma."""
        is_atom = isinstance(node, _ATOMS) or bool(node.lpar)
        return self.text(node) if is_atom else f"({self.text(node)})"

    def argument(self, node: cst.BaseExpression) -> str:
        """An expression's text, fit to be one argument."""
        return self.operand(node) if isinstance(node, cst.Tuple | cst.Yield) else self.text(node)

    def indent(self, statement: cst.CSTNode) -> str:
        return _leading_space(self.module.line(self.range(statement).start.line))

    def indent_step(self, statement: cst.CSTNode) -> str:
        """One level of indentation, as the code around a statement writes it."""
        for node in (statement, *self.site(statement).ancestors()[:-3]):
            block = getattr(node, "body", None)
            if type(block) is cst.IndentedBlock and block.body:
                return self.indent(block.body[0]).removeprefix(self.indent(node)) or "    "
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
                return each if is_first and not is_shared and not is_elif else None
        return None

    def replace(self, where: cst.CSTNode | Range, text: str) -> None:
        self._edits.append(Edit(where if isinstance(where, Range) else self.range(where), text))

    def insert(self, at: Position, text: str) -> None:
        self.replace(Range(at, at), text)

    def wrap(self, node: cst.BaseExpression, function: str) -> None:
        start, end = self.range(node)
        is_bare = isinstance(node, cst.Tuple | cst.Yield) and not node.lpar
        self.insert(start, f"{function}({'(' * is_bare}")
        self.insert(end, ")" * (1 + is_bare))

    def insert_before(self, statement: cst.CSTNode, *lines: str) -> None:
        indent, line = self.indent(statement), self.range(statement).start.line
        self.insert(Position(line, 0), "".join(_indented(indent, each) + "\n" for each in lines))

    def insert_after(self, statement: cst.CSTNode, *lines: str, indent: str | None = None) -> None:
        indent = self.indent(statement) if indent is None else indent
        line = self.range(statement).end.line
        end = Position(line, len(self.module.line(line)))
        self.insert(end, "".join("\n" + _indented(indent, each) for each in lines))

    def whole_lines(self, statement: cst.CSTNode) -> Range:
        start, end = self.range(statement)
        return Range(Position(start.line, 0), Position(end.line, len(self.module.line(end.line))))

    def delete(self, statement: cst.CSTNode) -> None:
        """Remove a statement's lines, which must not be the file's last."""
        start, end = self.whole_lines(statement)
        self.replace(Range(start, Position(end.line + 1, 0)), "")

    def fresh_name(self, wanted: str, *, everywhere: bool = False) -> str:
        """A name that the code does not use yet."""
        is_local = self.frame.function is not None and not everywhere
        units = [self.frame.unit] if is_local else self.module.all_units()
        used = self._taken.union(*(unit.words for unit in units))
        name = next(
            n for n in (wanted, *(f"{wanted}_{i}" for i in range(2, 10_000))) if n not in used
        )
        self._taken.add(name)
        return name

    def is_builtin(self, name: str, at: cst.CSTNode) -> bool:
        return self._meaning(name, at) == External(f"builtins.{name}")

    def spelling(self, wanted: str, at: cst.CSTNode) -> str:
        """How the code at `at` can name a JAX function. Adds an import if it has none."""
        names = dict.fromkeys(i.name for unit in self.module.all_units() for i in unit.imports)
        found = [
            name + wanted.removeprefix(value.name)
            for name in names
            if type(value := self._meaning(name, at)) is External
            and f"{wanted}.".startswith(f"{value.name}.")
            and self._is_imported_by_then(name, at)
        ]
        if found:
            return min(found, key=len)
        module = next((each for each in _USUAL_NAMES if wanted.startswith(f"{each}.")), "jax")
        name = _USUAL_NAMES.get(module, module)
        if (
            name in self.module.binders
            or self._meaning(name, at) is not UNKNOWN
            or self._is_local(name, at)
        ):
            name = self.fresh_name(f"_{name}", everywhere=True)
            self._taken.discard(name)
        self._import(f"import {module}" + (f" as {name}" if name != module else ""), at)
        return name + wanted.removeprefix(module)

    def _meaning(self, name: str, at: cst.CSTNode) -> object:
        if self._is_local(name, at) and not any(i.name == name for i in self.frame.unit.imports):
            return UNKNOWN
        if any(
            unit.kind is not Kind.IMPORT and not unit.imports
            for unit in self.module.binders.get(name, ())
        ):
            return UNKNOWN
        return self.facts.program.names.visible(self.frame, name)

    def _is_local(self, name: str, at: cst.CSTNode) -> bool:
        return any(name in syntax.bound_in(node) for node in self.site(at).ancestors())

    def _is_imported_by_then(self, name: str, at: cst.CSTNode) -> bool:
        line = self.range(at).start.line
        ancestors = self.site(at).ancestors()
        aliases = [
            node
            for node in syntax.walk(ancestors[-1])
            if type(node) is cst.ImportAlias and name in syntax.assigned_names(node)
        ]
        if aliases:
            return self.range(aliases[0]).start.line < line
        # A function may be called before a later import has run.
        return any(unit.first < line for unit in self.module.binders.get(name, ()))

    def _import(self, statement: str, at: cst.CSTNode) -> None:
        earlier = [
            u for u in self.module.units if u.kind is Kind.IMPORT and u.last < self.frame.unit.first
        ]
        of_jax = [u for u in earlier if any(i.module.partition(".")[0] == "jax" for i in u.imports)]
        is_optional = not any(is_jax(i.module) for u in earlier for i in u.imports) and any(
            is_jax(i.module) for u in self.module.all_units() for i in u.imports
        )
        if of_jax:
            self.insert(Position(of_jax[0].first, 0), f"{statement}\n")
        elif earlier and not is_optional:
            last = earlier[-1].last
            self.insert(Position(last, len(self.module.line(last))), f"\n{statement}")
        else:
            # The file does without JAX at the top, and that must stay so.
            around = (self.line_holding(node) for node in (at, *self.site(at).ancestors()))
            self.insert_before(next(filter(None, around)), statement)


_ATOMS = (cst.Name, cst.Attribute, cst.Subscript, cst.Call, cst.BaseNumber, cst.List)


def _leading_space(line: str) -> str:
    line = line.rpartition("\f")[2] if line[: len(line) - len(line.lstrip())].count("\f") else line
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indented(indent: str, line: str) -> str:
    return indent + line if line else ""


def comments_in(node: cst.CSTNode) -> list[str]:
    """Every comment inside a node, in order."""
    found, stack = [], [node]
    while stack:
        part = stack.pop()
        if type(part) is cst.Comment:
            found.append(part.value)
        stack += reversed(part.children)
    return found
