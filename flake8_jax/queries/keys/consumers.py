"""The calls that take a key, and the keys below it that each takes its bits from."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import NamedTuple

from flake8_jax.dataflow import calls, effects, origins, records, uses
from flake8_jax.dataflow.building import graph_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Label, Node, Slot
from flake8_jax.library import randomness
from flake8_jax.library.samplers import SOURCES, KeyPath
from flake8_jax.library.state import HAIKU_KEYS
from flake8_jax.library.transforms import ABSTRACT_CALLS, HAIKU_TRANSFORMS
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Step
from flake8_jax.model.values import (
    NONE,
    Array,
    Container,
    Transformed,
    Value,
    is_key,
    parts_of,
    truth,
)

_HASHED: KeyPath = ("flax",)


class Usage(enum.Enum):
    SAMPLE = enum.auto()  # a function of `jax.random`
    BUILD = enum.auto()  # an initializer, or an Equinox layer
    UNSEEN = enum.auto()  # code that is out of sight, which counts as a draw from the key
    STREAM = enum.auto()  # Flax's `rngs=`, and Haiku's `apply`
    INIT = enum.auto()  # their `init`
    SPLIT = enum.auto()
    FOLD = enum.auto()
    KEEP = enum.auto()  # no call: the key is returned or stored


class Consumer(NamedTuple):
    node: Node  # the call's, perhaps inlined
    labels: tuple[Label, ...]  # the argument, and then the part of it that is the key
    usage: Usage

    @property
    def key(self) -> Node:
        node = self.node.input(self.labels[0])
        assert node
        for label in self.labels[1:]:
            assert isinstance(label, int | str)
            node = origins.field_of(node, label)
        return node

    @property
    def draws(self) -> bool:
        return self.usage not in (Usage.SPLIT, Usage.FOLD, Usage.KEEP)

    @property
    def sources(self) -> tuple[KeyPath, ...]:
        """Where its bits come from. Flax and Haiku derive keys that nothing else does."""
        if self.usage in (Usage.STREAM, Usage.INIT):
            return (_HASHED,)
        name = self.node.name
        if name == randomness.CHOICE:
            weights, replace = self.node.input(4, "p"), self.node.input(3, "replace")
            if weights and weights.value != NONE:
                name += "(p=)"
            elif replace and not truth(replace.value):
                name += "(replace=)"
        return SOURCES.get(name, ((),)) if self.draws else ()

    def inlined(self, call: Call) -> Consumer:
        return self._replace(node=calls.inline(self.node, call))

    def in_callee(self) -> Consumer:
        """The same consumer, as the first of the calls that it is inlined through holds it."""
        assert self.node.original
        return self._replace(node=self.node.original)


def may_consume(call: Call) -> bool:
    """A test that needs no graph. False if `consumers` would find nothing."""
    if _usage(call.name) or "rngs" in call.arguments.keywords:
        return True
    is_hidden = _deals_out(call) or _runs_unseen_code(call) or _constructs(call)
    return is_hidden and any(map(_holds_a_key, call.arguments.values()))


def consumers(node: Node, known: Node | None = None) -> Iterator[Consumer]:
    """What one call itself does with keys. Unseen code takes what is seen or `known` to be one."""
    call = node.call
    if call is None:
        return
    if usage := _usage(call.name):
        places = randomness.KEY_CONSUMERS.get(call.name, (0, "key"))
        yield from (Consumer(node, (each,), usage) for each in places if each in node.labels)
        return
    if _turns_dropout_off(call) and call.method_name not in randomness.INIT_METHODS:
        return
    for label, given in node.labelled():
        is_record = type(given.value) is Container and given.value.kind == "dict"
        is_a_key = is_key(given.value) or given is known
        may_hold_one = (is_record or is_a_key) and not isinstance(label, Slot)
        usage = _usage_of(call, label, given) if may_hold_one else None
        if usage is None:
            continue
        if is_record and usage is not Usage.UNSEEN:
            for name, part in records.parts_of(origins.resolve(given)) or ():
                if type(name) is str and (label == "rngs" or is_key(part.value)):
                    yield Consumer(node, (label, name), usage)
        elif is_a_key:
            yield Consumer(node, (label,), usage)


def initialises_a_module(step: Step) -> bool:
    """Whether a step calls a library's `init` with a key, and perhaps example inputs."""
    if type(step) is not Call or step.method_name not in randomness.INIT_METHODS:
        return False
    given = step.arguments.values()
    return not _is_own_init(step) and (len(given) > 1 or any(map(_holds_a_key, given)))


def _is_own_init(call: Call) -> bool:
    functions = (target.frame.function for target in call.targets)
    return any(each and each.name == call.method_name for each in functions)


def _usage(name: str) -> Usage | None:
    if name in (randomness.SPLIT, randomness.FOLD_IN):
        return Usage.SPLIT if name == randomness.SPLIT else Usage.FOLD
    if name in randomness.SAMPLERS or name == randomness.ANY_SAMPLER:
        return Usage.SAMPLE
    if name in randomness.KEY_CONSUMERS:
        return Usage.BUILD if name in SOURCES else Usage.UNSEEN
    return None


def _usage_of(call: Call, label: Label, given: Node) -> Usage | None:
    """What a call that no table has would do with a key in one of its arguments."""
    if call.method_name in randomness.INIT_METHODS:
        is_the_key = label in (0, "rngs", "rng", "key")
        return Usage.INIT if is_the_key and not _is_own_init(call) else None
    if call.name == randomness.NNX_RNGS:
        return Usage.INIT
    is_for_flax = label == "rngs" and type(call.callee) is not Class
    if is_for_flax and not any("rngs" in target.bound for target in call.targets):
        return Usage.STREAM
    if call.targets and call.name.partition("()")[0] in HAIKU_TRANSFORMS:
        inner = (each for frame in call.frames_reached() for each in frame.calls.values())
        return Usage.STREAM if any(each.name in HAIKU_KEYS for each in inner) else None
    if _deals_out(call):
        return Usage.UNSEEN if type(given.value) is Array and given.value.length else None
    if _constructs(call):
        return Usage.UNSEEN if _is_only_stored(call, given) else None
    return Usage.UNSEEN if _runs_unseen_code(call) else None


def _deals_out(call: Call) -> bool:
    return call.name in randomness.DEALING


def _constructs(call: Call) -> bool:
    return type(call.callee) is Class and call.callee.defines("__init__") and bool(call.targets)


def _is_only_stored(constructor: Call, key: Node) -> bool:
    """Whether an object keeps a key for its methods to draw from, and does no more with it yet."""
    parameters = graph_of(constructor.targets[0].frame).parameters.values()
    given = (each for each in parameters if calls.passed(constructor, each) is key)
    return any(map(_is_stored_unused, given))


@memoised()
def _is_stored_unused(parameter: Node) -> bool:
    found = list(uses.uses(parameter))
    is_taken = any(use.user and any(consumers(use.user, use.node)) for use in found)
    return not is_taken and any(use.kind is uses.UseKind.STORED for use in found)


def _runs_unseen_code(call: Call) -> bool:
    if call.name in ABSTRACT_CALLS:
        return False
    if call.method_name in randomness.INIT_METHODS or call.name.startswith(tuple(HAIKU_TRANSFORMS)):
        return True
    if call.is_ahead_of_time or call.control_flow or type(call.result) is Transformed:
        return False
    if call.method_name in randomness.KEEPING_METHODS:
        return False
    if call.name and not call.is_opaque:
        is_foreign = effects.Effect.UNSEEN in effects.of_library(call)
        is_drawing = is_foreign or call.name.startswith(randomness.MAY_DRAW) or "()" in call.name
        return is_drawing and not f"{call.name}.".startswith(randomness.NEVER_DRAW)
    return call.is_opaque and not call.targets


def _holds_a_key(value: Value) -> bool:
    return any(map(is_key, parts_of(value))) if type(value) is Container else is_key(value)


def _turns_dropout_off(call: Call) -> bool:
    flags = randomness.NO_DROPOUT.items()
    return any(truth(call.arguments.value(None, flag)) is off for flag, off in flags)
