"""One frame's value graph: the node of each expression, and of each variable at each step.

The graph is in static single assignment form. Each store, each meeting of paths and each loop head
makes a **version** of the locations that it may change, and a read sees the latest version that
does not lie in another arm. A field's versions are kept by its key alone, and told apart by their
objects when one is read:

    self.key = a        # version 1 of `.key`
    other.key = b       # version 2
    self.reseed()       # version 3, if that stores some `.key`
    self.key            # CHANGED by the call, from `a`; without the call it would be `a` itself

Objects with different nodes are taken to be different: there is no points-to analysis. No path
stands for an exception. An `except` clause starts from the values before its `try`, and each
variable that the `try` assigns is CHANGED there.
"""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import records
from flake8_jax.dataflow.nodes import Key, Label, Node, Op, Slot, Variable
from flake8_jax.dataflow.variables import AllFields, AnyField, Location
from flake8_jax.model.frames import Call, Frame, Merge, Step, Store
from flake8_jax.model.lattice import join_all, widen
from flake8_jax.model.values import UNKNOWN, Value

# The frame and the expression that a new node would be placed at, and its abstract value.
Spelling = tuple[Frame, cst.CSTNode, Value]


class Version(NamedTuple):
    step: Step
    node: Node | None = None  # a variable's new value, or what a store puts in a field
    owner: Node | None = None  # the object whose field that is, or that unseen code changes


class Assignment(NamedTuple):
    """What a store does. `owner` is the object that changes, or None if a variable is rebound."""

    store: Store
    owner: Node | None
    key: Key | Variable | Slot  # ANY for an item whose key is not constant
    value: Node


class Mention(NamedTuple):
    """One read of a variable or a field. Many of them may give the same node."""

    node: Node
    syntax: cst.CSTNode
    step: Step  # the last one before it
    owner: Node | None  # for a field
    key: Key | Variable


class Graph:
    def __init__(self, frames: Sequence[Frame]) -> None:
        self.frames = frames
        self.steps = frames[0].steps
        self.nodes: list[Node] = []  # the frame's own, inputs first; none is inlined
        self.expressions: dict[cst.CSTNode, Node] = {}
        self.calls: dict[Call, Node] = {}
        self.parameters: dict[str, Node] = {}
        self.outer: dict[Variable, Node] = {}
        self.assignments: dict[Store, Assignment] = {}
        self.mentions: list[Mention] = []
        self.returns: dict[Step, Node] = {}
        self.yields: dict[Step, Node] = {}
        self.changed_fields: dict[Node, tuple[Node, Key]] = {}  # whose field each CHANGED is
        self._versions: dict[Location, list[Version]] = {}
        self._fields: dict[tuple[Node, Key, Version | None], Node] = {}

    @property
    def receiver(self) -> Node | None:
        """The first parameter, which in a method is `self`."""
        return next(iter(self.parameters.values()), None)

    def add(self, node: Node) -> Node:
        self.nodes.append(node)
        return node

    def define(self, location: Location, version: Version) -> None:
        self._versions.setdefault(location, []).append(version)

    def version(self, location: Location, at: int) -> Version | None:
        """The one in force just after the step with this index."""
        versions = self._versions.get(location, ())
        count = bisect.bisect_right(versions, at, key=_index)
        for position in reversed(range(count)):
            arm = versions[position].step.context.guard
            if arm is None or at <= arm.index + arm.size:
                return versions[position]
        return None

    def bound(self, variable: Variable, at: int) -> Node | None:
        """What the frame has put in a variable by then, if anything."""
        version = self.version(variable, at)
        return version.node if version else None

    def variable(self, variable: Variable, at: int, spelling: Spelling) -> Node:
        """What a variable holds just after the step with this index."""
        node = self.bound(variable, at) or self.outer.get(variable)
        if node is None:
            node = Node(Op.OUTER, spelling[:2], self.steps[0], spelling[2], detail=variable)
            self.outer[variable] = node
        return node

    def field(self, owner: Node, key: Key, at: int, spelling: Spelling) -> Node:
        """What an object's field holds just after the step with this index."""
        version = self._field_version(owner, key, at)
        if version and version.node:
            return version.node
        if version and version.step.index <= owner.anchor.index:
            version = None
        if (owner, key, version) not in self._fields:
            self._fields[owner, key, version] = (
                self._field_after(version, owner, key, spelling)
                if version
                else self._first_field(owner, key, spelling)
            )
        return self._fields[owner, key, version]

    def part(self, record: Node, label: Label, first: Node, at: int) -> Node:
        """What a record holds after the step with this index, where it was made with `first`."""
        if not isinstance(label, int | str) or not self._field_version(record, label, at):
            return first
        return self.field(record, label, at, (first.frame, first.syntax, first.value))

    def _field_version(self, owner: Node, key: Key, at: int) -> Version | None:
        version = self.version(AnyField(key), at)
        while version and version.owner and version.owner is not owner:
            version = self.version(AnyField(key), version.step.index - 1)
        unseen = self.version(AllFields(owner), at)
        return unseen if unseen and (not version or _index(unseen) > _index(version)) else version

    def _first_field(self, owner: Node, key: Key, spelling: Spelling) -> Node:
        part = records.part(owner, key)
        if isinstance(part, Node):
            return part
        if part:
            return self.field(*part, owner.anchor.index, spelling)
        node = Node(Op.FIELD, spelling[:2], owner.anchor, spelling[2], (owner,), key)
        return node if owner.via else self.add(node)

    def _field_after(self, version: Version, owner: Node, key: Key, spelling: Spelling) -> Node:
        step = version.step
        if version.owner:
            return self.add(Node(Op.UNKNOWN, spelling[:2], step, spelling[2]))
        if type(step) is Merge:
            paths = {end: self.field(owner, key, end.index, spelling) for end in step.before}
            return self.phi(step, paths, spelling[:2])
        before = self.field(owner, key, step.index - 1, spelling)
        if type(step) is Call:
            changed = self.add(Node(Op.CHANGED, spelling[:2], step, spelling[2], (before,), step))
            self.changed_fields[changed] = owner, key
            return changed
        carry = self.carry(step, before, spelling[:2])
        carry.fed_back = partial(_fields_fed_back, step, owner, key, spelling)
        return carry

    def phi(self, step: Step, paths: dict[Step, Node], site: tuple[Frame, cst.CSTNode]) -> Node:
        """The node for a value that depends on the path taken to a step."""
        inputs = tuple(paths.values())
        if all(each is inputs[0] for each in inputs):
            return inputs[0]
        value = join_all([each.value for each in inputs])
        labels: tuple[Label, ...] = tuple(paths)
        return self.add(Node(Op.PHI, site, step, value, inputs, labels=labels))

    def carry(self, head: Step, first: Node | None, site: tuple[Frame, cst.CSTNode]) -> Node:
        """The node for a value at the start of any pass of a loop."""
        value, inputs = (widen(first.value), (first,)) if first else (UNKNOWN, ())
        return self.add(Node(Op.CARRY, site, head, value, inputs, head.context.loop))


def _index(version: Version) -> int:
    return version.step.index


def ends_of_pass(head: Step) -> list[Step]:
    """The steps from which a loop goes round again."""
    return [step for step in head.before if step.index >= head.index]


def built_graph(frame: Frame) -> Graph:
    """A frame's graph, once `building.graph_of` has begun it."""
    graph: Graph = frame.memo[Graph]
    return graph


def _fields_fed_back(head: Step, owner: Node, key: Key, spelling: Spelling) -> tuple[Node, ...]:
    graph = built_graph(head.frame)
    return tuple([graph.field(owner, key, end.index, spelling) for end in ends_of_pass(head)])
