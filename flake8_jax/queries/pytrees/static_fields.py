"""The attributes that a pytree keeps in its structure, which JAX compares with `==`."""

from collections.abc import Iterator
from typing import NamedTuple

from flake8_jax.library.objects import FIELD_MAKERS
from flake8_jax.library.state import STATIC_MARKS
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call
from flake8_jax.model.signatures import spec_items
from flake8_jax.model.values import Container, Value, truth
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.pytrees.registrations import Registrations, attribute, parts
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
                is_ours = node.annotation.annotation is field.annotation
                if call and is_ours and call.name in FIELD_MAKERS:
                    for keyword, option in call.arguments.keywords.items():
                        if _marks_static(keyword, option.value):
                            yield StaticField(field.name, field.frame.site(node), (call, keyword))

    def _registered(self, cls: Class) -> Iterator[StaticField]:
        registrations = self._facts[Registrations]
        if (spec := registrations.listed(cls, "meta_fields")) and spec.site:
            yield from (StaticField(str(name), spec.site) for name in spec_items(spec) or ())
        if flattening := registrations.flattening(cls):
            static = [flattening.static]
            for node in static:
                static += [each for _, each in parts(node)]
                if name := attribute(node):
                    yield StaticField(name, flattening.frame.exits[-1].site)


def _marks_static(keyword: str, value: Value) -> bool:
    if keyword == "metadata" and type(value) is Container and value.keys and value.items:
        return any(map(_marks_static, map(str, value.keys), value.items))
    return keyword in STATIC_MARKS and truth(value) is STATIC_MARKS[keyword]
