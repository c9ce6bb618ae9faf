"""The fix for JAX103: a tuple for a list, a frozenset for a set."""

import libcst as cst

from flake8_jax.analysis import hashing
from flake8_jax.analysis.facts import Facts
from flake8_jax.analysis.frames import Frame
from flake8_jax.analysis.statics import StaticArgument
from flake8_jax.analysis.values import Container, Member, Value, parts_of
from flake8_jax.finding import Fix, Position, Range
from flake8_jax.fixes.editing import Editor
from flake8_jax.library import arrays
from flake8_jax.library.names import words
from flake8_jax.library.objects import CONTAINER_MUTATORS, Hashing
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site

_TWINS = {"list": "tuple", "set": "frozenset"}
_ITERATING = words("len sum min max sorted enumerate zip reversed tuple list", "builtins.") | words(
    "math.prod numpy.prod jax.numpy.array jax.numpy.asarray jax.numpy.transpose"
)
_SHAPE_METHODS = words("reshape transpose sum mean max min")


def convert(facts: Facts, static: StaticArgument) -> Fix | None:
    frame, node = static.call.frame, static.site.node
    editor = Editor(facts, frame)
    if (
        node is static.call.node
        or node not in frame.values
        or not isinstance(node, cst.BaseExpression)
    ):
        return None
    changed: list[cst.BaseExpression] = []
    if not _convert(editor, node, changed) or not changed:
        return None
    frames = [target.frame for target in static.call.targets if static.name in target.bound]
    uses = [(each, use) for each in frames for use in _uses(each, static.name)]
    if any(_mutates(each, use) for each, use in uses):
        return None
    # A parameter may hold something else for another caller.
    is_certain = changed == [node] and syntax.dotted(node) not in frame.parameters
    is_safe = is_certain and bool(frames) and all(_treats_alike(each, use) for each, use in uses)
    return editor.fix("Pass a hashable value", safe=is_safe)


def _convert(editor: Editor, node: cst.BaseExpression, changed: list[cst.BaseExpression]) -> bool:
    """Make an expression hashable, literal by literal. False if some part cannot be."""
    value = editor.frame.value(node)
    if isinstance(node, cst.Tuple | cst.List) and all(
        type(e) is cst.Element for e in node.elements
    ):
        if type(node) is cst.List:
            _swap_brackets(editor, node)
            changed.append(node)
        return all(_convert(editor, element.value, changed) for element in node.elements)
    if type(value) is Container and value.kind in _TWINS:
        twin = _TWINS[value.kind]
        if not editor.is_builtin(twin, node) or not all(
            _is_hashable(editor, p) for p in parts_of(value)
        ):
            return False
        editor.wrap(node, twin)
        changed.append(node)
        return True
    return _is_hashable(editor, value)


def _is_hashable(editor: Editor, value: Value) -> bool:
    parts = hashing.hashed_parts(editor.facts.program, value)
    return all(hashing.hashing_of(part.value) is not Hashing.UNHASHABLE for part in parts)


def _swap_brackets(editor: Editor, node: cst.List) -> None:
    start, end = editor.site(node).range
    editor.replace(Range(start, Position(start.line, start.column + 1)), "(")
    closing = Range(Position(end.line, end.column - 1), end)
    if len(node.elements) == 1 and type(node.elements[0].comma) is not cst.Comma:
        item_end = editor.range(node.elements[0].value).end
        if item_end == closing.start:
            editor.replace(closing, ",)")
            return
        editor.insert(item_end, ",")
    editor.replace(closing, ")")


def _uses(frame: Frame, name: str) -> list[Site]:
    body = frame.function.node.body if frame.function else cst.Pass()
    return [Site(each, frame.unit) for each in syntax.variables(body) if each.value == name]


def _mutates(frame: Frame, use: Site) -> bool:
    parent, above = use.ancestors()[:2]
    if type(parent) is cst.Attribute:
        return parent.attr.value in CONTAINER_MUTATORS | {"sort", "reverse"}
    return (
        type(parent) is cst.Subscript
        and isinstance(above, cst.AssignTarget | cst.AugAssign)
        and above.target is parent
    )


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
    call = frame.calls.get(above)
    if type(parent) is not cst.Arg or call is None:
        return type(parent) is cst.StarredElement
    if parent.star or call.name in _ITERATING:
        return True
    if type(call.callee) is Member:
        return call.callee.name in _SHAPE_METHODS
    sizes = [call.arguments.get(*where) for where in arrays.SIZE_PARAMETERS.get(call.name, ())]
    return any(size and size.site and size.site.node is use.node for size in sizes)
