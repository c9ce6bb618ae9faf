"""Works out what a loop carries and collects, if it can be shown that rolling it is sound."""

from collections.abc import Iterable
from typing import NamedTuple

import libcst as cst

from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.loops import loop_index, loop_origins, loop_shapes
from flake8_jax.fixes.loops.loop_index import is_jax_array
from flake8_jax.library.names import words
from flake8_jax.model.frames import Call, Frame, Loop, Store, stores_in, stores_to
from flake8_jax.model.values import UNKNOWN, Container, is_jax
from flake8_jax.queries import liveness, purity
from flake8_jax.queries.loops import unrolling
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site

_STATEMENTS = (cst.Assign, cst.AugAssign, cst.For, cst.If, cst.Pass)
_FORBIDDEN = (cst.Yield, cst.Await, cst.NamedExpr, cst.FormattedString, cst.StarredElement)
_CONSUMERS = words("zip enumerate list tuple sum min max")


class Output(NamedTuple):
    """A list that each pass appends to, or a total that it adds to."""

    name: str
    parts: dict[cst.CSTNode, cst.BaseExpression]  # each statement, and what it adds
    creation: cst.CSTNode | None = None  # a list's line `name = []`


class Plan(NamedTuple):
    primitive: str
    over: str  # the bounds of fori_loop, or what scan runs over
    carried: list[str]
    outputs: list[Output]


def make(editor: Editor, function: cst.CSTNode, loop: Loop, node: cst.For) -> Plan | None:
    frame, body = editor.frame, syntax.statements(node.body)
    lists = [found for each in body if (found := _append(editor, function, node, each))]
    if not _only_computes(editor, loop, node, lists) or _may_use_up_an_iterator(frame, loop, node):
        return None
    carried, index = _carried(editor, loop, node), _index(editor, node)
    if carried is None or index is None or not loop_index.can_be_traced(frame, node.body, index):
        return None
    outputs = lists
    if not loop_shapes.are_stable(frame, node, carried, index):
        # A total that starts as 0 may grow to any shape, so scan stacks its terms instead.
        totals = [found for name in carried if (found := _total(editor, node, name))]
        carried = [name for name in carried if name not in {each.name for each in totals}]
        outputs = lists + totals
        is_empty = unrolling.passes(loop) == 0  # its total would not have grown
        if is_empty or not loop_shapes.are_stable(frame, node, carried, index):
            return None
    bounds = range_bounds(editor, node)
    if not carried and not outputs:
        return None
    if bounds and not outputs:
        return Plan("fori_loop", ", ".join(bounds), carried, outputs)
    return Plan("scan", _scanned(editor, node, bounds), carried, outputs)


def range_bounds(editor: Editor, node: cst.For) -> list[str] | None:
    """`0` and `n` for `for i in range(n)`."""
    written = _arguments_of(editor.frame, node.iter, "builtins.range")
    if len(written) not in (1, 2) or type(node.target) is not cst.Name:
        return None
    return ["0"] * (2 - len(written)) + [editor.text(each) for each in written]


def _arguments_of(frame: Frame, node: cst.CSTNode, function: str) -> list[cst.BaseExpression]:
    call = frame.calls.get(node)
    if not call or call.name != function or type(node) is not cst.Call:
        return []
    is_plain = not any(each.star or each.keyword for each in node.args)
    return [each.value for each in node.args] if is_plain else []


def _enumerated(editor: Editor, node: cst.For) -> tuple[str, str] | None:
    """`i` and `rows` for `for i, row in enumerate(rows)`."""
    written = _arguments_of(editor.frame, node.iter, "builtins.enumerate")
    if len(written) != 1 or type(node.target) is not cst.Tuple:
        return None
    index, rows = node.target.elements[0].value, syntax.dotted(written[0])
    if type(index) is not cst.Name or not rows or not naming.is_builtin(editor, "len", node):
        return None
    return (index.value, rows) if is_jax_array(editor.frame.value(written[0])) else None


def _index(editor: Editor, node: cst.For) -> set[str] | None:
    """The Python integer that becomes a tracer, if any. None if lax cannot run over this."""
    if range_bounds(editor, node):
        return syntax.names_in(node.target)
    if found := _enumerated(editor, node):
        return {found[0]}
    return set() if is_jax_array(editor.frame.value(node.iter)) else None


def _scanned(editor: Editor, node: cst.For, bounds: list[str] | None) -> str:
    if bounds:
        start, stop = bounds
        is_counted = liveness.reads_first(syntax.statements(node.body), editor.text(node.target))
        if start == "0" and not is_counted:
            return f"length={stop}"
        arange = naming.spelling(editor, "jax.numpy.arange", node)
        return f"{arange}({stop})" if start == "0" else f"{arange}({start}, {stop})"
    if found := _enumerated(editor, node):
        rows = found[1]
        return f"({naming.spelling(editor, 'jax.numpy.arange', node)}(len({rows})), {rows})"
    return editor.text(node.iter)


def _only_computes(editor: Editor, loop: Loop, node: cst.For, lists: list[Output]) -> bool:
    """Whether running the body once, to trace it, loses nothing but the appends."""
    if type(node.body) is not cst.IndentedBlock:
        return False
    appends = {statement for each in lists for statement in each.parts}
    for part in syntax.walk(node.body):
        is_statement = isinstance(part, cst.BaseSmallStatement | cst.BaseCompoundStatement)
        if is_statement and not isinstance(part, _STATEMENTS) and part not in appends:
            return False
        if isinstance(part, _FORBIDDEN):
            return False
    for part in syntax.walk(node.body, into_scopes=False):
        if type(part) is cst.Call and part not in editor.frame.calls:
            return False  # ruled out for this caller, so never examined
    names = {each.name for each in lists}
    changes = list(filter(purity.changes_an_object, stores_in(loop.steps)))
    calls = [s for s in loop.steps if type(s) is Call and s.site.parent not in appends]
    changes_only_lists = all(syntax.dotted(store.node) in names for store in changes)
    return changes_only_lists and all(map(purity.is_pure_call, calls))


def _may_use_up_an_iterator(frame: Frame, loop: Loop, node: cst.For) -> bool:
    """One that is made before the loop gives each pass different items."""
    iterated: list[cst.CSTNode] = []
    for part in syntax.walk(node.body):
        if isinstance(part, cst.For | cst.CompFor):
            iterated.append(part.iter)
        elif type(part) is cst.Call and syntax.dotted(part.func) in _CONSUMERS:
            iterated += [each.value for each in part.args]
    names = [
        each for each in iterated if type(each) is cst.Name and each.value not in loop.assigned
    ]
    values = [frame.value(each) for each in names]
    return any(v is UNKNOWN or (type(v) is Container and v.kind == "iterator") for v in values)


def _carried(editor: Editor, loop: Loop, node: cst.For) -> list[str] | None:
    """The variables that one pass leaves for the next. None if the others are needed too."""
    site, body = editor.site(node), syntax.statements(node.body)
    assigned = syntax.assigned_names(node.body)
    ordered = dict.fromkeys(each.value for each in syntax.variables(node.body))
    carried = [name for name in ordered if name in assigned and liveness.reads_first(body, name)]
    if "_" in carried or syntax.names_in(node.target) & assigned - {"_"}:
        return None
    if not are_temporary(site, loop.assigned.difference(carried)):
        return None
    stores = [store for store in stores_in(loop.steps) if store.name in carried]
    are_arrays = all(is_jax(store.value) for store in stores)
    are_seen = {store.name for store in stores} == set(carried)
    are_bound = all(liveness.is_bound_before(site, name) for name in carried)
    return carried if are_arrays and are_seen and are_bound else None


def are_temporary(loop: Site, names: Iterable[str]) -> bool:
    """Whether the loop's function does without what the loop binds to these names."""
    function = next(each for each in loop.ancestors() if type(each) is cst.FunctionDef)
    inside = set(syntax.walk(loop.node))
    for name in names:
        is_used_elsewhere = not inside.issuperset(liveness.reads(function.body, name))
        is_set_elsewhere = any(
            type(each) is cst.Assign and each not in inside
            for each in liveness.binders(function.body, name)
        )
        # An assignment that only the loop seemed to use would be left as an unused variable.
        is_stranded = name != "_" and is_set_elsewhere and not is_used_elsewhere
        if is_stranded or liveness.is_read_after(loop, name):
            return False
    return True


def neighbours(editor: Editor, node: cst.For) -> tuple[list[cst.CSTNode], list[cst.CSTNode]]:
    """The lines before the loop and after it, in its own block."""
    block = cst.ensure_type(editor.site(node).parent, cst.IndentedBlock)
    lines: list[cst.CSTNode] = list(block.body)
    position = lines.index(node)
    return lines[:position], lines[position + 1 :]


def _append(
    editor: Editor, function: cst.CSTNode, node: cst.For, statement: syntax.Statement
) -> Output | None:
    """`name.append(array)`, once on each pass, to a list that starts empty."""
    call = statement.value if type(statement) is cst.Expr else None
    if type(call) is not cst.Call or type(call.func) is not cst.Attribute or len(call.args) != 1:
        return None
    receiver, added = call.func.value, call.args[0]
    if type(receiver) is not cst.Name or call.func.attr.value != "append" or added.star:
        return None
    name, frame = receiver.value, editor.frame
    is_shared = name in frame.outer_names or liveness.is_captured(function, name, node)
    if is_shared or liveness.mentions(node, name) != [receiver] or editor.comments_in(statement):
        return None
    if not _is_one_array(frame, node, added.value) or not naming.is_builtin(editor, "list", node):
        return None
    creation = _creation(editor, node, name)
    return Output(name, {statement: added.value}, creation) if creation else None


def _is_one_array(frame: Frame, node: cst.For, value: cst.BaseExpression) -> bool:
    """Not any pytree: scan would turn a list of dicts into a dict of arrays."""
    if is_jax_array(frame.value(value)):
        return True
    stores = stores_to(syntax.dotted(value), frame.loops[node].steps)
    return bool(stores) and all(map(_is_a_loss, stores))


def _is_a_loss(store: Store) -> bool:
    """The `loss` of `loss, slope = value_and_grad(f)(x)`."""
    call = store.frame.calls.get(store.source) if store.source and store.part == 0 else None
    outermost = call.crossings[0].transformed if call and call.crossings else None
    return bool(
        outermost and outermost.transform.label == "value_and_grad" and not outermost.options
    )


def _creation(editor: Editor, node: cst.For, name: str) -> cst.CSTNode | None:
    """The line `name = []`, if nothing touches the list between it and the loop."""
    earlier = [line for line in neighbours(editor, node)[0] if liveness.mentions(line, name)]
    line = earlier[-1] if earlier else None
    if type(line) is not cst.SimpleStatementLine or not editor.line_holding(line):
        return None
    return line if "".join(editor.text(line).split()) == f"{name}=[]" else None


def _total(editor: Editor, node: cst.For, name: str) -> Output | None:
    """A number that the loop does nothing with but add arrays to."""
    frame = editor.frame
    if not loop_origins.is_scalar(loop_origins.first_value(frame, node, name)):
        return None
    terms = {each: _term(each, name) for each in liveness.binders(node.body, name)}
    parts = {each: term for each, term in terms.items() if term and is_jax(frame.value(term))}
    is_only_added_to = len(liveness.reads(node.body, name)) == len(parts) == len(terms)
    return (
        Output(name, parts)
        if is_only_added_to and not any(map(editor.comments_in, parts))
        else None
    )


def _term(statement: cst.CSTNode, name: str) -> cst.BaseExpression | None:
    """The `term` of `name += term` or `name = name + term`."""
    if type(statement) is cst.AugAssign:
        return statement.value if type(statement.operator) is cst.AddAssign else None
    if type(statement) is not cst.Assign or len(liveness.targets_of(statement)) > 1:
        return None
    total = statement.value
    if type(total) is not cst.BinaryOperation or type(total.operator) is not cst.Add:
        return None
    return total.right if syntax.dotted(total.left) == name else None
