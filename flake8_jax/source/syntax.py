"""Small, read-only helpers over libcst nodes."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cache

import libcst as cst

_LAYOUT = ("whitespace", "lpar", "rpar", "lbra", "rbra", "comma", "colon", "equal", "dot")
_LAYOUT_EXACT = {
    "header",
    "footer",
    "leading_lines",
    "lines_after_decorators",
    "operator",
    "separator",
}
_SCOPES = (cst.FunctionDef, cst.Lambda, cst.ClassDef)
_ASSIGNERS = (cst.AssignTarget, cst.AugAssign, cst.AnnAssign, cst.For, cst.NamedExpr)
_CAPTURES = (cst.MatchAs, cst.MatchStar)
_BINDERS = {*_ASSIGNERS, *_CAPTURES, cst.AsName, cst.FunctionDef, cst.ClassDef, cst.ImportAlias}

Loop = cst.For | cst.While | cst.ListComp | cst.SetComp | cst.DictComp | cst.GeneratorExp
Statement = cst.BaseStatement | cst.BaseSmallStatement


@cache
def _fields(kind: type[cst.CSTNode]) -> tuple[str, ...]:
    names = [field.name for field in dataclasses.fields(kind)]
    return tuple(n for n in names if n not in _LAYOUT_EXACT and not any(w in n for w in _LAYOUT))


def children(node: cst.CSTNode) -> list[cst.CSTNode]:
    """A node's children without whitespace and punctuation: far cheaper than `node.children`."""
    found: list[cst.CSTNode] = []
    for name in _fields(type(node)):
        child = getattr(node, name)
        if type(child) in (tuple, list):
            found += child
        elif hasattr(child, "deep_equals"):
            found.append(child)
    return found


def walk(root: cst.CSTNode, *, into_scopes: bool = True) -> Iterator[cst.CSTNode]:
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        if into_scopes or node is root or type(node) not in _SCOPES:
            stack += reversed(children(node))


def parents(root: cst.CSTNode) -> dict[cst.CSTNode, cst.CSTNode]:
    found, nodes = {}, [root]
    for node in nodes:
        for child in children(node):
            found[child] = node
            nodes.append(child)
    return found


def variables(root: cst.CSTNode) -> Iterator[cst.Name]:
    """The names under `root` that are variables, and not attributes or keywords."""
    stack = [root]
    while stack:
        node = stack.pop()
        if type(node) is cst.Name:
            yield node
        elif type(node) is cst.Attribute or type(node) is cst.Arg:
            stack.append(node.value)
        else:
            stack += reversed(children(node))


def names_in(root: cst.CSTNode) -> set[str]:
    return {name.value for name in variables(root)}


def statements(block: cst.BaseSuite) -> list[Statement]:
    """A block's statements, with those that share a line set apart."""
    return flatten(block.body)


def flatten(lines: Sequence[Statement]) -> list[Statement]:
    found: list[Statement] = []
    for line in lines:
        if type(line) is cst.SimpleStatementLine:
            found += line.body
        else:
            found.append(line)
    return found


def targets(target: cst.BaseExpression) -> list[cst.BaseExpression]:
    """The names, attributes and subscripts in an assignment's target."""
    if type(target) is cst.Tuple or type(target) is cst.List:
        return [leaf for element in target.elements for leaf in targets(element.value)]
    return [target]


def assigned_names(root: cst.CSTNode) -> set[str]:
    """The variables that a statement binds in its own scope."""
    found: set[str] = set()
    for node in walk(root, into_scopes=False):
        if type(node) not in _BINDERS:
            continue
        if isinstance(node, cst.AsName | cst.FunctionDef | cst.ClassDef):
            leaves = targets(node.name)
        elif isinstance(node, _CAPTURES):
            leaves = [node.name] if node.name else []
        elif isinstance(node, _ASSIGNERS):
            leaves = targets(node.target)
        elif type(node) is cst.ImportAlias and not node.asname:
            leaves = [root_of(node.name)]
        else:
            continue
        found.update(leaf.value for leaf in leaves if type(leaf) is cst.Name)
    return found


def root_of(node: cst.BaseExpression) -> cst.BaseExpression:
    """The `a` of `a.b[c].d`."""
    while type(node) is cst.Attribute or type(node) is cst.Subscript:
        node = node.value
    return node


def dotted(node: cst.CSTNode | None) -> str | None:
    if type(node) is cst.Name:
        return node.value
    if type(node) is cst.Attribute and (owner := dotted(node.value)):
        return f"{owner}.{node.attr.value}"
    return None


def named_parameters(node: cst.FunctionDef | cst.Lambda) -> list[cst.Param]:
    return [*node.params.posonly_params, *node.params.params, *node.params.kwonly_params]


def decorator_names(function: cst.FunctionDef | cst.Lambda) -> set[str]:
    decorators = function.decorators if type(function) is cst.FunctionDef else ()
    return {name for each in decorators if (name := dotted(each.decorator))}


def is_stub(function: cst.FunctionDef | cst.Lambda) -> bool:
    """Whether its body is only a docstring, `...`, `pass` or a `raise`."""
    if isinstance(function, cst.Lambda):
        return type(function.body) is cst.Ellipsis
    if len(function.body.body) > 2:
        return False
    return all(
        isinstance(each, cst.Pass | cst.Raise)
        or (type(each) is cst.Expr and isinstance(each.value, cst.SimpleString | cst.Ellipsis))
        for each in statements(function.body)
    )


def operator_of(node: cst.AugAssign) -> type:
    """`cst.Add` for `+=`, and so on."""
    operator: type = getattr(cst, type(node.operator).__name__.removesuffix("Assign"))
    return operator


def sole_index(node: cst.Subscript) -> cst.BaseExpression | None:
    """The `i` of `x[i]`; None for slices and several indices."""
    first = node.slice[0].slice
    return first.value if len(node.slice) == 1 and type(first) is cst.Index else None


def bound_in(scope: cst.CSTNode) -> set[str]:
    """The local variables of a function, lambda or comprehension; nothing for other nodes."""
    if isinstance(scope, cst.FunctionDef | cst.Lambda):
        parameters = {node.name.value for node in walk(scope.params) if type(node) is cst.Param}
        return parameters | assigned_names(scope.body)
    clause, found = getattr(scope, "for_in", None), set()
    while clause:
        found |= names_in(clause.target)
        clause = clause.inner_for_in
    return found


def free_names(root: cst.CSTNode) -> set[str]:
    """The variables that a node mentions, without those of the scopes inside it."""
    if type(root) is cst.Name:
        return {root.value}
    if type(root) is cst.Attribute or type(root) is cst.Arg:
        return free_names(root.value)
    found = set().union(*map(free_names, children(root))) - bound_in(root)
    if isinstance(root, cst.FunctionDef | cst.Lambda):
        defaults = [node.default for node in children(root.params) if type(node) is cst.Param]
        found = found.union(*map(free_names, filter(None, defaults)))
    elif isinstance(root, cst.BaseComp):
        found |= free_names(root.for_in.iter)  # evaluated outside the comprehension
    return found


def updated_array(node: cst.BaseExpression) -> cst.BaseExpression | None:
    """The `x` of `x.at[i].method(...)`, however many such calls are chained."""
    found = None
    while type(node) is cst.Call and type(node.func) is cst.Attribute:
        indexed = node.func.value
        indexer = indexed.value if type(indexed) is cst.Subscript else None
        if type(indexer) is not cst.Attribute or indexer.attr.value != "at":
            break
        found = node = indexer.value
    return found


def is_tried(block: cst.CSTNode, parent: cst.CSTNode) -> bool:
    """Whether it is the body of a `try` that has an `except`."""
    if not isinstance(parent, cst.Try | cst.TryStar):
        return False
    return bool(parent.handlers) and block is parent.body


def needs_its_class(code: cst.CSTNode) -> bool:
    """Whether code means something else outside its class: `super()`, or a mangled name."""
    names = {node.value for node in walk(code) if type(node) is cst.Name}
    is_mangled = any(name.startswith("__") and not name.endswith("__") for name in names)
    return is_mangled or not names.isdisjoint(("super", "__class__"))
