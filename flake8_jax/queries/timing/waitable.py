"""What `jax.block_until_ready` can be given, and until when.

It returns its argument, and raises only for a dict whose keys cannot be sorted or for an array
that was donated or deleted.
"""

import enum
from collections.abc import Iterable

import libcst as cst

from flake8_jax.library import timing
from flake8_jax.model.frames import Call, Frame, Loop, Step, Store, stores_in
from flake8_jax.model.values import (
    Array,
    Const,
    Container,
    Instance,
    Scalar,
    Tree,
    Value,
    is_jax,
    parts_of,
)
from flake8_jax.queries import liveness
from flake8_jax.source import syntax

_FLAT = (Array, Tree, Const, Scalar)
_PYTREES = ("tuple", "list", "dict", "sequence")


class Wait(enum.IntEnum):
    """What waiting for a value does. A container's is the worst of its parts'."""

    WORKS = enum.auto()
    MAY_RAISE = enum.auto()
    IS_USELESS = enum.auto()  # no array can be reached in it
    RAISES = enum.auto()


def of_result(frame: Frame, node: cst.CSTNode) -> Wait:
    """For an expression, waited for as soon as it has its value."""
    call, value = frame.calls.get(node), frame.value(node)
    if not _may_hold_arrays(value):
        return Wait.IS_USELESS
    if call and is_one_program(call):
        return Wait.WORKS  # JAX has just built this pytree
    return max(of_value(value), Wait.MAY_RAISE if call and frees_below(call) else Wait.WORKS)


def of_returned(call: Call) -> Wait:
    """For what the function that a timer runs gives back."""
    if call.crossings or not call.targets:
        return Wait.WORKS
    found = [Wait.MAY_RAISE if frees_below(call) else Wait.WORKS]
    for frame, _, _ in call.targets:
        ends = [of_result(frame, end.node) for end in frame.exits if end.node in frame.values]
        found += ends if _may_hold_arrays(frame.result) else [Wait.IS_USELESS]
    return max(found)


def of_value(value: Value) -> Wait:
    if type(value) is Instance:
        parts = value.object.attributes.values() if value.cls.is_pytree else ()
        is_flat = all(isinstance(each, _FLAT) for each in parts)
        return Wait.WORKS if is_flat else Wait.MAY_RAISE
    if type(value) is not Container:
        return Wait.WORKS if isinstance(value, _FLAT) else Wait.MAY_RAISE
    found = list(map(of_value, parts_of(value)))
    if value.kind == "dict" and value.items != ():
        kinds = {type(key) for key in value.keys or ()}
        if kinds not in ({str}, {int}):
            found.append(Wait.RAISES if str in kinds else Wait.MAY_RAISE)
    return max(found, default=Wait.WORKS)


def _may_hold_arrays(value: Value) -> bool:
    if type(value) is Container:
        return value.kind in _PYTREES and any(map(_may_hold_arrays, parts_of(value)))
    if type(value) is Instance:
        return value.cls.is_pytree
    return is_jax(value) or not isinstance(value, Array | Const | Scalar)


def is_one_program(call: Call) -> bool:
    """Whether a transform makes its result, all of which is then ready together."""
    return bool(call.crossings or call.control_flow) or call.name == timing.COMPILED_AHEAD


def frees(step: Step) -> bool:
    """Whether a step may donate or delete an array."""
    return type(step) is Call and (_frees(step) or frees_below(step))


def frees_below(call: Call) -> bool:
    inner = (each for frame in call.frames_reached() for each in frame.calls.values())
    return any(_frees(each) for each in inner if not each.context.staged)


def _frees(call: Call) -> bool:
    return call.method_name == "delete" or any(each.donated for each in call.crossings)


def stays_waitable(name: str, value: Value, steps: Iterable[Step]) -> bool:
    """Whether these steps leave a variable, and all that it holds, as they are."""
    for step in steps:
        if frees(step) or (type(step) is Store and _root(step) == name):
            return False
        if type(value) is not Array and _may_add_a_key(step):
            return False  # perhaps through another name
    return True


def _root(store: Store) -> str | None:
    node = store.node
    return syntax.dotted(syntax.root_of(node)) if isinstance(node, cst.BaseExpression) else None


def _may_add_a_key(step: Step) -> bool:
    if type(step) is not Call:
        return type(step) is Store and type(step.node) is cst.Subscript
    if step.method_name in ("update", "setdefault"):
        return True
    inner = [] if is_one_program(step) else [s for f in step.frames_reached() for s in f.steps]
    return any(each.in_place or type(each.node) is cst.Subscript for each in stores_in(inner))


def steps_after(work: Step, loop: Loop) -> list[Step]:
    """What may run between the last time that the work's statement does and the loop's end."""
    statement = next(n for n in (work.node, *work.site.ancestors()) if _is_statement(n))
    own = set(syntax.walk(statement))
    others = [step for step in loop.steps if step.node not in own]
    return [s for s in others if s.index > work.index] if is_on_every_pass(work, loop) else others


def _is_statement(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.BaseSmallStatement | cst.BaseStatement)


def is_on_every_pass(work: Step, loop: Loop) -> bool:
    is_direct = work.context.loop is loop and work.context.guard is loop.guard
    return is_direct and not liveness.has_jumps(loop.node)


def kept_by(call: Call) -> tuple[str, Wait] | None:
    """The `model.params` in which `model.step()` leaves its result, as the caller spells it."""
    if len(call.targets) != 1 or call.name:
        return None
    frame, bound, _ = call.targets[0]
    given = {name: syntax.dotted(each.site.node) for name, each in bound.items() if each.site}
    if call.crossings:
        # NNX's transforms write their results back into the modules that they are given.
        first = next(iter(given.values()), None)
        is_lifted = call.crossings[0].transformed.transform.lifts_modules
        return (first, Wait.MAY_RAISE) if first and is_lifted else None
    for store in reversed(stores_in(frame.steps)):
        owner, _, attribute = (store.name or "").partition(".")
        source = frame.calls.get(store.source) if store.source else None
        is_built = source is not None and is_one_program(source)
        if given.get(owner) and attribute and (is_built or is_jax(store.value)):
            is_sure = (
                is_built
                and len(frame.exits) == 1
                and not (store.context.guard or store.context.loop)
                and stays_waitable(owner, store.value, frame.steps[store.index + 1 :])
                and store.instance is not None
                and store.instance.cls.lookup(attribute) is None
            )
            found = Wait.WORKS if is_sure else max(of_value(store.value), Wait.MAY_RAISE)
            return f"{given[owner]}.{attribute}", found
    return None
