"""Where a buffer is read after it has been donated, or is given to the donating call twice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flake8_jax.dataflow import calls, conditions, effects, order, origins, records, uses, variation
from flake8_jax.dataflow.building import argument_node, graph_of, written_as
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Label, Node, Op, Slot, is_from_outside, root_and_path
from flake8_jax.dataflow.uses import Use, UseKind
from flake8_jax.library.names import words
from flake8_jax.library.transforms import Traces
from flake8_jax.model.frames import Call, Frame, Return, Step
from flake8_jax.model.values import Array, Container, Instance, is_jax, is_plain, is_unknown
from flake8_jax.queries.tracing.branches import is_on_a_flag
from flake8_jax.semantics.equinox import is_equinox
from flake8_jax.source.piece import Site

_STILL_READABLE = words("is_deleted sharding aval delete apply_fn tx keys")


class Donation(NamedTuple):
    buffer: Node
    call: Call
    is_optional: bool = False  # a callee donates it only under a flag whose value is not known

    @property
    def is_a_batch(self) -> bool:
        """Whether a data loader gave it. That is mostly NumPy's array, which is left as it is."""
        root, _ = root_and_path(self.buffer)
        return is_unknown(self.buffer.value) and (
            root.op is Op.ITEM or root.name == "builtins.next"
        )


class _Read(NamedTuple):
    site: Site
    step: Step


@memoised(meanwhile=())
def donations(call: Call) -> Sequence[Donation]:
    """The caller's buffers that a call deletes, itself or through its callees."""
    found = [Donation(buffer, call) for buffer in _donated(call)]
    for target in calls.targets_run(call) if not call.context.tracing else ():
        for buffer, inner, is_optional in _donated_from_outside(target.frame):
            is_optional = is_optional or any(map(is_on_a_flag, conditions.path(inner)))
            found.append(Donation(calls.inline(buffer, call), call, is_optional))
    return list({each.buffer: each for each in found if not is_plain(each.buffer.value)}.values())


@memoised(meanwhile=())
def _donated_from_outside(frame: Frame) -> Sequence[Donation]:
    found = [each for call in frame.calls.values() for each in donations(call)]
    return [each for each in found if is_from_outside(each.buffer)]


def _donated(call: Call) -> Iterator[Node]:
    # Inside another trace, JAX ignores donation.
    for crossing in (each for each in call.crossings if each.context.tracing is None):
        row = crossing.transformed.transform
        for argument in crossing.donated if not call.is_ahead_of_time else ():
            node = argument_node(call, argument)
            # nnx gives a module its new buffers in place.
            if node and (type(argument.value) is Array or not row.lifts_modules):
                parts = _with_parts(node, call)
                yield from filter(_holds_arrays, parts) if row.traces is Traces.ARRAYS else parts


def _holds_arrays(node: Node) -> bool:
    """Equinox donates only arrays, and is often given functions, optimizers and settings too."""
    value = node.value
    is_record = type(value) is Container or (type(value) is Instance and value.cls.is_pytree)
    return is_jax(value) or is_record or is_equinox(value)


def _with_parts(node: Node, call: Call) -> Iterator[Node]:
    """A value, and all that it holds at the time of a call."""
    yield node
    for label, part in records.parts_of(node) or ():
        part = graph_of(call.frame).part(node, label, part, call.index - 1)
        if label is not Slot.BASE and part is not node:
            yield from _with_parts(part, call)


def given_twice(call: Call) -> Node | None:
    """A buffer that a call donates and also gets a second time, on its first pass at least."""
    donated = {part for each in _donated(call) for part in _first_buffers(each, call)}
    arguments = call.crossings[0].arguments.all() if donated else []
    nodes = filter(None, [argument_node(call, each) for each in arguments])
    counts = Counter(part for node in nodes for part in _first_buffers(node, call))
    return next((each for each, count in counts.items() if count > 1 and each in donated), None)


def _first_buffers(node: Node, call: Call) -> list[Node]:
    parts = map(_first_value, _with_parts(_first_value(node), call))
    return [each for each in parts if is_jax(each.value)]


def _first_value(node: Node) -> Node:
    while node.op is Op.CARRY and node.inputs:
        node = node.inputs[0]
    return node


def later_reads(donation: Donation) -> list[Site]:
    """The first read of a donated buffer on each path."""
    call, path = donation.call, conditions.path(donation.call)
    refills = [step for step in _refills(donation) if order.reaches(call, step)]
    repeating = [
        loop
        for loop in order.repeating_loops(call)
        if not variation.is_made_in(donation.buffer, loop)
        and conditions.on_every_pass(call, loop)
        and variation.passes(loop) != 1
        and not any(step.context.within(loop) for step in refills)
    ]
    later, again = [], []
    for read, is_the_call in (*_reads(donation), *_reads_of_twins(donation)):
        step = read.step
        if step.context.expects_error or conditions.excludes(path, conditions.path(step)):
            continue
        if any(each is step or order.reaches(each, step) for each in refills):
            continue
        if (step is call and not is_the_call) or order.reaches(call, step):
            later.append(read)
        elif any(map(step.context.within, repeating)):
            again.append(read)
    first: list[_Read] = []
    for read in sorted(later or again, key=lambda each: each.step.index):
        if not any(each.step is read.step or order.reaches(each.step, read.step) for each in first):
            first.append(read)
    return [each.site for each in first]


def _refills(donation: Donation) -> Iterator[Step]:
    """The steps that may put new arrays in a donated object, or replace it in its owner."""
    buffer = donation.buffer
    for store, assignment in graph_of(buffer.home).assignments.items():
        if assignment.owner is buffer:
            yield store
    for label, user in uses.users(buffer):
        if isinstance(user, Node) and (call := user.call):
            is_updated = call.method_name == "update" and label is Slot.RECEIVER
            if is_updated or any(each.owner is buffer for each in effects.writes([call])):
                yield call
    for _, user in uses.users(buffer.inputs[0]) if buffer.key is not None else ():
        if isinstance(user, Node) and _may_store_the_result(user, donation.call):
            yield user.step


def _may_store_the_result(user: Node, donating: Call) -> bool:
    """Whether code that is out of sight is given what the donating call returned."""
    is_unseen = user.call is not None and (user.call.is_opaque or user.name == "builtins.setattr")
    return is_unseen and any(each.anchor is donating for each in origins.derivation(user))


def _reads(donation: Donation) -> Iterator[tuple[_Read, bool]]:
    """Each place that needs the buffer's data, and whether it is the donating call itself."""
    holders = [donation.buffer]
    for holder in holders:
        for label, user in uses.users(holder):
            if type(user) is Return:
                yield _Read(user.site, user), False
            elif not isinstance(user, Node) or user in holders:
                continue
            elif _may_hold_it(user, label, donation.call):
                holders.append(user)
            elif _needs_data(holder, user, label) and (written := written_as(holder, user)):
                yield _Read(user.frame.site(written), user.step), user.call is donation.call


def _reads_of_twins(donation: Donation) -> Iterator[tuple[_Read, bool]]:
    """The first pass's reads of a variable that starts as the donated one: `average = params`."""
    buffer, loop = donation.buffer, donation.buffer.loop
    is_first = buffer.op is Op.CARRY and conditions.on_every_pass(donation.call, loop)
    for _, twin in uses.users(buffer.inputs[0]) if is_first and loop and buffer.inputs else ():
        if isinstance(twin, Node) and twin.loop is loop and twin is not buffer:
            for read, is_the_call in _reads(donation._replace(buffer=twin)):
                if read.step.context.within(loop) and conditions.on_every_pass(read.step, loop):
                    yield read, is_the_call


def _may_hold_it(user: Node, label: Label, call: Call) -> bool:
    """Whether a node is the donated buffer on some path through the call, or a part of it."""
    if user.op is Op.PHI and isinstance(label, Step):
        return label is call or order.reaches(call, label) or order.reaches(user.step, call)
    if user.op is Op.CARRY:
        return label == 0 and order.reaches(call, user.step)
    return user.op is Op.FIELD and not origins.is_metadata(user) and user.key not in _STILL_READABLE


def _needs_data(holder: Node, user: Node, label: Label) -> bool:
    call = user.call
    if user.op in (Op.FIELD, Op.METHOD) or label in (Slot.CALLEE, Slot.BASE):
        return False
    if call and call.method_name in _STILL_READABLE:
        return False
    if records.parts_of(user) is not None:
        return uses.is_needed(user)
    if call and call.name == "jax.tree.map" and call.targets:
        leaves = [n for each in call.targets for n in graph_of(each.frame).parameters.values()]
        return any(_reads_data(use) for leaf in leaves for use in uses.uses(leaf))
    own = (use for use in uses.uses(holder) if use.user is user or use.via[:1] == (call,))
    return any(map(_reads_data, own))


def _reads_data(use: Use) -> bool:
    user = use.user
    name = user and (user.call.method_name if user.call else user.key)
    return use.kind is not UseKind.METADATA and name not in _STILL_READABLE
