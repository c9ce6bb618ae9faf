"""Whether a variable's value may still be read. It looks at the text, so at every branch."""

from collections.abc import Sequence

import libcst as cst

from flake8_jax.source import syntax
from flake8_jax.source.piece import Site


def reads_first(statements: Sequence[syntax.Statement], name: str) -> bool | None:
    """True if they may read the variable before binding it, False if they surely bind it first."""
    for statement in statements:
        verdict = _reads_first(statement, name)
        if verdict is not None:
            return verdict
    return None


def _reads_first(node: syntax.Statement, name: str) -> bool | None:
    if isinstance(node, cst.Assign | cst.AnnAssign) and node.value:
        written = (
            [each.target for each in node.targets] if type(node) is cst.Assign else [node.target]
        )  # type: ignore[union-attr]
        leaves = [leaf for target in written for leaf in syntax.targets(target)]
        read = [node.value, *[leaf for leaf in leaves if type(leaf) is not cst.Name]]
        if any(name in syntax.free_names(part) for part in read):
            return True
        return False if name in map(syntax.dotted, leaves) else None
    if type(node) is cst.For:
        if name in syntax.free_names(node.iter) or (
            node.orelse and name in syntax.free_names(node.orelse)
        ):
            return True
        is_target = name in map(syntax.dotted, syntax.targets(node.target))
        return None if is_target else reads_first(syntax.statements(node.body), name) or None
    if type(node) is cst.If:
        if name in syntax.free_names(node.test):
            return True
        orelse = node.orelse
        other = (
            [orelse] if type(orelse) is cst.If else syntax.statements(orelse.body) if orelse else []
        )
        arms = [reads_first(syntax.statements(node.body), name), reads_first(other, name)]
        return True if True in arms else False if arms == [False, False] else None
    return True if name in syntax.free_names(node) else None


def is_read_after(site: Site, name: str) -> bool:
    """Whether anything after a statement, in its function, may read the variable."""
    child = site.node
    for node in site.ancestors():
        if isinstance(node, cst.IndentedBlock | cst.SimpleStatementLine | cst.SimpleStatementSuite):
            position = next(i for i, each in enumerate(node.body) if each is child)
            rest = syntax.flatten(node.body[position + 1 :])
            verdict = reads_first(rest, name)
            jumps = (
                type(n) in (cst.Break, cst.Continue) for each in rest for n in syntax.walk(each)
            )
            if verdict or (verdict is False and not any(jumps)):
                return verdict
        elif isinstance(node, cst.For | cst.While):
            # The next pass comes after, too.
            parts = [node.test if type(node) is cst.While else None, node.orelse]
            if any(name in syntax.free_names(part) for part in filter(None, parts)):
                return True
            if reads_first(syntax.statements(node.body), name):
                return True
        elif isinstance(node, cst.Try | cst.TryStar):
            clauses = [*node.handlers, node.orelse, node.finalbody]
            if any(name in syntax.free_names(clause) for clause in filter(None, clauses)):
                return True
        elif isinstance(node, cst.FunctionDef):
            return False
        child = node
    return True  # a module's variables may be read by anyone


def is_captured(function: cst.CSTNode, name: str, outside: cst.CSTNode) -> bool:
    """Whether a closure in the function, other than in `outside`, uses the variable."""
    inside = set(syntax.walk(outside))
    scopes = (n for n in syntax.walk(function) if isinstance(n, cst.FunctionDef | cst.Lambda))
    return any(
        n is not function and n not in inside and name in syntax.free_names(n) for n in scopes
    )
