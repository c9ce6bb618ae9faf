"""What an object from outside a transform is, as the traced code reaches into it.

Evaluation forgets a library's object at a transform's boundary. The value graph does not: a node of
the traced function leads back to the argument, and from there to what its constructor made.
"""

from typing import NamedTuple

from flake8_jax.dataflow import calls
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.library import state
from flake8_jax.library.names import last_part
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.lattice import element_of
from flake8_jax.model.signatures import signature_of
from flake8_jax.model.values import Container, External, Instance, Partial, Value
from flake8_jax.queries.facts import Facts
from flake8_jax.source.outline import Outline
from flake8_jax.source.syntax import named_parameters


class TracedCall(NamedTuple):
    call: Call  # that passes through the transform; it may be imagined
    top: Frame
    function: Value  # that the transform is given


def values_of(facts: Facts, trace: TracedCall, nodes: list[Node]) -> list[Value]:
    """What each of some `origins.holders` is outside the transform."""
    found = [_root(facts, trace, nodes[-1])]
    for node in reversed(nodes[:-1]):
        found.append(_part(facts, found[-1], node))
    return found[::-1]


def argument(trace: TracedCall, parameter: Node) -> Node | None:
    """The caller's node for a parameter of the traced function, before any mapping."""
    is_passed = parameter.op is Op.PARAMETER and not trace.call.is_imagined
    given = calls.passed(trace.call, parameter) if is_passed else None
    while given and given.op in (Op.ITEM, Op.CARRY) and given.detail is trace.call and given.inputs:
        given = given.inputs[0]
    return given


def is_copied(trace: TracedCall, root: Node) -> bool:
    """Whether the transform takes it apart. It only closes over what a method or partial binds."""
    function, name = trace.function, root.variable.name if root.variable else ""
    signature = signature_of(function)
    if root.op is not Op.PARAMETER or any(name in each.static for each in trace.call.crossings):
        return False
    if type(function) is Partial and name in dict(function.keywords):
        return False
    return signature is None or name in (
        *signature.positional,
        *signature.keyword_only,
        signature.star,
        signature.double_star,
    )


def _root(facts: Facts, trace: TracedCall, root: Node) -> Value:
    given = argument(trace, root)
    for value in (given.value if given else None, root.value):
        if isinstance(value, Instance | External | Container):
            return value
    scope = root.variable.scope if root.variable else None
    if isinstance(scope, Frame) and scope.function and scope.parent and root.variable:
        for each in named_parameters(scope.function.node):
            if each.name.value == root.variable.name and each.annotation:
                named = facts.program.annotations.named(each.annotation.annotation, scope.parent)
                return External(f"{named.name}()") if type(named) is External else root.value
    return root.value


def _part(facts: Facts, whole: Value, node: Node) -> Value:
    """An item of a library's object, as in `variable[...]`, is still that object."""
    key = node.detail
    if type(whole) is Container and node.op not in (Op.CHANGED, Op.UPDATE):
        keys = whole.keys or range(len(whole.items or ()))
        return dict(zip(keys, whole.items or (), strict=False)).get(node.key) or element_of(whole)
    if type(key) is not str:
        return whole
    # As the constructor left it, since that still shows how it was made.
    own = facts.program.instances.attributes(whole.object) if type(whole) is Instance else {}
    return own.get(key) or facts.program.attribute(whole, key)


def imports_nnx(module: Outline) -> bool:
    imports = (each for found in module.imports.values() for each in found)
    return any("nnx" in (each.attribute, *each.module.split(".")) for each in imports)


def is_nnx(value: Value) -> bool:
    """Whether it is, or is part of, an object whose changes nnx tracks."""
    if type(value) is External:
        maker, is_made, _ = value.name.partition("()")
        is_class = maker.startswith(state.NNX) and last_part(maker)[0].isupper()
        return bool(is_made) and is_class and maker != state.NNX_STATE
    return type(value) is Instance and value.cls.inherits(state.NNX_MODULE)


def makers(value: Value) -> list[Call]:
    """The call that made a library's object, or those that made the layers of a `Sequential`."""
    birth = value.birth if isinstance(value, External | Container) else None
    made = birth.frame.calls.get(birth.node) if birth else None
    if made and made.name == state.NNX_SEQUENTIAL:
        return [each for layer in made.arguments.values() for each in makers(layer)]
    return [made] if made else []
