"""The fixes for JAX104 and JAX106: make a function once instead of every time."""

import libcst as cst

from flake8_jax.analysis import purity
from flake8_jax.analysis.facts import Facts
from flake8_jax.analysis.frames import Frame, Loop, Store
from flake8_jax.analysis.statics import StaticArgument
from flake8_jax.analysis.values import Function, Partial, Transformed, unwrap
from flake8_jax.finding import Fix, Position
from flake8_jax.fixes.editing import Editor, comments_in
from flake8_jax.source import syntax
from flake8_jax.source.outline import Unit


def argument(facts: Facts, static: StaticArgument) -> Fix | None:
    frame, node, value = static.call.frame, static.site.node, static.value
    editor, birth = Editor(facts, frame), getattr(value, "birth", None)
    if not isinstance(node, cst.Lambda | cst.Call) or not birth or birth.node is not node:
        return None
    wanted = static.name if static.name.isidentifier() else "function"
    if top := _module_level_place(editor, node):
        name = editor.fresh_name(f"_{wanted}", everywhere=True)
        lines = _definition(editor, node, name)
        editor.insert(_above_comments(editor, top), "\n".join([*lines, "", "", ""]))
    elif loop := _outermost_loop(editor, static.call.context.loop, node):
        name = editor.fresh_name(f"fixed_{wanted}")
        editor.insert_before(
            loop.node, *_definition(editor, node, name), *[""] * (type(node) is cst.Lambda)
        )
    else:
        return None
    editor.replace(editor.site(node).range, name)
    return editor.fix("Make it once", safe=_is_surely_the_same(static))


def jit(facts: Facts, frame: Frame, wrapped: Transformed) -> Fix | None:
    editor, node = Editor(facts, frame), wrapped.site.node
    if not wrapped.birth or wrapped.birth.node is not node or wrapped.birth.frame is not frame:
        return None
    parent = editor.site(node).parent
    is_named = type(parent) is cst.Assign and [type(t.target) for t in parent.targets] == [cst.Name]
    moved = parent if parent and (is_named or type(node) is cst.Decorator) else node
    own = (
        {syntax.dotted(parent.targets[0].target)}
        if type(parent) is cst.Assign and is_named
        else {getattr(getattr(moved, "name", None), "value", None)}
    )
    captured = moved.value if type(moved) is cst.Assign else moved
    loop = _outermost_loop(
        editor, wrapped.birth.loop, captured, own if moved is captured else set()
    )
    if loop is None:
        return None
    if moved is node:
        name = editor.fresh_name(
            f"jitted_{getattr(unwrap(wrapped), 'name', 'function')}".replace("lambda", "function")
            .replace(".", "_")
            .strip("()")
        )
        editor.insert_before(loop.node, f"{name} = {editor.text(node)}")
        editor.replace(editor.site(node).range, name)
    elif not _move_before(editor, moved, loop, own):
        return None
    return editor.fix(f"Apply {wrapped.transform.label} before the loop", safe=False)


def _move_before(
    editor: Editor, statement: cst.CSTNode, loop: Loop, names: set[str | None]
) -> bool:
    line = editor.line_holding(statement)
    stores = [s for s in loop.steps if type(s) is Store and syntax.dotted(s.node) in names]
    block = line and editor.site(line).parent
    if (
        line is None
        or len(stores) != 1
        or type(block) is not cst.IndentedBlock
        or block.body[-1] is line
    ):
        return False
    strings = (
        n for n in syntax.walk(line) if isinstance(n, cst.SimpleString | cst.FormattedString)
    )
    if any("\n" in syntax.code(each) for each in strings):
        return False  # taking away indentation would change the string
    indent = editor.indent(line)
    lines = [
        each.removeprefix(indent) for each in editor.text(editor.whole_lines(line)).split("\n")
    ]
    editor.insert_before(loop.node, *lines, *[""] * (type(line) is cst.FunctionDef))
    editor.delete(line)
    return True


def _definition(editor: Editor, node: cst.Lambda | cst.Call, name: str) -> list[str]:
    if type(node) is not cst.Lambda or comments_in(node) or "\n" in editor.text(node):
        return [
            f"{name} = ({editor.text(node)})"
            if type(node) is cst.Lambda
            else f"{name} = {editor.text(node)}"
        ]
    header = f"def {name}({syntax.code(node.params).strip()}):"
    return [header, f"{editor.indent_step(node)}return {editor.text(node.body)}"]


def _outermost_loop(
    editor: Editor, loop: Loop | None, node: cst.CSTNode, own: set[str | None] | None = None
) -> Loop | None:
    """The outermost loop that changes nothing that the node uses."""
    used, found = syntax.free_names(node) - (own or set()), None
    if any(isinstance(part, cst.NamedExpr | cst.Yield | cst.Await) for part in syntax.walk(node)):
        return None
    # A function that it names may read the loop's variables too.
    for name in syntax.variables(node):
        function = unwrap(editor.frame.value(name))
        if type(function) is Function and function.node is not node:
            is_neighbour = function.closure is editor.frame or not editor.frame.function
            used |= syntax.free_names(function.node) - {function.name} if is_neighbour else set()
    for each in loop.chain() if loop else ():
        stores = [
            s.node
            for s in each.steps
            if type(s) is Store and isinstance(s.node, cst.BaseExpression)
        ]
        changed = each.assigned | {syntax.dotted(syntax.root_of(target)) for target in stores}
        if used & changed:
            break
        is_unconditional = each.steps[0].context.guard is _guard_at(editor.frame, node)
        if (
            isinstance(each.node, cst.For | cst.While)
            and editor.line_holding(each.node)
            and is_unconditional
        ):
            found = each
    return found


def _guard_at(frame: Frame, node: cst.CSTNode) -> object:
    parts = set(syntax.walk(node))
    around = [
        s
        for s in frame.steps
        if s.node in parts
        or node in getattr(s.node, "args", ())
        or any(a.value is node for a in getattr(s.node, "args", ()))
    ]
    return around[0].context.guard if around else None


def _module_level_place(editor: Editor, node: cst.CSTNode) -> Unit | None:
    """The top-level definition before which the node would mean the same."""
    module, unit = editor.module, editor.frame.unit
    if editor.frame.function is None:
        return None
    top = next(each for each in module.units if each is unit or unit in each.members)
    local = set().union(*map(syntax.bound_in, editor.site(node).ancestors()))
    for name in syntax.free_names(node):
        binders = module.binders.get(name, [])
        is_earlier = all(each.last < top.first and each.binds.count(name) == 1 for each in binders)
        is_mangled = name.startswith("__") or name == "super"
        if (
            name in local
            or name in module.global_names
            or len(binders) > 1
            or not is_earlier
            or is_mangled
        ):
            return None
    return top


def _above_comments(editor: Editor, unit: Unit) -> Position:
    line = unit.first
    while line > 3 and editor.module.line(line - 1).startswith("#"):
        line -= 1
    return Position(line, 0)


def _is_surely_the_same(static: StaticArgument) -> bool:
    """Whether one trace can stand for all: nothing that it reads changes, and it has no effects."""
    value, call = static.value, static.call
    if type(value) is Partial:
        bound = [each.value for each in (*value.positional, *dict(value.keywords).values())]
        if not all(map(purity.is_constant, (value.function, *bound))):
            return False
    elif type(value) is not Function:
        return False
    if type(static.site.node) is cst.Call and call.frame.calls[static.site.node].targets:
        return False
    frames = [frame for target in call.targets for frame in target.frame.reachable()]
    is_seen = bool(frames) and not any(frame.is_pruned for frame in frames)
    return is_seen and purity.is_pure_call(call) and all(map(purity.reads_only_constants, frames))
