"""Which calls into other modules are followed: those that can bear on the checked file."""

from typing import NamedTuple

from flake8_jax.library.index import MATTERS_ELSEWHERE, MATTERS_TO_TESTS
from flake8_jax.limits import MAX_IMPORTED_RUNS, MAX_UNRELATED_DEPTH
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Context
from flake8_jax.model.values import (
    Container,
    Function,
    Instance,
    Value,
    is_key,
    level_of,
    options_of,
    parts_of,
    unwrap,
)
from flake8_jax.source.outline import CONSTRUCTORS, Outline


class Distance(NamedTuple):
    """How far evaluation has gone from the checked file."""

    calls: int = 0  # of imported functions, which are running now
    without_tracer: int = 0  # those that were not surely given one, closures aside
    # The first of those was given a function or a model from outside its own module, as in
    # `fit(Net())`, or an object whose state the checked file has a hand in. No other file's check
    # can see the two together.
    is_joining: bool = False


class Following:
    def __init__(self, module: Outline, *, strict: bool) -> None:
        self._module = module
        self._runs = 0  # of imported functions
        self._words_for_tests = MATTERS_ELSEWHERE if strict else MATTERS_TO_TESTS

    def follows(
        self, function: Function, values: list[Value], context: Context, distance: Distance
    ) -> bool:
        """Whether to evaluate an imported function that is called with these values."""
        closure = function.closure
        if any(map(self._is_ours, values)):
            return True
        if self._module.is_test:
            # Running a test shows what the code under test raises.
            is_plain = self._words_for_tests.isdisjoint(closure.unit.words) and not closure.owner
            return not distance.calls and not is_plain
        if not distance.calls:
            return True
        if context.compiled and closure.function and distance.calls == 1 and self._has_budget:
            return True  # it is made anew by a call of ours, and may capture what that passed
        if context.tracing:
            # A trace that begins in another module is that module's to check.
            is_near = distance.without_tracer < MAX_UNRELATED_DEPTH and self._has_budget
            is_wanted = is_near or any(map(level_of, values))
            return (context.tracing.is_ours and is_wanted) or any(map(is_key, values))
        if distance.is_joining and self._has_budget and self._joins(function, values):
            return True
        matters = bool(closure.function) or not MATTERS_ELSEWHERE.isdisjoint(closure.unit.words)
        if distance.calls >= MAX_UNRELATED_DEPTH:
            return matters and any(map(is_key, values))
        # What it builds or returns may hold a function that is traced later.
        may_build = function.name in CONSTRUCTORS or "return" in closure.unit.words
        return matters or (may_build and self._has_budget)

    def into(self, function: Function, values: list[Value], distance: Distance) -> Distance:
        """The distance inside an imported function that is followed."""
        is_joining = distance.is_joining
        if not distance.calls and not self._module.is_test:
            is_joining = self._joins(function, values)
        has_tracer = bool(function.closure.function) or any(map(level_of, values))
        self._runs += 1
        return Distance(distance.calls + 1, distance.without_tracer + (not has_tracer), is_joining)

    @property
    def _has_budget(self) -> bool:
        return self._runs < MAX_IMPORTED_RUNS

    def _joins(self, function: Function, values: list[Value]) -> bool:
        return _brings_code(function, values) or any(map(self._has_our_state, values))

    def _has_our_state(self, value: Value) -> bool:
        """Whether the checked file changes an object, or gave it a part that changes."""
        if type(value) is not Instance:
            return False
        attributes = value.object.attributes
        if not self._module.changed_attributes.isdisjoint(attributes):
            return True
        held = [*attributes.values()]
        held += [part for each in held if type(each) is Container for part in parts_of(each)]
        return any(
            each.birth.frame.unit.module is self._module
            and not each.cls.changed_attributes.isdisjoint(each.object.attributes)
            for each in held
            if type(each) is Instance and each.birth
        )

    def _is_ours(self, value: Value) -> bool:
        value = unwrap(value)
        if type(value) is Instance:
            return value.cls.frame.unit.module is self._module
        return type(value) is Function and value.closure.unit.module is self._module


def _brings_code(function: Function, values: list[Value]) -> bool:
    """Whether a call is given a function or a model from outside the callee's module."""
    objects = [value.object for value in values if type(value) is Instance]
    held = [attribute for each in objects for attribute in each.attributes.values()]
    homes = [_home(option) for value in values + held for option in options_of(value)]
    return any(home and home is not function.closure.unit.module for home in homes)


def _home(value: Value) -> Outline | None:
    """The module that defines a function, or the class of an object that may be traced."""
    code = unwrap(value)
    cls = code.cls if type(code) is Instance else code
    if type(cls) is Class and (cls.is_pytree or cls.defines("__call__")):
        return cls.frame.unit.module
    return code.closure.unit.module if type(code) is Function else None
