"""What a Python loop in compiled code unrolls, and whether lax could run it instead."""

from flake8_jax.dataflow import calls, origins, variation
from flake8_jax.dataflow.building import call_node
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op, Slot
from flake8_jax.dataflow.variation import Variance
from flake8_jax.library.names import last_part
from flake8_jax.library.randomness import SPLIT
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Frame, Loop, Operation, Step
from flake8_jax.model.values import Array, External, Member, is_jax, is_text
from flake8_jax.queries.loops import counting, items
from flake8_jax.queries.loops.items import Need
from flake8_jax.queries.shapes import shapes_differ
from flake8_jax.semantics import array_calls, iteration, shapes

_LAYER_LIBRARIES = ("flax.", "haiku.", "equinox.nn.", "jax.experimental.pallas")


@memoised()
def split_by(call: Call) -> Node | None:
    """A split that a call is or leads to, outside any loop of its callees, as the call sees it."""
    if call.name == SPLIT:
        return call_node(call)
    inner = (_split_in(target.frame) for target in call.targets)
    return next((calls.inline(each, call) for each in inner if each), None)


@memoised()
def _split_in(frame: Frame) -> Node | None:
    found = (split_by(call) for call in frame.calls.values() if not call.context.loop)
    return next(filter(None, found), None)


def first_split(loop: Loop) -> Call | None:
    """The first call of a loop's own that splits a key. None in a generator."""
    found: Call | None = _first_split(loop.head, loop)
    return found


@memoised()
def _first_split(head: Step, loop: Loop) -> Call | None:
    own = (step for step in loop.steps if type(step) is Call and step.context.loop is loop)
    return None if head.frame.is_generator else next(filter(split_by, own), None)


def has_split(loop: Loop) -> bool:
    """Whether this loop, or one inside it, splits a key."""
    return any(type(step) is Call and split_by(step) for step in loop.steps)


def chains_its_key(loop: Loop, split: Node) -> bool:
    """Whether a pass splits a key that the pass before it made."""
    key = split.input(0, "key")
    sources = origins.derivation(key, lambda each: variation.is_made_in(each, loop)) if key else ()
    return any(each.op is Op.CARRY and each.loop is loop for each in sources)


def only_collects_keys(loop: Loop) -> bool:
    """Whether a pass does nothing but split a key and keep a part in a list."""
    others = [step for step in loop.steps if type(step) is Call and step.name != SPLIT]
    is_collected = bool(others) or items.is_comprehension(loop)
    only_appends = all(call.method_name == "append" for call in others)
    return is_collected and only_appends and not any(type(s) is Operation for s in loop.steps)


def has_array_work(loop: Loop) -> bool:
    """Whether a pass adds to the compiled program. Taking a row of a JAX array does."""
    return items.is_jax_array(loop.iterable) or any(map(_is_work, loop.steps))


def _is_work(step: Step) -> bool:
    if type(step) is not Call:
        return type(step) is Operation
    if step.crossings or step.control_flow or array_calls.is_array_function(step.name):
        return True
    if step.targets:
        return any(_has_work(target.frame) for target in step.targets)
    if step.name.startswith(_LAYER_LIBRARIES):
        return any(map(is_jax, step.arguments.values()))
    return type(step.result) is Array and is_jax(step.result)


@memoised(meanwhile=False)
def _has_work(frame: Frame) -> bool:
    return any(map(_is_work, frame.steps))


def copies(loop: Loop) -> int:
    """How often the innermost array work is unrolled. A loop of unknown length counts as one."""
    found: int = _copies(loop.head, loop)
    return found


@memoised(meanwhile=1)
def _copies(head: Step, loop: Loop) -> int:
    inner = [copies(each) for each in counting.inner_loops(loop) if has_array_work(each)]
    own = counting.passes(loop)
    return max(inner, default=1) * (1 if own is None else own)


def is_over_layers(loop: Loop) -> bool:
    """Whether each pass builds a layer, or calls a function of its own."""
    own = [step for step in loop.steps if type(step) is Call]
    return any(_is_picked_by(loop, call) or _builds_a_layer(call) for call in own)


def _is_picked_by(loop: Loop, call: Call) -> bool:
    """Whether the callee is the loop's item, or is looked up by it."""
    node = call_node(call)
    callee = node.input(Slot.CALLEE) if node else None
    while callee and callee.op is Op.FIELD:
        callee = callee.inputs[0]
    if callee is None or callee.op not in (Op.ITEM, Op.INDEX):
        return False
    return variation.variance(callee, loop) is Variance.VARIES


@memoised(meanwhile=False)
def _builds_a_layer(call: Call) -> bool:
    if type(call.callee) is Class:
        return call.callee.traits.stateful
    if type(call.callee) is External:
        is_class = "()" not in call.name and last_part(call.name)[:1].isupper()
        return call.name.startswith(_LAYER_LIBRARIES) and is_class
    # The layers under `apply` and `init` belong to that call, which lax can run.
    targets = [] if type(call.callee) is Member or call.name else call.targets
    return any(_builds_a_layer(each) for t in targets for each in t.frame.calls.values())


def has_unlike_passes(loop: Loop) -> bool:
    """Whether its passes visibly differ in a shape or a static value."""
    item = iteration.item_of(loop.iterable, loop.head.context)
    if is_text(item) or getattr(loop.iterable, "kind", "").startswith("dict"):
        return True
    for name, before in loop.entry.items():
        if shapes.numbers(before) and shapes_differ(before, loop.exit.get(name, before)):
            return True
    return Need.STATIC in items.needs(loop)
