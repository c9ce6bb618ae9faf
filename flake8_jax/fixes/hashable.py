"""The fix for JAX103: a tuple for a list, a frozenset for a set.

It is safe for a literal, if nothing catches the error and the callee treats both kinds alike.
"""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError, Position, Range
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.preconditions import catching, list_uses
from flake8_jax.library.objects import Hashing
from flake8_jax.model.frames import Frame, stores_to
from flake8_jax.model.values import Container, Value, parts_of
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.arguments import JitArgument
from flake8_jax.source import scopes, syntax
from flake8_jax.source.piece import Site, piece_of
from flake8_jax.source.syntax import named_parameters

_TWINS = {"list": "tuple", "set": "frozenset"}


def convert(facts: Facts, static: JitArgument) -> Fix:
    frame, node = static.call.frame, static.site.node
    written = [each.value for each in getattr(static.call.node, "args", ())]
    if node not in written or not isinstance(node, cst.BaseExpression):
        raise NoFixError("the value is not written in this call")
    editor, changed = Editor(facts, frame), list[cst.BaseExpression]()
    if not _convert(editor, node, changed) or not changed:
        raise NoFixError("it has no hashable twin that behaves the same")
    callees = [target.frame for target in static.call.targets if static.name in target.bound]
    uses = list(list_uses.mentions(callees, static.name))
    for _, use in uses:
        if list_uses.needs_a_list(use):
            text = Site(use.parent or use.node, use.unit).brief
            raise NoFixError(f"`{text}` would work differently with a tuple")
    is_alike = bool(callees) and all(list_uses.treats_alike(each, use) for each, use in uses)
    if not is_alike or static.call.is_opaque:
        editor.admit("how the function treats the argument")
    if changed != [node] or not _is_a_literal(frame, node):
        editor.admit("calls in which the argument is not a list or set")
    if catching.may_be_caught(static.call):
        editor.admit(catching.CAUGHT)
    return editor.fix("Pass a hashable value")


def _convert(editor: Editor, node: cst.BaseExpression, changed: list[cst.BaseExpression]) -> bool:
    """Make an expression hashable, literal by literal. False if some part cannot be."""
    value = editor.frame.value(node)
    if isinstance(node, cst.Tuple | cst.List) and not _has_star(node):
        if type(node) is cst.List:
            _swap_brackets(editor, node, "(")
            changed.append(node)
        return all(_convert(editor, element.value, changed) for element in node.elements)
    if type(value) is not Container or value.kind not in _TWINS:
        return _is_hashable(editor, value)
    twin = _TWINS[value.kind]
    if not naming.is_builtin(editor, twin, node) or _may_be_none(editor.frame, node):
        return False
    if type(node) is cst.ListComp and not {"async", "await"} & editor.frame.unit.words:
        _swap_brackets(editor, node, "tuple(")
    else:
        editor.wrap(node, twin)
    changed.append(node)
    return all(_is_hashable(editor, part) for part in parts_of(value))


def _has_star(node: cst.Tuple | cst.List) -> bool:
    return any(type(element) is cst.StarredElement for element in node.elements)


def _is_hashable(editor: Editor, value: Value) -> bool:
    parts = hashing.hashed_parts(editor.facts.program, value)
    return all(hashing.hashing_of(part.value) is not Hashing.UNHASHABLE for part in parts)


def _may_be_none(frame: Frame, node: cst.BaseExpression) -> bool:
    """None is a valid static argument, but `tuple(None)` raises."""
    sources: list[cst.CSTNode | None] = [node]
    for store in stores_to(syntax.dotted(node), frame.steps):
        if type(store.whole) is cst.Tuple and store.path:
            sources += [each.value for each in store.whole.elements]
        elif isinstance(store.whole, cst.CSTNode):
            sources.append(store.whole)
    for parameter in named_parameters(frame.function.node) if frame.function else ():
        if parameter.name.value == syntax.dotted(node):
            sources.append(parameter.default)
    branching = (cst.IfExp, cst.BooleanOperation)
    return any(isinstance(each, branching) or syntax.dotted(each) == "None" for each in sources)


def _is_a_literal(frame: Frame, node: cst.BaseExpression) -> bool:
    """Whether it is a list or set literal, or a variable of this scope bound once to one."""
    if type(node) is not cst.Name:
        return isinstance(node, cst.List | cst.Set)
    name, module = node.value, frame.unit.module
    if frame.function:
        bodies: list[cst.CSTNode] = [frame.function.node.body]
        is_shared = name in frame.parameters or name in frame.outer_names
        is_shared |= "nonlocal" in frame.unit.words
    else:
        bodies = [s for unit in module.binders.get(name, ()) for s in piece_of(unit).statements]
        is_shared = name in module.global_names or frame.owner is not None
    binders = [each for body in bodies for each in scopes.binders(body, name)]
    if is_shared or len(binders) != 1 or not isinstance(binders[0], cst.Assign | cst.AnnAssign):
        return False
    is_whole = len(scopes.targets_of(binders[0])) == 1
    return is_whole and isinstance(binders[0].value, cst.List | cst.Set)


def _swap_brackets(editor: Editor, node: cst.List | cst.ListComp, opening: str) -> None:
    start, end = editor.site(node).range
    editor.replace(Range(start, Position(start.line, start.column + 1)), opening)
    closing = Range(Position(end.line, end.column - 1), end)
    elements = node.elements if type(node) is cst.List else ()
    if len(elements) == 1 and editor.following(elements[0].value) != ",":
        editor.insert(editor.range(elements[0].value).end, ",")
    editor.replace(closing, ")")
