"""The stores that host code makes to what compiled code may have read.

    config["gain"] = 2      # the place is the variable `config`, with the path ("gain",)
    self.sim.time += 0.1    # the instance `self.sim`, with the path ("time",)

A place starts at the last object on the way whose class is known, so it is the same under any name.
"""

import enum
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import calls, stacks, uses
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.graph import Assignment
from flake8_jax.dataflow.nodes import Key, Node, Op, Slot, Variable
from flake8_jax.dataflow.stacks import Stack, Stretch
from flake8_jax.dataflow.variables import field_key, variable_of
from flake8_jax.dataflow.variation import Variance, difference, variance
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Frame, Store, stores_in
from flake8_jax.model.values import Container, Function, Instance, Module, is_ref, is_unknown
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.staleness.jits import Jits
from flake8_jax.source import syntax
from flake8_jax.source.outline import CONSTRUCTORS, Outline

BUILDERS = CONSTRUCTORS | {"__setstate__"}


class Item(enum.Enum):
    ANY = enum.auto()  # its index is not constant
    APPENDED = enum.auto()


PathKey = Key | Item


class StoredPart(NamedTuple):
    root: Variable | Instance
    path: tuple[PathKey, ...]


class HostStore(NamedTuple):
    store: Store
    place: StoredPart

    @property
    def value(self) -> Node | None:
        assignment = graph_of(self.store.frame).assignments.get(self.store)
        return assignment.value if assignment else None

    @property
    def is_item(self) -> bool:
        return self.store.in_place or type(self.store.node) is cst.Subscript

    def reaches(self, read: tuple[PathKey, ...]) -> bool:
        """Whether it alters this part of its root. Handing an object on reads no attribute."""
        path = self.place.path
        return all(map(_may_be_same, read, path)) and len(path) <= len(read) + self.is_item


def _may_be_same(read: PathKey, changed: PathKey) -> bool:
    if changed is Item.APPENDED:
        return read in (Item.ANY, -1)
    # A key that is not known is probably another one, but an index may well be the same.
    is_keyed = type(read) is str or type(changed) is str
    return read == changed or (Item.ANY in (read, changed) and not is_keyed)


def is_same_object(a: Instance, b: Instance) -> bool:
    """Objects built from equal arguments share their record, but not their birth."""
    return a.object is b.object and not (a.birth and b.birth and a.birth.node is not b.birth.node)


def builds(frame: Frame, root: Variable | Instance) -> bool:
    """Whether a frame is the constructor of this object."""
    if frame.function is None or frame.function.name not in BUILDERS:
        return False
    this = next(iter(frame.parameters.values()), None)
    return type(this) is Instance and type(root) is Instance and this.object is root.object


def is_setter(function: Function | None) -> bool:
    return bool(function and f"{function.name}.setter" in syntax.decorator_names(function.node))


class Changes:
    """`names` has each variable and attribute that is stored to after it was first set."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        units = {frame.unit for frame in facts.frames if frame.context.compiled}
        self._traced_words = frozenset[str]().union(*[unit.words for unit in units])
        self._changes: dict[Variable | str, list[HostStore]] = defaultdict(list)
        # The stores of host code to an attribute of this name, on any object.
        self.attribute_stores: dict[str, list[Store]] = defaultdict(list)
        flows = {id(f.steps): f.steps for f in facts.frames if not f.context.compiled}
        stores = [store for steps in flows.values() for store in stores_in(steps)]
        for store in dict.fromkeys([*stores, *self._inherited_stores()]):
            if type(store.node) is cst.Attribute and not store.in_place:
                self.attribute_stores[store.node.attr.value].append(store)
            for place in self._places(store):
                key = place.root if isinstance(place.root, Variable) else str(place.path[0])
                self._changes[key].append(HostStore(store, place))
        self._later = {key: _later(changes) for key, changes in self._changes.items()}
        keys = [key for key, changes in self._later.items() if changes]
        self.names = {key.name if isinstance(key, Variable) else key for key in keys}

    def later(self, key: Variable | str) -> list[HostStore]:
        """The changes to a variable, or to the attribute of this name, after the first setting."""
        return self._later.get(key, [])

    def to(self, place: StoredPart) -> list[HostStore]:
        """Every store to exactly this place, the first included."""
        root = place.root
        if isinstance(root, Variable):
            return [each for each in self._changes[root] if each.place == place]
        return [
            each
            for each in self._changes[str(place.path[0])]
            if type(other := each.place.root) is Instance
            and each.place.path == place.path
            and is_same_object(root, other)
        ]

    def imported(self, variable: Variable) -> Variable:
        """The other module's variable, for a name that only `from ... import` binds."""
        module, name = variable
        if isinstance(module, Outline) and len(module.binders.get(name, ())) == 1:
            for each in module.binders[name][0].imports:
                if each.name == name and each.attribute:
                    source = self._facts.project.origin(module.path, each)
                    if isinstance(source, Path):
                        return self.of_module(source, each.attribute) or variable
        return variable

    def of_module(self, path: Path, name: PathKey) -> Variable | None:
        checked = self._facts.module
        module = checked if path == checked.path else self._facts.project.outline_of(path)
        return Variable(module, str(name)) if module else None

    def _inherited_stores(self) -> Iterator[Store]:
        """Those of a base class in another file, whose methods nothing here may have run."""
        jits, program = self._facts[Jits], self._facts.program
        holders = set(map(jits.holder, jits.made()))
        for cls in program.classes[:]:
            for name in self._stored_by_bases(cls) if holders.intersection(cls.lineage) else ():
                yield from program.instances.stores(cls, name, into=True)

    def _stored_by_bases(self, cls: Class) -> list[str]:
        bases = [each for each in cls.lineage if each.frame.unit.module is not self._facts.module]
        units = [definition.unit for base in bases for definition in base.definitions]
        names = {name for u in units for name in u.stored_attributes | u.touched_attributes}
        return sorted(names & self._traced_words)

    def _places(self, store: Store) -> list[StoredPart]:
        frame, target = store.frame, store.node
        if frame.owner or self._traced_words.isdisjoint(_spelled(store)):
            return []
        if type(target) is cst.Name and not store.in_place:
            is_shared = not frame.function or frame.functions or target.value in frame.outer_names
            return [StoredPart(variable_of(frame, target.value), ())] if is_shared else []
        if type(target) is cst.Attribute and type(store.owner) is Instance:
            return [StoredPart(store.owner, (target.attr.value,))]
        assignment = graph_of(frame).assignments.get(store) if _may_be_shared(store) else None
        if assignment is None or assignment.owner is None:
            return []
        found = [self._around(assignment.owner, part) for part in _parts(assignment)]
        return list(dict.fromkeys(place for places in found for place in places))

    def _around(self, owner: Node, part: PathKey) -> Iterator[StoredPart]:
        """The places of a part of an object, by each variable or instance that holds the object."""
        paths: dict[Node, tuple[PathKey, ...]] = {owner: (part,)}
        queue = [owner]
        for node in queue:
            value, path = node.value, paths[node]
            if is_ref(value):
                return  # compiled code sees what is stored in a ref
            if type(value) is Instance:
                yield StoredPart(value, path)
            elif type(value) is Module:
                if variable := self.of_module(value.path, path[0]):
                    yield StoredPart(variable, path[1:])
            else:
                for holder, parts in _holders(node):
                    if isinstance(holder, Variable):
                        yield StoredPart(self.imported(holder), path)
                    elif holder not in paths:
                        paths[holder] = (*parts, *path)
                        queue.append(holder)


def difference_since_call(changes: Changes, change: HostStore, stretch: Stretch) -> Variance:
    """How the value that ends a stretch differs from what the call at its start found."""
    call, store, value = stretch.start, stretch.end, change.value
    if value is None or change.store.in_place or Item.ANY in change.place.path:
        return Variance.VARIES
    earlier: list[tuple[Stack, HostStore]] = [
        (stack, each)
        for each in changes.to(change.place)
        for stack in stacks.stacks_to(each.store)
        if stacks.precedes(stack, call)
    ]
    stack, last = max(earlier, key=lambda e: [step.index for step in e[0]], default=((), change))
    if not stack or last.value is None:
        return Variance.VARIES
    if stack == store and stretch.loop:
        return variance(stacks.lifted(value, store[stretch.depth :]), stretch.loop)
    return difference(stacks.lifted(last.value, stack), stacks.lifted(value, store))


def _spelled(store: Store) -> Iterator[str]:
    """The words of a target, for a cheap first test. `self` is in every method, so not that."""
    node = store.node
    while isinstance(node, cst.Attribute | cst.Subscript):
        yield str(field_key(store.frame, node))
        node = node.value
    if type(node) is cst.Name and (node is store.node or node.value != "self"):
        yield node.value


def _may_be_shared(store: Store) -> bool:
    """A cheap first test of whether a trace could see the object that a store changes."""
    frame, node = store.frame, store.node
    while isinstance(node, cst.Attribute | cst.Subscript):
        if type(frame.value(node := node.value)) is Instance:
            return True
    if type(node) is not cst.Name:
        return False
    is_given = node.value in frame.parameters and not is_unknown(frame.value(node))
    return is_given or bool(frame.functions) or variable_of(frame, node.value).scope is not frame


def _parts(assignment: Assignment) -> list[PathKey]:
    """The parts of its object that a store changes."""
    store, key = assignment.store, assignment.key
    if (call := store.mutator) is None:
        return [key if isinstance(key, int | str) else Item.ANY]
    if type(store.owner) is not Container or store.owner.kind != "dict":
        return [Item.APPENDED if call.method_name in ("append", "extend") else Item.ANY]
    given = call.arguments.value(0)
    keys = (given.keys or ()) if type(given) is Container else ()
    changed = [each for each in (*keys, *call.arguments.keywords) if isinstance(each, int | str)]
    return list(changed) if call.method_name == "update" else []


def _holders(node: Node) -> Iterator[tuple[Variable | Node, tuple[PathKey, ...]]]:
    """What is, or holds, the same object as a node, and where in that the object lies."""
    if node.variable:
        yield node.variable, ()
    for _, user in uses.users(node):
        if isinstance(user, Assignment) and not user.store.in_place:
            if isinstance(user.key, Variable):
                yield user.key, ()
            elif user.owner and user.key is not Slot.ANY and isinstance(user.key, int | str):
                yield user.owner, (user.key,)
    if node.op is Op.PARAMETER:
        given = [calls.passed(call, node) for call in node.frame.real_callers]
        yield from ((each, ()) for each in given if each)
    elif node.op in (Op.FIELD, Op.INDEX, Op.ITEM) and node.inputs:
        yield node.inputs[0], (Item.ANY if node.key is None else node.key,)
    elif node.op in (Op.PHI, Op.CARRY, Op.CHANGED, Op.UPDATE):
        yield from ((each, ()) for each in node.inputs[: 1 if node.op is Op.UPDATE else None])


def _later(changes: list[HostStore]) -> list[HostStore]:
    """Without a constructor's stores to its own object, and the store that creates a variable."""
    store, (root, path) = changes[0]
    if isinstance(root, Variable):
        scope = store.frame if store.frame.function else store.frame.unit.module
        is_created = root.scope is scope and root.name not in store.frame.parameters
        return changes[1:] if is_created and not path and not store.context.loop else changes
    return [each for each in changes if not builds(each.store.frame, each.place.root)]
