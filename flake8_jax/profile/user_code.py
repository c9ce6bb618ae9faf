"""Which frames are the user's, and which loops a line of theirs is in."""

import ast
import linecache
import os
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from flake8_jax.profile.entry import Line

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_NOT_THE_USERS = tuple(
    os.path.join(folder, "")
    for folder in (*map(sysconfig.get_path, ("stdlib", "scripts")), str(Path(__file__).parents[1]))
)


class UserLoop(NamedTuple):
    line: Line
    passes: int | None  # if the source spells it out


def frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    """A frame and its callers, innermost first."""
    while frame:
        yield frame
        frame = frame.f_back


class UserCode:
    """All but the standard library and installed packages, plus the paths that start as `own`."""

    def __init__(self, own: tuple[str, ...] = ()) -> None:
        self._own = (*own, "<ipython-input")
        self._owned: dict[str, bool] = {}
        self._trees: dict[str, ast.Module] = {}
        self._loops: dict[Line, list[UserLoop]] = {}

    def owns(self, filename: str) -> bool:
        if filename not in self._owned:
            is_installed = {"site-packages", "dist-packages"} & set(Path(filename).parts)
            is_foreign = is_installed or filename.startswith(("<", *_NOT_THE_USERS))
            self._owned[filename] = filename.startswith(self._own) or not is_foreign
        return self._owned[filename]

    def lines(self, frames: Iterable[FrameType]) -> Iterator[Line]:
        for frame in frames:
            if self.owns(frame.f_code.co_filename):
                yield Line(frame.f_code.co_filename, frame.f_lineno or 0)

    def nodes_around(self, line: Line) -> Iterator[ast.AST]:
        """The syntax nodes that span a line, each before its children."""
        return _nodes_around(self._tree(line.filename), line.row)

    def _tree(self, filename: str) -> ast.Module:
        """A file's syntax tree, which is empty if its source is gone."""
        if filename not in self._trees:
            try:
                self._trees[filename] = ast.parse("".join(linecache.getlines(filename)))
            except (SyntaxError, ValueError):
                self._trees[filename] = ast.Module([], [])
        return self._trees[filename]

    def loops(self, stack: Iterable[Line]) -> dict[UserLoop, Line]:
        """The loops that a stack is in, outermost first, each with the line that it is running."""
        found: dict[UserLoop, Line] = {}
        for line in reversed(list(stack)):
            if line not in self._loops:
                self._loops[line] = self._loops_around(line)
            for loop in self._loops[line]:
                found.setdefault(loop, line)
        return found

    def _loops_around(self, line: Line) -> list[UserLoop]:
        tree = self._tree(line.filename)
        loops: list[UserLoop] = []
        for node in self.nodes_around(line):
            if isinstance(node, ast.FunctionDef) and line.row >= node.body[0].lineno:
                loops = []  # a loop around a definition does not repeat its body
            elif isinstance(node, ast.For) and line.row >= node.body[0].lineno:
                loops.append(UserLoop(Line(line.filename, node.lineno), _length(node.iter, tree)))
            elif isinstance(node, (ast.While, *_COMPREHENSIONS)):
                loops.append(UserLoop(Line(line.filename, node.lineno), None))
        return loops


def _nodes_around(parent: ast.AST, row: int) -> Iterator[ast.AST]:
    for node in ast.iter_child_nodes(parent):
        if getattr(node, "lineno", row) <= row <= getattr(node, "end_lineno", row):
            yield node
            yield from _nodes_around(node, row)


def _length(iterable: ast.expr, module: ast.Module) -> int | None:
    match iterable:
        case ast.List(items) | ast.Tuple(items):
            return len(items)
        case ast.Call(ast.Name("range"), [ast.Constant(int(count))]):
            return count
        case ast.Call(ast.Name("range"), [ast.Name(name)]):
            for statement in reversed(module.body):
                match statement:
                    case ast.Assign([ast.Name(target)], ast.Constant(int(count))) if target == name:
                        return count
    return None
