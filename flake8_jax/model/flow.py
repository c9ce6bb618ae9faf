"""Questions about a frame's control-flow graph, shared by keys, donation and timing."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import libcst as cst

from flake8_jax.library.randomness import FOLD_IN
from flake8_jax.limits import MAX_SEARCH
from flake8_jax.model.frames import Call, Frame, Guard, Place, Step, Store
from flake8_jax.model.values import Const
from flake8_jax.source import syntax


def place_of(frame: Frame, node: cst.CSTNode | None) -> Place | None:
    """What an expression names, if reading it twice gives the same object."""
    if type(node) is cst.Name:
        return (node.value,)
    if type(node) is cst.Attribute and node not in frame.properties:
        owner = place_of(frame, node.value)
        return owner and (*owner, f".{node.attr.value}")
    if type(node) is cst.Subscript:
        owner, index = place_of(frame, node.value), _index(frame, syntax.sole_index(node))
        return (*owner, f"[{index}]") if owner and index else None
    if type(node) is cst.Call and len(node.args) == 2:
        call = frame.calls.get(node)
        if call and call.name == FOLD_IN:
            owner, index = place_of(frame, node.args[0].value), _index(frame, node.args[1].value)
            return (*owner, f"({index})") if owner and index else None
    return None


def _index(frame: Frame, node: cst.BaseExpression | None) -> str | None:
    value = frame.value(node)
    if type(value) is Const:
        return repr(value.value)
    return node.value if type(node) is cst.Name else None


def spelled(place: Place) -> str:
    text = place[0]
    for part in (part for part in place[1:] if part[0] != "<"):
        text = f"fold_in({text}, {part[1:]}" if part[0] == "(" else text + part
    return text


def may_renew(store: Store, place: Place) -> bool:
    """Whether a store may give `place` a new value."""
    target = place_of(store.frame, store.node)
    if type(store.node) is cst.Subscript and not (target and _is_constant(target[-1])):
        target = place_of(store.frame, store.node.value)
    if target is None:
        return False
    is_index = len(target) == 1 and any(part[1:-1] == target[0] for part in place[1:])
    return is_index or place[: len(target)] == target


def _is_constant(part: str) -> bool:
    return not part[1:-1].isidentifier()


def search(
    start: Step,
    stop: Callable[[Step], bool],
    neighbours: Callable[[Step], Sequence[Step]] = lambda step: step.before,
) -> Iterator[Step]:
    """The steps on paths to `start`, nearest first; a path ends with a step that stops."""
    queue = list(neighbours(start))
    seen = set(queue)
    for step in queue:
        yield step
        if len(seen) < MAX_SEARCH and not stop(step):
            fresh = [each for each in neighbours(step) if each not in seen]
            seen.update(fresh)
            queue += fresh


def successors(steps: list[Step]) -> dict[Step, list[Step]]:
    """For a search forwards."""
    found: dict[Step, list[Step]] = defaultdict(list)
    for step in steps:
        for earlier in step.before:
            found[earlier].append(step)
    return found


def guards_of(step: Step) -> list[Guard]:
    return list(step.context.guard.chain()) if step.context.guard else []


def in_other_arms(a: Step, b: Step) -> bool:
    """Whether two steps lie in different arms of one branch."""
    arms = {guard.branch: guard.arm for guard in guards_of(a)}
    return any(arms.get(guard.branch, guard.arm) != guard.arm for guard in guards_of(b))


def may_exclude(a: Step, b: Step) -> bool:
    """Whether separate tests of one variable, like `if a` and `if not a`, may keep them apart."""
    ours, theirs = guards_of(a), guards_of(b)
    shared = {guard.branch for guard in ours} & {guard.branch for guard in theirs}
    for one in ours:
        for other in theirs:
            if one.test and other.test and shared.isdisjoint((one.branch, other.branch)):
                is_same = one.arm == other.arm and one.test.deep_equals(other.test)
                if not is_same and _subjects(one.test) & _subjects(other.test):
                    return True
    return False


def _subjects(test: cst.BaseExpression) -> set[str]:
    return syntax.names_in(test) - {"None", "True", "False"}


def is_on_every_pass(step: Step) -> bool:
    """Whether no branch inside its innermost loop, or its function, stands before a step."""
    loop = step.context.loop
    return step.context.guard is (loop.guard if loop else None)


def own_arguments(call: Call) -> set[cst.CSTNode]:
    """The expressions written in the call itself, rather than bound earlier by a partial."""
    if type(call.node) is not cst.Call:
        return set()
    found: set[cst.CSTNode] = {argument.value for argument in call.node.args}
    found.update([e.value for node in found if type(node) is cst.Dict for e in node.elements])
    return found | {call.receiver} if call.receiver else found
