"""Works out what a loop carries and collects, if it can be shown that rolling it is sound."""

from typing import NamedTuple

import libcst as cst

from flake8_jax.analysis import purity
from flake8_jax.analysis.frames import Call, Frame, Loop, Store
from flake8_jax.analysis.values import Array, Const, Library, Member, Scalar, Value, is_jax
from flake8_jax.fixes import liveness, loop_shapes
from flake8_jax.fixes.editing import Editor, comments_in
from flake8_jax.library import arrays
from flake8_jax.library.names import last_part
from flake8_jax.source import syntax

_STATEMENTS = (cst.Assign, cst.AugAssign, cst.Expr, cst.For, cst.If, cst.Pass)
_FORBIDDEN = (cst.Yield, cst.Await, cst.NamedExpr, cst.FormattedString, cst.StarredElement)
_ARITHMETIC = (cst.Add, cst.Subtract, cst.Multiply, cst.Divide, cst.FloorDivide, cst.Modulo)

Addition = tuple[cst.CSTNode, cst.BaseExpression]


class Appended(NamedTuple):
    statement: cst.CSTNode
    value: cst.BaseExpression
    creation: cst.CSTNode  # the line `name = []`


class Plan(NamedTuple):
    primitive: str
    over: str  # the bounds of fori_loop, or what scan runs over
    carried: list[str]
    appended: dict[str, Appended]
    summed: dict[str, list[Addition]]


def range_bounds(editor: Editor, node: cst.For) -> str | None:
    """`0, n` for `for i in range(n)`."""
    call = editor.frame.calls.get(node.iter)
    if not call or call.name != "builtins.range" or type(node.target) is not cst.Name:
        return None
    written = cst.ensure_type(node.iter, cst.Call).args
    if len(written) not in (1, 2) or any(each.star or each.keyword for each in written):
        return None
    return ", ".join(["0"] * (2 - len(written)) + [editor.text(each.value) for each in written])


def make(editor: Editor, loop: Loop, node: cst.For) -> Plan | None:
    frame, body = editor.frame, syntax.statements(node.body)
    targets = syntax.names_in(node.target)
    appended = _appends(editor, node)
    if appended is None or not _is_plain_body(editor, loop, node, appended):
        return None
    assigned = syntax.assigned_names(node.body)
    ordered = dict.fromkeys(n.value for n in syntax.variables(node.body) if n.value in assigned)
    carried = [name for name in ordered if liveness.reads_first(body, name)]
    if targets & assigned - {"_"} or "_" in carried:
        return None
    if any(liveness.is_read_after(editor.site(node), name) for name in loop.assigned - {*carried}):
        return None
    initial = {name: _first_value(frame, node, name) for name in carried}
    summed = {
        n: found
        for n in carried
        if _is_scalar(initial[n]) and (found := _additions(frame, node, n))
    }
    carried = [name for name in carried if name not in summed]
    if not (carried or appended or summed) or not all(_ends_as_array(loop, n) for n in initial):
        return None
    source = _source(editor, node, collects=bool(appended or summed))
    if source is None or not _accepts_tracers(editor, node, source[2]):
        return None
    scalars = {name for name in carried if _is_scalar(initial[name])}
    if not loop_shapes.are_stable(
        frame, body, {n: initial[n] for n in carried}, scalars | source[2]
    ):
        return None
    return Plan(source[0], source[1], carried, appended, summed)


def _source(editor: Editor, node: cst.For, collects: bool) -> tuple[str, str, set[str]] | None:
    """The primitive, what it runs over, and the Python integers that become tracers."""
    frame, index = editor.frame, syntax.names_in(node.target)
    if bounds := range_bounds(editor, node):
        if not collects:
            return "fori_loop", bounds, index
        if bounds.startswith("0, ") and index.isdisjoint(syntax.free_names(node.body) - {"_"}):
            return "scan", f"length={bounds.removeprefix('0, ')}", index
        arange = editor.spelling("jax.numpy.arange", node)
        return "scan", f"{arange}({bounds.removeprefix('0, ')})", index
    if _is_jax_array(frame.value(node.iter)):
        return "scan", editor.text(node.iter), set()
    call, leaves = frame.calls.get(node.iter), syntax.targets(node.target)
    if call and call.name == "builtins.enumerate" and len(call.arguments.all()) == 1:
        rows = call.arguments.all()[0]
        name = syntax.dotted(rows.site.node) if rows.site else None
        is_pair = type(node.target) is cst.Tuple and type(node.target.elements[0].value) is cst.Name
        if name and is_pair and _is_jax_array(rows.value) and editor.is_builtin("len", node):
            arange = editor.spelling("jax.numpy.arange", node)
            return "scan", f"({arange}(len({name})), {name})", syntax.names_in(leaves[0])
    return None


def _is_plain_body(
    editor: Editor, loop: Loop, node: cst.For, appended: dict[str, Appended]
) -> bool:
    if (
        type(node.body) is not cst.IndentedBlock
        or comments_in(node.iter)
        or comments_in(node.target)
    ):
        return False
    appends = {each.statement for each in appended.values()}
    for part in syntax.walk(node.body):
        is_statement = isinstance(part, cst.BaseSmallStatement | cst.BaseCompoundStatement)
        if isinstance(part, _FORBIDDEN) or (is_statement and not isinstance(part, _STATEMENTS)):
            return False
        if type(part) is cst.Expr and part not in appends:
            return False
        if (
            type(part) is cst.Call
            and part not in editor.frame.calls
            and not _is_in_lambda(editor, part, node)
        ):
            return False  # ruled out for this caller, so never examined
    for step in loop.steps:
        if step.site.parent in appends or (
            type(step) is Store and step.in_place and syntax.dotted(step.node) in appended
        ):
            continue
        if type(step) is Store and type(step.node) is not cst.Name:
            return False
        if type(step) is Call and not purity.is_pure_call(step):
            return False
    return True


def _is_in_lambda(editor: Editor, part: cst.CSTNode, loop: cst.For) -> bool:
    ancestors = editor.site(part).ancestors()
    return any(type(node) is cst.Lambda for node in ancestors[: ancestors.index(loop)])


def _appends(editor: Editor, node: cst.For) -> dict[str, Appended] | None:
    """`name.append(array)`, once on each pass, to a list that starts empty."""
    found = {}
    for statement in syntax.statements(node.body):
        if type(statement) is not cst.Expr:
            continue
        call = editor.frame.calls.get(statement.value)
        written = statement.value
        if not call or type(written) is not cst.Call or type(written.func) is not cst.Attribute:
            return None
        name = syntax.dotted(written.func.value)
        if not name or "." in name or written.func.attr.value != "append" or len(written.args) != 1:
            return None
        creation = _creation(editor, node, name)
        mentions = sum(each.value == name for each in syntax.variables(node))
        if not creation or mentions != 1 or not _is_jax_array(call.arguments.value(0)):
            return None
        assert editor.frame.function
        if liveness.is_captured(editor.frame.function.node, name, node) or not editor.is_builtin(
            "list", node
        ):
            return None
        found[name] = Appended(statement, written.args[0].value, creation)
    return found


def _creation(editor: Editor, node: cst.For, name: str) -> cst.CSTNode | None:
    block = editor.site(node).parent
    lines = list(block.body) if type(block) is cst.IndentedBlock else [node]
    for line in reversed(lines[: lines.index(node)]):
        if name in syntax.names_in(line):
            is_empty_list = (
                syntax.code(line.body[0]) == f"{name} = []"
                if type(line) is cst.SimpleStatementLine
                else False
            )
            return line if is_empty_list and editor.line_holding(line) else None
    return None


def _additions(frame: Frame, node: cst.For, name: str) -> list[Addition]:
    """Every `name += term`, if that is all that the loop does with it."""
    found: list[Addition] = []
    for part in syntax.walk(node.body):
        if type(part) is cst.AugAssign and type(part.operator) is cst.AddAssign:
            found += [(part, part.value)] if syntax.dotted(part.target) == name else []
        elif type(part) is cst.Assign and [syntax.dotted(t.target) for t in part.targets] == [name]:
            total = part.value
            if type(total) is cst.BinaryOperation and type(total.operator) is cst.Add:
                is_on_one_line = "\n" not in syntax.code(total)
                found += (
                    [(part, total.right)]
                    if syntax.dotted(total.left) == name and is_on_one_line
                    else []
                )
    expected = sum(1 if type(statement) is cst.AugAssign else 2 for statement, _ in found)
    mentions = sum(each.value == name for each in syntax.variables(node.body))
    return found if mentions == expected and all(is_jax(frame.value(v)) for _, v in found) else []


def _first_value(frame: Frame, node: cst.For, name: str) -> Value:
    """What the variable holds when the first pass reads it."""
    written = {
        leaf
        for n in syntax.walk(node.body)
        if type(n) is cst.AssignTarget
        for leaf in syntax.targets(n.target)
    }
    reads = (n for n in syntax.variables(node.body) if n.value == name and n not in written)
    return frame.value(next(reads, None))


def _ends_as_array(loop: Loop, name: str) -> bool:
    stores = [s for s in loop.steps if type(s) is Store and syntax.dotted(s.node) == name]
    return bool(stores) and all(is_jax(store.value) for store in stores)


def _is_scalar(value: Value) -> bool:
    return isinstance(value, Const | Scalar) or (type(value) is Array and value.is_scalar)


def _is_jax_array(value: Value) -> bool:
    return type(value) is Array and value.library is Library.JAX


def _accepts_tracers(editor: Editor, node: cst.For, indices: set[str]) -> bool:
    """Whether every use of the index, and of numbers made from it, takes a tracer as well."""
    pending, seen = (
        sorted(
            indices - {"_"}
            | (
                indices & {"_"}
                if liveness.reads_first(syntax.statements(node.body), "_")
                else set()
            )
        ),
        set(indices),
    )
    for name in pending:
        for use in syntax.variables(node.body):
            if use.value == name and type(editor.site(use).parent) is not cst.AssignTarget:
                verdict = _follow(editor, use)
                if verdict is False:
                    return False
                if isinstance(verdict, str) and verdict not in seen:
                    seen.add(verdict)
                    pending.append(verdict)
    return True


def _follow(editor: Editor, node: cst.CSTNode) -> bool | str:
    """True if the number ends up in an array; a name if it is assigned to one."""
    frame, ancestors = editor.frame, editor.site(node).ancestors()
    for parent, above in zip(ancestors, ancestors[1:], strict=False):
        if type(parent) is cst.Index:
            owner = frame.value(getattr(editor.site(above).parent, "value", None))
            return _is_jax_array(owner.owner if type(owner) is Member else owner)
        if type(parent) is cst.Arg:
            call = frame.calls.get(above)
            is_update = (
                bool(call)
                and getattr(getattr(call and call.callee, "owner", None), "name", "") == "at[]"
            )
            is_elementwise = bool(
                call and call.name.startswith("jax.") and last_part(call.name) in arrays.ELEMENTWISE
            )
            return (is_update or is_elementwise) and not parent.keyword
        if type(parent) is cst.Assign:
            names = [each.target for each in parent.targets]
            return names[0].value if len(names) == 1 and type(names[0]) is cst.Name else False
        if type(parent) is cst.AugAssign:
            return _is_jax_array(frame.value(parent.target)) and node is not parent.target
        if not _is_arithmetic(frame, parent):
            return False
        if _is_jax_array(frame.value(parent)):
            return True
        node = parent
    return False


def _is_arithmetic(frame: Frame, node: cst.CSTNode) -> bool:
    if type(node) is cst.UnaryOperation:
        return type(node.operator) is cst.Minus
    if type(node) is cst.Comparison or type(node) is cst.ComparisonTarget:
        links = node.comparisons if type(node) is cst.Comparison else [node]
        return len(links) == 1 and not isinstance(
            links[0].operator, cst.In | cst.NotIn | cst.Is | cst.IsNot
        )  # type: ignore[union-attr]
    if type(node) is not cst.BinaryOperation:
        return False
    sides = [frame.value(node.left), frame.value(node.right)]
    if not all(
        _is_jax_array(side) or getattr(side, "kind", str) in (int, float, bool, None)
        for side in sides
    ):
        return False
    # A Python integer never overflows, but a traced one does.
    is_float_power = type(node.operator) is cst.Power and getattr(sides[0], "kind", None) is float
    return isinstance(node.operator, _ARITHMETIC) or is_float_power
