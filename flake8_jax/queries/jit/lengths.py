"""Whether an array that a host loop passes to jit has another length on each pass."""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.library import timing
from flake8_jax.library.names import last_part, words
from flake8_jax.limits import MAX_PARTS
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Frame, Loop, Store
from flake8_jax.model.values import Array, Container, Value, is_number
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import counters
from flake8_jax.queries.jit.arguments import JitArgument
from flake8_jax.queries.loops import unrolling
from flake8_jax.queries.origins import Term, term_of
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site

_FEWEST_PASSES = 8
_LIBRARIES = ("jax.", "numpy.")
_KEEPING_LENGTH = words("array asarray stack vstack concatenate device_put expand_dims atleast_2d")
_JOINING = words("append concatenate concat hstack vstack column_stack")
_GROWING = words("append extend")
_SHRINKING = words("pop popleft clear remove")


class Length(NamedTuple):
    how: str  # as a message says it
    site: Site


def varying_length(facts: Facts, argument: JitArgument) -> Length | None:
    call, node = argument.call, argument.site.node
    repeat = counters.nearest_repeat(facts, call)
    loop = repeat.loop if repeat else None
    if loop is None or (unrolling.passes(loop) or _FEWEST_PASSES) < _FEWEST_PASSES:
        return None
    for term in _origins(term_of(facts, call.frame, node)):
        frame, each = term.frame, term.node
        found = _in_subscript(facts, frame, each, loop) or _grown(facts, frame, each, loop)
        if term.call and type(term.value) is Array and _changes_in(term.value.length, loop):
            found = Length("is made with another length", term.site)
        if found:
            return None if _is_timed_sweep(loop, found) else found
    return None


def _origins(argument: Term) -> Iterator[Term]:
    """An argument, and the expressions that it takes its length from."""
    queue = [argument]
    for term in queue:
        yield term
        node, parts = term.node, []
        if type(node) is cst.Call and _is_one_of(term.frame, node, _KEEPING_LENGTH):
            parts = [each.value for each in node.args[:1]]
        elif isinstance(node, cst.Tuple | cst.List | cst.Dict):
            parts = [each.value for each in node.elements]
        elif type(node) is cst.Subscript and syntax.dotted(syntax.sole_index(node)) == "None":
            parts = [node.value]
        earlier = term.earlier()
        behind = list(map(term.at, parts)) or (earlier if len(earlier) == 1 else [])
        queue += [each for each in behind if each not in queue and len(queue) < MAX_PARTS]


def _is_one_of(frame: Frame, node: cst.Call, functions: frozenset[str]) -> bool:
    name = frame.calls[node].name if node in frame.calls else ""
    return name.startswith(_LIBRARIES) and last_part(name) in functions


def _changes_in(value: Value | None, loop: Loop) -> bool:
    varies = getattr(value, "varies", None)
    return varies is not None and varies.loop is loop and unrolling.keeps_changing(varies)


def _in_subscript(facts: Facts, frame: Frame, node: cst.CSTNode, loop: Loop) -> Length | None:
    for part in [each.slice for each in node.slice] if type(node) is cst.Subscript else ():
        if type(part) is cst.Slice:
            for moving, other in ((part.lower, part.upper), (part.upper, part.lower)):
                is_fixed = other is None or _is_fixed(frame, other, loop)
                if _changes_in(frame.value(moving), loop) and is_fixed:
                    return Length("is a slice of another length", frame.site(node))
        elif type(part) is cst.Index and _is_changing_mask(facts, frame, part.value, loop):
            return Length("is picked by a mask, and so has another length", frame.site(node))
    return None


def _is_fixed(frame: Frame, bound: cst.BaseExpression, loop: Loop) -> bool:
    names = syntax.names_in(bound)
    if frame is not loop.steps[0].frame:
        return not names
    return loop.assigned.isdisjoint(names) and is_number(frame.value(bound))


def _is_changing_mask(facts: Facts, frame: Frame, index: cst.BaseExpression, loop: Loop) -> bool:
    home, test = facts[Definitions].source(frame, index)
    value = frame.value(index)
    is_mask = type(value) is Array and value.dtype.kind == "bool" and not value.is_scalar
    if type(test) is cst.Comparison and not is_number(home.value(test)):
        is_mask = not isinstance(test.comparisons[0].operator, cst.In | cst.Is | cst.IsNot)
    if frame is not loop.steps[0].frame:
        return is_mask and not syntax.names_in(test).isdisjoint(frame.parameters)
    is_inside = loop.node in home.site(test).ancestors()
    return is_mask and is_inside and not loop.assigned.isdisjoint(syntax.names_in(test))


def _grown(facts: Facts, frame: Frame, node: cst.CSTNode, loop: Loop) -> Length | None:
    """A variable that each pass lengthens, and that nothing in the loop cuts or starts again."""
    name = syntax.dotted(node)
    if name is None or frame is not loop.steps[0].frame:
        return None
    stores = facts[Definitions].stores(frame, name.partition(".")[0])
    changes = [s for s in stores if s.context.within(loop) and not s.in_place and _is_to(s, name)]
    calls = [s for s in loop.steps if type(s) is Call and syntax.dotted(s.receiver) == name]
    if any(each.method_name in _SHRINKING for each in calls) or not all(map(_joins, changes)):
        return None
    is_list = (
        type(frame.value(node)) is Container and getattr(frame.value(node), "kind", "") == "list"
    )
    growth = [*changes, *(each for each in calls if is_list and each.method_name in _GROWING)]
    steady = [each for each in growth if each.context.loop is loop and flow.is_on_every_pass(each)]
    is_deleted = any(type(each) is cst.Del for each in syntax.walk(loop.node))
    return Length("is longer", steady[0].site) if steady and not is_deleted else None


def _is_to(store: Store, name: str) -> bool:
    """Or to a slice of it, which may change a list's length."""
    node = store.node
    is_slice = type(node) is cst.Subscript and syntax.sole_index(node) is None
    return name == syntax.dotted(getattr(node, "value", None) if is_slice else node)


def _joins(store: Store) -> bool:
    source, statement = store.source, store.site.parent
    parts: list[cst.CSTNode] = []
    if type(statement) is cst.AugAssign:
        return type(statement.operator) is cst.AddAssign and type(statement.value) is cst.List
    if type(source) is cst.BinaryOperation and type(store.value) is Container:
        parts = [source.left, source.right]
    elif type(source) is cst.List:
        parts = [each.value for each in source.elements if type(each) is cst.StarredElement]
    elif type(source) is cst.Call and source.args and _is_one_of(store.frame, source, _JOINING):
        first = source.args[0].value
        is_listed = isinstance(first, cst.Tuple | cst.List)
        parts = (
            [getattr(each, "value", each) for each in syntax.children(first)]
            if is_listed
            else [first]
        )
    return store.name in map(syntax.dotted, parts)


def _is_timed_sweep(loop: Loop, length: Length) -> bool:
    """A benchmark over sizes means to compile each one."""
    clocks = timing.CLOCKS | timing.TIMING_CALLS
    is_timed = any(type(step) is Call and step.name in clocks for step in loop.steps)
    return is_timed and length.how != "is longer"
