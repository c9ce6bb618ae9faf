"""Limits on size and nesting. They keep translation and evaluation, which recurse, in bounds."""

import ast

from flake8_jax.source import statements

MAX_DEPTH = 300
MAX_STATEMENT_NODES = 20_000
MAX_LINES = 100_000
MAX_IMPORTED_BYTES = 2_000_000

TOO_DEEP = f"it nests or chains more than {MAX_DEPTH} levels deep"
TOO_LARGE = f"it has more than {MAX_STATEMENT_NODES:,} parts"
TOO_LONG = f"it lies past line {MAX_LINES:,}"


def exceeded_by(statement: ast.stmt, characters: int) -> str | None:
    """Which limit a statement exceeds. `characters` leaves out the statements inside it."""
    if type(statement) is ast.If and len(statements.elif_chain(statement)) > MAX_DEPTH:
        return TOO_DEEP
    # Every level of nesting takes two characters, so short statements need no walk.
    if characters < 2 * MAX_DEPTH:
        return None
    stack = [(root, 0) for root in statements.own_expressions(statement)]
    seen = 0
    while stack:
        node, depth = stack.pop()
        seen += 1
        if seen + len(stack) > MAX_STATEMENT_NODES:
            return TOO_LARGE
        # ast keeps `a or b or c` flat, but libcst nests it.
        depth += len(node.values) if isinstance(node, ast.BoolOp) else 1
        if depth > MAX_DEPTH:
            return TOO_DEEP
        stack += [(child, depth) for child in ast.iter_child_nodes(node)]
    return None
