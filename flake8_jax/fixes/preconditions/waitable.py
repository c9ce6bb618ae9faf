"""What `jax.block_until_ready` can be given.

It returns its argument, and raises only for a dict whose keys cannot be sorted or for an array
that was donated or deleted. So it is safe for a **fresh** value: one that JAX has only just made,
as an array or as the result of one program, or a tuple or list of such values.
"""

from collections.abc import Iterable

from flake8_jax.dataflow import calls, effects
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.library import timing
from flake8_jax.library.state import PASSING_THROUGH
from flake8_jax.model.frames import Call, Frame, Step
from flake8_jax.model.values import (
    Array,
    Const,
    Container,
    Instance,
    Scalar,
    Value,
    is_jax,
    parts_of,
)

_PYTREES = ("tuple", "list", "dict", "sequence")


def may_hold_arrays(value: Value) -> bool:
    """Whether waiting for a value may wait for anything."""
    if type(value) is Container:
        return value.kind in _PYTREES and any(map(may_hold_arrays, parts_of(value)))
    if type(value) is Instance:
        return value.cls.is_pytree
    return is_jax(value) or not isinstance(value, Array | Const | Scalar)


def has_mixed_keys(value: Value) -> bool:
    """Whether a value visibly holds a dict with both strings and other keys."""
    if type(value) is not Container:
        return False
    kinds = {type(key) for key in value.keys or ()}
    return (str in kinds and len(kinds) > 1) or any(map(has_mixed_keys, parts_of(value)))


def is_one_program(call: Call) -> bool:
    """Whether a transform makes its result, all of which is then ready together."""
    return bool(call.crossings or call.control_flow) or call.name == timing.COMPILED_AHEAD


@memoised(meanwhile=False)
def is_fresh(node: Node) -> bool:
    """Whether a value is fresh at the step that makes it."""
    if call := node.call:
        if is_one_program(call):
            return True
        if call.targets:
            return not call.name and not call.is_opaque and returns_fresh(call)
        return _is_arrays(node.value) and call.name not in PASSING_THROUGH
    if node.op is Op.RECORD:
        is_sequence = type(node.value) is Container and node.value.kind in ("tuple", "list")
        return is_sequence and all(map(is_fresh, node.inputs))
    if node.op in (Op.FIELD, Op.INDEX):
        return is_fresh(node.inputs[0])
    if node.op is Op.PHI:
        return all(map(is_fresh, node.inputs))
    return node.op is Op.OPERATOR and type(node.value) is Array


def _is_arrays(value: Value) -> bool:
    if type(value) is Container:
        return value.kind in ("tuple", "list") and all(map(_is_arrays, parts_of(value)))
    return type(value) is Array


def returns_fresh(call: Call) -> bool:
    """Whether each function that a call runs returns a fresh value, as it was made."""
    return all(_returns_fresh(target.frame) for target in call.targets)


@memoised(meanwhile=False)
def _returns_fresh(frame: Frame) -> bool:
    result = calls.returned(frame)
    if result is None or not is_fresh(result):
        return False
    if result.call and frame.exits[-1].node is result.syntax:
        return True  # nothing runs between the call and the return
    if frees(frame.steps) or _may_skip_its_loop(result):
        return False
    return _is_all_arrays(result) or not may_change_an_object(frame.steps)


def _may_skip_its_loop(node: Node) -> bool:
    """Whether a value comes from a loop's last pass, so that an empty loop leaves another."""
    parts = node.inputs if node.op in (Op.RECORD, Op.PHI) else ()
    is_from_a_pass = node.op not in (Op.RECORD, Op.PHI) and node.step.context.loop is not None
    return is_from_a_pass or any(map(_may_skip_its_loop, parts))


def _is_all_arrays(node: Node) -> bool:
    """Whether nothing can be put in a value: it is an array, or a tuple of arrays."""
    value = node.value
    parts = parts_of(value) if type(value) is Container and value.kind == "tuple" else (value,)
    return all(type(each) is Array for each in parts)


def may_change_an_object(steps: list[Step]) -> bool:
    """Whether some steps store into an object or run unseen code, outside any trace."""
    eager = [step for step in steps if not (type(step) is Call and is_one_program(step))]
    is_unseen = effects.Effect.UNSEEN in effects.kinds(eager)
    return is_unseen or any(write.owner for write in effects.writes(eager))


def frees(steps: Iterable[Step]) -> bool:
    """Whether some steps may donate or delete an array."""
    own = [step for step in steps if type(step) is Call]
    below = [each for call in own for f in call.frames_reached() for each in f.calls.values()]
    return any(
        call.method_name == "delete" or any(each.donated for each in call.crossings)
        for call in (*own, *below)
        if not call.context.staged
    )


def kept_by(call: Call) -> tuple[Node, str] | None:
    """The object and the attribute in which a call such as `model.step()` leaves its result."""
    for write in reversed(list(effects.writes([call]))):
        made = write.value.inputs[0] if write.value.key is not None else write.value
        is_work = is_jax(write.value.value) or (made.call and is_one_program(made.call))
        if write.owner and type(write.key) is str and write.store.attribute and is_work:
            return write.owner, write.key
    return None
