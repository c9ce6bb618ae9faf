"""What moved code reads from outside itself, and whether other code may change that."""

from collections.abc import Iterable, Sequence

import libcst as cst

from flake8_jax.dataflow import effects, origins
from flake8_jax.dataflow.building import call_node, graph_of
from flake8_jax.dataflow.nodes import Node, Op, Slot, Variable
from flake8_jax.dataflow.variables import variable_of
from flake8_jax.finding import NoFixError
from flake8_jax.library.arrays import ARRAY_METHODS, CONCRETIZING_METHODS
from flake8_jax.library.names import words
from flake8_jax.limits import MAX_JOINT_NODES
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Step, Store
from flake8_jax.model.values import (
    Const,
    Container,
    External,
    Function,
    Member,
    Module,
    Scalar,
    Transformed,
    Value,
    is_jax,
    parts_of,
    unwrap,
)
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax

_READING_METHODS = ARRAY_METHODS - {"sort"} | CONCRETIZING_METHODS | words("get keys values items")
_COMPUTING = ("jax.", "math.", "numpy.", "optax.", "functools.", "flax.linen.", "equinox.")


def variables_read(
    facts: Facts, frame: Frame, moved: Iterable[cst.CSTNode], run: Sequence[Frame]
) -> dict[Variable, Value]:
    """The outer variables of the moved code, of the frames that it runs, and of functions named."""
    queue = [(each, frame) for each in moved]
    queue += [(each.function.node, each.function.closure) for each in run if each.function]
    seen, found = {node for node, _ in queue}, {}
    for node, scope in queue:
        for name in sorted(syntax.free_names(node) - {"None", "True", "False"}):
            variable, value = variable_of(scope, name), facts.program.names.visible(scope, name)
            if variable.scope not in run:  # each trace makes those anew
                found[variable] = value
            if type(inner := unwrap(value)) is Function and inner.node not in seen:
                seen.add(inner.node)
                queue.append((inner.node, inner.closure))
    return found


def is_immutable(value: Value) -> bool:
    """Whether nothing can change a value in place. Code counts as immutable."""
    if type(value) is Container:
        return value.kind == "tuple" and all(map(is_immutable, parts_of(value)))
    if type(value) is External:
        return "()" not in value.name
    if type(value) is Transformed:
        return is_immutable(value.function)
    return isinstance(value, Const | Scalar | Function | Module | Class) or is_jax(value)


def objects_in(nodes: Iterable[Node]) -> set[cst.CSTNode]:
    """Where each mutable object is made that these may be, hold, or be a part of."""

    def is_mutable(node: Node) -> bool:
        return node.op is not Op.CONSTANT and not is_immutable(node.value)

    found = list(origins.joint_derivation(nodes, is_mutable))
    if len(found) > MAX_JOINT_NODES:
        raise NoFixError("too much code could change the objects that it reads")
    return {each.syntax for each in found if is_mutable(each)}


def written_by(step: Step) -> list[Node]:
    """The objects that a store changes. Unlike an assignment, `w *= 2` may change one."""
    assignment = graph_of(step.frame).assignments.get(step) if type(step) is Store else None
    if assignment is None:
        return []
    if assignment.owner:
        return [assignment.owner]
    return (
        list(assignment.value.inputs[:1]) if type(assignment.store.whole) is cst.AugAssign else []
    )


def handed_over_by(step: Step) -> list[Node]:
    """The objects that a call passes on or calls a method of, unless it only computes."""
    node = call_node(step) if type(step) is Call and not _only_computes(step) else None
    if node is None or node.call is None:
        return []
    if type(node.call.callee) is Member and type(node.call.callee.owner) is Container:
        return [each for label, each in node.labelled() if isinstance(label, Slot)]
    return list(node.inputs)


def _only_computes(call: Call) -> bool:
    if call.crossings or call.control_flow:
        return not any(each.transformed.transform.lifts_modules for each in call.crossings)
    if call.targets or "out" in call.arguments.keywords:
        return type(call.result) is Transformed
    if type(call.callee) is Member:
        return call.callee.name in _READING_METHODS
    is_library = call.name.startswith((*_COMPUTING, "builtins."))
    return is_library and effects.of_library(call) in (effects.Effect.NONE, effects.Effect.SHOWS)
