"""Keys that are made from a constant seed where new numbers were wanted."""

from collections.abc import Iterator

from flake8_jax.dataflow import conditions, origins
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.nodes import Node
from flake8_jax.library.randomness import SEEDERS
from flake8_jax.model.frames import Frame
from flake8_jax.model.values import Const, is_key
from flake8_jax.queries.keys import evidence
from flake8_jax.queries.keys.consumers import Usage
from flake8_jax.queries.keys.key_uses import KeyUse
from flake8_jax.queries.keys.repeats import Redraw, repeats

_SEEN_DRAWING = (Usage.SAMPLE, Usage.BUILD, Usage.STREAM)


def given_key(frame: Frame, uses: list[KeyUse]) -> Node | None:
    """A parameter that is a key, by what callers pass or by what the function does with it."""
    roots = {use.lineage.root for use in uses}
    named = (node for name, node in graph_of(frame).parameters.items() if name.strip("_"))
    return next((each for each in named if is_key(each.value) or each in roots), None)


def constant_draws(uses: list[KeyUse]) -> Iterator[KeyUse]:
    """The draws from a seed that the frame itself fixes, other than in place of a missing key."""
    for use in uses:
        root = use.lineage.root
        seed = root.input(0, "seed") if root.name in SEEDERS and not root.via else None
        if seed is None or type(origins.resolve(seed).value) is not Const or seed.variable:
            continue
        is_varied = any(each.arm or each.address.edge.picker for each in use.lineage.chain())
        is_fallback = any(map(_asks_what_was_given, conditions.path(root.step)))
        if use.usage in _SEEN_DRAWING and not is_varied and not is_fallback and use.is_needed:
            yield use


def _asks_what_was_given(test: conditions.Condition) -> bool:
    is_of_type = any(each.name == "builtins.isinstance" for each in test.operands)
    return is_of_type or test.relation is conditions.Relation.IS_NONE


def reseeded(uses: list[KeyUse]) -> Iterator[Redraw]:
    """The draws whose key each pass of a loop makes again from one seed."""
    for repeat in repeats(uses):
        is_drawn = repeat.is_reseeded and repeat.branch.use.usage in _SEEN_DRAWING
        if is_drawn and evidence.of_repeat(repeat) is evidence.Verdict.HARMFUL:
            yield repeat
