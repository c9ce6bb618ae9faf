"""How a class is registered as a pytree, and what its flatten function takes from an instance."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import calls, origins, records
from flake8_jax.dataflow.nodes import Label, Node, Op
from flake8_jax.library.objects import PYTREE_REGISTRARS, REGISTRAR_NAMES
from flake8_jax.library.state import REGISTER_DATACLASS
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Context, Frame
from flake8_jax.model.signatures import Arguments, given
from flake8_jax.model.values import UNKNOWN, Argument, Container, External, Partial, Value, parts_of
from flake8_jax.queries.facts import Facts
from flake8_jax.source import scopes
from flake8_jax.source.outline import Kind
from flake8_jax.source.piece import Site, piece_of


class Flattening(NamedTuple):
    """A run of a class's own flatten function, on any instance."""

    frame: Frame
    leaves: Node
    static: Node
    has_keys: bool  # each leaf comes second in a pair
    unflatten: Value


class Registrations:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._program = facts.program
        self._calls: dict[Value, list[Call]] = defaultdict(list)
        self._flattenings: dict[Class, Flattening | None] = {}
        for call in facts.calls:
            if call.name in PYTREE_REGISTRARS:
                self._calls[call.arguments.value(0, "nodetype")].append(call)

    def makers(self, cls: Class) -> set[str]:
        """The library functions that decorate or register a class."""
        applied = [each.function if type(each) is Partial else each for each in cls.decorators]
        names = {each.name for each in applied if type(each) is External}
        return names | {call.name for call in self._calls.get(cls, ())}

    def may_register(self, cls: Class) -> bool:
        """Whether code that was not followed, or was not run, may register a class."""
        return cls.node in self._handed_on or self._has_generic_call or self._is_named_unrun(cls)

    @cached_property
    def _has_generic_call(self) -> bool:
        """Whether the code does not show which class some call registers."""
        return any(type(each) is not Class for each in self._calls)

    @cached_property
    def _handed_on(self) -> set[cst.CSTNode]:
        """The classes that are given to a function, alone or in a list."""
        calls = [call for call in self._facts.calls if not call.name.startswith("builtins.")]
        values = [value for call in calls for value in call.arguments.values()]
        values += [part for each in values if type(each) is Container for part in parts_of(each)]
        return {each.node for each in values if type(each) is Class}

    def _is_named_unrun(self, cls: Class) -> bool:
        """Whether an imported module hands a class on, in code that nothing here needed to run."""
        run = {frame.unit for frame in self._facts.frames if frame.steps}
        modules = {unit.module for unit in run}
        units = [unit for module in modules for unit in scopes.units_with(module, cls.name)]
        return any(
            isinstance(Site(name, unit).parent, cst.Arg | cst.Element)
            for unit in units
            if unit.kind is Kind.STATEMENT or not REGISTRAR_NAMES.isdisjoint(unit.words)
            if unit not in run or unit.kind is Kind.FUNCTION
            for name in piece_of(unit).variables.get(cls.name, ())
        )

    def listed(self, cls: Class, option: str) -> Argument | None:
        """The `data_fields` or the `meta_fields` that `register_dataclass` is given."""
        position = ("data_fields", "meta_fields").index(option) + 1
        registering = [call for call in self._calls.get(cls, ()) if call.name == REGISTER_DATACLASS]
        found = [call.arguments.get(position, option) for call in registering]
        found += [
            dict(each.keywords).get(option) for each in cls.decorators if type(each) is Partial
        ]
        return next(filter(None, found), None)

    def flattening(self, cls: Class) -> Flattening | None:
        if cls not in self._flattenings:
            self._flattenings[cls] = self._flatten(cls) if cls.traits.flattens_itself else None
        return self._flattenings[cls]

    def _flatten(self, cls: Class) -> Flattening | None:
        has_keys = any("with_keys" in name for name in self.makers(cls))
        flatten = cls.lookup("tree_flatten_with_keys" if has_keys else "tree_flatten") or UNKNOWN
        unflatten = self._program.attribute(cls, "tree_unflatten")
        for call in self._calls.get(cls, ()):
            if len(call.arguments.all()) > 1:
                flatten = call.arguments.value(
                    1, "flatten_with_keys" if has_keys else "flatten_func"
                )
                unflatten = call.arguments.value(2, "unflatten_func")
        for frame in self.run(cls, flatten, given(self._program.instances.generic(cls)))[:1]:
            if pair := calls.returned(frame):
                leaves, static = origins.field_of(pair, 0), origins.field_of(pair, 1)
                return Flattening(frame, leaves, static, has_keys, unflatten)
        return None

    def run(self, cls: Class, callee: Value, arguments: Arguments) -> list[Frame]:
        """The frames of a call that JAX makes, to take an instance apart or to rebuild one."""
        call = self._program.imagined_call(cls.frame, cls.node)
        self._program.afresh(self._program.call, call, callee, arguments, Context())
        return [target.frame for target in call.targets if target.frame.steps]


def parts(record: Node) -> list[tuple[Label, Node]]:
    """The resolved parts of a tuple, list or dict that the code spells out."""
    is_plain = record.op is Op.RECORD or record.name == "builtins.dict"
    found = records.parts_of(record) if is_plain else None
    return [(label, origins.resolve(each)) for label, each in found or ()]


def attribute(node: Node) -> str | None:
    """The `a` of `self.a`, in a flatten function."""
    key = node.key
    return key if type(key) is str and node.inputs[0].op is Op.PARAMETER else None
