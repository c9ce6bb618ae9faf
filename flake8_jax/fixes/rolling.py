"""The fixes for JAX201 and JAX202: turn a Python loop into lax.fori_loop or lax.scan."""

import libcst as cst

from flake8_jax.analysis.facts import Facts
from flake8_jax.analysis.frames import Frame, Loop
from flake8_jax.finding import Fix, Position, Range
from flake8_jax.fixes import liveness, loop_plan
from flake8_jax.fixes.editing import Editor, comments_in
from flake8_jax.fixes.loop_plan import Plan
from flake8_jax.library.randomness import SPLIT
from flake8_jax.source import syntax

_STACKERS = ("jax.numpy.stack", "jax.numpy.array", "jax.numpy.asarray")


def roll(facts: Facts, frame: Frame, loop: Loop) -> Fix | None:
    node, editor = loop.node, Editor(facts, frame)
    if type(node) is not cst.For or node.orelse or node.asynchronous or not frame.function:
        return None
    if not editor.line_holding(node) or not frame.outer_names.isdisjoint(loop.assigned):
        return None
    if any(liveness.is_captured(frame.function.node, name, node) for name in loop.assigned):
        return None
    if _roll_key_chain(editor, loop, node):
        return editor.fix("Advance the key with lax.fori_loop", safe=True)
    plan = loop_plan.make(editor, loop, node)
    if plan is None:
        return None
    _roll_body(editor, node, plan)
    return editor.fix(f"Roll the loop into lax.{plan.primitive}", safe=False)


def _roll_key_chain(editor: Editor, loop: Loop, node: cst.For) -> bool:
    """`for _ in range(n): _, key = split(key)`, which gives the same bits when rolled."""
    body, bounds = syntax.statements(node.body), loop_plan.range_bounds(editor, node)
    if len(body) != 1 or type(body[0]) is not cst.Assign or len(body[0].targets) != 1 or not bounds:
        return False
    value, target = body[0].value, body[0].targets[0].target
    split = editor.frame.calls.get(value.value if type(value) is cst.Subscript else value)
    if not split or split.name != SPLIT or split.crossings or type(split.node) is not cst.Call:
        return False
    key = getattr(split.arguments.get(0, "key"), "site", None)
    names = [syntax.dotted(leaf) for leaf in syntax.targets(target)]
    if not key or type(key.node) is not cst.Name or names.count(key.node.value) != 1:
        return False
    name = key.node.value
    uses = [each.value for each in syntax.variables(value) if each.value in loop.assigned]
    leaves = [
        n
        for n in syntax.walk(target)
        if isinstance(n, cst.Tuple | cst.List | cst.StarredElement | cst.Attribute | cst.Subscript)
    ]
    is_indexed = type(value) is cst.Subscript
    if uses != [name] or leaves != ([] if is_indexed else [target]) or name == "_":
        return False
    if sum(type(n) is cst.Call for n in syntax.walk(value)) > 1 or name in syntax.names_in(
        node.target
    ):
        return False
    if is_indexed and syntax.sole_index(cst.ensure_type(value, cst.Subscript)) is None:
        return False
    if any(liveness.is_read_after(editor.site(node), other) for other in loop.assigned - {name}):
        return False
    step = editor.text(value) if is_indexed else f"{editor.operand(value)}[{names.index(name)}]"
    rolled = (
        f"{editor.spelling('jax.lax.fori_loop', node)}({bounds}, lambda _, {name}: {step}, {name})"
    )
    whole = editor.whole_lines(node)
    kept = [c for c in comments_in(node.body) if c in editor.text(whole) and c not in rolled]
    if comments_in(node.iter) or comments_in(target):
        return False
    editor.replace(whole, "\n".join(editor.indent(node) + s for s in (*kept, f"{name} = {rolled}")))
    return True


def _roll_body(editor: Editor, node: cst.For, plan: Plan) -> None:
    """The body stays where it is, comments and all: its header becomes a `def`."""
    indent, inner = editor.indent(node), editor.indent(node) + editor.indent_step(node)
    function, carried = editor.fresh_name("step"), ", ".join(plan.carried)
    is_packed = len(plan.carried) > 1
    carry = editor.fresh_name("carry") if is_packed else carried or editor.fresh_name("_carry")
    opening = [f"{carried} = {carry}"] if is_packed else []
    item = editor.text(node.target)
    if type(node.target) is not cst.Name:
        item, packed = editor.fresh_name("item"), item
        opening.append(f"{packed} = {item}")
    outputs, after = _outputs(editor, node, plan, opening)
    state = f"({carried})" if is_packed else carried or "None"
    primitive = editor.spelling(f"jax.lax.{plan.primitive}", node)
    if plan.primitive == "fori_loop":
        header, result = f"def {function}({item}, {carry}):", carried
        call = f"{carried} = {primitive}({plan.over}, {function}, {state})"
    else:
        made, taken = (_packed([each[i] for each in outputs]) for i in (0, 1))
        header, result = f"def {function}({carry}, {item}):", f"{state}, {made or 'None'}"
        targets = f"{state if carried else '_'}, {taken or '_'}"
        call = f"{targets} = {primitive}({function}, {state}, {plan.over})"
    start, first = editor.range(node).start, editor.range(node.iter).end.line
    colon = editor.module.line(first).index(":", editor.range(node.iter).end.column)
    previous = editor.module.line(start.line - 1).strip()
    gap = "\n" if previous and not previous.endswith(":") and not previous.startswith("#") else ""
    editor.replace(
        Range(Position(start.line, 0), Position(first, colon + 1)), gap + indent + header
    )
    editor.insert(Position(first + 1, 0), "".join(f"{inner}{line}\n" for line in opening))
    editor.insert_after(node, f"return {result}", indent=inner)
    editor.insert_after(node, "", call, *after)


def _outputs(
    editor: Editor, node: cst.For, plan: Plan, opening: list[str]
) -> tuple[list[tuple[str, str]], list[str]]:
    """Each output's name inside and outside the scan, and the lines that finish them."""
    outputs, after = [], []
    for name, (statement, value, creation) in plan.appended.items():
        each = editor.fresh_name(f"{name}_item")
        if type(value) is cst.Name and _is_last(editor, node, statement):
            each = value.value
            editor.replace(_with_newline_before(editor, statement), "")
        else:
            editor.replace(statement, f"{each} = {editor.text(value)}")
        outputs.append((each, name))
        if not comments_in(creation):
            editor.delete(creation)
        if not _drop_stacking(editor, node, name):
            after.append(f"{name} = list({name})")
    for name, additions in plan.summed.items():
        term, terms = editor.fresh_name(f"{name}_term"), editor.fresh_name(f"{name}_terms")
        is_once = len(additions) == 1 and additions[0][0] in syntax.statements(node.body)
        opening += [] if is_once else [f"{term} = 0"]
        for statement, value in additions:
            editor.replace(statement, f"{term} {'=' if is_once else '+='} {editor.text(value)}")
        outputs.append((term, terms))
        after.append(f"{name} = {name} + {terms}.sum(axis=0)")
    return outputs, after


def _is_last(editor: Editor, node: cst.For, statement: cst.CSTNode) -> bool:
    body, line = syntax.statements(node.body), editor.line_holding(statement)
    return len(body) > 1 and body[-1] is statement and line is not None and not comments_in(line)


def _with_newline_before(editor: Editor, statement: cst.CSTNode) -> Range:
    start, end = editor.whole_lines(statement)
    return Range(Position(start.line - 1, len(editor.module.line(start.line - 1))), end)


def _drop_stacking(editor: Editor, loop: cst.For, name: str) -> bool:
    """If the list is only ever stacked, scan has done that already."""
    assert editor.frame.function
    end, stackings = editor.range(loop).end, []
    for use in syntax.variables(editor.frame.function.node.body):
        if use.value == name and editor.range(use).start > end:
            call = editor.frame.calls.get(editor.site(use).ancestors()[1])
            if (
                not call
                or call.name not in _STACKERS
                or call.arguments.value(0) is not call.frame.value(use)
            ):
                return False
            stackings.append(call)
    for call in stackings:
        is_plain = len(call.arguments.all()) == 1 and not comments_in(call.node)
        statement = editor.site(call.node).parent
        is_rebinding = (
            type(statement) is cst.Assign and syntax.dotted(statement.targets[0].target) == name
        )
        if is_plain and not is_rebinding:
            editor.replace(editor.site(call.node).range, name)
    return True


def _packed(names: list[str]) -> str:
    return f"({', '.join(names)})" if len(names) > 1 else "".join(names)
