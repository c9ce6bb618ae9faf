"""What one `ast` statement holds, without looking into its expressions."""

import ast
from typing import Any, NamedTuple

from flake8_jax.library.objects import CONTAINER_MUTATORS

ASSIGNING = frozenset(
    {ast.Assign, ast.AugAssign, ast.AnnAssign, ast.For, ast.AsyncFor, ast.With, ast.AsyncWith}
)
_KINDS: list[type[ast.AST]] = [*ast.stmt.__subclasses__(), ast.ExceptHandler, ast.match_case]
# For each statement or clause, the fields that hold more of them.
BLOCKS = {
    kind: [f for f in kind._fields if f in ("body", "handlers", "cases", "orelse", "finalbody")]
    for kind in _KINDS
}


class Import(NamedTuple):
    """`from <level dots><module> import <attribute> as <name>`, or `import <module>`."""

    name: str
    module: str
    level: int = 0
    attribute: str | None = None


def header_end(node: ast.stmt) -> int:
    body = getattr(node, "body", None)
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


def names_edited(node: Any) -> list[str]:
    """The `x` of a statement like `x[i] = v`, `del x[i]`, `x.append(v)` or `v = x.pop()`."""
    places = node.targets if type(node) is ast.Delete else []
    if type(node) in ASSIGNING:
        places = targets(node)
    owners = [each.value for each in places if type(each) is ast.Subscript]
    callee = getattr(getattr(node, "value", None), "func", None)
    if type(callee) is ast.Attribute and callee.attr in CONTAINER_MUTATORS:
        owners.append(callee.value)
    return [each.id for each in owners if type(each) is ast.Name]


def names_bound(node: ast.AST) -> list[str]:
    """The variables that a statement or clause binds, without those of its body."""
    if type(node) in ASSIGNING:
        return [each.id for each in targets(node) if type(each) is ast.Name]
    if type(node) is ast.Import or type(node) is ast.ImportFrom:
        return [each.name for each in imports(node)]
    parts = ast.walk(node.pattern) if type(node) is ast.match_case else [node]
    return [name for part in parts if type(name := getattr(part, "name", None)) is str]


def names_bound_within(node: ast.stmt) -> list[str]:
    if hasattr(node, "name") or not BLOCKS[type(node)]:
        return names_bound(node)
    inner = [each for each in ast.walk(node) if isinstance(each, ast.stmt)]
    return sorted({name for each in inner for name in names_bound(each)})


def targets(node: Any) -> list[ast.expr]:
    """The names, attributes and subscripts that one of the `ASSIGNING` statements assigns."""
    if type(node) is ast.Assign:
        stack = list(node.targets)
    elif type(node) is ast.With or type(node) is ast.AsyncWith:
        stack = [item.optional_vars for item in node.items if item.optional_vars]
    else:
        stack = [node.target]
    found = []
    while stack:
        target = stack.pop()
        if type(target) is ast.Tuple or type(target) is ast.List:
            stack += target.elts
        elif type(target) is ast.Starred:
            stack.append(target.value)
        else:
            found.append(target)
    return found


def imports(node: ast.Import | ast.ImportFrom) -> list[Import]:
    if isinstance(node, ast.Import):
        return [plain_import(alias.name, alias.asname) for alias in node.names]
    module = node.module or ""
    return [Import(a.asname or a.name, module, node.level, a.name) for a in node.names]


def plain_import(module: str, alias: str | None) -> Import:
    """`import a.b` binds `a` to `a`, but `import a.b as c` binds `c` to `a.b`."""
    top = module.partition(".")[0]
    return Import(alias, module) if alias else Import(top, top)
