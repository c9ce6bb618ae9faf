"""One key given on purpose to several arrays, so that the same rows, crop or flip are picked."""

from collections.abc import Iterator

import libcst as cst

from flake8_jax.library import randomness
from flake8_jax.model.frames import Call, stores_in
from flake8_jax.model.values import Array, Container, Tree, is_plain
from flake8_jax.queries.keys.consumption import Kind, kind_of
from flake8_jax.queries.keys.reuse import Reuse, clause_of
from flake8_jax.queries.single_use import Use
from flake8_jax.source import syntax

_MAX_BETWEEN = 200  # steps


def is_aligned(reuse: Reuse) -> bool:
    """Splitting such a key would part inputs from their labels."""
    first, second = reuse.first, reuse.second
    if reuse.repeats_itself:
        is_over_arrays = reuse.label == "tree.map" or _takes_the_item(reuse)
        return is_over_arrays and _only_picks(first, surely=reuse.label != "tree.map")
    # A batch's leaves, and one more array that goes with them.
    is_one_a_batch = [first.call.name, second.call.name].count("jax.tree.map") == 1
    if is_one_a_batch and all(_only_picks(use, surely=True) for use in (first, second)):
        return True
    if first.inner or first.call.name in randomness.PAIRING_SAMPLERS:
        return _differ_in_data(first, second) and _only_picks(first, surely=False)
    return False


def differing_arguments(first: Call, second: Call) -> list[tuple[cst.Arg, cst.Arg]] | None:
    """The arguments that two calls, spelled alike, write differently."""
    one, other = first.node, second.node
    if type(one) is not cst.Call or type(other) is not cst.Call or len(one.args) != len(other.args):
        return None
    if not one.func.deep_equals(other.func):
        return None
    pairs = zip(one.args, other.args, strict=True)
    return [(a, b) for a, b in pairs if not a.value.deep_equals(b.value)]


def _takes_the_item(reuse: Reuse) -> bool:
    """Whether a loop over the arrays of one data set gives each to the call."""
    call = reuse.first.call
    if len(reuse.loops) != 1 or type(call.node) is not cst.Call:
        return False
    loop = reuse.loops[0]
    clause = clause_of(loop)
    if clause is None or (type(loop.iterable) is Container and loop.iterable.kind == "range"):
        return False
    given = [each.value for each in call.node.args if each.value is not reuse.first.node]
    return any(
        not syntax.names_in(clause.target).isdisjoint(syntax.names_in(each)) for each in given
    )


def _differ_in_data(first: Use, second: Use) -> bool:
    """`crop(key, image)` and `crop(key, mask)`: one draw, for two things that go together."""
    differing = differing_arguments(first.call, second.call)
    if not differing or len(differing) != 1:
        return False
    data, frame = differing[0][1].value, second.call.frame
    if is_plain(frame.value(data)) and type(frame.value(data)) is not Array:
        return False  # sizes, as when two layers are initialised
    between = frame.steps[first.call.index : second.call.index][:_MAX_BETWEEN]
    return {store.name for store in stores_in(between)}.isdisjoint(syntax.names_in(data))


def _only_picks(use: Use, *, surely: bool) -> bool:
    """Whether every draw chooses rows, or (unless `surely`) decides for a whole array at once."""
    draws = list(_draws(use))
    return bool(draws) and all(
        call.name in randomness.PAIRING_SAMPLERS or (not surely and _is_for_the_whole_array(call))
        for call in draws
    )


def _draws(use: Use) -> Iterator[Call]:
    for origin in use.origins:
        if kind_of(origin.call) is not Kind.SPLIT:
            yield origin.call
        elif origin.call.frame.function:
            calls = (c for frame in origin.call.frame.reachable() for c in frame.calls.values())
            yield from (call for call in calls if kind_of(call) is Kind.DRAW)


def _is_for_the_whole_array(call: Call) -> bool:
    shape = call.arguments.get(2 if call.name.endswith("bernoulli") else 1, "shape")
    if call.name in randomness.INDEX_SAMPLERS:
        return not (
            shape
            and shape.site
            and syntax.dotted(getattr(shape.site.node, "attr", None)) == "shape"
        )
    if call.name not in randomness.DECISION_SAMPLERS:
        return False
    if any(type(value) in (Array, Tree) for value in call.arguments.values()[1:]):
        return False
    return shape is None or (shape.site is not None and not syntax.names_in(shape.site.node))


def draws_noise(use: Use) -> bool:
    """Whether a use is seen to lead to a sampler, and not only to unseen code."""
    return any(kind_of(call) is Kind.DRAW for call in _draws(use))
