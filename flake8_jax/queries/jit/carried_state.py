"""State that a jitted function is given, returns, and is given again."""

from collections.abc import Iterator
from typing import NamedTuple

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.building import call_node
from flake8_jax.dataflow.nodes import Key, Node, Op
from flake8_jax.evaluation.program import Program
from flake8_jax.limits import MAX_PARTS
from flake8_jax.model.frames import Call
from flake8_jax.model.values import Value
from flake8_jax.queries import frequency
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.arguments import JitArgument


class Leaf(NamedTuple):
    path: tuple[Key, ...]
    first: Value
    returned: Value


class Carry(NamedTuple):
    first: Node  # what the first call is given
    returned: Node  # the part of the result that takes its place

    def leaves(self, program: Program) -> Iterator[Leaf]:
        """Each leaf whose first and returned values are both known."""
        pending = [Leaf((), self.first.value, self.returned.value)]
        for leaf in pending:
            children = hashing.children_of(program, leaf.first)
            after = dict(hashing.children_of(program, leaf.returned))
            if not children:
                yield leaf
            elif len(pending) < MAX_PARTS:
                pending += [Leaf((*leaf.path, k), v, after[k]) for k, v in children if k in after]

    def first_written(self, path: tuple[Key, ...]) -> tuple[Node, bool]:
        """Where a leaf's first value is written, as nearly as can be seen, and whether exactly."""
        node = origins.origin(self.first)
        for key in path:
            part = origins.origin(origins.field_of(node, key))
            if part.op is Op.FIELD:
                return node, False
            node = part
        return node, True


def carry_of(argument: JitArgument) -> Carry | None:
    """The state, if a loop or a later call gives this argument a part of the call's result."""
    call, given = argument.call, argument.node
    if given is None:
        return None
    for repeat in frequency.repeats(call)[:1]:
        first = carried = repeat.seen_from_loop(given)
        while first.op is Op.CARRY and first.inputs:
            first = first.inputs[0]
        if returned := [each for each in carried.next if _comes_from(each, call)]:
            return Carry(first, returned[0])
    result = call_node(call)
    labels = [label for label, each in result.labelled() if each is given] if result else []
    for step in call.frame.steps[call.index + 1 :]:
        again = call_node(step) if type(step) is Call and step.callee == call.callee else None
        if again:
            later = again.input(*labels)
            return Carry(given, later) if later and _comes_from(later, call) else None
    return None


def _comes_from(node: Node, call: Call) -> bool:
    while node.op is Op.FIELD:
        node = node.inputs[0]
    return node.call is call


def spelled(name: str, path: tuple[Key, ...]) -> str:
    """A leaf, for a message: its field if it has one."""
    if path and isinstance(path[-1], str):
        return f"`{path[-1]}` in `{name}`"
    return f"`{name}{''.join(f'[{key!r}]' for key in path)}`"
