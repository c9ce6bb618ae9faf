"""Limits on size and nesting, checked before libcst sees the text: past them it can segfault."""

import ast
import contextlib
import io
import tokenize
from collections.abc import Iterable

MAX_DEPTH = 300
MAX_STATEMENT_NODES = 20_000
MAX_LINES = 100_000
MAX_IMPORTED_BYTES = 2_000_000

TOO_DEEP = f"it nests or chains more than {MAX_DEPTH} levels deep"
TOO_LARGE = f"it has more than {MAX_STATEMENT_NODES:,} parts"
TOO_LONG = f"it lies past line {MAX_LINES:,}"

_STRING_STARTS = {tokenize.STRING, getattr(tokenize, "FSTRING_START", tokenize.STRING)}


def exceeded_limit(roots: Iterable[ast.AST], text: str) -> str | None:
    """Say which limit the expressions of one statement exceed; `text` is their source."""
    stack = [(root, 0) for root in roots]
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
    return TOO_DEEP if _adjacent_strings(text) > MAX_DEPTH else None


def _adjacent_strings(text: str) -> int:
    """The longest run of string literals, which ast folds into one node and libcst nests."""
    if text.count("'") + text.count('"') <= 2 * MAX_DEPTH:
        return 0
    longest = run = open_fstrings = 0
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(f"({text}\n)").readline):
            name = tokenize.tok_name[token.type]
            if token.type in _STRING_STARTS:
                run += 1
                longest = max(longest, run)
            elif not open_fstrings and name not in ("NL", "COMMENT"):
                run = 0
            open_fstrings += (name == "FSTRING_START") - (name == "FSTRING_END")
    return longest
