"""Code that is written for Flax NNX as it was before one of its breaking changes."""

import libcst as cst

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.building import node_of
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.library import nnx_changes
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, stores_in
from flake8_jax.model.values import Container, External, Instance, Value, parts_of
from flake8_jax.queries.facts import Facts


def lacks_wrt(call: Call) -> bool:
    """Whether it makes an optimizer without naming the variables to train."""
    is_shown = not call.arguments.is_open
    return call.name == nnx_changes.OPTIMIZER and is_shown and "wrt" not in call.arguments.keywords


def has_old_optimizer(facts: Facts) -> bool:
    return any(map(lacks_wrt, facts.calls))


def lacks_model(call: Call) -> bool:
    """Whether it gives an optimizer's `update` the gradients alone."""
    arguments = call.arguments
    count = len(arguments.positional) + len({"model", "grads"} & arguments.keywords.keys())
    return call.name == nnx_changes.UPDATE and not arguments.is_open and count == 1


def plain_container_of_layers(
    frame: Frame, target: cst.Attribute, given: cst.BaseExpression
) -> str | None:
    """`list`, `tuple` or `dict`, if a module's attribute is given one that holds layers."""
    owner, value = frame.value(target.value), frame.value(given)
    if type(owner) is not Instance or type(value) is not Container:
        return None
    if value.kind not in ("list", "tuple", "dict") or not _is_pytree_module(owner.cls):
        return None
    if _is_declared(owner.cls, target.attr.value) or not _is_plain(node_of(frame, given)):
        return None
    # Flax looks into each attribute again as `__init__` ends.
    is_constructor = frame.function is not None and frame.function.name == "__init__"
    added = [
        each.value
        for each in (stores_in(frame.steps) if is_constructor else ())
        if each.instance == owner and each.attribute == target.attr.value
    ]
    return value.kind if any(map(_holds_layers, [value, *added])) else None


def _is_plain(node: Node | None) -> bool:
    """Whether Python itself made a container. `nnx.List(...)` has the value of a list too."""
    found = origins.origins(node) if node else []
    made = [each for origin in found for each in origins.containers(origin)]
    return bool(made) and all(
        each.op in (Op.RECORD, Op.OPERATOR) or each.name.startswith("builtins.") for each in made
    )


def _is_pytree_module(cls: Class) -> bool:
    """A class opts out with `pytree=False`, and an unseen base or decorator may do so for it."""
    has_options = any(each.node.keywords for each in cls.lineage)
    return cls.inherits(nnx_changes.MODULE) and cls.is_fully_known and not has_options


def _is_declared(cls: Class, attribute: str) -> bool:
    """A class may mark an attribute as data in its body, as in `layers: nnx.Data[list]`."""
    body = (each for parent in cls.lineage for each in parent.definitions)
    return any(attribute in each.names or attribute in each.unit.binds for each in body)


def _holds_layers(value: Value) -> bool:
    if type(value) is Container:
        return any(map(_holds_layers, parts_of(value)))
    if type(value) is Instance:
        return value.cls.inherits(nnx_changes.MODULE)
    return type(value) is External and value.name in nnx_changes.DATA
