"""Spells what a loop runs over for lax."""

import libcst as cst

from flake8_jax.finding import NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor, packed
from flake8_jax.fixes.preconditions import loop_plan
from flake8_jax.fixes.preconditions.loop_headers import Header
from flake8_jax.model.frames import Loop
from flake8_jax.source import scopes, syntax


def builtin(editor: Editor, name: str, at: cst.CSTNode) -> str:
    if not naming.is_builtin(editor, name, at):
        raise NoFixError(f"it needs the built-in `{name}`, which means something else here")
    return name


class Iteration:
    def __init__(self, editor: Editor, loop: Loop, header: Header) -> None:
        self._editor = editor
        self._loop = loop
        self._header = header

    def limits(self) -> list[str]:
        """`0` and `n` for `range(n)`."""
        return ["0"] * (2 - len(self._header.bounds)) + self._bounds()

    def array(self) -> str:
        """An array of the loop's items."""
        if not self._header.bounds:
            return packed([self._editor.argument(each) for each in self._header.rows])
        numbers = f"{self._arange()}({', '.join(self._bounds())})"
        return f"{numbers}[::-1]" if self._header.is_reversed else numbers

    def counter(self) -> tuple[str, str]:
        """The first value of the index, and what to write after it for the next."""
        header = self._header
        if not header.bounds:
            return "0", "+ 1"
        if header.is_reversed and len(header.bounds) == 3:
            raise NoFixError("the range has a stride and is reversed too")
        if header.is_reversed:
            return f"{self._bound(header.bounds[-1], as_operand=True)} - 1", "- 1"
        stride = self._bound(header.bounds[2], as_operand=True) if header.bounds[2:] else "1"
        return self.limits()[0], f"+ {stride}"

    def scanned(self, *, with_index: bool) -> tuple[str, str]:
        """What each pass gets from scan, and the arguments that give it."""
        header, node = self._header, self._loop.node
        body = syntax.statements(node.body) if isinstance(node, cst.For) else []
        index = header.counter if with_index else None
        if index is None or not scopes.reads_first(body, index):
            if header.row_target:
                target = header.row_target
                return syntax.dotted(target) or self._editor.text(target), self.array()
            return index or naming.discard(self._editor), f"length={self._length()}"
        if not header.row_target:
            return index, self.array()
        first = self._editor.argument(header.rows[0])
        counted = f"{self._arange()}({builtin(self._editor, 'len', node)}({first}))"
        return f"{index}, {self._editor.operand(header.row_target)}", f"({counted}, {self.array()})"

    def _length(self) -> str:
        bounds, node = self._bounds(), self._loop.node
        if len(bounds) == 1:
            return bounds[0]
        return f"{builtin(self._editor, 'len', node)}(range({', '.join(bounds)}))"

    def _arange(self) -> str:
        return naming.spelling(self._editor, "jax.numpy.arange", self._loop.node)

    def _bounds(self) -> list[str]:
        return [self._bound(each) for each in self._header.bounds]

    def _bound(self, node: cst.BaseExpression, *, as_operand: bool = False) -> str:
        editor = self._editor
        if not loop_plan.is_python_integer(self._loop, node):
            return f"{builtin(editor, 'int', self._loop.node)}({editor.argument(node)})"
        return editor.operand(node) if as_operand else editor.argument(node)
