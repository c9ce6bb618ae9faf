"""Whether the results of two draws come together, so that it matters if their noise agrees.

    low, high = simulate(key, 0.1), simulate(key, 0.5)
    print(float(low.std()), float(high.std()))      # only a figure is taken from each
    print(low * high)                               # here they meet

Without the last line, these are two experiments that are compared on one key.
"""

from collections.abc import Iterator, Sequence

from flake8_jax.dataflow import calls, uses
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Slot
from flake8_jax.dataflow.uses import Use, UseKind
from flake8_jax.library.objects import CONTAINER_MUTATORS
from flake8_jax.model.frames import Call, Frame, Step
from flake8_jax.model.values import Container
from flake8_jax.queries.keys import results


def come_together(one: Node, other: Node) -> bool:
    """Whether both draws are kept, or one call or operator takes arrays made from each."""
    # Two calls may hold many pairs of draws, and one pair is enough to show it for them all.
    known = _found_together(one.anchor)
    if other.anchor not in known and ((_is_kept(one) and _is_kept(other)) or _meet(one, other)):
        known.add(other.anchor)
    return other.anchor in known


@memoised()
def _found_together(step: Step) -> set[Step]:
    return {step}


@memoised()
def _is_kept(draw: Node) -> bool:
    """Whether a script collects a draw, or a function returns or stores what it leads to."""
    if draw.home.function is None:
        return any(_keeps(use) and not results.binds_a_name(use) for use in uses.uses(draw))
    return any(map(_keeps, uses.uses(draw, _keeps_the_noise)))


def _keeps(use: Use) -> bool:
    call = use.user.call if use.user else None
    is_added = call is not None and call.method_name in CONTAINER_MUTATORS
    return is_added or use.kind in (UseKind.STORED, UseKind.RETURNED)


def _keeps_the_noise(use: Use) -> bool:
    """A Python float is a figure to report or compare, and no longer a sample."""
    call = use.user.call if use.user else None
    is_figure = call is not None and (call.name == "builtins.float" or call.method_name == "item")
    return results.may_compute(use) and not is_figure


def _meet(one: Node, other: Node) -> bool:
    ours = _places(one)
    # A list of both gives each item to the same code in the same place, which is no meeting.
    return other.anchor in ours or any(
        taker in ours and place not in ours[taker] for taker, place in _takers(other)
    )


@memoised()
def _places(draw: Node) -> dict[object, set[object]]:
    found: dict[object, set[object]] = {}
    for taker, place in _takers(draw):
        found.setdefault(taker, set()).add(place)
    return found


def _takers(draw: Node) -> Iterator[tuple[Node | Call, object]]:
    """Each call or operator of its home that takes an array made from a draw, and where."""
    for use in uses.uses(draw, _keeps_the_noise):
        if taker := _taker_of(use):
            is_captured = taker.frame.steps is not draw.home.steps
            takers = _calls_to(taker.frame, draw.home) if is_captured else [taker]
            # What the drawing call does with its own draw says nothing of other calls of that code.
            if draw.anchor not in takers:
                yield from ((each, (use.node, use.path)) for each in takers)


def _taker_of(use: Use) -> Node | Call | None:
    """None if the use combines no numbers, as `x.shape` and a dict's `items` do not."""
    if use.kind is UseKind.METADATA:
        return None
    if use.via or use.user is None:
        return next(iter(use.via), None)
    receiver = use.user.input(Slot.RECEIVER)
    return None if receiver and type(receiver.value) is Container else use.user.call or use.user


@memoised()
def _calls_to(closure: Frame, home: Frame) -> Sequence[Node | Call]:
    """The calls of a function or script that lead to a closure."""
    starts = (chain[0] for chain in calls.chains_to(closure))
    return [call for call in starts if call.frame.steps is home.steps]
