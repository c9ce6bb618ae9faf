"""Whether a Python number in jit's cache key takes a new value for each call."""

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.library.transforms import Traces
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Frame, Loop, Step, Store
from flake8_jax.model.values import FEW, Const, Instance, Scalar, Value, is_jax, is_number
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import Frequency, Repeat, Runs
from flake8_jax.queries.jit import carried_state
from flake8_jax.queries.jit.arguments import JitArgument
from flake8_jax.queries.loops import unrolling
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site

_STEPS = (cst.Add, cst.Subtract, cst.Multiply, cst.Divide)
_STEPS_IN_PLACE = (cst.AddAssign, cst.SubtractAssign, cst.MultiplyAssign, cst.DivideAssign)


class Counter(NamedTuple):
    site: Site  # where it changes
    field: str = ""  # of the state that carries it


def varying_loop(value: Value, call: Call) -> Loop | None:
    """The loop that gives a number a new value on each pass, and makes this call once with it."""
    varies = value.varies if type(value) is Scalar else None
    if varies is None or not unrolling.keeps_changing(varies):
        return None
    # With an inner loop, each compiled version is reused, as in a sweep over sizes.
    is_here = varies.loop.steps[0].frame is call.frame
    return varies.loop if call.context.loop is (varies.loop if is_here else None) else None


def nearest_repeat(facts: Facts, call: Call) -> Repeat | None:
    """What makes a call again and again."""
    repeats = facts[Frequency].repeats(call.frame, call.context.loop)
    if not repeats or repeats[0].runs is not Runs.MANY:
        return None
    count = unrolling.passes(repeats[0].loop) if repeats[0].loop else None
    return repeats[0] if count is None or count > FEW else None


def in_attribute(facts: Facts, static: JitArgument) -> Counter | None:
    """`f(x, schedule.rate)`, where each pass moves the attribute, or a dict's entry, a step on."""
    frame, node = static.call.frame, static.site.node
    if static.field or not isinstance(node, cst.BaseExpression) or node not in frame.values:
        return None
    frame, node = facts[Definitions].source(frame, node)
    key = _key_of(frame, node)
    repeat = nearest_repeat(facts, static.call) if key is not None else None
    if repeat is None or not isinstance(node, cst.Attribute | cst.Subscript):
        return None
    if frame.site(node).range.start < _start(static.call):
        return None  # it was read once, before the loop
    owner = frame.value(node.value)
    if static.transform.traces is Traces.ARRAYS and not _starts_as_number(facts, frame, node):
        return None
    steps = repeat.loop.steps if repeat.loop else repeat.step.frame.steps
    stores = [
        (store, is_sure)
        for store, is_sure in _stores_under(steps, repeat.loop, set())
        if _key_of(store.frame, store.node) == key and _may_be(store, owner, node.value)
    ]
    if len({store.node for store, _ in stores}) != 1 or not stores[0][1]:
        return None
    store = stores[0][0]
    statement = store.site.parent
    is_stepped = type(statement) is cst.AugAssign and isinstance(
        statement.operator, _STEPS_IN_PLACE
    )
    is_stepped = is_stepped or _steps_on(store.frame, store.source, key)
    is_new = is_stepped or (type(store.value) is Scalar and store.value.varies is not None)
    return Counter(store.site) if is_new and not is_jax(store.value) else None


def in_state(facts: Facts, static: JitArgument) -> Counter | None:
    """`state = f(state)`, where `f` moves a field on that is a Python number, and is static."""
    if not static.field and static.transform.traces is not Traces.ARRAYS:
        return None
    carry = carried_state.carry_of(facts, static)
    if carry is None or nearest_repeat(facts, static.call) is None:
        return None
    numbers = {
        leaf.path[-1]
        for leaf in carry.leaves(facts)
        if leaf.path and is_number(leaf.first) and not (leaf.returned and is_jax(leaf.returned))
    }
    numbers &= {static.field} if static.field else numbers
    for frame in static.call.frames_reached() if numbers else ():
        for node in list(frame.values):
            fields = list(carried_state.written_fields(facts, frame, node))
            if node in frame.calls and frame.calls[node].name == "equinox.tree_at":
                fields = [
                    (key, each.value) for key in numbers for each in getattr(node, "args", ())
                ]
            for key, written in fields:
                if key in numbers:
                    step = facts[Definitions].source(frame, written)[1]
                    if _steps_on(frame, step, key) and _adds_a_number(frame, step):
                        return Counter(frame.site(step), str(key))
    return None


def _start(call: Call) -> tuple[int, int]:
    loop = call.context.loop
    return call.frame.site(loop.node).range.start if loop else (0, 0)


def _key_of(frame: Frame, node: cst.CSTNode | None) -> object:
    """The `a` of `x.a` or of `x["a"]`."""
    if type(node) is cst.Attribute:
        return node.attr.value
    index = frame.value(syntax.sole_index(node)) if type(node) is cst.Subscript else None
    return index.value if type(index) is Const else None


def _starts_as_number(facts: Facts, frame: Frame, node: cst.Attribute | cst.Subscript) -> bool:
    owner = frame.value(node.value)
    if type(owner) is Instance and type(node) is cst.Attribute:
        first = facts.program.instances.attributes(owner.object).get(node.attr.value)
        return first is not None and is_number(first)
    return is_number(frame.value(node))


def _stores_under(
    steps: list[Step], loop: Loop | None, seen: set[Frame]
) -> Iterator[tuple[Store, bool]]:
    """The stores of some code and of what it calls, and whether each pass gets to them."""
    for step in steps:
        is_sure = step.context.guard is (loop.guard if loop else None)
        if type(step) is Store and type(step.node) is not cst.Name:
            yield step, is_sure
        elif type(step) is Call and not step.crossings:
            for frame in [each.frame for each in step.targets if each.frame not in seen]:
                seen.add(frame)
                for store, is_reached in _stores_under(frame.steps, None, seen):
                    yield store, is_sure and is_reached


def _may_be(store: Store, owner: Value, written: cst.BaseExpression) -> bool:
    if type(owner) is Instance and type(store.owner) is Instance:
        return store.owner.object.original is owner.object.original
    place = flow.place_of(store.frame, getattr(store.node, "value", None))
    return place is not None and "".join(place) == syntax.dotted(written)


def _steps_on(frame: Frame, node: cst.CSTNode | None, key: object) -> bool:
    """Whether an expression is arithmetic on the old value, perhaps kept within a bound."""
    if type(node) is cst.Call and syntax.dotted(node.func) in ("min", "max", "float"):
        return any(_steps_on(frame, each.value, key) for each in node.args)
    if type(node) is not cst.BinaryOperation or not isinstance(node.operator, _STEPS):
        return False
    # `1 - turn` only goes back and forth.
    is_ordered = isinstance(node.operator, cst.Subtract | cst.Divide)
    operands = [node.left] if is_ordered else [node.left, node.right]
    return any(_key_of(frame, each) == key or _steps_on(frame, each, key) for each in operands)


def _adds_a_number(frame: Frame, node: cst.CSTNode) -> bool:
    operands = (node.left, node.right) if type(node) is cst.BinaryOperation else ()
    return any(is_number(frame.value(each)) for each in operands) and not any(
        is_jax(frame.value(each)) for each in operands
    )
