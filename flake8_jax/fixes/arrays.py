"""The fixes for JAX503, JAX504 and JAX508: give the new value the old one's name.

All are unsafe. None is offered where the update would visibly be lost, or would leak a tracer.
"""

import libcst as cst

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.nodes import Op
from flake8_jax.finding import Fix, NoFixError, Range
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.model.frames import Frame
from flake8_jax.model.values import Const, Container, Instance, Scalar
from flake8_jax.queries.facts import Facts
from flake8_jax.source import scopes, syntax

_IN_PLACE = {cst.AddAssign: "add", cst.MultiplyAssign: "multiply"}


def update_functionally(facts: Facts, frame: Frame, node: cst.Assign | cst.AugAssign) -> Fix:
    editor = Editor(facts, frame)
    target, *others = [node.target] if isinstance(node, cst.AugAssign) else _written(node)
    if others or type(target) is not cst.Subscript:
        raise NoFixError("the statement has more than one target")
    if editor.comments_in(target):
        raise NoFixError("it would repeat a comment")
    index = frame.value(syntax.sole_index(target))
    if type(index) is Container and index.kind == "list":
        raise NoFixError("a list as the index would still raise")
    _require_rebinding(editor, node, target.value)
    if _has_another_name(frame, target.value):
        raise NoFixError("the array has another name, which would not see the update")
    array = editor.text(target.value)
    brackets = editor.text(Range(editor.range(target.value).end, editor.site(target).range.end))
    update = f"set({editor.argument(node.value)})"
    if isinstance(node, cst.AugAssign):
        # With repeated indices, `.add` counts each repeat and NumPy's `+=` does not.
        if type(node.operator) in _IN_PLACE and _has_no_repeats(frame, target):
            update = f"{_IN_PLACE[type(node.operator)]}({editor.argument(node.value)})"
        elif any(type(part) is cst.Call for part in syntax.walk(target)):
            raise NoFixError("the call in the index would run twice")
        else:
            written = editor.text(Range(editor.range(target).end, editor.range(node.value).start))
            operator = written.strip(" \t\f\n\\").removesuffix("=")
            update = f"set({array}{brackets} {operator} {editor.operand(node.value)})"
    editor.replace(node, f"{array} = {array}.at{brackets}.{update}")
    return editor.fix("Update with .at[]", may_change="what other names for the array see")


def _written(node: cst.Assign) -> list[cst.BaseAssignTargetExpression]:
    return [each.target for each in node.targets]


def _has_no_repeats(frame: Frame, target: cst.Subscript) -> bool:
    indices = [each.slice.value for each in target.slice if type(each.slice) is cst.Index]
    return all(isinstance(frame.value(index), Const | Scalar) for index in indices)


def keep_result(facts: Facts, frame: Frame, node: cst.Expr, updated: cst.BaseExpression) -> Fix:
    """Assign what a statement computes to the expression that it is a new value for."""
    editor = Editor(facts, frame)
    _require_rebinding(editor, node, updated)
    if _has_another_name(frame, updated):
        raise NoFixError("the value has another name, which would not see the update")
    editor.insert(editor.range(node.value).start, f"{editor.text(updated)} = ")
    return editor.fix("Assign the result", may_change="results, since the update now takes effect")


def _require_rebinding(editor: Editor, statement: cst.CSTNode, target: cst.BaseExpression) -> None:
    """Raises unless assigning to this expression is possible, and is seen by later code."""
    frame, name = editor.frame, syntax.dotted(target)
    owner = frame.value(target.value) if isinstance(target, cst.Attribute | cst.Subscript) else None
    is_entry = type(target) is cst.Subscript and getattr(owner, "kind", "") in ("dict", "list")
    has_call = any(type(part) is cst.Call for part in syntax.walk(target))
    if not (name or is_entry) or has_call or "\n" in editor.text(target):
        raise NoFixError(f"`{editor.site(target).brief}` is not a variable to assign to")
    if editor.site(target).is_parenthesized:
        raise NoFixError("the value is in brackets of its own")
    function = frame.function
    is_local = (
        function and name not in frame.outer_names and scopes.is_local(function.node, name or "")
    )
    is_own = type(owner) is Container and owner.depth == frame.context.depth
    if frame.context.tracing and not (is_local or is_own):
        raise NoFixError("storing it outside the traced function would leak a tracer")
    if type(target) is cst.Attribute:
        if type(owner) is not Instance or not owner.cls.is_fully_known:
            raise NoFixError("the object may not allow its attribute to be set")
        if owner.cls.traits.frozen or target in frame.calls:
            raise NoFixError("the attribute cannot be set")
    elif name and function and name not in frame.outer_names:
        if not is_local:
            raise NoFixError(f"`{name}` belongs to an outer scope")
        if not scopes.is_read_after(editor.site(statement), name):
            raise NoFixError(f"`{name}` is not read again, so it must also be returned")


def _has_another_name(frame: Frame, expression: cst.BaseExpression) -> bool:
    """Whether a variable's array, were it NumPy's, could be seen under another name too."""
    if type(expression) is not cst.Name:
        return False
    graph = graph_of(frame)
    objects = origins.containers(graph.expressions[expression])
    for node in objects:
        is_unpacked = node.op is Op.FIELD and type(node.syntax) is cst.Name
        if node.op in (Op.ITEM, Op.INDEX, Op.FIELD) and not is_unpacked:
            return True
        if node.variable and node.variable.name != expression.value:
            return True
    stores = (each.store for each in graph.assignments.values() if each.value in objects)
    return any(store.name != expression.value for store in stores)
