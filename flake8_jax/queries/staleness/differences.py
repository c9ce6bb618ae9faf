"""Whether a store puts another value in its place than the one that was there."""

from flake8_jax.dataflow import effects, origins, stacks
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.dataflow.stacks import Stack, Stretch
from flake8_jax.dataflow.variation import Variance, variance
from flake8_jax.model.values import Const
from flake8_jax.queries.staleness.changes import Changes, HostStore, Item


def since_call(changes: Changes, change: HostStore, stretch: Stretch) -> Variance:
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


def difference(old: Node, new: Node) -> Variance:
    """SAME for one computation on the same values, and UNKNOWN if unseen code takes part in it."""
    found: Variance = _difference(origins.resolve(old), origins.resolve(new))
    return found


@memoised(meanwhile=Variance.VARIES)
def _difference(old: Node, new: Node) -> Variance:
    if old is new:
        return Variance.SAME
    if type(old.value) is type(new.value) is Const or old.op is new.op is Op.CONSTANT:
        return Variance.SAME if old.value == new.value else Variance.VARIES
    if old.op is not new.op or old.labels != new.labels or len(old.inputs) != len(new.inputs):
        return Variance.VARIES
    if old.op is Op.DEFINITION:
        return Variance.SAME if old.syntax.deep_equals(new.syntax) else Variance.VARIES
    own = Variance.SAME
    if call := new.call:
        found = effects.kinds([call])
        if effects.Effect.HOST_STATE in found or any(effects.writes([call])):
            return Variance.VARIES
        own = Variance.UNKNOWN if effects.Effect.UNSEEN in found else own
    elif old.detail != new.detail or old.op in (Op.UNKNOWN, Op.PHI, Op.UPDATE):
        return Variance.VARIES
    return max([own, *map(difference, old.inputs, new.inputs)])
