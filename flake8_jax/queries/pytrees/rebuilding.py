"""What a constructor does to the leaves of a pytree, when JAX rebuilds an instance through it."""

import enum
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import conditions, origins, uses
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.nodes import Node, Op, Slot
from flake8_jax.dataflow.uses import Use, UseKind
from flake8_jax.library import arrays, state
from flake8_jax.library.names import last_part
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Store
from flake8_jax.model.signatures import Arguments, given, signature_of, spec_items
from flake8_jax.model.values import UNKNOWN, Argument, Const, Container, Function, Instance
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.pytrees.registrations import Flattening, Registrations, attribute, parts
from flake8_jax.queries.pytrees.static_fields import StaticFields
from flake8_jax.semantics import array_calls
from flake8_jax.source.outline import CONSTRUCTORS
from flake8_jax.source.piece import Site


class Fault(enum.IntEnum):
    """Worst first."""

    REFUSES = enum.auto()  # it does not take the fields by name
    COMPUTES = enum.auto()  # what it stores as a leaf is computed from that leaf
    NEEDS_NUMBERS = enum.auto()  # it tests a leaf's values, or gives it to Python or NumPy
    CONVERTS = enum.auto()  # it hands a leaf to jax.numpy, which needs an array
    MEASURES = enum.auto()  # it reads a leaf's shape or dtype


class Rerun(NamedTuple):
    fault: Fault
    leaf: str
    site: Site
    constructor: str


class Rebuilding:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._registrations = facts[Registrations]

    def of(self, cls: Class) -> Rerun | None:
        """The worst thing that rebuilding does."""
        has_code = cls.defines("__init__") or cls.defines("__post_init__")
        if not has_code or not cls.is_pytree:
            return None
        flattening = self._registrations.flattening(cls)
        found = self._by_unflatten(cls, flattening) if flattening else self._by_fields(cls)
        return min(found, key=lambda each: each.fault, default=None)

    def _by_unflatten(self, cls: Class, flattening: Flattening) -> Iterator[Rerun]:
        names = leaf_names(flattening)
        keys = [label for label, _ in parts(flattening.leaves)]
        if not names or keys != list(range(len(names))):
            return
        arguments = given(flattening.static.value, Container("tuple", (UNKNOWN,) * len(names)))
        for frame in self._registrations.run(cls, flattening.unflatten, arguments)[:1]:
            *_, leaves = graph_of(frame).parameters.values()
            for position, name in enumerate(names):
                if name:
                    yield from _done_to(origins.field_of(leaves, position), name)
            makers = [call for call in frame.calls.values() if call.callee is cls]
            for target in makers[0].targets if makers and not cls.defines("__init__") else ():
                yield from _in_post_init(target.frame, [name for name in names if name])

    def _by_fields(self, cls: Class) -> Iterator[Rerun]:
        makers = self._registrations.makers(cls) | set(filter(cls.inherits, state.REBUILT_BY_FIELD))
        if makers.isdisjoint(state.REBUILT_BY_FIELD):
            return
        static = [each.name for each in self._facts[StaticFields].of(cls)]
        fields = self._facts.program.instances.fields(cls)
        leaves = [name for name, field in fields.items() if not field.is_static]
        if listed := self._registrations.listed(cls, "data_fields"):
            leaves = list(map(str, spec_items(listed) or ()))
        arguments = Arguments([], dict.fromkeys([*leaves, *static], Argument(UNKNOWN)))
        constructor = cls.lookup("__init__")
        if type(constructor) is not Function:
            for frame in self._registrations.run(cls, cls, arguments):
                yield from _in_post_init(frame, leaves)
        elif state.REGISTER_DATACLASS in makers and "__init__" in cls.members:
            yield from self._in_init(cls, constructor, arguments, leaves)

    def _in_init(
        self, cls: Class, constructor: Function, arguments: Arguments, leaves: list[str]
    ) -> Iterator[Rerun]:
        signature, node = signature_of(constructor), constructor.node
        if signature and not signature.double_star and type(node) is cst.FunctionDef:
            for name in (each for each in leaves if each not in signature.keywords):
                yield Rerun(Fault.REFUSES, name, constructor.closure.site(node.name), "__init__")
        for frame in self._registrations.run(cls, cls, arguments)[:1]:
            for name, parameter in graph_of(frame).parameters.items():
                yield from _done_to(parameter, name) if name in leaves else ()

    def given_placeholders(self, cls: Class) -> Call | None:
        """A call for which JAX builds an instance whose leaves are not arrays."""
        return self._placeholders.get(cls)

    @cached_property
    def _placeholders(self) -> dict[Class, Call]:
        found: dict[Class, Call] = {}
        for call in self._facts.calls:
            values = []
            if call.name in state.SHAPES_OF_RESULT:
                values = [target.frame.result for target in call.targets]
            elif call.is_ahead_of_time or call.name in state.LEAVES_TO_NONE:
                values = call.arguments.values()
            for value in values:
                values += value.items or () if type(value) is Container else ()
                if type(value) is Instance:
                    found.setdefault(value.cls, call)
        return found


def leaf_names(flattening: Flattening) -> list[str | None]:
    """The attribute that each leaf is, or None for a leaf that is computed."""
    leaves = [each for _, each in parts(flattening.leaves)]
    return [attribute(origins.field_of(n, 1) if flattening.has_keys else n) for n in leaves]


def _in_post_init(frame: Frame, leaves: list[str]) -> Iterator[Rerun]:
    if this := graph_of(frame).receiver:
        for name in leaves:
            yield from _done_to(origins.field_of(this, name), name)


def _done_to(leaf: Node, name: str) -> Iterator[Rerun]:
    """What constructors do to a leaf on every path. A test of its type spares the placeholders."""

    def counts(use: Use) -> bool:
        # `not` is only a test, which is a use of its own.
        return _is_certain(use) and not (use.user and use.user.detail is cst.Not)

    def found(goes_past: Callable[[Use], bool]) -> list[Use]:
        followed = uses.uses(leaf, lambda use: counts(use) and goes_past(use))
        return [use for use in followed if counts(use)]

    every = found(_gives_an_array)
    kept = found(lambda use: _gives_an_array(use) and not _computes(use))
    is_kept = any(_stores(use, name) for use in kept)
    for use in every:
        frames = [use.step.frame, *[call.frame for call in reversed(use.via)]]
        names = [each.function.name for each in frames if each.function]
        constructor = next((each for each in names if each in CONSTRUCTORS), None)
        fault = Fault.COMPUTES if _stores(use, name) and not is_kept else _fault(use)
        if fault and constructor:
            site = use.user.site if use.user else use.step.site
            yield Rerun(fault, name, site, constructor)


def _gives_an_array(use: Use) -> bool:
    """A field that arrays lack is a record's, and may well be static. A set holds no array."""
    user = use.user
    if user and type(user.key) is str and user.key not in arrays.ARRAY_ATTRIBUTES:
        return False
    if user and user.name in ("builtins.set", "builtins.frozenset"):
        return False
    call = user.call if user and user.input(Slot.RECEIVER) is use.node else None
    return uses.is_computation(use) or (
        call is not None and call.method_name in arrays.ARRAY_METHODS
    )


def _is_certain(use: Use) -> bool:
    steps = (*use.via, use.step)
    return not any(step.context.guard or conditions.guards(step) for step in steps)


def _stores(use: Use, name: str) -> bool:
    if call := use.user and use.user.call:
        return call.name in state.SETTING_ATTRIBUTES and call.arguments.value(1) == Const(name)
    return type(use.step) is Store and use.kind is UseKind.STORED and use.step.attribute == name


def _computes(use: Use) -> bool:
    """Whether it may change the numbers, and not only their type or their shape."""
    call = use.user.call if use.user else None
    if call is None:
        return use.user is not None and use.user.op is Op.OPERATOR
    is_method = not call.name and call.method_name in arrays.ARRAY_METHODS
    is_numeric = is_method or array_calls.is_array_function(call.name)
    return is_numeric and (last_part(call.name) or call.method_name) not in state.CONVERSIONS


def _fault(use: Use) -> Fault | None:
    user = use.user
    if use.path:
        return None
    if use.kind is UseKind.TEST:
        is_computed = use.node.op in (Op.OPERATOR, Op.CALL)
        return Fault.NEEDS_NUMBERS if is_computed else None
    if user is None:
        return None
    if user.name in arrays.PYTHON_CONCRETIZING or user.name in state.NUMPY_CONVERSIONS:
        return Fault.NEEDS_NUMBERS
    if use.kind is UseKind.METADATA:
        return Fault.MEASURES if user.op is Op.FIELD else None
    is_numeric = user.op is Op.OPERATOR or array_calls.is_array_function(user.name)
    return Fault.CONVERTS if use.kind is UseKind.OPERAND and is_numeric else None
