"""`for _ in range(n): _, key = split(key)`, which gives the same bits as a lax.fori_loop."""

import libcst as cst

from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.loops import loop_plan
from flake8_jax.library.randomness import SPLIT
from flake8_jax.model.frames import Frame, Loop
from flake8_jax.model.values import NONE, External
from flake8_jax.queries import liveness
from flake8_jax.source import syntax


def rewrite(editor: Editor, loop: Loop, node: cst.For) -> bool:
    """False, with nothing edited, unless the loop does nothing but advance one key."""
    body, bounds = syntax.statements(node.body), loop_plan.range_bounds(editor, node)
    statement = body[0]
    if len(body) > 1 or type(statement) is not cst.Assign or len(statement.targets) > 1:
        return False
    key = _split_key(editor.frame, statement.value)
    if (
        not bounds
        or not key
        or key in syntax.names_in(node.target)
        or editor.comments_in(statement)
    ):
        return False
    step = _next_key(editor, statement, key)
    dropped = loop.assigned - {key}
    if not step or syntax.names_in(statement.value) & {*dropped, "_"}:
        return False
    site = editor.site(node)
    if not liveness.is_bound_before(site, key) or not loop_plan.are_temporary(site, dropped):
        return False
    fori_loop = naming.spelling(editor, "jax.lax.fori_loop", node)
    rolled = f"{key} = {fori_loop}({', '.join(bounds)}, lambda _, {key}: {step}, {key})"
    indent, comments = editor.indent(node), editor.comments_in(editor.whole_lines(node))
    if len(comments) == 1 and comments[0] in editor.module.line(editor.range(node).end.line):
        rolled += f"  {comments.pop()}"
    editor.replace(editor.whole_lines(node), "\n".join(indent + s for s in (*comments, rolled)))
    return True


def _split_key(frame: Frame, value: cst.BaseExpression) -> str | None:
    """The `key` of `split(key)`, `split(key, 3)` or `split(key)[0]`."""
    node = value.value if type(value) is cst.Subscript else value
    call = frame.calls.get(node)
    if type(node) is not cst.Call or not call or call.callee != External(SPLIT):
        return None
    if not syntax.dotted(node.func) or not node.args or any(each.star for each in node.args):
        return None
    key, *rest = (each.value for each in node.args)
    if type(key) is not cst.Name or any(type(each) is not cst.Integer for each in rest):
        return None
    return None if frame.value(key) == NONE else key.value


def _next_key(editor: Editor, statement: cst.Assign, key: str) -> str | None:
    """The part of the split that the statement keeps."""
    value, target = statement.value, statement.targets[0].target
    if type(value) is cst.Subscript:
        index = syntax.sole_index(value)
        number = index.expression if type(index) is cst.UnaryOperation else index
        is_plain = syntax.dotted(target) == key and type(number) is cst.Integer
        return editor.text(value) if is_plain else None
    if not isinstance(target, cst.Tuple | cst.List):
        return None
    if not all(type(e) is cst.Element and type(e.value) is cst.Name for e in target.elements):
        return None
    names = [syntax.dotted(each.value) for each in target.elements]
    return f"{editor.text(value)}[{names.index(key)}]" if names.count(key) == 1 else None
