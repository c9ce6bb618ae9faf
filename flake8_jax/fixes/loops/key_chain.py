"""`for _ in range(n): _, key = split(key)`, which gives the same bits as a lax.fori_loop.

It is safe when the loop does nothing else, nothing reads its other variables, and its bound is a
Python integer or a static argument. lax takes only a plain integer as a bound, and traces its body
even for no passes, when the key may be anything: hence `int(n)`, under `if int(n) > 0`.
"""

import libcst as cst

from flake8_jax.dataflow.building import node_of
from flake8_jax.dataflow.nodes import Op
from flake8_jax.finding import NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.loops.iterating import builtin
from flake8_jax.fixes.preconditions import loop_plan
from flake8_jax.fixes.preconditions.loop_headers import Header
from flake8_jax.library.randomness import SPLIT
from flake8_jax.model.frames import Frame, Loop
from flake8_jax.model.values import External, integer
from flake8_jax.source import scopes, syntax

_RISK = "the number of passes, as the bound is now read twice and may not be a Python integer"


def rewrite(editor: Editor, loop: Loop, node: cst.For, header: Header) -> bool:
    """False, with nothing edited, unless the loop does nothing but advance one key."""
    statement, *more = syntax.statements(node.body)
    if more or type(statement) is not cst.Assign or len(statement.targets) > 1:
        return False
    key = _split_key(editor.frame, statement.value)
    if not header.bounds or not key or key == header.counter or editor.comments_in(statement):
        return False
    step, dropped = _next_key(editor, statement, key), loop.assigned - {key}
    if not step or syntax.names_in(statement.value) & {*dropped, "_"}:
        return False
    site = editor.site(node)
    if not scopes.is_bound_before(site, key):
        return False
    loop_plan.check_temporary(site, dropped)
    count, test = _passes(editor, loop, header)
    fori_loop = naming.spelling(editor, "jax.lax.fori_loop", node)
    lines = [f"{key} = {fori_loop}(0, {count}, lambda _, {key}: {step}, {key})"]
    indent, comments = editor.indent(node), editor.comments_in(editor.whole_lines(node))
    if len(comments) == 1 and comments[0] in editor.module.line(editor.range(node).end.line):
        lines[0] += f"  {comments.pop()}"
    if test:
        lines = [f"if {test}:", editor.indent_step(node) + lines[0]]
    editor.replace(editor.whole_lines(node), "\n".join(indent + s for s in (*comments, *lines)))
    return True


def _passes(editor: Editor, loop: Loop, header: Header) -> tuple[str, str]:
    """The number of passes as a Python integer, and the test that there are any, if one is due."""
    bounds, node = header.bounds, loop.node
    if all(type(each) is cst.Integer for each in bounds) and integer(loop.length):
        return str(integer(loop.length)), ""
    if any(_has_an_effect(editor.frame, each) for each in bounds):
        raise NoFixError("the loop's bound would be worked out twice")
    if len(bounds) > 1:
        editor.admit(_RISK)
        count = f"{builtin(editor, 'len', node)}(range({', '.join(map(editor.argument, bounds))}))"
        return count, f"{count} > 0"
    count = f"{builtin(editor, 'int', node)}({editor.argument(bounds[0])})"
    is_static = _is_static_argument(editor.frame, bounds[0])
    if not is_static and not loop_plan.is_python_integer(loop, bounds[0]):
        editor.admit(_RISK)
    return count, f"{count} > 0"


def _has_an_effect(frame: Frame, bound: cst.BaseExpression) -> bool:
    """Whether working a bound out may do more than read: it assigns, or calls other than `len`."""
    parts = list(syntax.walk(bound))
    names = {frame.calls[each].name for each in parts if each in frame.calls}
    return bool(names - {"builtins.len"}) or any(type(each) is cst.NamedExpr for each in parts)


def _is_static_argument(frame: Frame, bound: cst.BaseExpression) -> bool:
    """Whether a bound is a parameter that jit hashes in each call, so that it is no JAX array."""
    node = node_of(frame, bound)
    if node is None or node.op is not Op.PARAMETER or node.variable is None:
        return False
    name = node.variable.name
    return bool(frame.callers) and all(
        any(name in crossing.static for crossing in call.crossings) for call in frame.callers
    )


def _split_key(frame: Frame, value: cst.BaseExpression) -> str | None:
    """The `key` of `split(key)`, `split(key, 3)` or `split(key)[0]`."""
    node = value.value if type(value) is cst.Subscript else value
    call = frame.calls.get(node)
    if type(node) is not cst.Call or not call or call.callee != External(SPLIT):
        return None
    if not syntax.dotted(node.func) or not node.args or any(each.star for each in node.args):
        return None
    key, *rest = (each.value for each in node.args)
    is_plain = all(type(each) is cst.Integer for each in rest)
    return key.value if type(key) is cst.Name and is_plain else None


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
