"""Where host code makes, calls and clears compiled functions."""

from collections import defaultdict
from collections.abc import Hashable

import libcst as cst

from flake8_jax.dataflow import origins, stacks
from flake8_jax.dataflow.building import argument_node, graph_of
from flake8_jax.dataflow.nodes import Node, Op
from flake8_jax.dataflow.stacks import Stack, Stretch
from flake8_jax.dataflow.variation import Variance, variance
from flake8_jax.library.state import CACHE_CLEARING_METHODS, CLEAR_CACHES
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Step
from flake8_jax.model.values import (
    Const,
    Container,
    Function,
    Instance,
    Method,
    Transformed,
    Value,
)
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.shapes import shapes_differ
from flake8_jax.queries.staleness.jitted_methods import jitted_method


class Jits:
    """`makers` and `calls` are keyed by the syntax that applies the jit."""

    def __init__(self, facts: Facts) -> None:
        self.makers: dict[cst.CSTNode, list[Call]] = defaultdict(list)
        self.calls: dict[cst.CSTNode, dict[Call, Transformed]] = defaultdict(dict)
        self.clears: list[Call] = []
        for frame in facts.frames:
            for call in () if frame.context.compiled else frame.calls.values():
                made = call.result
                if type(made) is Transformed and made.site.node is call.node:
                    self.makers[call.node] += [call] if made.transform.compiles else []
                if call.crossings and not call.is_ahead_of_time:
                    for jit in (crossing.transformed for crossing in call.compilers()):
                        self.calls[jit.site.node][call] = jit
                elif call.name == CLEAR_CACHES or call.method_name in CACHE_CLEARING_METHODS:
                    self.clears.append(call)

    def made(self) -> list[Transformed]:
        """One jit for each place that makes one."""
        results = [calls[0].result for calls in self.makers.values() if calls]
        return [each for each in results if type(each) is Transformed]

    def sharing_a_cache(self) -> list[dict[Call, Transformed]]:
        """The calls, in groups that may run one compiled program."""
        groups: dict[Hashable, dict[Call, Transformed]] = defaultdict(dict)
        for calls in self.calls.values():
            for call, jit in calls.items():
                groups[_cache_key(jit)][call] = jit
        return list(groups.values())

    def holder(self, jit: Transformed) -> Class | None:
        """The class whose instance a jit holds on to: as static self, bound, or in a closure."""
        makers = self.makers.get(jit.site.node)
        if makers and makers[0].frame.owner:
            method = jitted_method(makers[0])
            return method.cls if method and method.is_static else None
        if not makers or jit.transform.lifts_modules:
            return None
        inner: Value = jit
        while type(inner) is not Method and hasattr(inner, "function"):
            inner = inner.function
        if type(inner) is Method and type(inner.receiver) is Instance:
            cls = inner.receiver.cls
            return None if jit.transform.keeps_methods and cls.is_pytree else cls
        return inner.closure.method_of if type(inner) is Function else None

    def renewals(self, jit: Transformed) -> list[Step]:
        """The steps that make a function which the cache has not seen."""
        function = _named_function(jit)
        if function is None:
            return list(self.makers.get(jit.site.node, ()))
        if function.closure.function is None and not (function.birth and function.birth.loop):
            return []
        definition = graph_of(function.closure).expressions.get(function.node)
        return [definition.step] if definition else []


def _named_function(jit: Transformed) -> Function | None:
    """The function, if jitting it again would find the program that it already has."""
    function = jit.function
    if type(function) is Function and type(function.node) is cst.FunctionDef:
        return function if jit.transform.caches_by_function else None
    return None


def _cache_key(jit: Transformed) -> Hashable:
    function = _named_function(jit)
    if function is None:
        return jit.site.node, jit.birth and jit.birth.node
    options = tuple((name, each.value) for name, each in jit.options)
    return function.node, function.closure, function.birth, jit.transform.label, options


def retraces(first: Stack, second: Stack, stretches: list[Stretch]) -> bool:
    """Whether the second call of a jitted function is known to need another program."""
    one, other = first[-1], second[-1]
    assert type(one) is Call
    assert type(other) is Call
    ours, theirs = one.compilers()[0], other.compilers()[0]
    for name, argument in theirs.static.items():
        earlier, value = ours.static.get(name), argument.value
        if earlier and type(earlier.value) is type(value) is Const and earlier.value != value:
            return True
        node = argument_node(other, argument)
        if (
            node
            and type(value) is not Instance
            and any(_is_new(node, second, g) for g in stretches)
        ):
            return True
    others = dict(theirs.arguments.items())
    return any(
        key in others and _differ_in_shape(each.value, others[key].value)
        for key, each in ours.arguments.items()
    )


def _is_new(argument: Node, call: Stack, stretch: Stretch) -> bool:
    """Whether a call's argument is a function that is made in a stretch, or varies in its loop."""
    if stretch.loop and (
        len(call) <= stretch.depth or call[: stretch.depth] != stretch.start[: stretch.depth]
    ):
        return False
    node = origins.resolve(stacks.lifted(argument, call[stretch.depth :]))
    if node.op is Op.DEFINITION:
        made = (*call[: stretch.depth], *node.via, node.step)
        return made == stretch.start or stretch.holds(made)
    return stretch.loop is not None and variance(node, stretch.loop) is Variance.VARIES


def _differ_in_shape(a: Value, b: Value) -> bool:
    if type(a) is Container and type(b) is Container and a.items and b.items:
        return len(a.items) != len(b.items) or any(map(_differ_in_shape, a.items, b.items))
    return shapes_differ(a, b)
