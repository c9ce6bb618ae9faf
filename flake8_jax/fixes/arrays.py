"""The fixes for JAX503 and JAX504."""

import libcst as cst

from flake8_jax.finding import Fix, Range
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.model.frames import Frame, Store, stores_in
from flake8_jax.model.values import Array, Const, Container, Instance, Scalar
from flake8_jax.queries import liveness
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax

_IN_PLACE = {cst.AddAssign: "add", cst.MultiplyAssign: "multiply"}


def update_functionally(facts: Facts, frame: Frame, node: cst.Assign | cst.AugAssign) -> Fix | None:
    editor = Editor(facts, frame)
    target, *others = [node.target] if isinstance(node, cst.AugAssign) else _written(node)
    if others or type(target) is not cst.Subscript or editor.comments_in(target):
        return None
    index = frame.value(syntax.sole_index(target))
    still_raises = type(index) is Container and index.kind == "list"
    if still_raises or not _can_rebind(editor, node, target.value):
        return None
    array = editor.text(target.value)
    brackets = editor.text(Range(editor.range(target.value).end, editor.site(target).range.end))
    update = f"set({editor.argument(node.value)})"
    if isinstance(node, cst.AugAssign):
        if type(frame.value(target.value)) is not Array:
            return None
        # With repeated indices, `.add` counts each repeat and NumPy's `+=` does not.
        if type(node.operator) in _IN_PLACE and _has_no_repeats(frame, target):
            update = f"{_IN_PLACE[type(node.operator)]}({editor.argument(node.value)})"
        elif any(type(part) is cst.Call for part in syntax.walk(target)):
            return None  # the index would be evaluated twice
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


def keep_update(facts: Facts, frame: Frame, node: cst.Expr) -> Fix | None:
    editor, array = Editor(facts, frame), syntax.updated_array(node.value)
    if array is None or not _can_rebind(editor, node, array):
        return None
    editor.insert(editor.range(node.value).start, f"{syntax.dotted(array)} = ")
    return editor.fix("Assign the result", may_change="results, since the update now takes effect")


def _can_rebind(editor: Editor, statement: cst.CSTNode, array: cst.BaseExpression) -> bool:
    """Whether assigning to this expression updates the array for everyone who reads it."""
    frame, name = editor.frame, syntax.dotted(array)
    if name is None or editor.site(array).is_parenthesized:
        return False
    # Under a trace, a store to anything but a local variable would leak a tracer.
    is_traced = frame.context.tracing is not None
    if type(array) is cst.Attribute:
        owner = frame.value(array.value)
        is_known = type(owner) is Instance and owner.cls.is_fully_known
        is_frozen = type(owner) is Instance and owner.cls.traits.frozen
        return is_known and not (is_frozen or is_traced or array in frame.properties)
    if any(_shares(store, name) for store in stores_in(frame.steps)):
        return False
    if frame.function is None or name in frame.outer_names:
        return not is_traced
    is_local = name in syntax.bound_in(frame.function.node)
    return is_local and liveness.is_read_after(editor.site(statement), name)


def _shares(store: Store, name: str) -> bool:
    """Whether, in NumPy, this store would make the array visible under another name."""
    target, source = store.name, store.source
    if target == name and type(store.site.parent) is cst.For:
        return True
    if source is None or target is None or store.part is not None:
        return False
    if target != name:
        return syntax.dotted(source) == name
    root = syntax.root_of(source)
    return type(root) is cst.Name and root.value != name
