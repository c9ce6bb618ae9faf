"""The attributes that a pytree keeps in its structure, which JAX compares with `==`."""

from collections.abc import Iterator
from typing import NamedTuple

from flake8_jax.model.classes import Class, StaticMark
from flake8_jax.model.signatures import spec_items
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.pytrees.registrations import Registrations, attribute, parts
from flake8_jax.source.piece import Site


class StaticField(NamedTuple):
    name: str
    site: Site
    mark: StaticMark | None = None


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
            if field.mark:
                yield StaticField(field.name, field.frame.site(field.node), field.mark)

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
