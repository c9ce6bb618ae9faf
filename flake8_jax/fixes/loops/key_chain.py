"""`for _ in range(n): _, key = split(key)`, which gives the same bits as a lax.fori_loop.

That holds when the loop does nothing else and nothing reads its other variables. lax takes only a
plain integer as a bound, and traces its body even for no passes, when the key may be anything.
"""

import libcst as cst

from flake8_jax.finding import NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.loops.iterating import builtin
from flake8_jax.library.randomness import SPLIT
from flake8_jax.model.frames import Frame, Loop
from flake8_jax.model.values import External
from flake8_jax.queries import liveness
from flake8_jax.queries.loops import headers, plan, unrolling
from flake8_jax.queries.loops.headers import Header
from flake8_jax.semantics import dtypes
from flake8_jax.source import syntax

_LARGEST_BOUND = 2**31 - 1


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
    if not liveness.is_bound_before(site, key):
        return False
    plan.check_temporary(site, dropped)
    fori_loop, bounds = (
        naming.spelling(editor, "jax.lax.fori_loop", node),
        _bounds(editor, node, header),
    )
    lines = [f"{key} = {fori_loop}({', '.join(bounds)}, lambda _, {key}: {step}, {key})"]
    indent, comments = editor.indent(node), editor.comments_in(editor.whole_lines(node))
    if len(comments) == 1 and comments[0] in editor.module.line(editor.range(node).end.line):
        lines[0] += f"  {comments.pop()}"
    if not _is_surely_a_key(editor, loop, key):
        if any(type(each) is cst.Call for bound in header.bounds for each in syntax.walk(bound)):
            raise NoFixError(f"`{key}` may be no key when the loop has no passes")
        test = f"{editor.operand(header.bounds[0])} > 0" if len(header.bounds) == 1 else ""
        lines = [f"if {test or f'{bounds[1]} > {bounds[0]}'}:", editor.indent_step(node) + lines[0]]
    editor.replace(editor.whole_lines(node), "\n".join(indent + s for s in (*comments, *lines)))
    return True


def _bounds(editor: Editor, node: cst.For, header: Header) -> list[str]:
    """Only the number of passes matters."""
    bounds = header.bounds
    numbers = [int(each.value, 0) for each in bounds if type(each) is cst.Integer]
    if len(numbers) == len(bounds) < 3 and max(numbers) <= _LARGEST_BOUND:
        return ["0"] * (2 - len(bounds)) + list(map(editor.text, bounds))
    if len(bounds) > 1:
        counted = f"range({', '.join(map(editor.argument, bounds))})"
        return ["0", f"{builtin(editor, 'len', node)}({counted})"]
    if headers.is_surely_an_int(editor.facts, editor.frame, bounds[0]):
        return ["0", editor.text(bounds[0])]
    return ["0", f"{builtin(editor, 'int', node)}({editor.argument(bounds[0])})"]


def _is_surely_a_key(editor: Editor, loop: Loop, key: str) -> bool:
    """Either a pass is sure to split it, or every caller is seen to give one."""
    if unrolling.exact_passes(loop):
        return True
    values = [each.entry.get(key) for each in plan.runs_of(editor.facts, loop)]
    return all(each is not None and dtypes.of(each).kind == "key" for each in values)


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
