"""Plants a branch on a tracer in functions that are known to be traced."""

import ast
from pathlib import Path

from projects import Place
from tables import Row


def plant_branches(root: Path, rows: list[Row]) -> dict[Place, Row]:
    """Starts each row's function with a branch on its parameter. Gives the rows by that branch."""
    planted = {}
    for path in sorted({row["path"] for row in rows}):
        source = (root / path).read_bytes()
        lines = source.splitlines(keepends=True)
        nodes = ast.walk(ast.parse(source))
        functions = {node.lineno: node for node in nodes if isinstance(node, ast.FunctionDef)}
        branches = {_branch(row): row for row in rows if row["path"] == path}
        for branch, row in branches.items():
            _insert_first(lines, functions[int(row["line"])], branch)
        source = b"".join(lines)
        (root / path).write_bytes(source)
        for branch, row in branches.items():
            line = source.count(b"\n", 0, source.index(branch)) + 1
            planted[Place(path, str(line))] = row
    return planted


def _branch(row: Row) -> bytes:
    """The comment makes it unique in its file."""
    return f"if {row['parameter']}.sum() > 0: pass  # {row['line']}\n".encode()


def _insert_first(lines: list[bytes], function: ast.FunctionDef, statement: bytes) -> None:
    """Puts it after any docstring. It joins an item of `lines`, so that no index changes."""
    first = function.body[0]
    line = lines[first.lineno - 1]
    before, rest = line[: first.col_offset], line[first.col_offset :]
    if before.strip():  # the body is on the line of the `def`
        indent = line.removesuffix(line.lstrip()) + b"    "
        lines[first.lineno - 1] = before + b"\n" + indent + statement + indent + rest
    elif ast.get_docstring(function) is not None:
        assert first.end_lineno
        lines[first.end_lineno - 1] += before + statement
    else:
        start = min(node.lineno for node in [first, *getattr(first, "decorator_list", [])]) - 1
        lines[start] = before + statement + lines[start]
