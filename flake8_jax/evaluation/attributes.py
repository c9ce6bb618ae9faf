"""Reading and writing attributes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import libcst as cst

from flake8_jax.library import arrays, objects
from flake8_jax.library.transforms import KEEP_FIRST, LINEN_ENTRIES
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Context
from flake8_jax.model.lattice import join, overridable, reborn, widen
from flake8_jax.model.signatures import given
from flake8_jax.model.values import (
    NONE,
    UNKNOWN,
    Argument,
    Array,
    Birth,
    Clock,
    Const,
    Container,
    Descriptor,
    Either,
    External,
    Function,
    Instance,
    Member,
    Method,
    Module,
    Partial,
    Scalar,
    Super,
    Transformed,
    Tree,
    Value,
    is_indexer,
)
from flake8_jax.semantics import operators, tracers

if TYPE_CHECKING:
    from flake8_jax.evaluation.expressions import Expressions
    from flake8_jax.evaluation.program import Program
    from flake8_jax.evaluation.state import State

SHAPE = Container("tuple", element=operators.AXIS)


def read(state: Expressions, node: cst.Attribute, owner: Value) -> Value:
    name = node.attr.value
    if type(owner) is Array or type(owner) is Tree:
        is_array_method = name in arrays.ARRAY_METHODS and name not in arrays.SHARED_METHODS
        if is_array_method or name in ("at", "T", "shape", "ndim"):
            state.note_array(node.value)
        return _of_array(owner, name, state.context)
    if type(owner) is Instance:
        state.frame.attribute_reads.append((owner, node))
    if type(node.value) is cst.Name:
        stored = state.variables.get(f"{node.value.value}.{name}", UNKNOWN)
        if stored is not UNKNOWN:
            return stored
    value = lookup(state.program, owner, name, None if owner is UNKNOWN else state.birth(node))
    if type(value) is Method and type(value.function) is Descriptor:
        state.frame.properties.add(node)
        return state.call(node, value.function.function, given(value.receiver)).result
    return value


def lookup(program: Program, owner: Value, name: str, birth: Birth | None = None) -> Value:
    """An attribute's value. A property comes back as a method, for the caller to call."""
    if type(owner) is Instance:
        return _of_instance(program, owner, name, birth)
    if type(owner) is Module:
        return program.names.module_attribute(owner, name)
    if type(owner) is External:
        return program.names.external_attribute(owner, name)
    if type(owner) is Super:
        member = owner.instance.cls.lookup(name, after=owner.after)
        return _bound(member, owner.instance, birth) if member else UNKNOWN
    if type(owner) is Class:
        member = owner.lookup(name) or UNKNOWN
        if type(member) is Descriptor:
            return UNKNOWN if member.kind == "property" else _bound(member, owner, birth)
        return widen(member) if _may_change(program, owner, name) else member
    if name == "shape":
        return SHAPE
    if name == "ndim":
        return Scalar(int)
    if type(owner) is Descriptor and name in ("setter", "deleter"):
        return Partial(External(KEEP_FIRST), (Argument(owner),), ())
    has_methods = is_indexer(owner) or type(owner) in (Container, Transformed)
    return Member(owner, name) if has_methods else UNKNOWN


def _of_array(owner: Array | Tree, name: str, context: Context) -> Value:
    if name == "shape":
        return SHAPE
    if name in arrays.STATIC_ATTRIBUTES:
        return UNKNOWN if type(owner) is Tree else Scalar(None if name == "dtype" else int)
    if name in arrays.ARRAY_ATTRIBUTES and (type(owner) is Array or name == "T"):
        return operators.unary(cst.Plus, owner, context)
    is_method = name in arrays.ARRAY_METHODS or name in arrays.CONCRETIZING_METHODS
    return Member(owner, name) if is_method or name in ("at", "block_until_ready") else UNKNOWN


def _of_instance(program: Program, owner: Instance, name: str, birth: Birth | None) -> Value:
    cls, own = owner.cls, program.instances.attributes(owner.object)
    member = cls.lookup(name)
    is_code = isinstance(member, Function | Transformed | Descriptor | Either)
    if member and is_code and not program.instances.may_store(cls, name):
        return _bound(member, owner, birth)
    value = own.get(name)
    if value is None and member is not None:
        # A subclass may override a class's constant.
        is_open = owner.object.is_generic and type(member) is Const
        value = overridable(member) if is_open else _bound(member, owner, birth)
    if not owner.object.is_building and _may_change(program, cls, name):
        value = _changed(program, cls, name, value)
    if value is None:
        is_entry = name in LINEN_ENTRIES and cls.inherits(objects.LINEN_MODULE)
        return Member(owner, name, birth) if is_entry else UNKNOWN
    if owner.level is not None:
        field = program.instances.fields(cls).get(name)
        if field and not field.is_static and cls.traits.traced_fields:
            declared = program.annotations.refine(Tree(owner.level), field.annotation, field.frame)
            return declared if value is UNKNOWN else tracers.traced(value, owner.level)
        if type(value) is Array and field and not field.is_static:
            return tracers.traced(value, owner.level)
        if type(value) is External:
            return value  # a library's layer
        # A class's own flatten method decides what is traced.
        return UNKNOWN if isinstance(value, Array | Container) or not field else widen(value)
    return value if type(value) is Method and value.birth is birth else reborn(value, None)


def _may_change(program: Program, cls: Class, name: str) -> bool:
    return name in program.module.changed_attributes or name in cls.changed_attributes


def _changed(program: Program, cls: Class, name: str, initial: Value | None) -> Value:
    if initial is None or initial == NONE:
        return widen(program.instances.stored_later(cls, name))
    keeps_its_kind = isinstance(initial, Array | Tree | Container | Transformed | Instance | Clock)
    return widen(initial) if keeps_its_kind else UNKNOWN


def _bound(member: Value, receiver: Value, birth: Birth | None) -> Value:
    if type(member) is Descriptor and member.kind == "staticmethod":
        return member.function
    if type(member) is Descriptor and member.kind == "classmethod":
        cls = receiver.cls if type(receiver) is Instance else receiver
        return Method(member.function, cls, birth)
    if isinstance(member, Function | Transformed | Descriptor | Either):
        return Method(member, receiver, birth)
    return member


def write(state: State, target: cst.Attribute, owner: Value, value: Value) -> None:
    name = target.attr.value
    if type(owner) is Instance and owner.object.is_building:
        known = owner.object.attributes
        is_certain = state.context.guard is None and state.context.loop is None
        if name in known and not is_certain:
            value = join(known[name], value)
        known[name] = _forgetful(value) if state.context.loop is None else widen(value)
    elif type(target.value) is cst.Name:
        state.bind(f"{target.value.value}.{name}", reborn(widen(value), None))


def _forgetful(value: Value) -> Value:
    """Any method may fill a list or dict that the constructor made."""
    return widen(value) if type(value) is Container and value.items == () else value
