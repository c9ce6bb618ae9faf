"""Removes the imports that only the code which unsafe fixes replaced was using."""

import ast
import re
from collections.abc import Iterator

from pyflakes.checker import Checker
from pyflakes.messages import UnusedImport

from flake8_jax.finding import Edit, Position, Range
from flake8_jax.source.layout import range_of, span_of
from flake8_jax.source.parsing import parse

_Import = ast.Import | ast.ImportFrom
_NOQA = re.compile(r"#\s*(flake8:\s*)?noqa", re.IGNORECASE)
# What precedes a comment that stays. A pragma, such as `# type: ignore`, goes with its import.
_BEFORE_A_REMARK = re.compile(r"[\s,;]*(?=#(?!\s*(type|pytype|pylint|pyright|ty|isort|fmt):))")


def removals(before: str, after: str, filename: str = "") -> list[Edit]:
    """Edits to `after` that delete the imports which are unused in it, and were used before."""
    if re.split(r"[/\\]", filename)[-1] == "__init__.py":
        return []  # its imports are the package's interface
    try:
        tree = parse(after)
        already = {label for _, label in _unused(parse(before))}
        orphans = {(line, label) for line, label in _unused(tree) if label not in already}
    except (SyntaxError, RecursionError):
        return []
    lines, edits = after.split("\n"), list[Edit]()
    hidden = _used_unseen(tree) if orphans else set()
    for block in _blocks(tree) if orphans else ():
        dead = {node: _dead_names(lines, node, orphans, hidden) for node in _imports(block)}
        emptied = [node for node, names in dead.items() if names == node.names]
        if len(emptied) < len(block):
            edits += [_delete_statement(lines, node) for node in emptied]
        for node, names in dead.items():
            edits += _delete_names(lines, node, names) if node not in emptied else []
    return _merged(edits)


def _unused(tree: ast.Module) -> set[tuple[int, str]]:
    messages = [each for each in Checker(tree).messages if isinstance(each, UnusedImport)]
    return {(each.lineno, each.message_args[0]) for each in messages}


def _blocks(tree: ast.Module) -> Iterator[list[ast.stmt]]:
    """Not `try` or `if` blocks, where an import may be a test of what is installed."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.AsyncFunctionDef):
            yield node.body


def _imports(block: list[ast.stmt]) -> list[_Import]:
    return [node for node in block if isinstance(node, _Import)]


def _dead_names(
    lines: list[str], node: _Import, orphans: set[tuple[int, str]], hidden: set[str]
) -> list[ast.alias]:
    if any(_NOQA.search(line) for line in lines[node.lineno - 1 : node.end_lineno]):
        return []
    unused = [each for each in node.names if (node.lineno, _label(node, each)) in orphans]
    return [each for each in unused if not _is_kept_on_purpose(each, hidden)]


def _label(node: _Import, alias: ast.alias) -> str:
    """How pyflakes names an import."""
    name = alias.name
    if isinstance(node, ast.ImportFrom):
        name = "." * node.level + (f"{node.module}.{name}" if node.module else name)
    return f"{name} as {alias.asname}" if alias.asname else name


def _is_kept_on_purpose(alias: ast.alias, hidden: set[str]) -> bool:
    name = alias.asname or alias.name.partition(".")[0]
    return alias.name in (alias.asname, "*") or name in hidden


def _used_unseen(tree: ast.Module) -> set[str]:
    """The names that may be exported, or used by code in a string, as timeit's is."""
    nodes = list(ast.walk(tree))
    prose = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = [n.value for n in nodes if isinstance(n, ast.Constant) and n not in prose]
    texts = [each for each in constants if isinstance(each, str)]
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    if "timeit" in ast.dump(tree) or not names.isdisjoint({"eval", "exec"}):
        return set(re.findall(r"\w+", " ".join(texts)))
    return set(texts) if "__all__" in names else set()


def _range(lines: list[str], node: ast.stmt | ast.alias) -> Range:
    return range_of(span_of(node), lambda number: lines[number - 1])


def _delete_statement(lines: list[str], node: _Import) -> Edit:
    start, end = _range(lines, node)
    head, tail = lines[start.line - 1][: start.column], lines[end.line - 1][end.column :]
    if separator := re.match(r"\s*;\s*(?=[^\s#])", tail):
        return _deletion(start, Position(end.line, end.column + separator.end()))
    if head.strip():
        return _deletion(Position(start.line, len(head.rstrip().rstrip(";"))), end)
    if gap := _BEFORE_A_REMARK.match(tail):
        return _deletion(start, Position(end.line, end.column + gap.end()))
    is_first = start.line == 1 or not lines[start.line - 2].strip()
    is_last = end.line < len(lines) and not lines[end.line].strip()
    # A group of imports that goes takes its blank line with it.
    return _deletion(Position(start.line, 0), Position(end.line + 1 + (is_first and is_last), 0))


def _delete_names(lines: list[str], node: _Import, dead: list[ast.alias]) -> list[Edit]:
    edits = []
    spans = [_range(lines, each) for each in node.names]
    last_kept = max(index for index, each in enumerate(node.names) if each not in dead)
    for index in map(node.names.index, dead):
        start, end = spans[index]
        head, tail = lines[start.line - 1][: start.column], lines[end.line - 1][end.column :]
        comma = re.match(r"\s*,\s*", tail)
        previous = spans[index - 1].end if index else start
        is_after_comment = any("#" in line for line in lines[previous.line - 1 : start.line - 1])
        is_alone = not head.strip() and re.fullmatch(r"\s*,\s*(#.*)?", tail)
        if is_alone and not _BEFORE_A_REMARK.match(tail):
            edits.append(_deletion(Position(start.line, 0), Position(end.line + 1, 0)))
        elif index < last_kept or is_after_comment or is_alone:
            edits.append(
                _deletion(start, Position(end.line, end.column + (comma.end() if comma else 0)))
            )
        else:
            edits.append(_deletion(previous, end))
    return edits


def _deletion(start: Position, end: Position) -> Edit:
    return Edit(Range(start, end), "")


def _merged(deletions: list[Edit]) -> list[Edit]:
    merged: list[Edit] = []
    for edit in sorted(deletions):
        if merged and edit.range.start <= merged[-1].range.end:
            start, end = merged.pop().range
            edit = _deletion(start, max(end, edit.range.end))
        merged.append(edit)
    return merged
