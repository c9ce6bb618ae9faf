"""The functions that a module defines, at any depth."""

import ast
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from flake8_jax.finding import Position, Range
from flake8_jax.source import parsing

_DEFINED_NAME = re.compile(r"\bdef\s+(\w+)")


class FunctionName(NamedTuple):
    name: str  # after those of the classes and functions around it, with dots
    range: Range  # of its own name


def functions_in(text: str) -> list[FunctionName]:
    """In the order of the text. Raises what the parser does."""
    return list(_within(parsing.parse(text), "", text.split("\n")))


def may_define(text: str, pattern: str) -> bool:
    """Whether a pattern for dotted names could match one of the functions, without parsing."""
    last = pattern.rpartition(".")[2]
    ending = last[max(last.rfind("*"), 0) :]  # a `*` can stand for dots too
    return any(fnmatchcase(name, ending) for name in _DEFINED_NAME.findall(text))


def _within(node: ast.AST, prefix: str, lines: list[str]) -> Iterator[FunctionName]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            line = child.lineno
            name = _DEFINED_NAME.search(lines[line - 1])
            start, end = name.span(1) if name else (0, 0)
            yield FunctionName(
                prefix + child.name, Range(Position(line, start), Position(line, end))
            )
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from _within(child, f"{prefix}{child.name}.", lines)
        elif not isinstance(child, ast.expr):
            yield from _within(child, prefix, lines)
