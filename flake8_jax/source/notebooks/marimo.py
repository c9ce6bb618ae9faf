"""marimo notebooks: Python files whose cells are functions that share their variables.

One cell alone may define a variable, cells run in the order in which they need each other, and
a name that starts with `_` stays in its cell. A fix must keep to all three.
"""

import ast
import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from flake8_jax.finding import Edit, NoFixError, Position, Range
from flake8_jax.source import parsing
from flake8_jax.source.notebooks.cell import Cell, Splice
from flake8_jax.source.notebooks.excerpt import Excerpt
from flake8_jax.source.notebooks.notebook import PythonNotebook
from flake8_jax.source.notebooks.variables import Variables, variables
from flake8_jax.source.splice import with_lf

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Marimo(PythonNotebook):
    """For a text that parses."""

    def _read_cells(self) -> list[Cell]:
        body = parsing.parse(with_lf(self.text)).body
        # A comment at the top may silence the whole file.
        shared = [Cell(Excerpt.of(self.file_lines, 1, body[0].lineno - 1))]
        self._functions: dict[Cell, _Function] = {}
        self._definitions: set[Cell] = set()
        for node in body:
            if isinstance(node, ast.With) and _member_of_app(node.items[0].context_expr) == "setup":
                shared.append(self._body(node))
            elif isinstance(node, _Function | ast.ClassDef):
                decorators = map(_member_of_app, node.decorator_list)
                if "cell" in decorators and isinstance(node, _Function):
                    self._functions[self._body(node)] = node
                else:
                    shared.append(self._definition(node))
                    self._definitions.add(shared[-1])
        self._definers = _definers([*shared, *self._functions])
        cells = shared + _in_running_order(list(self._functions), self._definers)
        self._order = {cell: index for index, cell in enumerate(cells)}
        self._bound = {name for cell in cells for name in cell.variables.bound}
        return cells

    def _body(self, node: _Function | ast.With) -> Cell:
        first, final = _first_line(node.body[0]), node.body[-1]
        while self.file_lines.line(first - 1).strip()[:1] in ("", "#") and first > node.lineno + 1:
            first -= 1
        last = final.lineno - 1 if type(final) is ast.Return else _last_line(final)
        return Cell(Excerpt.of(self.file_lines, first, last))

    def _definition(self, node: _Function | ast.ClassDef) -> Cell:
        own = [each for each in node.decorator_list[:1] if _member_of_app(each)]
        first = _last_line(own[0]) + 1 if own else _first_line(node)
        return Cell(Excerpt.of(self.file_lines, first, _last_line(node)))

    def _placed(self, splices: Mapping[Cell, list[Splice]]) -> dict[int | None, list[Edit]]:
        placed = super()._placed(splices)
        changed = {cell: variables(cell.spliced(own)) for cell, own in splices.items()}
        new_definers = self._new_definers(changed)
        results: dict[Cell, set[str]] = defaultdict(set)
        for cell, new in changed.items():
            parameters = set()
            for name in sorted(new.free - new.bound - cell.variables.free):
                definer = new_definers.get(name) or self._definers.get(name)
                self._check_use(cell, name, definer, changed)
                if definer in self._functions:
                    parameters.add(name)
                    results[definer].add(name)
            if parameters:
                placed[None] += self._taking(self._functions[cell], parameters)
        for cell, names in results.items():
            placed[None] += self._returning(self._functions[cell], names)
        return placed

    def _new_definers(self, changed: Mapping[Cell, Variables]) -> dict[str, Cell]:
        found: dict[str, Cell] = {}
        for cell, new in changed.items():
            for name in sorted(new.bound - cell.variables.bound):
                if cell in self._definitions:
                    raise NoFixError(
                        "marimo allows nothing else in the cell of a reusable function"
                    )
                if name in self._definers or name in found:
                    raise NoFixError(f"another cell defines `{name}`, and marimo allows only one")
                if not name.startswith("_"):
                    found[name] = cell
        return found

    def _check_use(
        self, cell: Cell, name: str, definer: Cell | None, changed: Mapping[Cell, Variables]
    ) -> None:
        if definer:
            is_visible = self._order[definer] < self._order[cell] or definer in self._definitions
        else:
            is_visible = name not in self._bound and all(
                name not in new.bound for new in changed.values()
            )
        if not is_visible:
            raise NoFixError(f"it needs `{name}`, which marimo would not pass to this cell")

    def _taking(self, function: _Function, names: set[str]) -> Iterator[Edit]:
        """marimo keeps a cell's parameters sorted."""
        old = function.args.args
        names = names - {each.arg for each in old}
        if not old:
            at = Position(function.lineno, self.file_lines.line(function.lineno).find("(") + 1)
            yield Edit(Range(at, at), ", ".join(sorted(names)))
            return
        for name in sorted(names):
            later = next((each for each in old if each.arg > name), None)
            at = self._range(later).start if later else self._range(old[-1]).end
            yield Edit(Range(at, at), f"{name}, " if later else f", {name}")

    def _returning(self, function: _Function, names: set[str]) -> Iterator[Edit]:
        final = function.body[-1]
        result = ast.walk(final) if type(final) is ast.Return else ()
        old = {node.id for node in result if type(node) is ast.Name}
        if names <= old:
            return
        listed = sorted(old | names)
        text = f"return {', '.join(listed)}" if len(listed) > 1 else f"return ({listed[0]},)"
        indent = self.file_lines.line(final.lineno)[: final.col_offset]
        if type(final) is not ast.Return:
            below = Position(_last_line(final) + 1, 0)
            yield Edit(Range(below, below), f"{indent}{text}\n")
        elif final.lineno < _last_line(final):
            rows = "".join(f"{indent * 2}{name},\n" for name in listed)
            yield Edit(self._range(final), f"return (\n{rows}{indent})")
        else:
            yield Edit(self._range(final), text)

    def _range(self, node: ast.stmt | ast.arg) -> Range:
        def position(line: int, column: int) -> Position:
            return Position(line, len(self.file_lines.line(line).encode()[:column].decode()))

        end = position(_last_line(node), node.end_col_offset or 0)
        return Range(position(node.lineno, node.col_offset), end)


def _member_of_app(node: ast.expr) -> str | None:
    """`cell` for `app.cell` or `app.cell(...)`."""
    match node.func if type(node) is ast.Call else node:
        case ast.Attribute(ast.Name("app"), member):
            return member
    return None


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _last_line(node: ast.stmt | ast.expr | ast.arg) -> int:
    return node.end_lineno or node.lineno


def _definers(cells: list[Cell]) -> dict[str, Cell]:
    return {name: cell for cell in cells for name in cell.variables.bound if name[0] != "_"}


def _in_running_order(cells: list[Cell], definers: Mapping[str, Cell]) -> list[Cell]:
    """Each cell after those that it reads from, and otherwise as in the file."""
    indexes = {cell: index for index, cell in enumerate(cells)}
    sorter = TopologicalSorter[int]()
    for cell, index in indexes.items():
        needed = (definers.get(name) for name in cell.variables.free - cell.variables.bound)
        sorter.add(index, *(indexes[each] for each in needed if each in indexes))
    try:
        sorter.prepare()
    except CycleError:
        return cells
    ordered = []
    ready: list[int] = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, index)
        index = heapq.heappop(ready)
        ordered.append(cells[index])
        sorter.done(index)
    return ordered
