"""The leaves of arguments that a transform rejects: no array, no float, or nothing to map over."""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import conditions, origins
from flake8_jax.dataflow.building import argument_node, node_of
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.library.contracts import CONSTANTS, HOLDING_A_FUNCTION, Form, Keywords, Leaves, Spec
from flake8_jax.library.names import words
from flake8_jax.library.transforms import PYTREE_PARTIAL
from flake8_jax.limits import MAX_PARTS
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call
from flake8_jax.model.signatures import signature_of
from flake8_jax.model.values import (
    UNKNOWN,
    Argument,
    Array,
    Const,
    Container,
    External,
    Function,
    Instance,
    Method,
    Partial,
    Scalar,
    Transformed,
    Value,
    integer,
    is_number,
    is_text,
    is_unknown,
)
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.arguments import is_receiver
from flake8_jax.queries.pytrees.registrations import Registrations
from flake8_jax.queries.transforms import applications, evidence, specs
from flake8_jax.queries.transforms.applications import Application
from flake8_jax.semantics import array_calls, dtypes, shapes, tracers
from flake8_jax.source.syntax import named_parameters

# A class with one of these is, or is meant to be, a pytree or an array.
_PROTOCOLS = words("""
    tree_flatten tree_flatten_with_keys tree_unflatten __jax_array__ __array__ __init_subclass__
    __new__ __getattr__ aval
""")


class LeafDemand(NamedTuple):
    """What a transform asks of the leaves of one argument."""

    key: int | str
    argument: Argument
    leaves: Leaves
    axis: int = 0  # for MAPPED


class BadLeaf(NamedTuple):
    demand: LeafDemand
    value: Value
    path: tuple[object, ...]  # the keys that lead to it


def demands(application: Application) -> Iterator[LeafDemand]:
    """Those on each argument that is surely not static."""
    static, contract = application.static, application.contract
    if static is None or _has_surplus(application):
        return
    for key, argument in application.arguments.items():
        if key in static or is_receiver(application.call, application.name_of(key), argument.value):
            continue
        if contract.leaves is not Leaves.ANYTHING:
            yield LeafDemand(key, argument, contract.leaves)
        for spec in contract.specs:
            is_placed = not applications.is_spread(application.call) and not static
            if spec.leaves is not Leaves.ANYTHING and is_placed:
                yield from _demanded_by(spec, application, LeafDemand(key, argument, spec.leaves))


def _has_surplus(application: Application) -> bool:
    """Whether no parameter takes some argument, so the call is wrong whatever its leaves are."""
    signature, arguments = signature_of(application.transformed.function), application.arguments
    if signature is None:
        return False
    if len(arguments.positional) > len(signature.positional) and not signature.star:
        return True
    return not signature.double_star and not arguments.keywords.keys() <= {*signature.keywords}


def _demanded_by(spec: Spec, application: Application, demand: LeafDemand) -> Iterator[LeafDemand]:
    transformed, key = application.transformed, demand.key
    if spec.form is Form.POSITIONS:
        is_excused = transformed.is_open or transformed.option("allow_int")
        if key in specs.positions(transformed, spec) and not is_excused:
            yield demand
        return
    entry = specs.value_of(transformed, spec)
    if isinstance(key, str):
        entry = Const(0) if spec.keywords is Keywords.MAPPED else UNKNOWN
    elif type(entry) is Container:
        entries = entry.items or () if entry.kind == "tuple" else ()
        fits = len(entries) == len(application.arguments.positional)
        entry = entries[key] if fits else UNKNOWN
    if type(entry) is Const and (axis := integer(entry)) is not None:
        yield demand._replace(axis=axis)


def untraceable_leaf(facts: Facts, call: Call, demand: LeafDemand) -> BadLeaf | None:
    """A leaf that is surely neither an array nor a number."""
    argument = demand.argument.with_value(_looked_up(facts, call, demand.argument))
    for leaf in _leaves(facts, demand._replace(argument=argument)):
        if _is_untraceable(facts, leaf.value) and (node := _sure_node(facts, call, leaf)):
            made = leaf.value.name.removesuffix("()") if type(leaf.value) is External else ""
            # A copy may have had its functions filtered out.
            is_as_made = any(each.name == made for each in origins.origins(node))
            if made not in HOLDING_A_FUNCTION or is_as_made:
                return leaf
    return None


def _looked_up(facts: Facts, call: Call, argument: Argument) -> Value:
    """An argument's value, with an array's dtype or a parameter's default where it has none."""
    value, function = argument.value, call.frame.function
    if value == Scalar() and (node := argument_node(call, argument)) and node.key == "dtype":
        return External(dtypes.OF_AN_ARRAY)
    if function is None or not is_unknown(value) or call.frame.real_callers:
        return value
    defaults = {each.name: each.default for each in named_parameters(function.node) if each.default}
    node = argument_node(call, argument) if defaults else None
    default = defaults.get(node.syntax) if node and type(node.syntax) is cst.Name else None
    return facts.program.default(default, function.closure) if default else value


def unfit_number(facts: Facts, call: Call, demand: LeafDemand) -> BadLeaf | None:
    """A number or an array that cannot be differentiated, or lacks the axis that is mapped."""
    for leaf in _leaves(facts, demand) if demand.leaves is not Leaves.ARRAYS else ():
        if not is_number(leaf.value) and type(leaf.value) is not Array:
            continue
        rank = shapes.shape_of(leaf.value).rank
        lacks_axis = rank is not None and not -rank <= demand.axis < rank
        is_whole = dtypes.of(leaf.value).kind in ("int", "bool")
        if not (lacks_axis if demand.leaves is Leaves.MAPPED else is_whole):
            continue
        node = _sure_node(facts, call, leaf)
        if node and evidence.is_shown(_on_first_pass(call, node), in_detail=True):
            return leaf
    return None


def _on_first_pass(call: Call, node: Node) -> Node:
    """What a loop's variable starts as, if the call gets that."""
    is_carried = node.op is Op.CARRY and node.loop is not None and bool(node.inputs)
    is_started = is_carried and type(node.value) is Scalar
    return node.inputs[0] if is_started and conditions.on_every_pass(call, node.loop) else node


def _sure_node(facts: Facts, call: Call, leaf: BadLeaf) -> Node | None:
    """The node of a leaf, unless an edit or a test may keep it from the call."""
    whole = argument_node(call, leaf.demand.argument) or _bound_earlier(call, leaf.demand.argument)
    if whole is None or not evidence.is_unedited_along(facts, whole, leaf.path, call):
        return None
    # A setting may choose the axes to suit a value, but nothing makes jit take a string.
    if evidence.may_be_ruled_out(call, whole, leaf.demand.leaves is not Leaves.ARRAYS):
        return None
    return evidence.part_of(whole, leaf.path)


def _bound_earlier(call: Call, argument: Argument) -> Node | None:
    """The node of an argument that a `partial` was given in another frame."""
    site = argument.site
    frames = call.frame.by_unit.get(site.unit, []) if site else []
    holding = [each for each in frames if site and site.node in each.values]
    return node_of(holding[0], site.node) if site and len(holding) == 1 else None


def _leaves(facts: Facts, demand: LeafDemand) -> Iterator[BadLeaf]:
    """An argument, and every part of it that JAX surely flattens it into."""
    pending = [BadLeaf(demand, demand.argument.value, ())]
    for each in pending:
        yield each
        children = _children(facts, each.value)
        pending += [BadLeaf(demand, child, (*each.path, key)) for key, child in children]
        del pending[MAX_PARTS:]


def _children(facts: Facts, value: Value) -> list[tuple[object, Value]]:
    if type(value) is Container:
        return hashing.children_of(facts.program, value)
    if type(value) is Partial and value.maker == PYTREE_PARTIAL:
        return [(key, each.value) for key, each in (*enumerate(value.positional), *value.keywords)]
    if type(value) is not Instance or value.object.is_generic or not _is_plain_record(value.cls):
        return []
    fields = facts.program.instances.fields(value.cls)
    attributes = hashing.children_of(facts.program, value)
    leaves = [(name, each) for name, each in attributes if not fields[str(name)].is_static]
    if value.level is None:
        return leaves
    # They are as the constructor left them, and a transform may have changed their shapes since.
    kept = [(name, each) for name, each in leaves if not is_number(each)]
    return [(name, tracers.traced(each, value.level, only_arrays=True)) for name, each in kept]


def _is_plain_record(cls: Class) -> bool:
    """Whether its fields are its leaves, as they were given."""
    is_custom = cls.is_registered or any(map(cls.defines, (*_PROTOCOLS, "__post_init__")))
    has_leaves = cls.traits.traced_fields or cls.inherits("equinox.Module")
    return has_leaves and cls.is_fully_known and not is_custom


def _is_untraceable(facts: Facts, value: Value) -> bool:
    if type(value) is External:
        is_holder = value.name.removesuffix("()") in HOLDING_A_FUNCTION
        return is_holder or dtypes.is_dtype(value) or _is_library_function(value.name)
    return is_text(value) or _is_function(value) or _is_plain_object(facts, value)


def _is_library_function(name: str) -> bool:
    return "()" not in name and array_calls.is_array_function(name) and name not in CONSTANTS


def _is_function(value: Value) -> bool:
    """Equinox's partials, transforms and methods are pytrees, but hold a function as a leaf."""
    if type(value) is Partial:
        return value.maker == "functools.partial"
    if type(value) is Transformed:
        return not value.transform.keeps_methods
    if type(value) is Method:
        return _is_plain_class(value.receiver.cls) if type(value.receiver) is Instance else False
    return type(value) is Function


def _is_plain_class(cls: Class) -> bool:
    is_special = any(each.is_pytree for each in cls.lineage) or any(map(cls.defines, _PROTOCOLS))
    return cls.is_fully_known and not is_special and not cls.inherits("enum.IntEnum")


def _is_plain_object(facts: Facts, value: Value) -> bool:
    if type(value) is not Instance or not _is_plain_class(value.cls):
        return False
    # The `self` of a method that nothing calls may be a subclass's instance.
    return not value.object.is_generic and not facts[Registrations].may_register(value.cls)
