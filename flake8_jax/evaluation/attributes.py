"""What an attribute of a value is."""

from __future__ import annotations

from flake8_jax.evaluation.annotations import Annotations
from flake8_jax.evaluation.instances import Instances
from flake8_jax.evaluation.names import Names
from flake8_jax.library import arrays, objects
from flake8_jax.library.transforms import KEEP_FIRST
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Context
from flake8_jax.model.lattice import join, join_all, overridable, reborn, widen
from flake8_jax.model.values import (
    ANY_SHAPE,
    MAYBE_TRACED,
    NONE,
    UNKNOWN,
    Argument,
    Array,
    Birth,
    Callable,
    Clock,
    Const,
    Container,
    Descriptor,
    Either,
    External,
    Function,
    Instance,
    Level,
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
    is_jax,
    is_unknown,
    made_of,
    options_of,
)
from flake8_jax.semantics import dtypes, methods, operators, shapes, tracers
from flake8_jax.semantics.outside import is_decorated
from flake8_jax.source.outline import Outline


class Attributes:
    def __init__(
        self, module: Outline, names: Names, instances: Instances, annotations: Annotations
    ) -> None:
        self._module = module
        self._names = names
        self._instances = instances
        self._annotations = annotations

    def lookup(self, owner: Value, name: str, birth: Birth | None = None) -> Value:
        """An attribute's value. A property comes back as a method, for the caller to call."""
        if type(owner) is Instance:
            return self._of_instance(owner, name, birth)
        if type(owner) is Module:
            return self._names.module_attribute(owner, name)
        if type(owner) is External:
            return self._names.external_attribute(owner, name)
        if type(owner) is Super:
            return _of_super(owner, name, birth)
        if type(owner) is Class:
            member = owner.lookup(name) or UNKNOWN
            if member is UNKNOWN and name == "create" and methods.of_library(owner, name):
                return Member(owner, name)
            if type(member) is Descriptor:
                return UNKNOWN if member.kind == "property" else _bound(member, owner, birth)
            if type(member) is Const and (owner.traits.static or not owner.is_fully_known):
                return UNKNOWN  # an enumeration makes an object of it
            return widen(member) if self._may_change(owner, name) else member
        if type(owner) is Either:
            found = [self.lookup(each, name, birth) for each in owner.options]
            is_computed = any(type(getattr(each, "function", None)) is Descriptor for each in found)
            return UNKNOWN if is_computed else join_all(found)
        if type(owner) is Function and owner.has_own_derivative and name in ("defjvp", "defvjp"):
            return Member(owner, name)
        if name == "shape":
            return shapes.as_tuple(ANY_SHAPE)
        if name == "ndim":
            return Scalar(int)
        if type(owner) is Descriptor and name in ("setter", "deleter"):
            return Partial(External(KEEP_FIRST), (Argument(owner),), ())
        has_methods = is_indexer(owner) or type(owner) in (Container, Transformed)
        return Member(owner, name) if has_methods else UNKNOWN

    def _of_instance(self, owner: Instance, name: str, birth: Birth | None) -> Value:
        cls, own = owner.cls, self._instances.attributes(owner.object)
        member = cls.lookup(name)
        is_code = isinstance(member, Function | Transformed | Descriptor | Either)
        if member and is_code and name not in own and not self._instances.may_store(cls, name):
            return _bound(member, owner, birth)
        value = own.get(name)
        if value is None and member is not None:
            # A subclass may override a class's constant.
            is_open = owner.object.is_generic and type(member) is Const
            value = overridable(member) if is_open else _bound(member, owner, birth)
        if not owner.object.is_building and self._may_change(cls, name):
            value = self._changed(cls, name, value)
        if value is None:
            if owner.level and name in objects.TRACED_FIELDS and cls.inherits(objects.TRAIN_STATE):
                return Tree(owner.level, owner.active)
            return Member(owner, name, birth) if methods.of_library(cls, name) else made_of(owner)
        if owner.level is not None:
            return self._of_copy(owner, owner.level, name, value)
        return value if type(value) is Method and value.birth is birth else reborn(value, None)

    def _of_copy(self, owner: Instance, level: Level, name: str, value: Value) -> Value:
        """An attribute of the copy that a transform has made of a pytree."""
        cls = owner.cls
        field = self._instances.fields(cls).get(name)
        is_leaf = bool(field and not field.is_static and not cls.traits.flattens_itself)
        is_listed = cls.leaves is not None and name in cls.leaves
        if cls.leaves is not None and not is_listed:
            return UNKNOWN if type(value) is Array else widen(value)
        if cls.inherits(objects.TRAIN_STATE) and name in objects.TRACED_FIELDS:
            is_leaf = True
        if type(value) is Method or (field and field.is_static):
            return UNKNOWN if type(value) is Array else widen(value)
        if (is_listed or (is_leaf and cls.traits.traced_fields)) and not owner.filtered:
            if is_unknown(value) and field:
                return self._annotations.refine(
                    Tree(level, owner.active), field.annotation, field.frame
                )
            return tracers.traced(value, level, active=owner.active)
        if isinstance(value, Instance | Either):
            return join_all([_copied_with(owner, level, each) for each in options_of(value)])
        is_part = is_leaf or (cls.traits.stateful and not is_jax(value))
        if is_part and isinstance(value, Array | Tree | Container):
            return tracers.traced(widen(value), level, only_arrays=True, active=owner.active)
        if isinstance(value, External | Callable | Class):
            return value  # a library's layer, or a function, which is never a leaf
        # A class's own flatten method decides what is traced.
        if is_unknown(value) or is_jax(value):
            return made_of(owner)
        return widen(value) if field and not isinstance(value, Array | Container) else UNKNOWN

    def _may_change(self, cls: Class, name: str) -> bool:
        return name in self._module.changed_attributes or name in cls.changed_attributes

    def _changed(self, cls: Class, name: str, initial: Value | None) -> Value:
        if initial is None or initial == NONE:
            return widen(self._instances.stored_later(cls, name))
        if isinstance(initial, Function | Partial | Method | Class):
            return join(initial, UNKNOWN)
        keeps_its_kind = isinstance(
            initial, Array | Tree | Container | Transformed | Instance | Either | Clock
        )
        return widen(initial) if keeps_its_kind else UNKNOWN


def _copied_with(owner: Instance, level: Level, part: Value) -> Value:
    """An object that a copied pytree holds. A base that cannot be read may make it a pytree too."""
    if type(part) is not Instance:
        return part
    if not part.cls.is_fully_known:
        return Instance(part.object, None, level, owner.active, filtered=True)
    return tracers.traced(part, level, only_arrays=True, active=owner.active)


def of_array(owner: Array | Tree, name: str, context: Context) -> Value:
    if name == "shape":
        return shapes.as_tuple(shapes.shape_of(owner))
    if name in arrays.STATIC_ATTRIBUTES:
        return UNKNOWN if type(owner) is Tree else Scalar(None if name == "dtype" else int)
    if name in arrays.ARRAY_ATTRIBUTES and (type(owner) is Array or name == "T"):
        shape = shapes.shape_of(owner)
        shape = shapes.transposed(shape) if name == "T" else ANY_SHAPE if name == "mT" else shape
        return operators.array_result([owner], context, dtypes.of(owner), shape)
    if type(owner) is Tree and name in methods.REPLACING:
        return Member(owner, name)
    is_method = name in arrays.ARRAY_METHODS or name in arrays.CONCRETIZING_METHODS
    if is_method or name in ("at", "block_until_ready"):
        return Member(owner, name)
    return made_of(owner) if type(owner) is Tree and name not in arrays.METADATA else UNKNOWN


def of_maybe_traced(name: str, context: Context) -> Value:
    """A method that only arrays have shows that the value is a tracer."""
    is_of_arrays = name in arrays.ARRAY_METHODS or name in arrays.CONCRETIZING_METHODS
    if context.tracing and ((is_of_arrays and name not in arrays.SHARED_METHODS) or name == "at"):
        return Member(Array(Level.ABSTRACT), name)
    if name in arrays.STATIC_ATTRIBUTES or name in arrays.METADATA:
        return of_array(Tree(), name, context)
    return MAYBE_TRACED


def _of_super(owner: Super, name: str, birth: Birth | None) -> Value:
    receiver = owner.receiver
    cls = receiver.cls if isinstance(receiver, Instance) else receiver
    member = cls.lookup(name, after=owner.after)
    if member is None:
        is_of_library = methods.of_library(cls, name) and (name == "create") == (receiver is cls)
        return Member(receiver, name, birth) if is_of_library else UNKNOWN
    is_unbound = receiver is cls and type(member) is not Descriptor
    return member if is_unbound else _bound(member, receiver, birth)


def _bound(member: Value, receiver: Value, birth: Birth | None) -> Value:
    if type(member) is Descriptor and member.kind == "staticmethod":
        return member.function
    if type(member) is Descriptor and member.kind == "classmethod":
        cls = receiver.cls if type(receiver) is Instance else receiver
        return Method(member.function, cls, birth)
    if isinstance(member, Function | Transformed | Descriptor | Either):
        return Method(member, receiver, birth)
    if is_decorated(member):
        return join(Method(member, receiver, birth), UNKNOWN)  # it may have become a property
    return member
