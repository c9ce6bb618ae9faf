"""Signs that a key is reused on purpose, to get the same numbers again."""

import libcst as cst

from flake8_jax.analysis import paths
from flake8_jax.analysis.frames import Call, Read, Store
from flake8_jax.analysis.keys import Reuse
from flake8_jax.analysis.repetition import is_sweep
from flake8_jax.analysis.spans import Spans
from flake8_jax.analysis.values import NONE
from flake8_jax.library.names import last_part
from flake8_jax.library.randomness import KEY_CONSUMERS, PAIRING_SAMPLERS
from flake8_jax.source import syntax

_COMPARERS = ("allclose", "array_equal", "isclose", "assert_", "assertAll", "assertEqual")


def repeats_a_draw(spans: Spans, reuse: Reuse) -> bool:
    first, second = reuse.first.call, reuse.second.call
    if _is_thrown_away(first) or _is_thrown_away(second):
        return True
    if first is second:
        return _pairs_leaves(reuse) or (not reuse.repeater and _is_benchmark_or_sweep(spans, first))
    if _pairs_rows(first, second):
        return True
    if _function(first) != _function(second):
        return False
    if len(first.crossings) != len(second.crossings):
        return True  # the same function with and without a transform
    is_timed = any(span.holds(second) for span in spans.in_flow(second.frame))
    return (is_timed and first.node.deep_equals(second.node)) or _are_compared(first, second)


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
            if last_part(syntax.code(node.func)) != "block_until_ready":
                return False
        elif type(node) not in (cst.Attribute, cst.Arg, cst.Subscript):
            return False
    return False


def _is_benchmark_or_sweep(spans: Spans, call: Call) -> bool:
    loop = call.context.loop
    if loop is None:
        return False
    varying = syntax.names_in(call.node) & loop.assigned
    if not varying and any(span.holds(call) for span in spans.in_flow(call.frame)):
        return True
    # One function run for each of several settings, on the same noise.
    is_setting = type(loop.node) is cst.For and varying <= syntax.names_in(loop.node.target)
    return bool(varying) and is_setting and is_sweep(loop) and call.name not in KEY_CONSUMERS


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


def _pairs_rows(first: Call, second: Call) -> bool:
    if first.name != second.name or first.name not in PAIRING_SAMPLERS:
        return False
    ours, theirs = (
        [syntax.code(a.site.node) for a in c.arguments.all() if a.site] for c in (first, second)
    )
    return ours[1:2] != theirs[1:2] and ours[2:] == theirs[2:]


def _are_compared(first: Call, second: Call) -> bool:
    """Whether the two results meet in a comparison or a difference."""
    steps = second.frame.steps
    names = [
        {
            syntax.dotted(s.node)
            for s in steps[c.index + 1 : c.index + 4]
            if type(s) is Store and s.source is c.node
        }
        for c in (first, second)
    ]
    later = [second.site.ancestors()[:4]] + [
        syntax.walk(step.node)
        for step in steps[second.index : second.index + paths.MAX_SEARCH // 10]
        if type(step) is Read
    ]
    for nodes in later:
        for node in nodes:
            if _compares(node, first):
                parts = list(syntax.walk(node))
                used = syntax.names_in(node)
                if all(
                    c.node in parts or used & own
                    for c, own in zip((first, second), names, strict=True)
                ):
                    return True
    return False


def _compares(node: cst.CSTNode, call: Call) -> bool:
    if type(node) is cst.Call:
        return any(word in (syntax.dotted(node.func) or "") for word in _COMPARERS)
    # Two runs of one function on the same noise, as in a finite difference.
    is_difference = type(node) is cst.BinaryOperation and type(node.operator) is cst.Subtract
    return type(node) is cst.Comparison or (is_difference and call.name not in KEY_CONSUMERS)
