"""Assigns values to names, attributes, subscripts and tuples of those."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from flake8_jax.evaluation.state import State
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Loop
from flake8_jax.model.lattice import as_setting, join, reborn, widen
from flake8_jax.model.values import (
    BOOL,
    UNKNOWN,
    Callable,
    Container,
    Instance,
    Scalar,
    Value,
    integer,
    is_unknown,
)
from flake8_jax.semantics import containers, iteration, operators


class Targets(State):
    def assign(
        self,
        target: cst.BaseExpression,
        value: Value,
        source: cst.BaseExpression | None = None,
        whole: cst.CSTNode | Loop | None = None,
        path: tuple[int | slice, ...] = (),
    ) -> None:
        """`value` is the part at `path` of `whole`, which is an expression or a loop's item."""
        whole = whole or source
        store = None
        if type(target) is cst.Name:
            self.bind(target.value, value)
            if source and (is_unknown(value) or (type(value) is Scalar and value == BOOL)):
                self.flags[target.value] = source
            if target.value in self.frame.outer_names:
                self.names.rebind(self.frame, target.value)
            store = self.store(target, value)
        elif type(target) is cst.Tuple or type(target) is cst.List:
            self._unpack(target.elements, value, source, whole, path)
        elif type(target) is cst.Attribute:
            owner = self.evaluate(target.value)
            store = self.store(target, value)
            store.owner = owner
            self._set_attribute(target, owner, value)
        elif type(target) is cst.Subscript:
            owner = self.evaluate(target.value)
            key = self.indices(target)[0]
            store = self.store(target, value)
            store.owner = owner
            name = self.registry_name(target.value, owner)
            if name and isinstance(value, Callable | Class):
                self.registries.add(self.frame.unit.module, name, key, value)
            else:
                self.refill(target.value, owner, value, key if len(target.slice) == 1 else UNKNOWN)
        if store:
            store.whole, store.path = whole, path
        self.frame.values.setdefault(target, value)

    def _set_attribute(self, target: cst.Attribute, owner: Value, value: Value) -> None:
        name = target.attr.value
        if type(owner) is Instance and owner.object.is_building:
            known = owner.object.attributes
            is_certain = self.context.guard is None and self.context.loop is None
            if name in known and not is_certain:
                value = join(known[name], value)
            known[name] = _forgetful(value) if self.context.loop is None else widen(value)
        elif type(target.value) is cst.Name:
            self.bind(f"{target.value.value}.{name}", reborn(as_setting(value), None))

    def registry_name(self, node: cst.BaseExpression, value: Value) -> str | None:
        """The name of an outer dict that starts out empty."""
        is_empty = type(value) is Container and value.kind == "dict" and not value.items
        is_outer = type(node) is cst.Name and node.value not in self.variables
        return node.value if type(node) is cst.Name and is_empty and is_outer else None

    def _unpack(
        self,
        elements: Sequence[cst.BaseElement],
        value: Value,
        source: cst.BaseExpression | None,
        whole: cst.CSTNode | Loop | None,
        path: tuple[int | slice, ...],
    ) -> None:
        stars = [type(each) is cst.StarredElement for each in elements]
        paired = type(source) is cst.Tuple and len(source.elements) == len(stars) and not any(stars)
        parts = iteration.unpack(value, stars, self.context)
        for index, element in enumerate(elements):
            own = source.elements[index].value if paired and type(source) is cst.Tuple else None
            self.assign(element.value, parts[index], own, whole, (*path, _position(stars, index)))

    def refill(
        self, node: cst.BaseExpression, owner: Value, added: Value, key: Value = UNKNOWN
    ) -> None:
        """Note that a container has changed in place, if a variable or a new object holds it."""
        if type(node) is cst.Attribute and type(owner) is Container:
            holder = self.frame.value(node.value)
            if type(holder) is Instance and (
                holder.object.is_building or _is_plug_in(holder, added)
            ):
                holder.object.attributes[node.attr.value] = containers.with_item(owner, added)
        elif type(node) is cst.Name and type(owner) is Container and self._owns(node.value):
            filled, loop = containers.with_entry(owner, key, added), self.context.loop
            if loop and owner.items == () and self.context.guard is loop.guard:
                passes = integer(loop.length) if node.value not in loop.assigned else None
                filled.length = Scalar(int, usual=passes) if passes else filled.length
            self.bind(node.value, filled)

    def _owns(self, name: str) -> bool:
        """Whether a variable is this frame's. All of a module's statements share theirs."""
        return name in self.variables or self.frame.parent is None

    def indices(self, node: cst.Subscript) -> list[Value]:
        """The value of each index; a slice is unknown."""
        found = []
        for element in node.slice:
            part = element.slice
            if type(part) is cst.Index:
                found.append(self.evaluate(part.value))
            elif type(part) is cst.Slice:
                for bound in filter(None, (part.lower, part.upper, part.step)):
                    self.evaluate(bound)
                found.append(operators.SLICE)
        return found


def _position(stars: list[bool], index: int) -> int | slice:
    """The index or slice of the whole that one target of `a, *b, c = whole` is given."""
    if stars[index]:
        return slice(index, index + 1 - len(stars) or None)
    return index - len(stars) if any(stars[:index]) else index


def _is_plug_in(holder: Instance, added: Value) -> bool:
    """Whether one object is given a function to keep, which it may call from then on."""
    is_callable = type(added) is Instance and added.cls.defines("__call__")
    return (is_callable or isinstance(added, Callable)) and not holder.object.is_generic


def _forgetful(value: Value) -> Value:
    """Any method may fill a list or dict that the constructor made."""
    return widen(value) if type(value) is Container and value.items == () else value
