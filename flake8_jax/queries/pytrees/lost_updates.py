"""Changes that traced code makes to state which its transform does not carry out."""

import enum
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import calls, conditions, effects, origins, stacks, uses
from flake8_jax.dataflow.building import call_node, graph_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op, Slot, root_and_path
from flake8_jax.dataflow.uses import Use, UseKind
from flake8_jax.dataflow.variation import is_made_in
from flake8_jax.library import state
from flake8_jax.model.frames import Call, Frame, Step, Store
from flake8_jax.model.values import (
    Const,
    Container,
    External,
    Instance,
    Value,
    is_ref,
    is_unknown,
    parts_of,
    truth,
)
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.numerics.gradients import differentiates
from flake8_jax.queries.pytrees import module_state, older_objects
from flake8_jax.queries.pytrees.older_objects import TracedCall, imports_nnx, is_nnx
from flake8_jax.semantics import array_calls
from flake8_jax.source.outline import CONSTRUCTORS


class Loss(enum.Enum):
    PYTREE = enum.auto()  # a store to the transform's copy of a pytree
    NNX = enum.auto()  # a change to its copy of an nnx object
    NNX_OUTSIDE = enum.auto()  # a change to an nnx object that it closes over, which raises


class Lost(NamedTuple):
    loss: Loss
    step: Step
    root: str  # the parameter or the outer variable that holds the object
    may_be_meant: bool  # the caller may have no need of the new value


class _Update(NamedTuple):
    """A store, or a call that may change its callee. `changed` is a node of the frame asked."""

    step: Step
    changed: Node
    via: tuple[Call, ...] = ()


class LostUpdates:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._updates: dict[Frame, list[_Update]] = {}

    def under(self, trace: TracedCall, wanted: set[Loss]) -> Lost | None:
        """The first of the wanted kinds; one that cannot be meant, if there is one."""
        if not self._has_nnx:
            wanted = wanted & {Loss.PYTREE}
        if not wanted or module_state.applies_a_module(trace.call):
            return None
        found = (self._lost(trace, each, wanted) for each in self._updates_in(trace.top))
        return min(filter(None, found), key=lambda each: each.may_be_meant, default=None)

    @cached_property
    def _has_nnx(self) -> bool:
        """False also if Variables may hold refs, which a transform shares."""
        names = self._facts.program.library_calls
        is_used = imports_nnx(self._facts.module) or any(n.startswith(state.NNX) for n in names)
        return is_used and names.isdisjoint(state.NNX_REF_SWITCHES)

    def _updates_in(self, frame: Frame) -> list[_Update]:
        """What a frame and its callees may do to objects that are older than it."""
        if frame not in self._updates:
            self._updates[frame] = []
            found: dict[object, _Update] = {}
            for step in frame.steps:
                for update in self._updates_by(step):
                    if nodes := origins.holders(update.changed):
                        found.setdefault((update.step, nodes[0]), update)
            self._updates[frame] = list(found.values())
        return self._updates[frame]

    def _updates_by(self, step: Step) -> Iterator[_Update]:
        if type(step) is Store and self._may_be_lost(step):
            assignment = graph_of(step.frame).assignments.get(step)
            if assignment and assignment.owner:
                yield _Update(step, assignment.owner)
        elif type(step) is Call and (step.targets or self._has_nnx):
            if module_state.applies_a_module(step):
                return
            if self._has_nnx and _may_change_nnx(step) and (node := call_node(step)):
                changed = node.input(0 if step.name == state.NNX_UPDATE else Slot.CALLEE)
                yield from [_Update(step, changed)] if changed else []
            for frame in dict.fromkeys(target.frame for target in step.targets):
                for inner, changed, via in self._updates_in(frame):
                    yield _Update(inner, calls.inline(changed, step), (step, *via))

    def _may_be_lost(self, store: Store) -> bool:
        """A cheap first test. A constructor only fills in an object of the trace's own."""
        function, node = store.frame.function, store.node
        if function is None or function.name in CONSTRUCTORS or is_ref(store.owner):
            return False
        while isinstance(node, cst.Attribute | cst.Subscript):
            if self._has_nnx or _is_mutable_pytree(store.frame.value(node := node.value)):
                return True
        return False

    def _lost(self, trace: TracedCall, update: _Update, wanted: set[Loss]) -> Lost | None:
        step, nodes = update.step, origins.holders(update.changed)
        values = older_objects.values_of(self._facts, trace, nodes)
        root = nodes[-1]
        is_copied = older_objects.is_copied(trace, root)
        if type(step) is Call:
            changes_nnx = self._changes(step, values[0], is_copied and _takes_a_gradient(trace.top))
        else:
            changes_nnx = any(map(is_nnx, values))
        if any(map(_holds_a_ref, values)):
            return None
        if changes_nnx:
            loss = Loss.NNX if is_copied else Loss.NNX_OUTSIDE
        elif type(step) is Store and is_copied and any(map(_is_mutable_pytree, values)):
            loss = Loss.PYTREE
        else:
            return None
        if loss not in wanted or (is_copied and _goes_back(*nodes)):
            return None
        if loss is Loss.NNX and _is_for_one_call(trace, root, values[-1]):
            return None
        # Callers that are out of sight may well give each call its own Rngs.
        may_be_meant = loss is Loss.NNX and trace.call.is_imagined and _is_rngs(values[-1])
        if loss is Loss.PYTREE:
            may_be_meant = _is_used(trace.top, update) or _is_rebuilt(trace.top.result, values)
        return Lost(loss, step, root.variable.name if root.variable else "", may_be_meant)

    def _changes(self, call: Call, callee: Value, trains: bool) -> bool:
        """Whether a call changes the nnx object that it is made on."""
        if call.name == state.NNX_UPDATE or (is_unknown(callee) and _steps_an_optimizer(call)):
            return True
        maker, is_made, method = (callee.name if type(callee) is External else "").partition("()")
        if maker in state.NNX_UPDATED:
            return method == ".update"
        if maker == state.NNX_RNGS:
            return bool(is_made) and method not in state.NNX_RNGS_READS
        return any(self._is_training(call, made, trains) for made in older_objects.makers(callee))

    def _is_training(self, call: Call, made: Call, trains: bool) -> bool:
        """Whether a call changes the layer that another call made."""
        option = state.NNX_TRAINING_LAYERS.get(made.name)
        if option is None or made.arguments.is_open or call.arguments.is_open:
            return False
        if made.arguments.value(0, "rate") in (Const(0), Const(0.0)):
            return False
        if "rngs" in call.arguments.keywords and made.name.endswith("Dropout"):
            return False  # it draws from those, and keeps no state of its own
        if given := call.arguments.keywords.get(option):
            return truth(given.value) is False
        if (given := made.arguments.keywords.get(option)) and truth(given.value) is not False:
            return False
        is_made_here = bool(made.frame.real_callers) or not made.frame.function
        return trains or (is_made_here and not self._switches_mode)

    @cached_property
    def _switches_mode(self) -> bool:
        return any(call.method_name in state.NNX_MODE_METHODS for call in self._facts.calls)


def _may_change_nnx(call: Call) -> bool:
    """A cheap first test: it calls an object of nnx's, or one that is not known."""
    is_of_nnx = call.name.startswith(state.NNX) and "()" in call.name
    is_unresolved = not call.name and not call.targets
    return call.name == state.NNX_UPDATE or is_of_nnx or is_unresolved


@memoised()
def _takes_a_gradient(top: Frame) -> bool:
    return any(differentiates(call) for frame in top.reachable() for call in frame.calls.values())


def _is_mutable_pytree(value: Value) -> bool:
    return type(value) is Instance and value.cls.is_pytree and not value.cls.traits.frozen


def _holds_a_ref(value: Value) -> bool:
    """A ref, or a Variable that is made of one or with `ref=True`."""
    return is_ref(value) or any(
        "ref" in made.arguments.keywords or is_ref(made.arguments.value(0))
        for made in older_objects.makers(value)
    )


def _steps_an_optimizer(call: Call) -> bool:
    """`optimizer.update(model, grads)`, with its result unused, on what `nnx.grad` gave."""
    node = call_node(call) if call.method_name == "update" else None
    last = node.input(len(call.arguments.positional) - 1) if node else None
    if node is None or last is None or uses.users(node):
        return False
    return any(each.name in state.NNX_GRADIENTS for each in origins.derivation(last))


@memoised()
def _goes_back(*nodes: Node) -> bool:
    """Whether the changed object, one around it or what may be its state is returned."""

    def may_hold_it(use: Use) -> bool:
        call = use.user.call if use.user else None
        if call is None:
            return use.user in nodes or root_and_path(use.node)[0].op is Op.CALL
        if use.user and use.user.input(Slot.RECEIVER) is use.node:
            return call.method_name in ("replace", "copy")
        is_computed = array_calls.is_array_function(call.name) or call.method_name == "update"
        return use.kind is not UseKind.CALLED and not is_computed and not call.targets

    return any(use.kind is UseKind.RETURNED for use in uses.uses(nodes[-1], may_hold_it))


def _is_rngs(value: Value) -> bool:
    return type(value) is External and value.name.startswith(state.NNX_RNGS)


def _is_for_one_call(trace: TracedCall, parameter: Node, value: Value) -> bool:
    """Whether it is an `Rngs` that is seeded or forked for this call, and then dropped."""
    given = older_objects.argument(trace, parameter)
    if given is None or given.call is None or not _is_rngs(value):
        return False
    loop = trace.call.context.loop
    others = [u for u in uses.uses(given) if trace.call not in (u.step, *u.via[:1])]
    is_dropped = all(use.kind is UseKind.STORED and use.step.frame.script for use in others)
    return is_dropped and (loop is None or is_made_in(given, loop))


def _is_rebuilt(result: Value, changed: list[Value]) -> bool:
    """Whether a result holds a new record of a changed one's class, which takes its place."""
    if type(result) is Container:
        return any(_is_rebuilt(part, changed) for part in parts_of(result))
    classes = [each.cls for each in changed if type(each) is Instance]
    return type(result) is Instance and result.cls in classes


def _is_used(top: Frame, update: _Update) -> bool:
    """An attribute that is set and then read may be meant as a local variable, or as a cache."""
    store, stack = update.step, (*update.via, update.step)
    if conditions.first_time_only(store):
        return True
    key = store.node.attr.value if type(store.node) is cst.Attribute else None
    reads = [(*r.via, r.mention.step) for r in effects.reads(top.steps) if r.key == key]
    return bool(reads) and all(each == stack or stacks.precedes(stack, each) for each in reads)
