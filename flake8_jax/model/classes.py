"""Classes and their instances: members, bases, fields and traits."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.library import objects
from flake8_jax.library.arrays import LAYER_MODULES
from flake8_jax.library.objects import ClassTraits, Hashing
from flake8_jax.limits import MAX_OPTIONS
from flake8_jax.model.frames import Call, Frame, Target
from flake8_jax.model.signatures import Arguments
from flake8_jax.model.values import NONE, Const, External, Partial, Value, truth
from flake8_jax.source.outline import Kind, Unit
from flake8_jax.source.piece import Site

_NUMBERS = itertools.count()


class StaticMark(NamedTuple):
    call: Call  # of `field` or the like
    keyword: str | None  # None if the callee says it, as `jax.tree.static` does


class Field(NamedTuple):
    name: str
    node: cst.AnnAssign
    frame: Frame
    default: Value | None
    is_static: bool  # or may be
    is_hashed: bool
    mark: StaticMark | None  # what surely makes it static

    @property
    def annotation(self) -> cst.BaseExpression:
        return self.node.annotation.annotation


class Definition(NamedTuple):
    """Part of a class body, evaluated when first asked for."""

    unit: Unit
    position: int
    names: list[str]
    evaluate: Callable[[], Frame]

    @property
    def may_be_wrapped(self) -> bool:
        """False for a plain `def`. A nested class's members share a unit, which cannot tell."""
        unit = self.unit
        return unit.decorated or unit.kind is not Kind.FUNCTION or unit.owner is None


class Class(Value):
    def __init__(self, node: cst.ClassDef, frame: Frame, bases: list[Value]) -> None:
        self.node = node
        self.name = node.name.value
        self.frame = frame
        self.bases = bases
        self.decorators: list[Value] = []
        self.definitions: list[Definition] = []
        self.members: dict[str, list[Definition]] = {}
        self.replaced: dict[str, Value] = {}  # members that a class transform has wrapped
        self.is_registered = False  # as a pytree, by a call
        self.leaves: frozenset[str] | None = None  # the fields that such a call lists as leaves
        self._joined: dict[frozenset[Object], Object] = {}
        parents = [each for base in bases if type(base) is Class for each in base.lineage]
        # The last occurrence of each ancestor gives Python's order for ordinary diamonds.
        self.lineage: list[Class] = [self, *reversed(dict.fromkeys(reversed(parents)))]

    @property
    def site(self) -> Site:
        return self.frame.site(self.node)

    @cached_property
    def generic(self) -> Object:
        """The instance that stands for any other."""
        made = Object(self)
        made.is_generic, made.pending = True, Arguments([], {}, is_open=True)
        return made

    def any_of(self, objects: frozenset[Object]) -> Object:
        """The instance that stands for these, whose attributes are the joins of theirs."""
        parts = frozenset(part for each in objects for part in each.parts or (each,))
        if len(parts) > MAX_OPTIONS:
            return self.generic
        if parts not in self._joined:
            made = self._joined[parts] = Object(self, max(part.depth for part in parts))
            made.is_generic, made.parts = True, parts
        return self._joined[parts]

    def add(self, definition: Definition) -> None:
        self.definitions.append(definition)
        for name in definition.names:
            self.members.setdefault(name, []).append(definition)

    def decorate(self, decorator: Value) -> None:
        """Apply a decorator that a call brings, as the project's own decorators do."""
        self.decorators.append(decorator)
        for name in ("own_traits", "is_fully_known", "traits", "has_fields"):
            vars(self).pop(name, None)

    def own(self, name: str) -> Value | None:
        return self.replaced.get(name) or self.earlier(name, len(self.definitions))

    def earlier(self, name: str, position: int) -> Value | None:
        """What the body has left in a name before the definition at this position."""
        for definition in reversed(self.members.get(name, ())):
            if definition.position < position and (
                value := definition.evaluate().variables.get(name)
            ):
                return value
        return None

    def lookup(self, name: str, after: Class | None = None) -> Value | None:
        start = self.lineage.index(after) + 1 if after in self.lineage else 0
        for cls in self.lineage[start:]:
            if (name in cls.members or cls.replaced) and (value := cls.own(name)):
                return value
        return None

    def defines(self, name: str) -> bool:
        return any(name in cls.members for cls in self.lineage)

    @property
    def is_module(self) -> bool:
        """Whether it is built on a module or a layer of Flax, Equinox or Haiku."""
        bases = self._outside_bases
        return any(b in objects.MODULES or b.rpartition(".")[0] in LAYER_MODULES for b in bases)

    def inherits(self, base: str) -> bool:
        return base in self._outside_bases

    @cached_property
    def _outside_bases(self) -> set[str]:
        return {base.name for cls in self.lineage for base in cls.bases if type(base) is External}

    @cached_property
    def changed_attributes(self) -> set[str]:
        """Those that the modules of its lineage store outside a constructor."""
        modules = {cls.frame.unit.module for cls in self.lineage}
        return set().union(*[module.changed_attributes for module in modules])

    @cached_property
    def stored_attributes(self) -> set[str]:
        units = [each.unit for cls in self.lineage for each in cls.definitions]
        return set().union(*[unit.stored_attributes for unit in units])

    @cached_property
    def own_traits(self) -> list[ClassTraits | None]:
        """One entry for each outside base and each decorator; None where it is not known."""
        outside = [base for base in self.bases if type(base) is not Class]
        bases = [objects.BASES.get(b.name) if type(b) is External else None for b in outside]
        return bases + [_decorator_traits(each) for each in self.decorators]

    @cached_property
    def is_fully_known(self) -> bool:
        return all(None not in cls.own_traits for cls in self.lineage)

    @cached_property
    def traits(self) -> ClassTraits:
        rows = [row for cls in self.lineage for row in cls.own_traits if row]
        # Registration as a pytree is inherited from a library's base class, and no other way.
        inherited = [objects.BASES[name] for name in objects.BASES if self.inherits(name)]
        own = [row for row in self.own_traits if row] + inherited
        flattens_itself = any(row.flattens_itself for row in own)
        return ClassTraits(
            self._hashing(),
            fields=any(row.fields for row in rows),
            frozen=any(row.frozen for row in rows),
            pytree=any(row.pytree for row in own),
            traced_fields=any(row.traced_fields for row in own) and not flattens_itself,
            stateful=any(row.stateful for row in rows),
            flattens_itself=flattens_itself,
            static=any(row.static for row in own),
        )

    @cached_property
    def has_fields(self) -> bool:
        """Whether its annotations are the parameters of its constructor.

        They are taken to be if a base or a decorator that is not known must supply the constructor.
        """
        return self.traits.fields or not (self.is_fully_known or self.defines("__init__"))

    def _hashing(self) -> Hashing:
        for cls in self.lineage:
            if "__hash__" in cls.members:
                if cls.own("__hash__") == NONE:
                    return Hashing.UNHASHABLE
                # Without __eq__, two objects are still equal only if they are one.
                return Hashing.VALUE if self.defines("__eq__") else self._unless_unknown()
            if None in cls.own_traits:
                return Hashing.UNKNOWN
            for row in reversed(cls.own_traits):
                if row and row.hashing:
                    return row.hashing
            if "__eq__" in cls.members:
                return Hashing.UNHASHABLE
        return Hashing.IDENTITY

    def _unless_unknown(self) -> Hashing:
        has_fields = any(row and row.fields for cls in self.lineage for row in cls.own_traits)
        if has_fields:
            return Hashing.VALUE
        return Hashing.IDENTITY if self.is_fully_known else Hashing.UNKNOWN

    @property
    def is_pytree(self) -> bool:
        return self.traits.pytree or self.is_registered

    @property
    def hashes_fields(self) -> bool:
        """Whether the hash is the generated one, over every field."""
        return self.traits.hashing is Hashing.VALUE and not self.defines("__hash__")


class Object:
    """One instance's attributes, as its constructor left them."""

    def __init__(self, cls: Class, depth: int = 0) -> None:
        self.cls = cls
        self.depth = depth  # how many traces were under way when it was made
        self.attributes: dict[str, Value] = {}
        self.is_generic = False  # it stands for any instance
        self.parts: frozenset[Object] = frozenset()  # or for any of these
        self.number = next(_NUMBERS)  # orders objects alike in every run
        self.is_building = False
        self.constructors: list[Target] = []
        self.original = self  # for a copy, the object that was constructed
        self.pending: Arguments | None = None  # the constructor has yet to run on these


def _decorator_traits(decorator: Value) -> ClassTraits | None:
    options: dict[str, Value] = {}
    if type(decorator) is Partial:
        options = {name: argument.value for name, argument in decorator.keywords}
        decorator = decorator.function
    if type(decorator) is not External:
        return None
    if decorator.name in objects.PYTREE_REGISTRARS:
        row = objects.PYTREE_REGISTRARS[decorator.name]
        # Where the call lists the fields, `Class.leaves` has those that can be read.
        return row._replace(traced_fields=False) if options else row
    if decorator.name in ("typing.final", "functools.total_ordering"):
        return ClassTraits()
    if decorator.name not in objects.DATACLASSES:
        return None
    row = objects.DATACLASSES[decorator.name]
    eq = truth(options.get("eq", Const(True)))
    frozen = truth(options.get("frozen", Const(row.frozen)))
    forced = truth(options.get("unsafe_hash", Const(False)))
    if eq is None or frozen is None or forced is None:
        return None
    hashing = Hashing.VALUE if forced or (eq and frozen) else Hashing.UNHASHABLE if eq else None
    return row._replace(hashing=hashing, frozen=frozen)
