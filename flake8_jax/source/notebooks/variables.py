"""The variables that a stretch of top-level code binds, and those that it takes from outside."""

import ast
from collections.abc import Iterable
from typing import NamedTuple

from flake8_jax.source import parsing, statements

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Variables(NamedTuple):
    bound: set[str]
    imported: set[str]
    # Read before any statement binds them.
    free: set[str]

    @property
    def assigned(self) -> set[str]:
        return self.bound - self.imported


def variables(code: str) -> Variables:
    """Empty for code that does not parse."""
    found = Variables(set(), set(), set())
    try:
        for statement in parsing.parse(code).body:
            bound, imported, read = _scope([statement])
            # In `for i in r: f(i)`, `i` is the statement's own.
            own = bound if statements.BLOCKS[type(statement)] else set()
            found.free.update(read - own - found.bound)
            found.bound.update(bound)
            found.imported.update(imported)
    except parsing.REFUSALS:
        return Variables(set(), set(), set())
    return found


def _scope(roots: Iterable[ast.AST]) -> Variables:
    """Here `free` is all that is read, with what inner scopes do not bind themselves."""
    bound, imported, read = found = Variables(set(), set(), set())
    nodes = list(roots)
    for node in nodes:
        if type(node) is ast.Name:
            (bound if type(node.ctx) is ast.Store else read).add(node.id)
        elif type(node) is ast.arg:
            bound.add(node.arg)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            imported.update(statements.names_bound(node))
            continue
        elif type(node) is ast.AugAssign and type(node.target) is ast.Name:
            read.add(node.target.id)
        if isinstance(name := getattr(node, "name", None), str):
            bound.add(name)
        if isinstance(node, (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)):
            inner = _scope(ast.iter_child_nodes(node))
            read |= inner.free - inner.bound
        else:
            nodes += ast.iter_child_nodes(node)
    bound |= imported
    return found


def forgetting(names: Iterable[str]) -> str:
    """Statements on one line, after which nothing is known of these variables."""
    names = sorted(names)
    return f"{' = '.join(names)} = ...; del {', '.join(names)}" if names else ""
