"""Removes the making and the stacking of a list whose place scan's output takes."""

import libcst as cst

from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.library.names import words
from flake8_jax.source import scopes

STACKERS = words("stack array asarray", "jax.numpy.")


class Stacks:
    def __init__(self, editor: Editor, function: cst.CSTNode, loop: cst.For) -> None:
        self._editor = editor
        self._function = function
        self._loop = loop
        lines = list(cst.ensure_type(editor.site(loop).parent, cst.IndentedBlock).body)
        position = lines.index(loop)
        self._earlier, self._later = lines[:position], lines[position + 1 :]
        self.deleted_lines: set[int] = set()

    def creation(self, name: str) -> cst.CSTNode | None:
        """The line `name = []`, if nothing touches the list between it and the loop."""
        line = next((each for each in reversed(self._earlier) if scopes.mentions(each, name)), None)
        if type(line) is not cst.SimpleStatementLine or not self._editor.line_holding(line):
            return None
        statement = line.body[0]
        if type(statement) is not cst.Assign or len(scopes.targets_of(statement)) != 1:
            return None
        is_empty = type(statement.value) is cst.List and not statement.value.elements
        return line if is_empty and type(statement.targets[0].target) is cst.Name else None

    def take_over(self, name: str, creation: cst.CSTNode) -> bool:
        """Whether the later code can do with an array, once its own stacking is dropped."""
        editor = self._editor
        if not editor.is_commented(creation):
            editor.delete(creation)
            self.deleted_lines.add(editor.range(creation).start.line)
        return self._drop_restacking(name) or self._drop_stacking(name, creation)

    def _drop_restacking(self, name: str) -> bool:
        """`name = jnp.stack(name)` as the list's next use has nothing left to do."""
        line = next((each for each in self._later if scopes.mentions(each, name)), None)
        if type(line) is not cst.SimpleStatementLine or len(line.body) > 1:
            return False
        statement, found = line.body[0], scopes.mentions(line, name)
        if type(statement) is not cst.Assign or len(found) != 2 or self._editor.is_commented(line):
            return False
        is_rebinding = [each.target for each in statement.targets] == found[:1]
        if not is_rebinding or self._plain_stacking(found[1]) is not statement.value:
            return False
        self._editor.delete(line)
        return True

    def _drop_stacking(self, name: str, creation: cst.CSTNode) -> bool:
        """If the list is only ever stacked, scan has done that already."""
        own = {*scopes.mentions(self._loop, name), *scopes.mentions(creation, name)}
        others = [each for each in scopes.mentions(self._function, name) if each not in own]
        if not all(map(self._is_stacked, others)):
            return False
        for call in filter(None, map(self._plain_stacking, others)):
            self._editor.replace(self._editor.site(call).range, name)
        return True

    def _is_stacked(self, use: cst.Name) -> bool:
        call = self._editor.frame.calls.get(self._editor.site(use).ancestors()[1])
        first = call.arguments.get(0) if call and call.name in STACKERS else None
        return bool(first and first.site and first.site.node is use)

    def _plain_stacking(self, use: cst.Name) -> cst.Call | None:
        node = self._editor.site(use).ancestors()[1]
        if type(node) is not cst.Call or len(node.args) != 1 or self._editor.comments_in(node):
            return None
        return (
            node if self._is_stacked(use) and not self._editor.frame.calls[node].crossings else None
        )
