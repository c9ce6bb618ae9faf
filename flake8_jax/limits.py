"""Every limit that can drop a finding. docs/performance.md lists them."""

# Past one of these, JAX001 says what was not checked.
MAX_DEPTH = 300
MAX_STATEMENT_NODES = 20_000
MAX_LINES = 100_000
MAX_IMPORTED_BYTES = 2_000_000
MAX_RECURSION = 20_000  # Python frames

# Past one of these, an import or a value is unknown, and the rules stay quiet about it.
MAX_FOLDERS_UP = 4  # searched for an imported module

TOO_DEEP = f"it nests or chains more than {MAX_DEPTH} levels deep"
TOO_LARGE = f"it has more than {MAX_STATEMENT_NODES:,} parts"
TOO_LONG = f"it lies past line {MAX_LINES:,}"
TOO_MANY_BYTES = f"it is larger than {MAX_IMPORTED_BYTES // 1_000_000} MB"
# In each notice that a RecursionError causes, and in no other.
OUT_OF_STACK = "too deeply"


class LimitError(Exception):
    """A statement is past a limit. The message says which, as a clause."""
