"""What a function takes from outside itself, when it is made and when it is traced."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Frame
from flake8_jax.model.values import (
    NONE,
    Descriptor,
    External,
    Function,
    Instance,
    Module,
    Transformed,
    Value,
    is_jax,
    unwrap,
)
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit.changes import ANY_ATTRIBUTE, is_immutable, words_of
from flake8_jax.source import syntax


class Variable(NamedTuple):
    scope: Frame  # where it is looked up
    name: str
    value: Value

    @property
    def owner(self) -> Frame | None:
        """The function that it belongs to; None for a global."""
        scopes = (each for each in self.scope.enclosing() if each.function)
        return next((f for f in scopes if self.name in f.variables.keys() - f.outer_names), None)


class Captures(NamedTuple):
    variables: list[Variable]
    objects: set[str]  # the words, as in `changes.py`, of those things that something could change


def captures_of(
    facts: Facts, frame: Frame, made: Iterable[cst.CSTNode], traced: list[Frame]
) -> Captures:
    """Those of some expressions or definitions, of what they trace, and of what either names."""
    queue: list[tuple[cst.CSTNode, Frame, Frame | None]] = [(each, frame, None) for each in made]
    queue += [(f.function.node, f.function.closure, f) for f in traced if f.function]
    seen, inside, found = {node for node, _, _ in queue}, set(traced), Captures([], set())
    for node, scope, run in queue:
        body = getattr(node, "body", node) if run else node
        names = syntax.free_names(body) - syntax.bound_in(node)
        names -= {node.name.value} if type(node) is cst.FunctionDef else set()
        if run is None:
            names |= {each.value for each in evaluated_at_once(node) if type(each) is cst.Name}
        values = {name: facts.program.names.visible(scope, name) for name in sorted(names)}
        for name, value in values.items():
            # A variable of a function that is itself traced is made anew by each trace.
            if (variable := Variable(scope, name, value)).owner not in inside:
                found.variables.append(variable)
            if type(inner := unwrap(value)) is Function and inner.node not in seen:
                seen.add(inner.node)
                queue.append((inner.node, inner.closure, None))
        found.objects.update(_objects_in(body, values, run))
    return found


def evaluated_at_once(root: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """The parts of an expression or a definition that run where it stands, unlike a body."""
    yield root
    parts = syntax.children(root)
    if isinstance(root, cst.Lambda | cst.FunctionDef):
        parameters = [node for node in syntax.children(root.params) if type(node) is cst.Param]
        parts = [each.default for each in parameters if each.default]
        if type(root) is cst.FunctionDef:
            notes = [root.returns, *(each.annotation for each in parameters)]
            parts += root.decorators
            parts += [name for note in notes if note for name in syntax.variables(note)]
    elif type(root) is cst.Attribute or type(root) is cst.Arg:
        parts = [root.value]
    for part in parts:
        yield from evaluated_at_once(part)


def is_code(value: Value) -> bool:
    is_library = type(value) is External and is_immutable(value)
    return is_library or value == NONE or isinstance(value, Function | Transformed | Module | Class)


def _objects_in(body: cst.CSTNode, outer: dict[str, Value], run: Frame | None) -> Iterator[str]:
    by_attribute = set()
    for node in syntax.walk(body):
        if type(node) is not cst.Attribute or type(root := syntax.root_of(node)) is not cst.Name:
            continue
        owner = outer.get(root.value) or (run.value(root) if run else None)
        if owner and _has_live_attributes(owner, run.value(node) if run else None):
            yield from words_of(node) - {root.value} | {f".{ANY_ATTRIBUTE}"}
        # What a property reads is known only where it is traced.
        if type(owner) is Instance and (run or not _has_property(owner.cls, words_of(node))):
            by_attribute.add(root)
    for name in syntax.variables(body):
        if name.value in outer and name not in by_attribute and not is_immutable(outer[name.value]):
            yield name.value


def _has_live_attributes(owner: Value, read: Value | None) -> bool:
    """Not a library, a module's function, or the copy that a transform makes of an argument."""
    if type(owner) is Module:
        return read is None or not is_code(read)
    is_library = type(owner) is External and is_immutable(owner)
    return not is_library and not is_jax(owner) and not getattr(owner, "level", None)


def _has_property(cls: Class, path: set[str]) -> bool:
    return any(type(cls.lookup(word[1:])) is Descriptor for word in path if word[0] == ".")
