"""Which calls consume a key: JAX's samplers, flax's streams, and code that cannot be seen."""

import enum
import re
import sys
from functools import cached_property, lru_cache

import libcst as cst

from flake8_jax.library import randomness
from flake8_jax.library.names import last_part
from flake8_jax.library.randomness import FOLD_IN, KEY_CONSUMERS, SPLIT
from flake8_jax.library.transforms import ABSTRACT_CALLS
from flake8_jax.model import flow
from flake8_jax.model.frames import Call, Frame, Place, Read, Step
from flake8_jax.model.signatures import declared_signature
from flake8_jax.model.values import (
    UNKNOWN,
    Array,
    Const,
    Container,
    External,
    Scalar,
    Transformed,
    Tree,
    Value,
    parts_of,
    truth,
)
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.records import Records, is_constructor
from flake8_jax.queries.single_use import SingleUse, Use
from flake8_jax.source import syntax

_HARMLESS_WORDS = randomness.SHOWING_WORDS | randomness.KEEPING_WORDS | randomness.CHECKING_WORDS


class Kind(enum.Enum):
    """What a call does with a key."""

    DRAW = enum.auto()
    SPLIT = enum.auto()
    FOLD = enum.auto()  # with a small number, which gives one of split's keys
    STREAM = enum.auto()  # flax's `rngs=`
    INIT = enum.auto()
    UNKNOWN = enum.auto()


# flax hashes each layer's path into these keys, so what it draws repeats no draw or split.
HASHED = frozenset({Kind.STREAM, Kind.INIT})


def kind_of(call: Call) -> Kind:
    if call.name in (SPLIT, FOLD_IN):
        return Kind.SPLIT if call.name == SPLIT else Kind.FOLD
    if _key_parameter(call):
        return Kind.DRAW
    if call.method_name in randomness.INIT_METHODS:
        return Kind.INIT
    return Kind.STREAM if "rngs" in call.arguments.keywords else Kind.UNKNOWN


def kinds_of(use: Use) -> set[Kind]:
    if _initialises_a_module(use.call):
        return {Kind.INIT}  # what it draws from other arguments is thrown away
    return {kind_of(origin.call) for origin in use.origins}


def is_key_value(value: Value) -> bool:
    if type(value) is Container:
        parts = parts_of(value)
        return bool(parts) and all(map(is_key_value, parts))
    return type(value) is Array and value.dtype.kind == "key"


def name_words(call: Call) -> set[str]:
    function = call.node.func if type(call.node) is cst.Call else None
    name = call.method_name or syntax.dotted(function) or ""
    return set(name.lower().split("_"))


def is_called(call: Call, words: frozenset[str]) -> bool:
    """Whether the called function's name has one of these words in it."""
    return not words.isdisjoint(name_words(call))


def may_use_keys(facts: Facts) -> bool:
    calls = facts.program.library_calls
    if not (calls.isdisjoint(randomness.KEY_MAKERS) and calls.isdisjoint(KEY_CONSUMERS)):
        return True
    return re.search(r"rngs|Key|key ?=", facts.module.text) is not None


class Keys:
    """`uses` has every use of a key. Unseen code consumes only what is known to be one."""

    def __init__(self, facts: Facts) -> None:
        self._frames = facts.frames
        self._definitions = facts[Definitions]
        self._records = facts[Records]
        self._certain = SingleUse(facts, self.surely_consumed, by_value=True)
        self.uses = SingleUse(facts, self._consumed, by_value=True)
        self._known: dict[int, set[Place]] = {}
        self._given: dict[tuple[Frame, str], bool] = {}

    def is_key(self, step: Step, node: cst.CSTNode) -> bool:
        frame, value = step.frame, step.frame.value(node)
        if is_key_value(value):
            return True
        if value is not UNKNOWN and type(value) not in (Tree, Array):
            return False
        place = flow.place_of(frame, node)
        if place is None or place[-1] not in self._last_parts:
            return place is not None and len(place) == 1 and self._is_given(frame, place[0])
        if place[0] == "self" and (frame.method_of, place) in self._attributes:
            return True
        store = self._definitions.last_store(step, place)
        if store and store.source is None:
            return False  # a loop's variable, which is often a dict's key of the same name
        for scope in frame.enclosing():
            if place in self._known_in(scope):
                return True
            if scope.function and place[0] in scope.variables:
                return len(place) == 1 and self._is_given(scope, place[0])
        return False

    @cached_property
    def _last_parts(self) -> set[str]:
        frames = (frame for frame in self._frames if frame.calls)
        return {place[-1] for frame in frames for place in self._known_in(frame)}

    @cached_property
    def _attributes(self) -> set[tuple[object, Place]]:
        methods = [frame for frame in self._frames if frame.function]
        return {(f.method_of, p) for f in methods for p in self._known_in(f) if p[0] == "self"}

    def _known_in(self, frame: Frame) -> set[Place]:
        if id(frame.steps) not in self._known:
            self._known[id(frame.steps)] = set(self._certain.in_flow(frame).places)
        return self._known[id(frame.steps)]

    def _is_given(self, frame: Frame, name: str) -> bool:
        """Whether a parameter, never rebound, gets a key from every caller."""
        if name not in frame.parameters:
            return False
        if (frame, name) not in self._given:
            self._given[frame, name] = False
            calls = [] if self._definitions.stores(frame, name) else frame.real_callers
            given = [(c, t.bound.get(name)) for c in calls for t in c.targets if t.frame is frame]
            self._given[frame, name] = bool(given) and all(
                each and each.site and self.is_key(call, each.site.node) for call, each in given
            )
        return self._given[frame, name]

    def surely_consumed(self, call: Call) -> list[cst.CSTNode]:
        if parameter := _key_parameter(call):
            argument = call.arguments.get(*parameter)
            node = argument.site.node if argument and argument.site else None
            return [node] if node and node in flow.own_arguments(call) else []
        streams = call.arguments.keywords.get("rngs")
        if not streams or not streams.site or not call.method_name.startswith("apply"):
            return []
        if _draws_nothing(call) or streams.site.node not in flow.own_arguments(call):
            return []
        return self._streams(call, streams.site.node)

    def _streams(self, call: Call, node: cst.CSTNode) -> list[cst.CSTNode]:
        if record := self._records.at(call.frame, node):
            return list(record.parts.values())
        value = call.frame.value(node)
        return [node] if is_key_value(value) or type(value) is Container else []

    def _consumed(self, call: Call) -> list[cst.CSTNode]:
        if type(call.node) is not cst.Call:
            return []
        if call.name == FOLD_IN:
            is_plain = len(call.node.args) == 2 and not call.crossings
            return [call.node.args[0].value] if is_plain and _folds_a_small_number(call) else []
        if found := self.surely_consumed(call):
            return found
        if not _runs_unseen_code(call):
            return [node for node in self._forwarded(call) if self.is_key(call, node)]
        for argument in call.node.args:
            node = argument.value
            record = None if type(node) is cst.Call else self._records.at(call.frame, node)
            if syntax.dotted(argument.keyword) != "rngs" or not _draws_nothing(call):
                found += record.parts.values() if record else [node]
        return [node for node in found if self.is_key(call, node)]

    def _forwarded(self, call: Call) -> list[cst.CSTNode]:
        """The arguments that a wrapper takes as `*args` and hands to code that consumes keys."""
        if len(call.targets) != 1 or call.name or type(call.node) is not cst.Call:
            return []
        frame, bound, _ = call.targets[0]
        signature = declared_signature(frame.function.node) if frame.function else None
        if not signature or not (signature.star or signature.double_star) or is_constructor(call):
            return []
        named = {each.site.node for each in bound.values() if each.site}
        extra: list[cst.CSTNode] = [a.value for a in call.node.args if a.value not in named]
        return extra if extra and self._consumes_what_it_forwards(frame) else []

    def _consumes_what_it_forwards(self, wrapper: Frame) -> bool:
        for frame in wrapper.reachable(_has_stars):
            for call in filter(_has_stars, frame.calls.values()):
                if _runs_unseen_code(call):
                    return True
                for callee, bound, _ in call.targets:
                    for place, uses in self.uses.summary(callee).items():
                        is_forwarded = place[0] in bound and bound[place[0]].site is None
                        if is_forwarded and any(kinds_of(use) != {Kind.FOLD} for use in uses):
                            return True
        return False


def _has_stars(call: Call) -> bool:
    return type(call.node) is cst.Call and any(each.star for each in call.node.args)


def _key_parameter(call: Call) -> tuple[int | None, str] | None:
    if call.name.startswith("equinox.nn.") and "key" in call.arguments.keywords:
        return (None, "key") if call.name.count("()") == 0 else None
    return KEY_CONSUMERS.get(call.name)


def _draws_nothing(call: Call) -> bool:
    flags = randomness.NO_DROPOUT.items()
    return any(truth(call.arguments.value(None, flag)) is off for flag, off in flags)


def _folds_a_small_number(call: Call) -> bool:
    """A constant or a loop's counter."""
    data, loop = call.arguments.get(1, "data"), call.context.loop
    value = data.value if data else UNKNOWN
    if type(value) is Const:
        return type(value.value) is int and 0 <= value.value < 16
    if type(value) is not Scalar or value.kind is not int:
        return type(value) is Array and value.dtype.kind == "int" and value.is_scalar
    return bool(
        value.varies
        or (loop and data and data.site and syntax.dotted(data.site.node) in loop.assigned)
    )


def _runs_unseen_code(call: Call) -> bool:
    if call.name in ABSTRACT_CALLS or call.name == "jax.tree.map" or call.is_ahead_of_time:
        return False
    if call.targets and call.name.startswith("haiku.transform"):
        inner = (each for frame in call.frames_reached() for each in frame.calls.values())
        return call.method_name == "init" or any(
            each.name in randomness.HAIKU_KEYS for each in inner
        )
    if call.targets:
        return _initialises_a_module(call) or all(_is_abstract(t.frame) for t in call.targets)
    if not call.is_opaque and (not call.name or _never_draws(call.name)):
        return False
    if type(call.result) is Transformed or is_constructor(call) or call.method_name == "lower":
        return False
    if _draws_nothing(call) and type(call.callee) is not External:
        return False
    return not is_called(call, _HARMLESS_WORDS)


def _initialises_a_module(call: Call) -> bool:
    """`module.init(key, x)`, which runs `__call__` and no method of that name."""
    if call.method_name not in randomness.INIT_METHODS:
        return False
    names = [target.frame.function.name for target in call.targets if target.frame.function]
    return call.method_name not in names and not call.name.startswith("haiku.")


@lru_cache(maxsize=4096)
def _never_draws(name: str) -> bool:
    parts = name.replace("()", "").split(".")
    if name.startswith("jax.nn.initializers."):
        return last_part(name) in ("zeros", "ones", "constant()") or not name.endswith("()")
    prefixes = {".".join(parts[: count + 1]) for count in range(len(parts))}
    return parts[0] in sys.stdlib_module_names or not prefixes.isdisjoint(randomness.NEVER_DRAW)


def _is_abstract(frame: Frame) -> bool:
    """A method that only stands for those of subclasses."""
    if frame.function is None or frame.function.closure.owner is None:
        return False
    reads = [step.node for step in frame.steps if type(step) is Read]
    is_marked = any("abstract" in name for name in syntax.decorator_names(frame.function.node))
    return is_marked or not frame.exits or [type(node) for node in reads] == [cst.Ellipsis]
