"""What a trace reads from variables and objects that are older than it, and compiles in."""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import conditions, uses
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.graph import Mention
from flake8_jax.dataflow.nodes import Node, Op, Slot, Variable
from flake8_jax.dataflow.uses import Use, UseKind
from flake8_jax.dataflow.variables import variable_of
from flake8_jax.library.state import LASTING_FIELDS
from flake8_jax.model.frames import Frame
from flake8_jax.model.values import (
    NONE,
    Array,
    Const,
    Instance,
    Module,
    is_jax,
    is_unknown,
    level_of,
    may_hold_tracer,
)
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.staleness.changes import Changes, HostStore, Item, PathKey, StoredPart
from flake8_jax.source.piece import Site

_NO_NUMBERS = (UseKind.METADATA, UseKind.SHOWN, UseKind.STORED)


class Capture(NamedTuple):
    """A read in compiled code, and a store that would alter it if it were to the same object."""

    root: Variable | Instance
    read: Site
    change: HostStore


class Captures:
    def __init__(self, facts: Facts) -> None:
        self._changes = facts[Changes]
        self._under: dict[Frame, list[Capture]] = {}

    def under(self, frame: Frame) -> list[Capture]:
        """Those of a compiled frame and all that it calls, once for each root and store."""
        if frame not in self._under and self._changes.names and frame.context.compiled:
            self._under[frame] = []
            callees = {t.frame: None for call in frame.calls.values() for t in call.targets}
            found: dict[object, Capture] = {}
            for each in (*self._own(frame), *[c for f in callees for c in self.under(f)]):
                if type(each.root) is not Instance or not _is_only_declared(each.root, frame):
                    found.setdefault((each.root, each.change), each)
            self._under[frame] = list(found.values())
        return self._under.get(frame, [])

    def _own(self, frame: Frame) -> Iterator[Capture]:
        seen = set()
        for mention in graph_of(frame).mentions if self._may_read_a_change(frame) else ():
            place = self._place(mention) if mention.node not in seen else None
            if place is None:
                continue
            root, start = place
            changes = self._changes_to(place)
            if changes and not _is_an_unused_default(mention) and not _notes_traces(mention):
                seen.add(mention.node)
                for path, node in parts_read(mention.node):
                    # What a getter returns goes to all of its callers, under any jit.
                    is_own = path and all(node.frame is not each.frame for each in frame.callers)
                    read = node.site if is_own else frame.site(mention.syntax)
                    altering = [each for each in changes if each.reaches((*start, *path))]
                    yield from (Capture(root, read, each) for each in altering)

    def _changes_to(self, place: StoredPart) -> list[HostStore]:
        """The later stores to a variable, or to this attribute of an object of a related class."""
        if isinstance(place.root, Variable):
            return self._changes.later(place.root)
        lineage = set(place.root.cls.lineage)
        return [
            each
            for each in self._changes.later(str(place.path[0]))
            if type(owner := each.place.root) is Instance
            and not lineage.isdisjoint(owner.cls.lineage)
        ]

    def _may_read_a_change(self, frame: Frame) -> bool:
        """A cheap first test, which needs no graph."""
        changes, names = self._changes, self._changes.names & frame.unit.words
        for node in frame.values if names and frame.steps else ():
            if type(node) is cst.Name and node.value in names:
                if changes.later(changes.imported(variable_of(frame, node.value))):
                    return True
            elif type(node) is cst.Attribute and node.attr.value in names:
                owner = frame.value(node.value)
                if type(owner) is Module or (type(owner) is Instance and is_older(owner)):
                    return True
        return False

    def _place(self, mention: Mention) -> StoredPart | None:
        """None for what the trace itself has made or stored."""
        key, node = mention.key, mention.node
        if isinstance(key, Variable):
            is_inner = isinstance(key.scope, Frame) and key.scope.context.compiled
            if is_inner or node.op is not Op.OUTER:
                return None
            return StoredPart(self._changes.imported(key), ())
        owner = mention.owner.value if mention.owner and node.op is Op.FIELD else None
        if type(owner) is Module and key in self._changes.names:
            variable = self._changes.of_module(owner.path, key)
            return StoredPart(variable, ()) if variable else None
        return StoredPart(owner, (key,)) if type(owner) is Instance and is_older(owner) else None


def is_older(instance: Instance) -> bool:
    """Whether an object was there before the trace, and is no traced copy."""
    return instance.level is None and not instance.object.depth


def _is_only_declared(instance: Instance, frame: Frame) -> bool:
    """Whether only an annotation shows a parameter's object, so that it may be a traced copy."""
    names = {name for name, value in frame.parameters.items() if value == instance}
    if not names or not instance.object.is_generic or not frame.real_callers:
        return False
    targets = [t for call in frame.real_callers for t in call.targets if t.frame is frame]
    shown = {name for t in targets for name, a in t.bound.items() if type(a.value) is Instance}
    static = {name for call in frame.real_callers for c in call.crossings for name in c.static}
    return names.isdisjoint(shown | static)


def _is_an_unused_default(mention: Mention) -> bool:
    """`self.params` in `if params is None: params = self.params`, where a caller gives some."""
    fallbacks = filter(conditions.is_fallback, conditions.path(mention.step))
    is_called = bool(mention.step.frame.real_callers)
    return is_called and any(each.operands[0].value != NONE for each in fallbacks)


def _notes_traces(mention: Mention) -> bool:
    """Whether the trace itself stores a Python value there, as a counter of traces does."""
    return any(
        each.owner is mention.node or (each.owner, each.key) == (mention.owner, mention.key)
        for each in graph_of(mention.step.frame).assignments.values()
        if not may_hold_tracer(each.store.value) and not is_jax(each.store.value)
    )


def parts_read(whole: Node) -> Iterator[tuple[tuple[PathKey, ...], Node]]:
    """The parts of a value that can reach a result: not its shape, nor what is only logged."""
    paths: dict[Node, tuple[PathKey, ...]] = {whole: ()}
    queue = [whole]
    for node in queue:
        is_read = False
        for use in uses.uses(node, into_callers=True):
            part = _part_taken(use)
            if part is None or use.user is None:
                is_read = is_read or _reaches_a_result(use)
            elif part not in LASTING_FIELDS and use.user not in paths:
                paths[use.user] = (*paths[node], part)
                queue.append(use.user)
        if is_read:
            yield paths[node], node.inputs[0] if paths[node] and _is_a_method(node) else node


def _is_a_method(part: Node) -> bool:
    """Whether it is only called, as `config.get` is, so that a message should name its owner."""
    return is_unknown(part.value) and all(label is Slot.CALLEE for label, _ in uses.users(part))


def _part_taken(use: Use) -> PathKey | None:
    user = use.user
    if user is None or use.path or use.kind in _NO_NUMBERS or not use.step.context.compiled:
        return None
    if (call := user.call) and user.input(Slot.RECEIVER) is use.node:
        key = call.arguments.value(0)
        if call.method_name == "get" and type(key) is Const and isinstance(key.value, int | str):
            return key.value
        return call.method_name if call.method_name in LASTING_FIELDS else None
    if use.kind is not UseKind.OPERAND or type(use.node.value) is Array:
        return None
    return Item.ANY if user.op in (Op.INDEX, Op.ITEM) else user.key


def _reaches_a_result(use: Use) -> bool:
    if not use.anchor.context.compiled:  # it is a result, which the host may only print or store
        return use.kind is not UseKind.METADATA
    is_traced = any(level_of(each.value) for each in (use.node, use.user) if each)
    if use.user is None or not uses.is_computation(use) or is_traced:
        return use.kind not in _NO_NUMBERS
    onward = uses.uses(use.user, uses.is_computation)
    return any(not uses.is_computation(each) and each.kind not in _NO_NUMBERS for each in onward)
