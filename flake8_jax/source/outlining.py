"""Cuts a module into units, and notes what each binds, imports and stores."""

import ast
from pathlib import Path
from typing import Any

from flake8_jax.source import parsing, statements
from flake8_jax.source.outline import CONSTRUCTORS, Kind, Outline, Unit

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)


def outline(text: str, path: Path | None, tree: ast.Module | None = None) -> Outline:
    module = Outline(text, path)
    module.tree = tree or parsing.parse(text)
    module.units = _units(module, module.tree.body, top_level=True)
    return module


def _units(module: Outline, body: list[ast.stmt], top_level: bool) -> list[Unit]:
    units: list[Unit] = []
    for node in body:
        first, last = module.first_line(node), node.end_lineno or node.lineno
        unit = units[-1] if units else None
        if unit and unit.kind is not Kind.CLASS and module.is_one_line(unit.last, first):
            unit.last, unit.kind, unit.docstring = last, Kind.STATEMENT, (last + 1, last)
            _scan(unit, node)
        elif top_level and type(node) is ast.ClassDef and module.starts_its_line(node.body[0]):
            units.append(_class(module, node, first))
        elif not _is_prose(module, node):
            units.append(_unit(module, node, first, last))
    return units


def _class(module: Outline, node: ast.ClassDef, first: int) -> Unit:
    unit = Unit(module, first, module.first_line(node.body[0]) - 1, Kind.CLASS)
    unit.binds.append(node.name)
    unit.members = _units(module, node.body, top_level=False)
    for member in unit.members:
        member.owner = unit
    return unit


def _unit(module: Outline, node: ast.stmt, first: int, last: int) -> Unit:
    is_import = isinstance(node, ast.Import | ast.ImportFrom)
    unit = Unit(module, first, last, Kind.IMPORT if is_import else Kind.STATEMENT)
    if isinstance(node, _FUNCTIONS):
        unit.kind, unit.decorated = Kind.FUNCTION, bool(node.decorator_list)
        if _is_prose(module, node.body[0]):
            unit.docstring = (node.body[0].lineno, node.body[0].end_lineno or last)
    _scan(unit, node)
    return unit


def _is_prose(module: Outline, node: ast.stmt) -> bool:
    """Whether it is a docstring, or another literal, with its lines to itself."""
    if type(node) is not ast.Expr or type(node.value) is not ast.Constant:
        return False
    after = module.line(node.end_lineno or node.lineno).encode()[node.end_col_offset :]
    return module.starts_its_line(node) and not after.strip()


def _scan(unit: Unit, root: ast.stmt) -> None:
    blocks: list[tuple[list[Any], str | None]] = [([root], None)]
    for block, scope in blocks:  # `scope` names the innermost definition
        for node in block:
            kind = type(node)
            if scope is None:
                unit.binds += statements.names_bound(node) + _named_in_passing(unit.module, node)
                unit.edits += statements.names_edited(node)
            if kind in statements.ASSIGNING:
                for target in statements.targets(node):
                    _note_store(unit, target, scope)
            elif kind is ast.Expr:
                receiver = getattr(getattr(node.value, "func", None), "value", None)
                unit.touched_attributes.update(statements.attribute_under(receiver))
            elif kind is ast.Import or kind is ast.ImportFrom:
                unit.imports += statements.imports(node)
            elif kind is ast.Global:
                unit.module.global_names.update(node.names)
            for field in statements.BLOCKS[kind]:
                blocks.append((getattr(node, field), node.name if kind in _DEFINITIONS else scope))


def _named_in_passing(module: Outline, node: ast.AST) -> list[str]:
    """The targets of `:=` in a statement's own expressions."""
    if not isinstance(node, ast.stmt):
        return []
    if ":=" not in module.text_of(node.lineno, statements.header_end(node)):
        return []
    parts = [part for each in statements.own_expressions(node) for part in ast.walk(each)]
    return [part.target.id for part in parts if type(part) is ast.NamedExpr]


def _note_store(unit: Unit, target: ast.expr, scope: str | None) -> None:
    if type(target) is ast.Subscript:
        unit.touched_attributes.update(statements.attribute_under(target))
    elif type(target) is ast.Attribute:
        unit.stored_attributes.add(target.attr)
        if scope not in CONSTRUCTORS:
            unit.module.changed_attributes.add(target.attr)
