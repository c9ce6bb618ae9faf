"""Where a value goes.

    def show(stats): print(stats["loss"])
    loss = f(x)
    show({"loss": loss, "n": loss.shape[0]})    # uses(loss): SHOWN by `print`, and METADATA

`uses` follows the value itself: through variables, paths, records, arguments, closures, and results
that come back. It yields the places where something is done with it. `goes_past` follows what is
computed from it as well. Code that a constant ruled out is not in the graph, so a fix that needs
every use must also ask whether the frames are pruned.
"""

from __future__ import annotations

import enum
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import calls, effects, origins, records
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.graph import Assignment
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Label, Node, Op, Slot, Variable, is_from_outside
from flake8_jax.dataflow.variables import frames_in_scope
from flake8_jax.library import arrays, objects
from flake8_jax.limits import MAX_NODES_FOLLOWED
from flake8_jax.model.frames import Call, Frame, Guard, Return, Step
from flake8_jax.model.values import NONE, Container, Member
from flake8_jax.source import cells, syntax
from flake8_jax.source.outline import Outline
from flake8_jax.source.piece import piece_of
from flake8_jax.source.syntax import named_parameters

_PARTS = (Op.FIELD, Op.INDEX, Op.ITEM)
_TESTED = "test"  # the label of a use by a test
_DISPLAYED = "display"  # by the end of a cell
_TAKEN_UNSEEN = "unseen"  # and by a `match` or a `with`, which run the value's own methods


class UseKind(enum.Enum):
    OPERAND = enum.auto()  # of an operator or a library's computation; or a part of it is taken
    INDEX = enum.auto()  # an index, or a bound of a slice
    SIZE = enum.auto()  # a shape, a count or an axis
    STATIC = enum.auto()  # a transform hashes it
    TEST = enum.auto()  # Python needs its truth
    METADATA = enum.auto()  # only its shape, dtype, length, type or identity is read
    CALLED = enum.auto()
    SHOWN = enum.auto()  # printed, logged or formatted
    STORED = enum.auto()  # in a global, a nonlocal, or an object that the frame did not make
    RETURNED = enum.auto()  # or yielded, to a caller that is not followed
    UNSEEN = enum.auto()  # code that is out of sight gets it


class Use(NamedTuple):
    kind: UseKind
    node: Node  # the value, or the record that holds it, in the frame that uses it
    path: tuple[Label, ...]  # where in `node` the value lies
    user: Node | None  # what is made from it
    step: Step
    via: tuple[Call, ...]  # the calls that lead down to that frame, outermost first

    @property
    def anchor(self) -> Step:
        """Its step, or the outermost call that it is reached through."""
        return self.via[0] if self.via else self.step


class _Holder(NamedTuple):
    """A node that is, or holds, the value that is followed."""

    node: Node
    path: tuple[Label, ...] = ()
    via: tuple[Call, ...] = ()

    def use(self, kind: UseKind, user: Node | Step) -> Use:
        if isinstance(user, Node):
            return Use(kind, self.node, self.path, user, user.step, self.via)
        return Use(kind, self.node, self.path, None, user, self.via)


def uses(
    node: Node, goes_past: Callable[[Use], bool] | None = None, *, into_callers: bool = False
) -> Iterator[Use]:
    """Each use of a value, nearest first. Past the limit, one UNSEEN stands for the rest.

    Where `goes_past` accepts a use, the uses of its result follow. With `into_callers`, a value
    that its frame returns is followed in each caller in sight.
    """
    via = node.via
    while node.original:
        node = node.original
    queue = [_Holder(node, (), via)]
    seen = {(node, queue[0].path, via[-1:])}
    for count, holder in enumerate(queue):
        if count == MAX_NODES_FOLLOWED:
            yield holder.use(UseKind.UNSEEN, holder.node.step)
            return
        for found in _next(holder, into_callers):
            if isinstance(found, Use):
                yield found
                if not (found.user and goes_past and goes_past(found)):
                    continue
                found = _Holder(found.user, (), found.via)
            if (key := (found.node, found.path, found.via[-1:])) not in seen:
                seen.add(key)
                queue.append(found)


def is_computation(use: Use) -> bool:
    """For `goes_past`: whether the use makes a new value from the numbers of the old."""
    return use.kind in (UseKind.OPERAND, UseKind.INDEX)


def is_needed(node: Node, *, into_callers: bool = False) -> bool:
    """Whether a value, or one computed from it, is shown, tested, stored, returned or passed on."""
    found = uses(node, is_computation, into_callers=into_callers)
    return any(not is_computation(use) and use.kind is not UseKind.METADATA for use in found)


def users(node: Node) -> list[tuple[Label, Node | Step | Assignment]]:
    """What takes this very node in its own frame: a node, a store, a test or a return."""
    found: list[tuple[Label, Node | Step | Assignment]] = _index(_first_frame(node)).get(node, [])
    return found


def takers(node: Node) -> list[Node | Step]:
    """Its `users` other than stores, which only give it a name or a place."""
    return [user for _, user in users(node) if not isinstance(user, Assignment)]


def _first_frame(node: Node) -> Frame:
    return graph_of(node.home).frames[0]


@memoised()
def _index(frame: Frame) -> dict[Node, list[tuple[Label, Node | Step | Assignment]]]:
    graph = graph_of(frame)
    found: dict[Node, list[tuple[Label, Node | Step | Assignment]]] = defaultdict(list)
    for user in graph.nodes:  # asking for `next` may add nodes, which this then reaches too
        for label, node in user.labelled():
            found[node].append((label, user))
        for node in user.next:
            found[node].append((Slot.ANY, user))
    for assignment in graph.assignments.values():
        found[assignment.value].append((Slot.ANY, assignment))
    for step, node in (*graph.returns.items(), *graph.yields.items()):
        found[node].append((Slot.ANY, step))
    for step in graph.steps:
        if type(step) is Guard and type(step.node) is cst.Match and step.arm == 0:
            found[graph.expressions[step.node.subject]].append((_TAKEN_UNSEEN, step))
    for each in graph.frames:
        for test, step in each.tested.items():
            found[graph.expressions[test]].append((_TESTED, step))
        for blocks in each.blocks.values():
            for block in blocks:
                found[graph.expressions[block.item]].append((_TAKEN_UNSEEN, block.opening))
        if each.script and (shown := _displayed(each)):
            found[shown].append((_DISPLAYED, shown.step))
    return dict(found)


def _displayed(frame: Frame) -> Node | None:
    """The value of a statement that ends a notebook's cell."""
    last = piece_of(frame.unit).statements[-1:]
    if not last or type(last[0]) is not cst.Expr or not cells.is_shown(frame.site(last[0])):
        return None
    return graph_of(frame).expressions.get(last[0].value)


def _next(holder: _Holder, into_callers: bool) -> Iterator[Use | _Holder]:
    if holder.node.op is Op.PARAMETER and holder.node.variable:
        yield from _in_closures(holder, holder.node.variable, holder.node.step)
    for label, user in users(holder.node):
        if isinstance(user, Assignment):
            yield from _assigned(holder, user)
        elif isinstance(user, Node):
            yield from _taken(holder, label, user)
        elif label == _DISPLAYED:
            yield holder.use(UseKind.SHOWN, user)
        elif label == _TESTED:
            yield holder.use(UseKind.TEST, user)
        elif label == _TAKEN_UNSEEN:
            yield holder.use(UseKind.UNSEEN, user)
        elif type(user) is Return:
            yield from _returned(holder, user, into_callers)
        else:
            yield holder.use(UseKind.RETURNED, user)


def _taken(holder: _Holder, label: Label, user: Node) -> Iterator[Use | _Holder]:
    node, path, via = holder
    parts = records.parts_of(user)
    if parts is not None and label is not Slot.CALLEE:
        replaced = [key for key, _ in parts if not isinstance(key, Slot)]
        for key in dict.fromkeys(key for key, each in parts if each is node):
            if key is not Slot.BASE:
                yield _Holder(user, (key, *path), via)
            elif not path or path[0] not in replaced:
                yield _Holder(user, path, via)
    elif user.op in (Op.PHI, Op.CARRY, Op.CHANGED):
        yield _Holder(user, path, via)
    elif user.call and _fills_a_container(user.call):
        return  # the UPDATE node takes it from there
    elif user.call:
        yield from _passed(holder, label, user, user.call)
    elif user.op is Op.INDEX and label != 0:
        yield holder.use(UseKind.INDEX, user)
    elif origins.is_metadata(user) or user.detail in (cst.Is, cst.IsNot):
        yield holder.use(UseKind.METADATA, user)
    elif user.op is Op.METHOD:
        if not any(label is Slot.CALLEE for label, _ in users(user)):
            yield holder.use(UseKind.OPERAND, user)
    elif path and user.op in _PARTS:
        if type(user.detail) is slice:
            yield _Holder(user, (Slot.ANY, *path[1:]), via)
        elif user.op is not Op.FIELD or path[0] in (user.key, Slot.ANY) or _is_from_end(user):
            yield _Holder(user, path[1:], via)
    elif user.detail is cst.FormattedString:
        yield holder.use(UseKind.SHOWN, user)
    else:
        yield holder.use(UseKind.UNSEEN if user.op is Op.UNKNOWN else UseKind.OPERAND, user)


def _fills_a_container(call: Call) -> bool:
    is_container = type(call.callee) is Member and type(call.callee.owner) is Container
    return is_container and call.method_name in objects.CONTAINER_MUTATORS and call.result == NONE


def _is_from_end(field: Node) -> bool:
    return type(field.key) is int and field.key < 0


def _passed(holder: _Holder, label: Label, user: Node, call: Call) -> Iterator[Use | _Holder]:
    """Into the parameters that get it, or else as the library function treats it."""
    is_followed = False
    for frame in dict.fromkeys(target.frame for target in call.targets):
        for parameter in graph_of(frame).parameters.values():
            for prefix in _places_in(calls.passed(call, parameter), holder.node, call):
                is_followed = True
                yield _Holder(parameter, (*prefix, *holder.path), (*holder.via, call))
    static = [each.site.node for c in call.crossings for each in c.static.values() if each.site]
    if any(graph_of(call.frame).expressions.get(each) is holder.node for each in static):
        yield holder.use(UseKind.STATIC, user)
    if label is Slot.CALLEE:
        yield holder.use(UseKind.CALLED, user)
    elif not is_followed or call.is_opaque:
        yield holder.use(_kind_of_argument(user, call, label), user)


def _places_in(given: Node | None, node: Node, call: Call) -> Iterator[tuple[Label, ...]]:
    """Where a node lies in what a parameter is given."""
    if given is node:
        yield ()
    elif given and given.detail is call and given.op is not Op.CALL:
        for label, each in given.labelled():
            prefix = (label,) if given.op is Op.RECORD else ()
            yield from ((*prefix, *rest) for rest in _places_in(each, node, call))


def _kind_of_argument(user: Node, call: Call, label: Label) -> UseKind:
    if origins.is_metadata(user):
        return UseKind.METADATA
    sizes = arrays.SIZE_PARAMETERS.get(call.name, ())
    if call.name == "builtins.range" or any(label in size for size in sizes):
        return UseKind.SIZE
    effect = effects.of_library(call)
    if effects.Effect.SHOWS in effect:
        return UseKind.SHOWN
    is_lost = bool(call.targets) and not call.name
    return UseKind.UNSEEN if is_lost or effects.Effect.UNSEEN in effect else UseKind.OPERAND


def _assigned(holder: _Holder, assignment: Assignment) -> Iterator[Use | _Holder]:
    store, owner, key, _ = assignment
    if isinstance(key, Variable):
        if key.scope is not store.frame or store.frame.owner:
            yield holder.use(UseKind.STORED, store)
        yield from _in_closures(holder, key, store)
        if _is_read_on_failure(store, key.name):
            yield holder.use(UseKind.UNSEEN, store)
    elif owner and any(map(is_from_outside, origins.containers(owner))):
        yield holder.use(UseKind.STORED, store)
    elif owner:
        if store.frame.script:  # the object is a global, or lies in one
            yield holder.use(UseKind.STORED, store)
        # An UPDATE node carries an item on, but only under the name that it was added by.
        objects = filter(_has_other_holders, origins.containers(owner))
        for each in objects if key is Slot.ANY else [owner]:
            yield from _with_owners(_Holder(each, (key, *holder.path), holder.via))


def _has_other_holders(container: Node) -> bool:
    """Whether an object is a part of another, or has two names."""
    takers = [user for _, user in users(container)]
    is_in_record = any(isinstance(each, Node) and each.op is Op.RECORD for each in takers)
    names = [each for each in takers if isinstance(each, Assignment)]
    return container.op in _PARTS or is_in_record or len(names) > 1


def _with_owners(holder: _Holder) -> Iterator[_Holder]:
    """An object, and each that it was taken from: `log["train"]`, and then `log`."""
    yield holder
    node, path, via = holder
    if node.op in _PARTS and node.inputs:
        key = Slot.ANY if node.key is None else node.key
        yield from _with_owners(_Holder(node.inputs[0], (key, *path), via))


def _is_read_on_failure(store: Step, name: str) -> bool:
    """Whether an `except` or `finally` around a store names its variable.

    The graph has no paths for exceptions, though such a clause may see any value of the `try`.
    """
    around = store.site.ancestors() if "try" in store.frame.unit.words else []
    for inner, node in itertools.pairwise(around):
        if isinstance(node, cst.FunctionDef | cst.Lambda):
            break
        if isinstance(node, cst.Try | cst.TryStar) and inner is node.body:
            clauses = filter(None, [*node.handlers, node.finalbody])
            if any(name in syntax.names_in(clause) for clause in clauses):
                return True
    return False


def _in_closures(holder: _Holder, variable: Variable, step: Step) -> Iterator[Use | _Holder]:
    """A function that reads the variable may run at any time, so it may see any of its values."""
    readers, is_hidden = _readers(graph_of(step.frame).frames[0], variable)
    yield from (_Holder(reader, holder.path) for reader in readers)
    if is_hidden:
        yield holder.use(UseKind.UNSEEN, step)


@memoised()
def _readers(frame: Frame, variable: Variable) -> tuple[list[Node], bool]:
    """The variable's nodes in other frames, and whether code with no graph mentions it."""
    scope, name = variable
    if isinstance(scope, Frame) and not scope.functions:
        return [], False
    frames = [each for each in frames_in_scope(frame, variable) if each.function or each.owner]
    nodes = [graph_of(each).outer.get(variable) for each in frames if each is not scope]
    has_run = {each.function.node for each in frames if each.function}
    defined = [] if isinstance(scope, Outline) else [f for e in frames for f in e.functions]
    is_hidden = any(
        _is_a_default(name, each.node)
        or (each.node not in has_run and name in syntax.free_names(each.node))
        for each in defined
    )
    return [node for node in nodes if node], is_hidden


def _is_a_default(name: str, function: cst.FunctionDef | cst.Lambda) -> bool:
    defaults = [each.default for each in named_parameters(function) if each.default]
    return any(name in syntax.names_in(each) for each in defaults)


def _returned(holder: _Holder, step: Step, into_callers: bool) -> Iterator[Use | _Holder]:
    callers = holder.via[-1:] or (step.frame.real_callers if into_callers else [])
    if not callers:
        yield holder.use(UseKind.RETURNED, step)
    for call in dict.fromkeys(callers):
        result = graph_of(call.frame).calls.get(call)
        if result is None:
            yield holder.use(UseKind.UNSEEN, step)
            continue
        yield _Holder(result, holder.path if calls.hands_back(call) else (), holder.via[:-1])
        is_scan = call.control_flow is not None and call.control_flow[0].is_scan
        if call.control_flow and not (is_scan and holder.path[:1] == (1,)):
            for parameter in graph_of(step.frame).parameters.values():
                given = calls.passed(call, parameter)
                if given and given.op is Op.CARRY and given.detail is call:
                    yield _Holder(parameter, holder.path[is_scan:], holder.via)
