"""The fixes for JAX201 and JAX202: turn a Python loop into lax.fori_loop or lax.scan."""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError, Position, Range
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor, packed
from flake8_jax.fixes.loops import key_chain, loop_plan
from flake8_jax.fixes.loops.loop_plan import Output, Plan
from flake8_jax.library.names import words
from flake8_jax.model.frames import Frame, Loop
from flake8_jax.queries import liveness
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import Frequency
from flake8_jax.source import syntax

_STACKERS = words("stack array asarray", "jax.numpy.")
_READS_ANY_VARIABLE = words("locals vars eval exec")


def roll(facts: Facts, frame: Frame, loop: Loop) -> Fix | None:
    node, editor = loop.node, Editor(facts, frame)
    if type(node) is not cst.For or not frame.function:
        return None
    function = frame.function.node
    if not _can_become_a_function(editor, function, loop, node):
        return None
    if key_chain.rewrite(editor, loop, node):
        return editor.fix("Advance the key with lax.fori_loop")
    plan = loop_plan.make(editor, function, loop, node)
    if plan is None:
        return None
    _Rewriter(editor, function, node, plan).rewrite()
    return editor.fix(
        f"Roll the loop into lax.{plan.primitive}", may_change="the low bits of results"
    )


def _can_become_a_function(
    editor: Editor, function: cst.CSTNode, loop: Loop, node: cst.For
) -> bool:
    frame = editor.frame
    if node.orelse or node.asynchronous or not editor.line_holding(node):
        return False
    if editor.comments_in(node.target) or editor.comments_in(node.iter):
        return False
    if frame.outer_names & loop.assigned or _READS_ANY_VARIABLE & syntax.names_in(function):
        return False
    if any(liveness.is_captured(function, name, node) for name in loop.assigned):
        return False
    # Outside jit, a loop with a new body function would compile on every call.
    runs = editor.facts.program.runs[function]
    return not any(node in run.loops and editor.facts[Frequency].is_on_host(run) for run in runs)


class _Rewriter:
    """The body stays where it is, comments and all: its header becomes a `def`."""

    def __init__(self, editor: Editor, function: cst.CSTNode, node: cst.For, plan: Plan) -> None:
        self._editor = editor
        self._function = function
        self._node = node
        self._plan = plan
        self._body = syntax.statements(node.body)
        self._state = packed(plan.carried) or "None"
        self._opening: list[str] = []  # the new function's first lines
        self._closing: list[str] = []  # the lines after the call
        self._deleted: set[int] = set()

    def rewrite(self) -> None:
        editor, node, plan = self._editor, self._node, self._plan
        step = naming.fresh(editor, "step", "body", "loop_body")
        primitive = naming.spelling(editor, f"jax.lax.{plan.primitive}", node)
        carry, item = self._carry_parameter(), self._item_parameter()
        if plan.primitive == "fori_loop":
            header, carried = f"def {step}({item}, {carry}):", ", ".join(plan.carried)
            self._append(f"return {carried}")
            call = f"{carried} = {primitive}({plan.over}, {step}, {self._state})"
        else:
            header = f"def {step}({carry}, {item}):"
            self._return_outputs()
            stacked = [self._finish(output) for output in plan.outputs]
            results = [packed(each) or naming.discard(editor) for each in (plan.carried, stacked)]
            call = f"{', '.join(results)} = {primitive}({step}, {self._state}, {plan.over})"
        self._replace_header(header)
        editor.insert_after(node, "", call, *self._closing)

    def _carry_parameter(self) -> str:
        carried = self._plan.carried
        if len(carried) == 1:
            return carried[0]
        if not carried:
            is_taken = "_" in syntax.names_in(self._node)
            return naming.fresh(self._editor, "_carry") if is_taken else "_"
        name = naming.fresh(self._editor, "carry", "state")
        self._opening.append(f"{', '.join(carried)} = {name}")
        return name

    def _item_parameter(self) -> str:
        target = self._node.target
        if type(target) is cst.Name:
            return target.value
        name = naming.fresh(self._editor, "item")
        self._opening.append(f"{self._editor.text(target)} = {name}")
        return name

    def _replace_header(self, header: str) -> None:
        editor, node = self._editor, self._node
        first, (last, column) = editor.range(node).start.line, editor.range(node.iter).end
        before_colon, colon, _ = editor.module.line(last)[column:].partition(":")
        if not colon or before_colon.strip():
            raise NoFixError("the header of the loop does not end with its iterable")
        top = first
        while top - 1 in self._deleted:
            top -= 1
        span = Range(Position(first, 0), Position(last, column + len(before_colon) + 1))
        editor.replace(span, "\n" * editor.needs_gap_above(top) + editor.indent(node) + header)
        editor.insert_lines(last + 1, editor.indent(self._body[0]), *self._opening)

    def _append(self, line: str) -> None:
        indent = self._editor.indent(self._body[0])
        self._editor.insert(self._editor.whole_lines(self._node).end, f"\n{indent}{line}")

    def _return_outputs(self) -> None:
        """The statement that makes the last output becomes the `return`, if it ends the body."""
        last, values, ends_the_body = self._body[-1], [], False
        for output in self._plan.outputs:
            if list(output.parts) == [last]:
                values.append(self._editor.standalone(output.parts[last]))
                ends_the_body = True
            else:
                values.append(self._keep(output))
        statement = f"return {self._state}, {packed(values) or 'None'}"
        if ends_the_body:
            self._editor.replace(last, statement)
        else:
            self._append(statement)

    def _keep(self, output: Output) -> str:
        """Put what one pass adds in a variable."""
        editor = self._editor
        name = naming.fresh(editor, f"{output.name}_{'item' if output.creation else 'term'}")
        is_once = len(output.parts) == 1 and next(iter(output.parts)) in self._body
        if not is_once:
            self._opening.append(f"{name} = 0")
        for statement, value in output.parts.items():
            editor.replace(
                statement, f"{name} {'=' if is_once else '+='} {editor.standalone(value)}"
            )
        return name

    def _finish(self, output: Output) -> str:
        """Turn what scan stacked into what the loop left. Gives the name for the stack."""
        editor, name = self._editor, output.name
        if output.creation is None:
            terms = naming.fresh(editor, f"{name}_terms")
            self._closing.append(f"{name} += {terms}.sum(axis=0)")
            return terms
        if not editor.is_commented(output.creation):
            editor.delete(output.creation)
            self._deleted.add(editor.range(output.creation).start.line)
        if not self._drop_restacking(name) and not self._drop_stacking(name, output.creation):
            self._closing.append(f"{name} = list({name})")
        return name

    def _drop_restacking(self, name: str) -> bool:
        """`name = jnp.stack(name)` as the list's next use has nothing left to do."""
        later = loop_plan.neighbours(self._editor, self._node)[1]
        line = next((each for each in later if liveness.mentions(each, name)), None)
        if type(line) is not cst.SimpleStatementLine or len(line.body) > 1:
            return False
        statement, found = line.body[0], liveness.mentions(line, name)
        if type(statement) is not cst.Assign or len(found) != 2 or self._editor.is_commented(line):
            return False
        is_rebinding = [each.target for each in statement.targets] == found[:1]
        if not is_rebinding or self._plain_stacking(found[1]) is not statement.value:
            return False
        self._editor.delete(line)
        return True

    def _drop_stacking(self, name: str, creation: cst.CSTNode) -> bool:
        """If the list is only ever stacked, scan has done that already."""
        own = {*liveness.mentions(self._node, name), *liveness.mentions(creation, name)}
        others = [each for each in liveness.mentions(self._function, name) if each not in own]
        if not all(map(self._is_stacked, others)):
            return False
        for call in filter(None, map(self._plain_stacking, others)):
            self._editor.replace(self._editor.site(call).range, name)
        return True

    def _is_stacked(self, use: cst.Name) -> bool:
        call = self._editor.frame.calls.get(self._editor.site(use).ancestors()[1])
        first = call.arguments.get(0) if call and call.name in _STACKERS else None
        return bool(first and first.site and first.site.node is use)

    def _plain_stacking(self, use: cst.Name) -> cst.Call | None:
        node = self._editor.site(use).ancestors()[1]
        if type(node) is not cst.Call or len(node.args) != 1 or self._editor.comments_in(node):
            return None
        return (
            node if self._is_stacked(use) and not self._editor.frame.calls[node].crossings else None
        )
