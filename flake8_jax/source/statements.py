"""What one `ast` statement holds, as far as outlines and limits need to know."""

import ast
from typing import NamedTuple


class Import(NamedTuple):
    """`from <level dots><module> import <attribute> as <name>`, or `import <module>`."""

    name: str
    module: str
    level: int = 0
    attribute: str | None = None


def body_of(node: ast.stmt) -> list[ast.stmt]:
    return getattr(node, "body", [])


def header_end(node: ast.stmt) -> int:
    body = body_of(node)
    return body[0].lineno if body else node.end_lineno or node.lineno


def own_expressions(node: ast.stmt) -> list[ast.AST]:
    """A statement's parts, without the statements nested in it."""
    parts = list(ast.iter_child_nodes(node))
    for part in list(parts):
        if isinstance(part, ast.match_case):
            parts += [part.pattern, *filter(None, [part.guard])]
    return [p for p in parts if not isinstance(p, ast.stmt | ast.ExceptHandler | ast.match_case)]


def elif_chain(node: ast.If) -> list[ast.If]:
    chain = [node]
    while len(chain[-1].orelse) == 1 and isinstance(chain[-1].orelse[0], ast.If):
        chain.append(chain[-1].orelse[0])
    return chain


def attribute_under(node: ast.AST | None) -> list[str]:
    """The `a` of `x.a` or `x.a[i]`, if there is one."""
    while isinstance(node, ast.Subscript):
        node = node.value
    return [node.attr] if isinstance(node, ast.Attribute) else []


def captures(node: ast.AST) -> list[str]:
    """The names that an `except` or `case` clause binds."""
    parts = ast.walk(node.pattern) if isinstance(node, ast.match_case) else [node]
    return [name for part in parts if (name := getattr(part, "name", None))]


def targets(node: ast.stmt) -> list[ast.expr]:
    stack: list[ast.expr]
    if isinstance(node, ast.Assign):
        stack = list(node.targets)
    elif isinstance(node, ast.AugAssign | ast.AnnAssign | ast.For | ast.AsyncFor):
        stack = [node.target]
    elif isinstance(node, ast.With | ast.AsyncWith):
        stack = [item.optional_vars for item in node.items if item.optional_vars]
    else:
        return []
    found = []
    while stack:
        target = stack.pop()
        if isinstance(target, ast.Tuple | ast.List):
            stack += target.elts
        elif isinstance(target, ast.Starred):
            stack.append(target.value)
        else:
            found.append(target)
    return found


def bound_names(node: ast.stmt) -> list[str]:
    """The variables that a statement assigns or defines, at any depth."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [node.name]
    inner = [n for n in ast.walk(node) if isinstance(n, ast.stmt)] if body_of(node) else [node]
    return sorted({t.id for each in inner for t in targets(each) if isinstance(t, ast.Name)})


def imports(node: ast.Import | ast.ImportFrom) -> list[Import]:
    if isinstance(node, ast.Import):
        return [plain_import(alias.name, alias.asname) for alias in node.names]
    module = node.module or ""
    return [Import(a.asname or a.name, module, node.level, a.name) for a in node.names]


def plain_import(module: str, alias: str | None) -> Import:
    """`import a.b` binds `a` to `a`, but `import a.b as c` binds `c` to `a.b`."""
    top = module.partition(".")[0]
    return Import(alias, module) if alias else Import(top, top)
