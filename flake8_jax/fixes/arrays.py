"""The fixes for JAX502, JAX503 and JAX504."""

import libcst as cst

from flake8_jax.analysis.facts import Facts
from flake8_jax.analysis.frames import Call, Frame, Store
from flake8_jax.analysis.values import Array, Const, Container, Scalar
from flake8_jax.finding import Fix, Range
from flake8_jax.fixes import liveness
from flake8_jax.fixes.editing import Editor, comments_in
from flake8_jax.source import syntax

_SHARED_KEYWORDS = ("axis", "axes", "dtype", "keepdims", "ord", "mode", "k", "num")
_IN_PLACE = {cst.AddAssign: "add", cst.MultiplyAssign: "multiply", cst.DivideAssign: "divide"}


def use_jax_numpy(facts: Facts, call: Call) -> Fix | None:
    node, editor = call.node, Editor(facts, call.frame)
    if type(node) is not cst.Call or not syntax.dotted(node.func) or call.arguments.is_open:
        return None
    if getattr(call.callee, "name", "") != call.name or comments_in(node.func):
        return None
    if any(keyword not in _SHARED_KEYWORDS for keyword in call.arguments.keywords):
        return None
    takes_lists = call.name.endswith(("array", "stack", "concatenate"))
    if not takes_lists and any(getattr(v, "kind", "") == "list" for v in call.arguments.values()):
        return None  # jax.numpy refuses lists where NumPy converts them
    editor.replace(node.func, editor.spelling(f"jax.{call.name}", node))
    return editor.fix("Use jax.numpy", safe=False)


def update_functionally(facts: Facts, frame: Frame, node: cst.Assign | cst.AugAssign) -> Fix | None:
    editor = Editor(facts, frame)
    targets = [each.target for each in node.targets] if type(node) is cst.Assign else [node.target]  # type: ignore[union-attr]
    target = targets[0]
    if len(targets) > 1 or type(target) is not cst.Subscript or comments_in(target):
        return None
    indices = [frame.value(getattr(each.slice, "value", None)) for each in target.slice]
    if not _can_rebind(editor, node, target.value):
        return None
    if len(indices) == 1 and type(indices[0]) is Container and indices[0].kind == "list":
        return None  # still raises
    if type(frame.value(target.value)) is not Array and type(node) is cst.AugAssign:
        return None
    array = editor.text(target.value)
    index = editor.text(Range(editor.range(target.value).end, editor.site(target).range.end))
    method, start, end = "set", "", ")"
    if type(node) is cst.AugAssign:
        # With repeated indices, `.add` counts each repeat and NumPy's `+=` does not.
        is_unique = all(
            type(e.slice) is cst.Slice or isinstance(i, Const | Scalar)
            for e, i in zip(target.slice, indices, strict=True)
        )
        if is_unique and type(node.operator) in _IN_PLACE:
            method = _IN_PLACE[type(node.operator)]
        elif any(type(part) is cst.Call for part in syntax.walk(target)):
            return None  # the index would be evaluated twice
        else:
            start = f"{array}{index} {syntax.code(node.operator).strip().removesuffix('=')} "
    value = editor.operand(node.value) if start else editor.argument(node.value)
    editor.replace(node, f"{array} = {array}.at{index}.{method}({start}{value}{end}")
    return editor.fix("Update with .at[]", safe=False)


def keep_update(facts: Facts, frame: Frame, node: cst.Expr) -> Fix | None:
    editor, array = Editor(facts, frame), syntax.updated_array(node.value)
    if array is None or not _can_rebind(editor, node, array):
        return None
    editor.insert(editor.range(node).start, f"{editor.text(array)} = ")
    return editor.fix("Assign the result", safe=False)


def _can_rebind(editor: Editor, statement: cst.CSTNode, array: cst.BaseExpression) -> bool:
    """Whether assigning to this expression updates the array for everyone who reads it."""
    frame, name = editor.frame, syntax.dotted(array)
    if name is None or array.lpar:
        return False
    if type(array) is cst.Attribute:
        # A store to an object would leak from a trace, or fail if the object is frozen.
        owner = frame.value(array.value)
        is_mutable = (
            hasattr(owner, "cls") and owner.cls.is_fully_known and not owner.cls.traits.frozen
        )
        return is_mutable and frame.context.tracing is None and array not in frame.properties
    for step in frame.steps:
        if type(step) is Store and step.source and step.part is None:
            sides = {syntax.dotted(step.node), syntax.dotted(step.source)}
            if name in sides and None not in sides and len(sides) == 2:
                return False  # another name for the array would not see the update
    if frame.function is None or name in frame.outer_names:
        return True
    is_local = name in syntax.bound_in(frame.function.node)
    return is_local and liveness.is_read_after(editor.site(statement), name)
