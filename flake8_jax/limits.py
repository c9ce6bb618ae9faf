"""Limits on size and nesting. They keep translation and evaluation, which recurse, in bounds."""

MAX_DEPTH = 300
MAX_STATEMENT_NODES = 20_000
MAX_LINES = 100_000
MAX_IMPORTED_BYTES = 2_000_000

TOO_DEEP = f"it nests or chains more than {MAX_DEPTH} levels deep"
TOO_LARGE = f"it has more than {MAX_STATEMENT_NODES:,} parts"
TOO_LONG = f"it lies past line {MAX_LINES:,}"


class LimitError(Exception):
    """A statement is past a limit. The message says which, as a clause."""
