"""The fix for JAX301: wait for the timed work."""

import libcst as cst

from flake8_jax.analysis import loops, paths
from flake8_jax.analysis.facts import Facts
from flake8_jax.analysis.frames import Call, Loop, Step, Store
from flake8_jax.analysis.spans import Span
from flake8_jax.analysis.values import Container, Instance, Value, is_jax, parts_of
from flake8_jax.finding import Fix
from flake8_jax.fixes.editing import Editor
from flake8_jax.source import syntax

_WAIT = "jax.block_until_ready"


def wait(facts: Facts, span: Span, works: list[Step]) -> Fix | None:
    editor = Editor(facts, works[0].frame)
    for work in works:
        if work.frame.unit.module is not facts.module:
            return None
        editor.at(work.frame)
        if not (_in_timeit(editor, span.timeit) if span.timeit else _after(editor, span, work)):
            return None
    return editor.fix("Wait for the timed work", safe=True)


def _can_wait_for(value: Value) -> bool:
    if type(value) is Container:
        # block_until_ready sorts a dict's keys, and does not look inside other iterables.
        is_sortable = value.kind != "dict" or len({type(key) for key in value.keys or [0, ""]}) == 1
        inner = [
            part for part in parts_of(value) if type(part) is Container and part.kind == "dict"
        ]
        is_pytree = value.kind in ("tuple", "list", "dict", "sequence") and is_sortable
        return (
            is_pytree
            and all(map(_can_wait_for, inner))
            and any(map(_can_wait_for, parts_of(value)))
        )
    return is_jax(value) or (type(value) is Instance and value.cls.is_pytree)


def _in_timeit(editor: Editor, call: Call) -> bool:
    timed = call.arguments.get(0, "stmt")
    if timed is None or timed.site is None or timed.site.unit is not call.frame.unit:
        return False
    if not call.compilers() and not all(_can_wait_for(t.frame.result) for t in call.targets):
        return False
    node = timed.site.node
    if type(node) is cst.Lambda:
        editor.wrap(node.body, editor.spelling(_WAIT, node.body))
    elif type(node) is cst.SimpleString:
        scope = call.arguments.get(None, "globals")
        if (
            not scope
            or not scope.site
            or syntax.code(scope.site.node) != "globals()"
            or call.frame.function
        ):
            return False
        waited = f"{editor.spelling(_WAIT, node)}({node.raw_value.strip()})"
        if "#" in waited or type(cst.parse_expression(node.raw_value.strip())) is not cst.Call:
            return False
        editor.replace(node, f"{node.prefix}{node.quote}{waited}{node.quote}")
    elif syntax.dotted(node) and call.name.count("()") == 0:
        editor.replace(node, f"lambda: {editor.spelling(_WAIT, node)}({editor.text(node)}())")
    else:
        return False
    return True


def _after(editor: Editor, span: Span, work: Step) -> bool:
    chain = work.context.loop.chain() if work.context.loop else ()
    inner = [loop for loop in chain if not span.closing.context.within(loop)]
    node = work.node
    while inner and not isinstance(inner[0].node, cst.For | cst.While):
        node = inner.pop(0).node
    if type(node) is not cst.AugAssign and not _can_wait_for(work.frame.value(node)):
        return False
    statement = editor.site(node).parent if type(node) is not cst.AugAssign else node
    results = _results(statement, node)
    if inner and _after_loop(editor, work, inner[-1], node, results):
        return True
    if results and (line := editor.line_holding(node)):
        editor.insert_after(line, _waiting_for(editor, results, node))
    elif isinstance(node, cst.BaseExpression):
        editor.wrap(node, editor.spelling(_WAIT, node))
    else:
        return False
    return True


def _results(statement: cst.CSTNode | None, node: cst.CSTNode) -> list[str]:
    """The variables that a statement puts the work's result in."""
    if type(statement) is cst.Assign:
        leaves = syntax.targets(statement.targets[0].target)
    elif isinstance(statement, cst.AnnAssign | cst.AugAssign) and node in (
        statement,
        statement.value,
    ):
        leaves = [statement.target]
    else:
        return []
    names = [leaf.value for leaf in leaves if type(leaf) is cst.Name]
    return names if len(names) == len(leaves) and "_" not in names else []


def _waiting_for(editor: Editor, names: list[str], at: cst.CSTNode) -> str:
    waited = names[0] if len(names) == 1 else f"({', '.join(names)})"
    return f"{editor.spelling(_WAIT, at)}({waited})"


def _after_loop(
    editor: Editor, work: Step, loop: Loop, node: cst.CSTNode, results: list[str]
) -> bool:
    """Wait once, for the last pass. The loop may have no passes, so its names need a value."""
    if not editor.line_holding(loop.node):
        return False
    is_regular = work.context.guard is loop.guard and not _jumps(loop.node)
    if not is_regular and any(
        c.donated for s in loop.steps if type(s) is Call for c in s.crossings
    ):
        return False  # a later pass may have given the result's buffer away
    if any(type(n) is cst.Del for n in syntax.walk(loop.node)):
        return False
    parent = editor.site(node).parent
    later = [syntax.dotted(s.node) for s in loop.steps if type(s) is Store and s.index > work.index]
    results = [name for name in results if later.count(name) == 1]
    surely_runs = is_regular and work.context.loop is loop and loops.exact_passes(loop)
    names = [name for name in results if surely_runs or _is_bound_before(loop, name)]
    if not names and (holder := _appended_to(editor, node)) and _is_bound_before(loop, holder):
        names = [] if holder in loop.assigned else [holder]
    if not names and results and _is_unbound_before(editor, loop, results[0]):
        names = results[:1]
        editor.insert_before(loop.node, f"{names[0]} = None")
    if not names:
        if not isinstance(parent, cst.Expr | cst.Assign):
            return False
        names = [editor.fresh_name("result")]
        if not surely_runs:
            editor.insert_before(loop.node, f"{names[0]} = None")
        editor.insert(editor.range(node).start, f"{names[0]} = ")
    editor.insert_after(loop.node, _waiting_for(editor, names, loop.node))
    return True


def _jumps(loop: cst.CSTNode) -> bool:
    return any(type(node) in (cst.Break, cst.Continue) for node in syntax.walk(loop))


def _appended_to(editor: Editor, node: cst.CSTNode) -> str | None:
    ancestors = editor.site(node).ancestors()
    call = editor.frame.calls.get(ancestors[1]) if type(ancestors[0]) is cst.Arg else None
    owner = getattr(call and call.callee, "owner", None)
    if call and type(owner) is Container and owner.kind == "list" and owner.items == ():
        receiver = getattr(getattr(call.node, "func", None), "value", None)
        return receiver.value if type(receiver) is cst.Name else None
    return None


def _stores_before(loop: Loop, name: str) -> list[Store]:
    head = loop.steps[0]
    earlier = head.frame.steps[: head.index]
    return [s for s in earlier if type(s) is Store and syntax.dotted(s.node) == name]


def _is_bound_before(loop: Loop, name: str) -> bool:
    head, stores = loop.steps[0], _stores_before(loop, name)
    if any(type(store.site.parent) is cst.Del for store in stores):
        return False
    arms = [None, *paths.guards_of(head)]
    is_stored = any(
        s.context.guard in arms and (not s.context.loop or head.context.within(s.context.loop))
        for s in stores
    )
    return is_stored or name in head.frame.parameters


def _is_unbound_before(editor: Editor, loop: Loop, name: str) -> bool:
    frame = editor.frame
    if loop.outer or name in frame.outer_names:
        return False
    around = frame.function.node if frame.function else editor.site(loop.node).ancestors()[-1]
    start = editor.range(loop.node).start
    mentions = (each for each in syntax.variables(around) if each.value == name)
    is_first = editor.range(next(mentions)).start > start
    binders = [] if frame.function else frame.unit.module.binders.get(name, [])
    is_global = not frame.function and name in frame.unit.module.global_names
    return is_first and not is_global and all(unit.first >= frame.unit.first for unit in binders)
