"""Using, at a later place in a function, an expression that was written further up."""

from collections.abc import Iterator, Mapping, Sequence

import libcst as cst

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.building import graph_of, node_of
from flake8_jax.dataflow.nodes import Node, Op, Variable
from flake8_jax.dataflow.order import step_before
from flake8_jax.finding import NoFixError
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.model.frames import Frame, Store, stores_in
from flake8_jax.model.values import is_plain
from flake8_jax.queries.numerics.formulas import formula_of
from flake8_jax.source import scopes, syntax

APART = "the expression to change is spread over more than one function"
# An expression, and the frame that evaluates it.
Written = tuple[Frame, cst.BaseExpression]


def bypass(editor: Editor, changes: Mapping[cst.CSTNode, Sequence[Written]]) -> None:
    """Make ready to replace each expression by a formula in some that it is computed from.

    Assignments that only the replaced ones needed are deleted. It raises if a kept expression might
    have another value at the new place, or would call unknown code a second time.
    """
    frame, graph = editor.frame, graph_of(editor.frame)
    between: set[Node] = set()
    for replaced, kept in changes.items():
        ends = {graph.expressions.get(each) for _, each in kept}
        between.update(_nodes_between(graph.expressions[replaced], ends))
    dead: dict[Store, cst.CSTNode] = {}
    for store, assignment in reversed(graph.assignments.items()):
        is_between = assignment.value in between and isinstance(assignment.key, Variable)
        if is_between and (line := _line_to_drop(editor, store, {*changes, *dead.values()})):
            dead[store] = line
    for replaced, kept in changes.items():
        for owner, each in kept:
            if replaced not in owner.site(each).ancestors():
                require_same_at(
                    (owner, each), frame, replaced, [*dead] if len(changes) == 1 else []
                )
    for line in dead.values():
        if editor.comments_in(editor.whole_lines(line)):
            raise NoFixError("it would drop a comment")
        editor.delete(line)


def _nodes_between(node: Node, ends: set[Node | None]) -> Iterator[Node]:
    if node in ends or is_plain(node.value):
        return
    if node.op in (Op.PHI, Op.CARRY):
        raise NoFixError("the value is made in more than one place")
    if origins.resolve(node) is not node or node.op in (Op.PARAMETER, Op.OUTER):
        raise NoFixError(APART)
    yield node
    for operand in formula_of(node).operands:
        yield from _nodes_between(operand, ends)


def _line_to_drop(editor: Editor, store: Store, gone: set[cst.CSTNode]) -> cst.CSTNode | None:
    """The line of an assignment that only code which is `gone` reads, if it can go too."""
    frame, name = store.frame, store.name or ""
    line = editor.line_holding(store.node) if frame.function else None
    if not frame.function or not line or type(store.whole) is cst.AugAssign:
        return None
    is_last = cst.ensure_type(editor.site(line).parent, cst.IndentedBlock).body[-1] is line
    if is_last or len(syntax.assigned_names(line)) > 1 or name in frame.outer_names:
        return None
    value = graph_of(frame).assignments[store].value
    for read in scopes.reads(frame.function.node, name):
        node = node_of(frame, read)
        is_gone = not gone.isdisjoint([read, *editor.site(read).ancestors()])
        if not is_gone and (node is None or node is value or value in origins.alternatives(node)):
            return None
    return line


def require_same_at(
    moved: Written, frame: Frame, place: cst.CSTNode, dead: Sequence[Store] = ()
) -> None:
    """Raises unless an expression can be evaluated at `place` instead, once `dead` are deleted."""
    owner, expression = moved
    if owner.steps is not frame.steps:
        raise NoFixError(APART)
    here, there = step_before(owner, expression), step_before(frame, place)
    first, last = sorted((here.index, there.index))
    stores = [each for each in stores_in(frame.steps[first + 1 : last + 1]) if each not in dead]
    nodes = [node_of(owner, each) for each in syntax.walk(expression) if each in owner.calls]
    if any(node and not formula_of(node).name for node in nodes):
        holders = (expression, *owner.site(expression).ancestors())
        if stores or not any(store.whole in holders for store in dead):
            brief = owner.site(expression).brief
            raise NoFixError(f"`{brief}` would have to be computed again, or later")
    if here.context.loop is not there.context.loop:
        loops = [each for each in (here.context.loop, there.context.loop) if each]
        stores += [store for loop in loops for store in stores_in(loop.steps)]
    stored = {name for store in stores for name in syntax.names_in(store.node)}
    if changed := stored & syntax.names_in(expression):
        raise NoFixError(f"`{min(changed)}` has another value by then")
