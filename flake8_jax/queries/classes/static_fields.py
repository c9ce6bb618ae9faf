"""The attributes that a pytree keeps in its structure, which JAX compares with `==`."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.objects import FIELD_MAKERS, PYTREE_REGISTRARS
from flake8_jax.library.state import FLATTEN_METHODS, REGISTER_DATACLASS, STATIC_MARKS
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Return
from flake8_jax.model.signatures import declared_signature, spec_items
from flake8_jax.model.values import Argument, Container, Function, Partial, Value, truth
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site


class StaticField(NamedTuple):
    name: str
    site: Site
    mark: tuple[Call, str] | None = None  # the call of `field`, and its keyword that does it


class StaticFields:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._fields: dict[Class, list[StaticField]] = {}

    def of(self, cls: Class) -> list[StaticField]:
        if cls not in self._fields:
            found = [*self._marked(cls), *self._registered(cls)] if cls.is_pytree else []
            self._fields[cls] = found
        return self._fields[cls]

    def _marked(self, cls: Class) -> Iterator[StaticField]:
        for field in self._facts.program.instances.fields(cls).values():
            for node in field.frame.annotated:
                call = field.frame.calls.get(node.value) if node.value else None
                is_ours = (
                    call
                    and call.name in FIELD_MAKERS
                    and node.annotation.annotation is field.annotation
                )
                for keyword, option in call.arguments.keywords.items() if call and is_ours else ():
                    if call and _marks_static(keyword, option.value):
                        yield StaticField(field.name, field.frame.site(node), (call, keyword))

    def _registered(self, cls: Class) -> Iterator[StaticField]:
        flatteners = [cls.lookup(name) for name in FLATTEN_METHODS]
        listed: list[Argument | None] = []
        for call in self._registrations.get(cls, ()):
            if call.name == REGISTER_DATACLASS:
                listed.append(call.arguments.get(2, "meta_fields"))
            else:
                flatteners.append(call.arguments.value(1, "flatten_func"))
        listed += [
            dict(d.keywords).get("meta_fields") for d in cls.decorators if type(d) is Partial
        ]
        for spec in listed:
            if spec and spec.site:
                yield from (StaticField(str(name), spec.site) for name in spec_items(spec) or ())
        for function in flatteners:
            if type(function) is Function:
                yield from self._auxiliary(function)

    @cached_property
    def _registrations(self) -> dict[Value, list[Call]]:
        found = defaultdict(list)
        for frame in self._facts.frames:
            for call in frame.calls.values():
                if call.name in PYTREE_REGISTRARS:
                    found[call.arguments.value(0, "nodetype")].append(call)
        return found

    def _auxiliary(self, flatten: Function) -> Iterator[StaticField]:
        """The attributes that a flatten function puts, as they are, in the second of its pair."""
        frame, names = self._facts.program.run_generic(flatten), declared_signature(flatten.node)
        for step in frame.exits if frame and names.positional else ():
            if type(step) is Return and isinstance(step.node, cst.BaseExpression):
                _, pair = self._facts[Definitions].source(step.frame, step.node)
                if type(pair) is cst.Tuple and len(pair.elements) == 2:
                    for part in self._packed(step.frame, pair.elements[1].value):
                        if (
                            type(part) is cst.Attribute
                            and syntax.dotted(part.value) == names.positional[0]
                        ):
                            yield StaticField(part.attr.value, step.site)

    def _packed(self, frame: Frame, node: cst.BaseExpression) -> Iterator[cst.BaseExpression]:
        _, node = self._facts[Definitions].source(frame, node)
        call = frame.calls.get(node)
        if isinstance(node, cst.Tuple | cst.List | cst.Dict):
            parts = [each.value for each in node.elements]
        elif type(node) is cst.Call and call and call.name == "builtins.dict":
            parts = [each.value for each in node.args]
        else:
            yield node
            return
        for part in parts:
            yield from self._packed(frame, part)


def _marks_static(keyword: str, value: Value) -> bool:
    if keyword == "metadata" and type(value) is Container and value.keys and value.items:
        return any(map(_marks_static, map(str, value.keys), value.items))
    return keyword in STATIC_MARKS and truth(value) is STATIC_MARKS[keyword]
