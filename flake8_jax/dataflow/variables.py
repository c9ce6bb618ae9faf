"""Which scope owns a name, and what a step may assign. This much needs no graph."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Key, Node, Variable
from flake8_jax.model.frames import Call, Frame, Loop, Step, Store, stores_in
from flake8_jax.model.values import Const, is_unknown
from flake8_jax.source import syntax
from flake8_jax.source.outline import CONSTRUCTORS, Outline


class AnyField(NamedTuple):
    """The field with this key, of whichever object."""

    key: Key


class AllFields(NamedTuple):
    """Every field of one object."""

    owner: Node


Location = Variable | AnyField | AllFields


def variable_of(frame: Frame, name: str) -> Variable:
    """The variable that a name means in a frame. A comprehension's counts as the frame's."""
    return _first_to_bind(frame.enclosing(), frame, name)


def variable_outside_comprehensions(frame: Frame, name: str) -> Variable:
    """The variable that a name means where no comprehension of the frame hides it."""
    if frame.function and name in comprehension_names(frame):
        return _first_to_bind(frame.function.closure.enclosing(), frame, name)
    return variable_of(frame, name)


def _first_to_bind(scopes: Iterable[Frame], frame: Frame, name: str) -> Variable:
    for scope in scopes:
        is_visible = scope.function or (scope is frame and scope.owner)
        if is_visible and name in _locals(scope):
            return Variable(scope, name)
    return Variable(frame.unit.module, name)


@memoised()
def _locals(frame: Frame) -> set[str]:
    stored = [store.node for store in stores_in(frame.steps) if not store.in_place]
    names = {node.value for node in stored if type(node) is cst.Name}
    return names.union(frame.parameters) - frame.outer_names


@memoised()
def comprehension_names(frame: Frame) -> set[str]:
    """Names that only a frame's comprehensions bind."""
    inside: set[str] = set()
    outside = set(frame.parameters)
    for store in stores_in(frame.steps):
        if type(store.node) is cst.Name and not store.in_place:
            is_item = type(store.whole) is Loop and isinstance(store.whole.node, cst.BaseComp)
            (inside if is_item else outside).add(store.node.value)
    return inside - outside


def frames_in_scope(frame: Frame, variable: Variable) -> list[Frame]:
    """The frames that may mention a variable. `frame` is any of the same evaluation."""
    scope, name = variable
    if isinstance(scope, Outline):
        units = [u for u in frame.by_unit if u.module is scope and name in u.words]
    else:
        units = [scope.unit]
    frames = [each for unit in units for each in frame.by_unit[unit] if each.steps]
    return [each for each in frames if variable_outside_comprehensions(each, name) == variable]


def field_key(frame: Frame, node: cst.CSTNode) -> Key | None:
    """The `a` of `x.a`, or the constant of `x[0]` or `x["a"]`."""
    if type(node) is cst.Attribute:
        return node.attr.value
    index = frame.value(syntax.sole_index(node)) if type(node) is cst.Subscript else None
    return index.value if type(index) is Const and isinstance(index.value, int | str) else None


def assigned_expression(store: Store) -> cst.CSTNode:
    """The variable or field that gets a new node: `xs` for `xs[i] = v` and `xs.append(v)`."""
    node = store.node
    while type(node) is cst.Subscript and field_key(store.frame, node) is None:
        node = node.value
    return node


def changed_unseen(step: Step) -> list[cst.CSTNode]:
    """The objects whose fields a step may set out of sight, as `state.advance()` may.

    Unseen code is not taken to know the fields of a class that is in sight.
    """
    if type(step) is not Call or not step.is_statement:
        return []
    given = [each.site.node for each in step.arguments.all() if each.site]
    if step.name == "builtins.setattr":
        return given[:1]
    objects = filter(None, [step.receiver, *given]) if step.is_opaque else ()
    return [each for each in objects if is_unknown(step.frame.value(each))]


def assigned_by(steps: Iterable[Step]) -> Iterator[Location]:
    """What these steps, and the functions that they call, may assign. There may be repeats."""
    for step in steps:
        if type(step) is Store:
            node = assigned_expression(step)
            if type(node) is cst.Name:
                yield variable_of(step.frame, node.value)
            elif (key := field_key(step.frame, node)) is not None:
                yield AnyField(key)
        elif type(step) is Call:
            for target in step.targets:
                yield from _assigned_outside(target.frame)


@memoised(meanwhile=())
def _assigned_outside(frame: Frame) -> tuple[Location, ...]:
    """What a function assigns that was there before it was called."""
    is_constructor = frame.function is not None and frame.function.name in CONSTRUCTORS
    given = list(frame.parameters)[1:] if is_constructor else frame.parameters
    aliases = [store.name for store in stores_in(frame.steps) if _may_be_an_alias(store)]
    new_objects = _locals(frame).difference(given, aliases)

    def fills_a_new_object(step: Step) -> bool:
        owner = getattr(step.node, "value", None) if type(step) is Store else None
        return type(owner) is cst.Name and owner.value in new_objects

    found = assigned_by(step for step in frame.steps if not fills_a_new_object(step))
    outside = (each for each in found if type(each) is not Variable or each.scope is not frame)
    return tuple(dict.fromkeys(outside))


def _may_be_an_alias(store: Store) -> bool:
    return not store.in_place and type(store.whole) not in (cst.Dict, cst.List, cst.Call)
