"""Signs that a key is reused on purpose, to get the same numbers again."""

from collections.abc import Iterator

import libcst as cst

from flake8_jax.library.names import last_part
from flake8_jax.library.randomness import KEY_CONSUMERS, PAIRING_SAMPLERS, SPLIT
from flake8_jax.model.frames import Call, Read, stores_in
from flake8_jax.model.values import NONE, Array, integer, is_plain
from flake8_jax.queries.frequency import is_sweep
from flake8_jax.queries.keys.reuse import Reuse
from flake8_jax.queries.timing.regions import Regions
from flake8_jax.source import syntax

_LOOK_AHEAD = 20  # steps
_COMPARERS = ("allclose", "array_equal", "isclose", "assert_", "assertAll", "assertEqual")


def repeats_a_draw(spans: Regions, reuse: Reuse) -> bool:
    first, second = reuse.first.call, reuse.second.call
    if _is_thrown_away(first) or _is_thrown_away(second):
        return True
    if first is second:
        return _pairs_leaves(reuse) or (not reuse.repeater and _is_benchmark_or_sweep(spans, first))
    if _take_different_parts(first, second):
        return True
    meetings = list(_meetings(first, second))
    if any(_only_one_is_kept(*meeting) for meeting in meetings):
        return True
    return _function(first) == _function(second) and (
        len(first.crossings) != len(second.crossings)  # with and without a transform
        or _pairs_data(first, second)
        or (first.node.deep_equals(second.node) and spans.times(second))  # after a warm-up
        or any(_compares(node, first) for node, _, _ in meetings)
    )


def _function(call: Call) -> object:
    return call.name or [
        target.frame.function and target.frame.function.node for target in call.targets
    ]


def _is_thrown_away(call: Call) -> bool:
    """A warm-up: the result is at most waited for."""
    if call.result == NONE:
        return False  # it is called for its effect
    for node in call.site.ancestors():
        if type(node) is cst.Expr:
            return True
        if type(node) is cst.Assign:
            return syntax.dotted(node.targets[0].target) == "_"
        if type(node) is cst.Call:
            if not call.frame.site(node.func).text.endswith("block_until_ready"):
                return False
        elif type(node) not in (cst.Attribute, cst.Arg, cst.Subscript):
            return False
    return False


def _is_benchmark_or_sweep(spans: Regions, call: Call) -> bool:
    loop = call.context.loop
    if loop is None:
        return False
    varying = syntax.names_in(call.node) & loop.assigned
    if not varying and spans.times(call) and not _feeds_a_step(call):
        return True
    if not varying or type(loop.node) is not cst.For or call.name in KEY_CONSUMERS:
        return False
    # One function run for each of several settings or models, on the same noise.
    if is_sweep(loop) and varying <= syntax.names_in(loop.node.target):
        return True
    listing = call.frame.calls.get(loop.node.iter)
    frames = call.frames_reached()
    runs_a_model = any(inner.is_opaque for frame in frames for inner in frame.calls.values())
    return listing is not None and listing.method_name == "items" and runs_a_model


def _feeds_a_step(call: Call) -> bool:
    """Whether the draw goes into a call that carries state, as in training and not a benchmark."""
    loop, drawn = call.context.loop, _result_names(call)
    stores = stores_in(loop.steps) if loop and drawn else []
    for store in stores[: _LOOK_AHEAD * 5]:
        given = (
            {syntax.dotted(node) for node in syntax.walk(store.source)} if store.source else set()
        )
        if given & drawn and store.name in given:
            return True
    return False


def _pairs_leaves(reuse: Reuse) -> bool:
    """Every leaf of a batch, or every array of a data set, shuffled alike."""
    call = reuse.first.call
    loop = call.context.loop
    is_over_arrays = reuse.repeater == "tree.map" or bool(loop and _shuffles_item(call))
    return call.name in PAIRING_SAMPLERS and is_over_arrays


def _shuffles_item(call: Call) -> bool:
    node = call.context.loop.node if call.context.loop else None
    target = getattr(getattr(node, "for_in", node), "target", None)
    data = call.arguments.get(1)
    return bool(
        target and data and data.site and syntax.dotted(data.site.node) in syntax.names_in(target)
    )


def _take_different_parts(first: Call, second: Call) -> bool:
    """`split(key)[0]` and `split(key)[1]` are one split, written twice."""
    parents = [call.site.parent for call in (first, second)]
    indices = [syntax.sole_index(each) for each in parents if type(each) is cst.Subscript]
    numbers = {integer(second.frame.value(index)) for index in indices} - {None}
    return first.name == SPLIT and first.node.deep_equals(second.node) and len(numbers) == 2


def _differing(first: Call, second: Call) -> list[tuple[cst.Arg, cst.Arg]] | None:
    """The arguments that two calls, spelled alike, write differently."""
    one, other = first.node, second.node
    if type(one) is not cst.Call or type(other) is not cst.Call or len(one.args) != len(other.args):
        return None
    if not one.func.deep_equals(other.func):
        return None
    pairs = zip(one.args, other.args, strict=True)
    return [(a, b) for a, b in pairs if not a.value.deep_equals(b.value)]


def _pairs_data(first: Call, second: Call) -> bool:
    """`crop(key, image)` and `crop(key, mask)`: one draw, for two things that go together."""
    differing = _differing(first, second)
    if not differing or len(differing) != 1:
        return False
    if not first.targets and first.name not in PAIRING_SAMPLERS:
        return False
    data = differing[0][1].value
    if is_plain(second.frame.value(data)) and type(second.frame.value(data)) is not Array:
        return False  # sizes, as when two layers are initialised
    between = second.frame.steps[first.index : second.index]
    made = {store.name for store in stores_in(between)}
    return syntax.dotted(data) is not None and made.isdisjoint(syntax.names_in(data))


def _meetings(first: Call, second: Call) -> Iterator[tuple[cst.CSTNode, int, int]]:
    """Expressions that take both results, each with the positions of the two among its parts."""
    steps = second.frame.steps
    nodes = second.site.ancestors()[:4]
    for step in steps[second.index : second.index + _LOOK_AHEAD]:
        nodes += syntax.walk(step.node) if type(step) is Read else ()
    names = [_result_names(call) for call in (first, second)]
    for node in nodes:
        if isinstance(node, cst.Call | cst.Comparison | cst.BinaryOperation):
            parts = node.args if type(node) is cst.Call else syntax.children(node)
            one, other = (
                next((i for i, part in enumerate(parts) if _holds(part, call, own)), None)
                for call, own in zip((first, second), names, strict=True)
            )
            if one is not None and other is not None and one != other:
                yield node, one, other


def _result_names(call: Call) -> set[str | None]:
    following = call.frame.steps[call.index + 1 : call.index + 4]
    return {store.name for store in stores_in(following) if store.source is call.node}


def _holds(part: cst.CSTNode, call: Call, names: set[str | None]) -> bool:
    return call.node in syntax.walk(part) or not names.isdisjoint(syntax.names_in(part))


def _only_one_is_kept(node: cst.CSTNode, one: int, other: int) -> bool:
    """`where(test, a, b)` is a branch."""
    name = last_part(syntax.dotted(node.func) or "") if type(node) is cst.Call else ""
    return name in ("where", "select") and min(one, other) > 0


def _compares(node: cst.CSTNode, call: Call) -> bool:
    if type(node) is cst.Call:
        return any(word in (syntax.dotted(node.func) or "") for word in _COMPARERS)
    # Two runs of one function on the same noise, as in a finite difference.
    is_difference = type(node) is cst.BinaryOperation and type(node.operator) is cst.Subtract
    return type(node) is cst.Comparison or (is_difference and call.name not in KEY_CONSUMERS)
