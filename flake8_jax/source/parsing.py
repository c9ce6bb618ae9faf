"""Calls Python's parser. Nothing is run, and warnings about the code are not our business."""

import ast
import bisect
import contextlib
import warnings
from operator import attrgetter
from typing import Any

from flake8_jax.source.outline import Kind, Unit

# What `parse` raises on text that is not Python, or that nests too deeply for it.
REFUSALS = (SyntaxError, ValueError, RecursionError, MemoryError)


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def syntax_error(code: str, flags: int = ast.PyCF_ONLY_AST) -> SyntaxError | None:
    """Why Python refuses the code, if it does."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(code, "<checked>", "exec", flags, dont_inherit=True)
    except SyntaxError as error:
        return error
    except ValueError as error:
        return SyntaxError(str(error))
    except (RecursionError, MemoryError):
        return SyntaxError("it is nested too deeply")
    return None


def statements_of(unit: Unit) -> list[ast.stmt]:
    """From its module's tree while that is kept, and afterwards from its own lines."""
    if unit.module.tree is None:
        with contextlib.suppress(SyntaxError):  # such as after a lone backslash
            return _parse_alone(unit)
    return _within(unit, unit.module.tree or parse(unit.module.text))


def _parse_alone(unit: Unit) -> list[ast.stmt]:
    """With every line where it is in the module."""
    opening = "if 1:\n" if unit.owner else ""
    ending = "\n pass" if unit.kind is Kind.CLASS else "\n"
    padding = "\n" * (unit.first - 1 - bool(opening))
    tree: Any = parse(padding + opening + unit.text + ending)
    return list(tree.body[0].body if opening else tree.body)


def _within(unit: Unit, tree: ast.Module) -> list[ast.stmt]:
    holder: Any = _within(unit.owner, tree)[0] if unit.owner else tree
    block: list[ast.stmt] = holder.body
    start = bisect.bisect_left(block, unit.first, key=attrgetter("lineno"))
    return block[start : bisect.bisect_right(block, unit.last, start, key=attrgetter("lineno"))]
