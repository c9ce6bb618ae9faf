"""What a Python loop in compiled code unrolls."""

import libcst as cst

from flake8_jax.library.names import last_part, words
from flake8_jax.library.randomness import SPLIT
from flake8_jax.model import flow
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Loop, Operation, Step, stores_to
from flake8_jax.model.values import (
    FEW,
    Array,
    Container,
    External,
    Member,
    Scalar,
    Value,
    Variation,
    integer,
    is_jax,
    is_key,
    is_number,
    is_plain,
    is_text,
    parts_of,
)
from flake8_jax.queries import liveness
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.frequency import is_sweep
from flake8_jax.queries.loops import items
from flake8_jax.queries.loops.items import Use
from flake8_jax.queries.shapes import shapes_differ
from flake8_jax.semantics import array_calls, iteration, shapes
from flake8_jax.source import syntax

WALKERS = words("reversed enumerate zip", "builtins.")
_LOOK_BACK = 50  # steps
_LAYER_LIBRARIES = ("flax.", "haiku.", "equinox.nn.", "jax.experimental.pallas")


class Loops:
    def __init__(self, facts: Facts) -> None:
        self._definitions = facts[Definitions]
        self._splits: dict[Frame, bool] = {}
        self._first_splits: dict[Loop, Call | None] = {}
        self._works: dict[Frame, bool] = {}

    def splits(self, call: Call) -> bool:
        """Whether a call splits a key, other than in a loop that is reported by itself."""
        return call.name == SPLIT or any(self._frame_splits(t.frame) for t in call.targets)

    def _frame_splits(self, frame: Frame) -> bool:
        if frame not in self._splits:
            self._splits[frame] = False
            calls = [call for call in frame.calls.values() if not call.context.loop]
            self._splits[frame] = any(self.splits(call) for call in calls)
        return self._splits[frame]

    def first_split(self, loop: Loop) -> Call | None:
        """The first split of a loop's own, outside its inner loops."""
        if loop not in self._first_splits:
            calls = [s for s in loop.steps if type(s) is Call and s.context.loop is loop]
            self._first_splits[loop] = next(filter(self.splits, calls), None)
        return self._first_splits[loop]

    def split_in(self, call: Call) -> Call:
        """The split itself, for a call that `splits`."""
        inner = (each for frame in call.frames_reached() for each in frame.calls.values())
        return next((each for each in inner if each.name == SPLIT), call)

    def has_split(self, loop: Loop) -> bool:
        return any(type(step) is Call and self.splits(step) for step in loop.steps)

    def is_for_eager_use(self, loop: Loop) -> bool:
        """Whether it cannot be traced, or stands beside a lax loop that runs the same function."""
        frame, node = loop.steps[0].frame, loop.node
        rolled = [
            each
            for call in frame.calls.values()
            if call.control_flow
            for each in call.control_flow[1]
        ]
        callees = [step.callee for step in loop.steps if type(step) is Call and step.targets]
        if loop.guard and any(callee in rolled for callee in callees):
            return True
        exits = [n for n in syntax.walk(node) if type(n) is cst.If and liveness.has_jumps(n)]
        tests = [each.test for each in (node, *exits) if isinstance(each, cst.While | cst.If)]
        return any(self._needs_data(frame, test) for test in tests)

    def _needs_data(self, frame: Frame, test: cst.BaseExpression) -> bool:
        if type(test) is cst.UnaryOperation:
            return self._needs_data(frame, test.expression)
        frame, test = self._definitions.source(frame, test)
        call, value = frame.calls.get(test), frame.value(test)
        is_computed = call is not None and any(map(is_jax, call.arguments.values()))
        return type(value) is not Container and (
            is_jax(value) or (is_computed and not is_plain(value))
        )

    def has_array_work(self, loop: Loop) -> bool:
        """Taking the rows of a JAX array is work by itself."""
        return items.is_jax_array(loop.iterable) or any(map(self._is_work, loop.steps))

    def _is_work(self, step: Step) -> bool:
        if type(step) is not Call:
            return type(step) is Operation
        if step.crossings or step.control_flow or array_calls.is_array_function(step.name):
            return True
        if step.targets:
            return any(self._frame_works(target.frame) for target in step.targets)
        if step.name.startswith(_LAYER_LIBRARIES):
            return any(map(is_jax, step.arguments.values()))
        return type(step.result) is Array and is_jax(step.result)

    def _frame_works(self, frame: Frame) -> bool:
        if frame not in self._works:
            self._works[frame] = False
            self._works[frame] = any(map(self._is_work, frame.steps))
        return self._works[frame]


def passes(loop: Loop) -> int | None:
    if type(loop.node) is cst.While:
        return _counted_passes(loop, loop.node.test)
    count = integer(iteration.steps_in(loop.iterable))
    if count is not None:
        return count
    # A list counts if its items could be the rows of one array.
    call = loop.steps[0].frame.calls.get(items.header_of(loop))
    lists = call.arguments.values() if call and call.name in WALKERS else [loop.iterable]
    lengths = [integer(iteration.length_of(each)) for each in lists if _holds_numbers(each)]
    known = [each for each in lengths if each is not None]
    return min(known) if known and len(known) == len(lists) else None


def exact_passes(loop: Loop) -> int | None:
    """The number of passes, if the loop's own header states it."""
    node = loop.node
    is_literal = type(node) is cst.For and syntax.names_in(node.iter) == {"range"}
    return passes(loop) if is_literal else None


def indexed_by(loop: Loop) -> list[Value]:
    """What the loop subscripts with its own variables."""
    frame = loop.steps[0].frame
    target = items.target_of(loop)
    index = syntax.names_in(target) if target else loop.assigned
    return [
        frame.value(node.value)
        for node in syntax.walk(loop.node)
        if type(node) is cst.Subscript and any(index & syntax.names_in(part) for part in node.slice)
    ]


def _counted_passes(loop: Loop, test: cst.BaseExpression) -> int | None:
    """`i = 0; while i < n: ...; i += 1`."""
    head, frame = loop.steps[0], loop.steps[0].frame
    if type(test) is not cst.Comparison or type(test.comparisons[0].operator) is not cst.LessThan:
        return None
    counter, bound = syntax.dotted(test.left), integer(frame.value(test.comparisons[0].comparator))
    starts = stores_to(counter, frame.steps[max(head.index - _LOOK_BACK, 0) : head.index])
    start = integer(starts[-1].value) if starts else None
    strides = [
        integer(frame.value(node.value)) if type(node.operator) is cst.AddAssign else None
        for node in syntax.walk(loop.node)
        if type(node) is cst.AugAssign and syntax.dotted(node.target) == counter
    ]
    stores = stores_to(counter, loop.steps)
    if start is None or bound is None or len(stores) != 1 or len(strides) != 1 or not strides[0]:
        return None
    return max((bound - start) // strides[0], 0)


def inner_loops(loop: Loop) -> list[Loop]:
    inner = [step.context.loop for step in loop.steps]
    return [each for each in dict.fromkeys(inner) if each and each.outer is loop]


def total_passes(loop: Loop) -> int:
    """How often its innermost body runs, counting a loop of unknown length as one pass."""
    inner = max(map(total_passes, inner_loops(loop)), default=1)
    own = passes(loop)
    return inner * (1 if own is None else own)


def is_over_layers(loop: Loop) -> bool:
    """Whether each pass builds a layer, or calls a function of its own."""
    target = items.target_of(loop)
    own = syntax.names_in(target) if target else set()
    for call in (step for step in loop.steps if type(step) is Call):
        function = getattr(call.node, "func", None)
        is_picked = type(function) is cst.Subscript and call.is_opaque
        if is_picked or syntax.dotted(function) in own or _builds_a_layer(call):
            return True
        # The layers under `apply` and `init` belong to that call, which lax can run.
        frames = [
            f for t in call.targets if _is_direct(call) for f in t.frame.reachable(_is_direct)
        ]
        inner = [each for frame in frames for each in frame.calls.values()]
        if any(_builds_a_layer(each) and not last_part(each.name).islower() for each in inner):
            return True
    return False


def _is_direct(call: Call) -> bool:
    return type(call.callee) is not Member and not call.name


def _builds_a_layer(call: Call) -> bool:
    if type(call.callee) is Class:
        return call.callee.traits.stateful
    is_a_maker = type(call.callee) is External and "()" not in call.name
    is_of_layers = is_a_maker and call.name.startswith(_LAYER_LIBRARIES)
    return is_of_layers and not array_calls.is_array_function(call.name)


def cannot_be_rolled(loop: Loop) -> bool:
    """Whether its passes visibly differ in a shape or a static value."""
    item = iteration.item_of(loop.iterable, loop.steps[0].context)
    if is_text(item) or getattr(loop.iterable, "kind", "").startswith("dict"):
        return True
    for name, before in loop.entry.items():
        if shapes.numbers(before) and shapes_differ(before, loop.exit.get(name, before)):
            return True
    return Use.STATIC in items.uses(loop)


def takes_objects(loop: Loop) -> bool:
    """Whether it indexes a Python container of something other than arrays and numbers."""
    containers = [each for each in indexed_by(loop) if type(each) is Container]
    return not all(map(_holds_numbers, containers))


def _holds_numbers(value: Value) -> bool:
    if type(value) is not Container:
        return is_jax(value) or is_number(value)
    return value.kind != "dict" and all(map(_holds_numbers, parts_of(value)))


def keeps_changing(variation: Variation) -> bool:
    """Whether a number really takes a new value on each of many passes."""
    loop, name = variation
    count = passes(loop)
    if name is None or (count is not None and count <= FEW) or is_sweep(loop):
        return name is None
    stores = stores_to(name, loop.steps)
    last = stores[-1] if stores else None
    if last is None or last.context.loop is not loop or not flow.is_on_every_pass(last):
        return False
    return type(last.value) is Scalar and last.value.varies is not None


def is_counted(loop: Loop) -> bool:
    """Whether it runs over a range or an array, rather than over Python objects."""
    return type(loop.iterable) is Array or is_over_a_range(loop)


def is_over_a_range(loop: Loop) -> bool:
    """Forwards or backwards."""
    iterable = loop.iterable
    if type(iterable) is not Container or iterable.kind not in ("range", "iterator"):
        return False
    return type(iterable.element) is Scalar and iterable.element.kind is int


def hands_out_keys(loop: Loop, call: Call) -> bool:
    """Whether each of some Python objects gets a key of its own, which a function then splits."""
    target = items.target_of(loop)
    if target is None or is_counted(loop) or call.name == SPLIT or (passes(loop) or 0) > FEW:
        return False
    chained = loop.assigned - syntax.names_in(target)
    # What it hands from pass to pass may be the objects' data, and no key.
    chained -= {name for name, value in loop.exit.items() if _is_no_key(value)}
    return chained.isdisjoint(syntax.names_in(call.node))


def _is_no_key(value: Value) -> bool:
    return not is_key(value) and type(value) is not Container


def only_collects_keys(loop: Loop) -> bool:
    calls = [step for step in loop.steps if type(step) is Call and step.name != SPLIT]
    is_collected = bool(calls) or type(loop.node) not in (cst.For, cst.While)
    appends = all(getattr(call.callee, "name", "") == "append" for call in calls)
    return is_collected and appends and not any(type(step) is Operation for step in loop.steps)
