"""The fix for JAX103: a tuple for a list, a frozenset for a set.

It is safe for a literal, if nothing catches the error and the callee treats both kinds alike.
"""

from collections.abc import Iterator

import libcst as cst

from flake8_jax.finding import Fix, NoFixError, Position, Range
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.preconditions import catching
from flake8_jax.library.names import words
from flake8_jax.library.objects import CONTAINER_MUTATORS, Hashing
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Frame, stores_to
from flake8_jax.model.signatures import named_parameters
from flake8_jax.model.values import Container, Member, Value, parts_of
from flake8_jax.queries import concretization, liveness
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.arguments import JitArgument
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site, piece_of

_TWINS = {"list": "tuple", "set": "frozenset"}
_DISPLAYS = (cst.List, cst.ListComp, cst.Set, cst.SetComp)
_MUTATORS = CONTAINER_MUTATORS | words("sort reverse discard copy")
_ITERATING = words("len sum min max sorted enumerate reversed tuple list", "builtins.") | words(
    "math.prod numpy.prod jax.numpy.array jax.numpy.asarray jax.numpy.transpose"
)
_SHAPE_METHODS = words("reshape transpose sum mean max min")


def convert(facts: Facts, static: JitArgument) -> Fix:
    frame, node = static.call.frame, static.site.node
    if node not in flow.own_arguments(static.call) or not isinstance(node, cst.BaseExpression):
        raise NoFixError("the value is not written in this call")
    editor, changed = Editor(facts, frame), list[cst.BaseExpression]()
    if not _convert(editor, node, changed) or not changed:
        raise NoFixError("it has no hashable twin that behaves the same")
    callees = [target.frame for target in static.call.targets if static.name in target.bound]
    uses = list(_uses(callees, static.name))
    for _, use in uses:
        if _needs_a_list(use):
            text = Site(use.parent or use.node, use.unit).brief
            raise NoFixError(f"`{text}` would work differently with a tuple")
    is_alike = bool(callees) and all(_treats_alike(each, use) for each, use in uses)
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
    sources = [node, *(store.source for store in stores_to(syntax.dotted(node), frame.steps))]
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
        scopes: list[cst.CSTNode] = [frame.function.node.body]
        is_shared = name in frame.parameters or name in frame.outer_names
        is_shared |= "nonlocal" in frame.unit.words
    else:
        scopes = [s for unit in module.binders.get(name, ()) for s in piece_of(unit).statements]
        is_shared = name in module.global_names or frame.owner is not None
    binders = [each for scope in scopes for each in liveness.binders(scope, name)]
    if is_shared or len(binders) != 1 or not isinstance(binders[0], cst.Assign | cst.AnnAssign):
        return False
    is_whole = len(liveness.targets_of(binders[0])) == 1
    return is_whole and isinstance(binders[0].value, cst.List | cst.Set)


def _swap_brackets(editor: Editor, node: cst.List | cst.ListComp, opening: str) -> None:
    start, end = editor.site(node).range
    editor.replace(Range(start, Position(start.line, start.column + 1)), opening)
    closing = Range(Position(end.line, end.column - 1), end)
    elements = node.elements if type(node) is cst.List else ()
    if len(elements) == 1 and editor.following(elements[0].value) != ",":
        editor.insert(editor.range(elements[0].value).end, ",")
    editor.replace(closing, ")")


def _uses(frames: list[Frame], name: str) -> Iterator[tuple[Frame, Site]]:
    """Each mention of a parameter, and of the variables and parameters that it is passed on to."""
    queue = [(frame, name) for frame in frames]
    for frame, variable in queue:
        for node in liveness.mentions(frame.function.node.body, variable) if frame.function else ():
            use = frame.site(node)
            yield frame, use
            parent, above = use.ancestors()[:2]
            heirs = [(frame, syntax.dotted(each) or "") for each in liveness.targets_of(parent)]
            heirs = heirs if type(parent) is cst.Assign and len(heirs) == 1 else []
            for callee, bound, _ in frame.calls[above].targets if above in frame.calls else ():
                heirs += [(callee, n) for n, each in bound.items() if each.site == use]
            queue += [each for each in heirs if each not in queue]


def _needs_a_list(use: Site) -> bool:
    """Whether the callee changes it, indexes with it, or joins it to or compares it with a list."""
    parent, above = use.ancestors()[:2]
    if type(parent) is cst.Attribute:
        return parent.attr.value in _MUTATORS
    if type(parent) is cst.BinaryOperation:
        return isinstance(parent.left, _DISPLAYS) or isinstance(parent.right, _DISPLAYS)
    if isinstance(parent, cst.Comparison | cst.ComparisonTarget):
        test = parent if type(parent) is cst.Comparison else above
        sides = [getattr(each, "comparator", each) for each in syntax.children(test)]
        return any(type(each) is cst.List for each in sides)
    if type(parent) is cst.Index:
        return True
    if type(parent) is cst.Arg and type(above) is cst.Call:
        return syntax.dotted(above.func) in (
            "isinstance",
            "type",
        ) and "tuple" not in syntax.names_in(above)
    if type(parent) is cst.AugAssign:
        return parent.target is use.node
    is_stored = (
        isinstance(above, cst.AssignTarget | cst.AugAssign | cst.Del) and above.target is parent
    )
    return type(parent) is cst.Subscript and is_stored


def _treats_alike(frame: Frame, use: Site) -> bool:
    parent, above = use.ancestors()[:2]
    if isinstance(parent, cst.For | cst.CompFor):
        return parent.iter is use.node
    if type(parent) is cst.Subscript:
        return syntax.sole_index(parent) is not None
    if type(parent) is cst.ComparisonTarget:
        return isinstance(parent.operator, cst.In | cst.NotIn)
    if type(parent) is cst.Assign:
        return all(type(each.target) is cst.Tuple for each in parent.targets)
    if type(parent) is cst.Arg and above in frame.calls:
        return bool(parent.star) or _takes_either(frame.calls[above], use.node)
    return type(parent) is cst.StarredElement


def _takes_either(call: Call, argument: cst.CSTNode) -> bool:
    if type(call.callee) is Member:
        return call.callee.name in _SHAPE_METHODS
    is_iterated = call.name in _ITERATING and len(call.arguments.all()) == 1
    return is_iterated or call.name == "builtins.zip" or concretization.is_size(call, argument)
