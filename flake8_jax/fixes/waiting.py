"""The fix for JAX301: wait for the timed work."""

import ast

import libcst as cst

from flake8_jax.finding import Fix
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor, as_written, packed
from flake8_jax.library.timing import TIMEIT_CALLS
from flake8_jax.model.frames import Call, Loop, Step, stores_in, stores_to
from flake8_jax.model.values import Array, Container, Instance, Member, Value, is_jax, parts_of
from flake8_jax.queries import liveness
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.loops import unrolling
from flake8_jax.queries.timing.regions import Region
from flake8_jax.source import parsing, syntax

_WAIT = "jax.block_until_ready"


def wait(facts: Facts, span: Region, works: list[Step]) -> Fix | None:
    editor = Editor(facts, works[0].frame)
    for work in works:
        if work.frame.unit.module is not facts.module:
            return None
        editor.frame = work.frame
        if not (_in_timeit(editor, span.timeit) if span.timeit else _after(editor, span, work)):
            return None
    return editor.fix("Wait for the timed work")


def _can_wait_for(value: Value) -> bool:
    if type(value) is Container:
        is_pytree = value.kind in ("tuple", "list", "dict", "sequence")
        return is_pytree and _can_flatten(value) and any(map(_can_wait_for, parts_of(value)))
    return is_jax(value) or (type(value) is Instance and value.cls.is_pytree)


def _can_flatten(value: Value) -> bool:
    """JAX sorts a dict's keys, and raises if they cannot be compared."""
    if type(value) is not Container:
        return True
    has_keys = value.kind == "dict" and value.items != ()
    if has_keys and {type(key) for key in value.keys or ()} not in ({str}, {int}):
        return False
    return all(map(_can_flatten, parts_of(value)))


def _in_timeit(editor: Editor, call: Call) -> bool:
    timed = call.arguments.get(0, "stmt")
    if timed is None or timed.site is None or timed.site.unit is not call.frame.unit:
        return False
    if not call.compilers() and not all(_can_wait_for(t.frame.result) for t in call.targets):
        return False
    node = timed.site.node
    if type(node) is cst.Lambda:
        editor.wrap(node.body, naming.spelling(editor, _WAIT, node.body))
        return True
    if type(node) is cst.SimpleString:
        return _in_timed_text(editor, call, node)
    # A Timer is run later, when the name may mean something else.
    if not syntax.dotted(node) or call.name not in TIMEIT_CALLS:
        return False
    editor.replace(node, f"lambda: {naming.spelling(editor, _WAIT, node)}({editor.text(node)}())")
    return True


def _in_timed_text(editor: Editor, call: Call, node: cst.SimpleString) -> bool:
    """`timeit("f(x)", globals=globals())`. An import for it alone would look unused."""
    scope, literal = call.arguments.get(None, "globals"), as_written(editor.site(node))
    if literal is None:
        return False
    text = literal.raw_value.strip()
    sees_globals = scope and scope.site and scope.site.text == "globals()"
    function = naming.existing_spelling(editor, _WAIT, node)
    if not sees_globals or not function or call.frame.function or not _is_one_call(text):
        return False
    waiting = f"{literal.prefix}{literal.quote}{function}({text}){literal.quote}"
    editor.replace(editor.site(node).range, waiting)
    return True


def _is_one_call(text: str) -> bool:
    try:
        (statement,) = parsing.parse(text).body
    except parsing.REFUSALS:
        return False
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return is_call and text.endswith(")") and "#" not in text


def _after(editor: Editor, span: Region, work: Step) -> bool:
    chain = work.context.loop.chain() if work.context.loop else ()
    timed_loops = [loop for loop in chain if not span.closing.context.within(loop)]
    node = work.node
    while timed_loops and not isinstance(timed_loops[0].node, cst.For | cst.While):
        node = timed_loops.pop(0).node  # a comprehension holds every result
    if type(node) is not cst.AugAssign and not _can_wait_for(work.frame.value(node)):
        return False
    node = _last_of_chain(editor, node)
    results = _results(editor, node)
    if timed_loops and _after_loop(editor, work, timed_loops[-1], node, results):
        return True
    if results and (line := editor.line_holding(node)):
        editor.insert_after(line, _waiting_for(editor, results, line))
    elif isinstance(node, cst.BaseExpression):
        editor.wrap(node, naming.spelling(editor, _WAIT, node))
    else:
        return False
    return True


def _last_of_chain(editor: Editor, node: cst.CSTNode) -> cst.CSTNode:
    """`f(x).copy()` or `f(x)[0]` for `f(x)`: waiting for either waits for the call."""
    last = inner = node
    for parent in editor.site(node).ancestors():
        is_part = isinstance(parent, cst.Attribute | cst.Subscript) and parent.value is inner
        if not is_part and not (type(parent) is cst.Call and parent.func is inner):
            break
        inner = parent
        if _can_wait_for(editor.frame.value(parent)):
            last = parent
    return last


def _results(editor: Editor, node: cst.CSTNode) -> list[str]:
    """Variables that the work's result is put in, and that are enough to wait for."""
    statement = node if type(node) is cst.AugAssign else editor.site(node).parent
    if not isinstance(statement, cst.Assign | cst.AnnAssign | cst.AugAssign):
        return []
    targets = liveness.targets_of(statement)
    names = [each for each in targets if type(each) is cst.Name and each.value != "_"]
    if len(names) < len(targets):
        # The outputs of one compiled call are ready together, so any array among them will do.
        call = editor.frame.calls.get(node)
        is_one_call = call is not None and bool(call.compilers())
        names = [n for n in names if is_one_call and type(editor.frame.value(n)) is Array]
    return [each.value for each in names]


def _waiting_for(editor: Editor, names: list[str], at: cst.CSTNode) -> str:
    return f"{naming.spelling(editor, _WAIT, at)}({packed(names)})"


def _after_loop(
    editor: Editor, work: Step, loop: Loop, node: cst.CSTNode, results: list[str]
) -> bool:
    """Wait once, for the last pass. The loop may have no passes, so its names need a value."""
    if not _can_wait_after(editor, work, loop):
        return False
    surely_runs = _is_on_every_pass(work, loop) and work.context.loop is loop
    surely_runs = surely_runs and (unrolling.exact_passes(loop) or 0) > 0
    stores = [store.name for store in stores_in(loop.steps)]
    results = [name for name in results if _is_last_store(work, loop, name)]
    names = [name for name in results if surely_runs or _is_usable_before(editor, loop, name)]
    if not names and (holder := _appended_to(editor, node)) and holder not in loop.assigned:
        names = [holder] if _is_usable_before(editor, loop, holder) else []
    if not names:
        is_new = results and stores.count(results[0]) == 1 and _is_new(editor, loop, results[0])
        name = results[0] if is_new else _name_result(editor, node)
        if name is None:
            return False
        if not surely_runs:
            editor.insert_before(loop.node, f"{name} = None")
        names = [name]
    editor.insert_after(loop.node, _waiting_for(editor, names, loop.node))
    return True


def _can_wait_after(editor: Editor, work: Step, loop: Loop) -> bool:
    node = loop.node
    if not isinstance(node, cst.For | cst.While) or node.orelse or not editor.line_holding(node):
        return False
    if editor.frame.owner or any(type(part) is cst.Del for part in syntax.walk(node)):
        return False
    # A pass that skips the work may still give the last result's buffer away.
    is_regular = _is_on_every_pass(work, loop) and work.context.loop is loop
    return is_regular or not any(_donates(step) for step in loop.steps if step is not work)


def _is_on_every_pass(work: Step, loop: Loop) -> bool:
    return work.context.guard is loop.guard and not liveness.has_jumps(loop.node)


def _donates(step: Step) -> bool:
    return type(step) is Call and any(each.donated for each in step.crossings)


def _is_last_store(work: Step, loop: Loop, name: str) -> bool:
    return sum(store.index > work.index for store in stores_to(name, loop.steps)) == 1


def _is_usable_before(editor: Editor, loop: Loop, name: str) -> bool:
    """Whether waiting for the variable is harmless even if the loop has no passes."""
    node = loop.node
    if not liveness.is_bound_before(editor.site(node), name):
        return False
    earlier = editor.frame.steps[: loop.steps[0].index]
    if not all(_can_flatten(store.value) for store in stores_to(name, earlier)):
        return False
    is_input = isinstance(node, cst.For | cst.While) and liveness.reads_first(
        syntax.statements(node.body), name
    )
    return is_input or not any(map(_donates, earlier))


def _is_new(editor: Editor, loop: Loop, name: str) -> bool:
    """Whether `name = None` before the loop overwrites nothing."""
    frame, module = editor.frame, editor.module
    if loop.outer or name in frame.outer_names:
        return False
    scope = frame.function.node if frame.function else editor.site(loop.node).ancestors()[-1]
    is_first = liveness.mentions(scope, name)[0] in liveness.mentions(loop.node, name)
    if frame.function:
        return is_first
    is_earlier = any(unit.first < frame.unit.first for unit in module.binders.get(name, ()))
    return is_first and not is_earlier and name not in module.global_names


def _name_result(editor: Editor, node: cst.CSTNode) -> str | None:
    """Assign a result that is dropped, or that goes where it cannot be waited for."""
    statement = editor.site(node).parent
    if not isinstance(statement, cst.Expr | cst.Assign):
        return None
    name, targets = naming.fresh(editor, "result", "output"), liveness.targets_of(statement)
    is_dropped = [syntax.dotted(each) for each in targets] == ["_"]
    if is_dropped and not liveness.is_ever_read(editor.frame, "_"):
        editor.replace(editor.site(targets[0]).range, name)
    else:
        editor.insert(editor.range(node).start, f"{name} = ")
    return name


def _appended_to(editor: Editor, node: cst.CSTNode) -> str | None:
    """The `name` of `name.append(node)`, for a list that was empty."""
    written = editor.site(node).ancestors()[1]
    call = editor.frame.calls.get(written)
    if type(written) is not cst.Call or type(written.func) is not cst.Attribute or not call:
        return None
    owner = call.callee.owner if type(call.callee) is Member else None
    was_empty = type(owner) is Container and owner.kind == "list" and owner.items == ()
    receiver = written.func.value
    is_append = was_empty and call.method_name == "append"
    return receiver.value if is_append and type(receiver) is cst.Name else None
