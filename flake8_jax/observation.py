"""Evaluates a module, and notes how each function that it runs was seen."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import libcst as cst

from flake8_jax.explanation import Binding, LostCall, TracedRun
from flake8_jax.finding import Range
from flake8_jax.inspection import path_of, units_to_check
from flake8_jax.model import values
from flake8_jax.model.frames import Call, Frame
from flake8_jax.model.sight import LostSight
from flake8_jax.model.values import (
    Array,
    Container,
    External,
    Function,
    Library,
    Member,
    Tree,
    Value,
)
from flake8_jax.project.project import Project
from flake8_jax.queries import trails
from flake8_jax.queries.facts import Facts
from flake8_jax.rules.base import callee_name
from flake8_jax.settings import Settings
from flake8_jax.source.outline import Outline


class Observed(NamedTuple):
    """Of one function. A path of None is the evaluated module."""

    notes: list[TracedRun | LostCall]
    followed: set[Range]  # the calls in it that were followed under a trace


Observations = dict[tuple[Path | None, int], Observed]  # by the file and line of a `def`

# In a recursive call, the function has been seen all the same.
_NO_LOSS = (None, LostSight.RECURSION)


def observe(module: Outline, settings: Settings, project: Project) -> Observations:
    facts = Facts(module, units_to_check(module, settings), settings, project)
    found: Observations = defaultdict(lambda: Observed([], set()))
    for frame in facts.frames:
        calls = [call for call in frame.calls.values() if not call.is_imagined]
        lost = [call for call in calls if call.lost_sight not in _NO_LOSS]
        for call in lost:
            for given in _functions_given(call):
                found[_place(facts, given)].notes.append(_gap(facts, call, given))
        if frame.context.tracing and (function := _named_function(frame)):
            notes, followed = found[_place(facts, function)]
            followed.update(call.site.range for call in calls if call.lost_sight is None)
            notes += [_gap(facts, call, None) for call in lost if _may_be_given_a_tracer(call)]
            if frame.function is function:
                notes.append(_trace(facts, frame, function, frame.context.tracing.label))
    facts.release()
    return dict(found)


def _may_be_given_a_tracer(call: Call) -> bool:
    arguments = call.arguments
    return arguments.is_open or any(_binding(v) is not Binding.STATIC for v in arguments.values())


def _named_function(frame: Frame) -> Function | None:
    """The innermost `def` around a frame's code."""
    functions = (each.function for each in frame.enclosing() if each.function)
    return next((each for each in functions if type(each.node) is cst.FunctionDef), None)


def _functions_given(call: Call) -> Iterator[Function]:
    for function in map(values.unwrap, call.arguments.values()):
        if type(function) is Function and type(function.node) is cst.FunctionDef:
            yield function


def _place(facts: Facts, function: Function) -> tuple[Path | None, int]:
    site = function.closure.site(getattr(function.node, "name", function.node))
    return path_of(facts, site), site.range.start.line


def _trace(facts: Facts, frame: Frame, function: Function, label: str) -> TracedRun:
    trail = trails.to_transform(frame)
    start = trail[0].site if trail else frame.site(function.node)
    parameters = tuple((name, _binding(value)) for name, value in frame.parameters.items())
    return TracedRun(label, path_of(facts, start), start.range, parameters)


def _binding(value: Value) -> Binding:
    if values.level_of(value):
        return Binding.TRACER
    parts = values.parts_of(value) if type(value) is Container else ()
    is_declared = type(value) is Array and value.library is Library.DECLARED
    is_vague = is_declared or type(value) in (Value, Member, Tree)
    return (
        Binding.UNKNOWN if is_vague or Binding.UNKNOWN in map(_binding, parts) else Binding.STATIC
    )


def _gap(facts: Facts, call: Call, given: Function | None) -> LostCall:
    assert call.lost_sight
    is_first = given is not None and values.unwrap(call.arguments.value(0)) == given
    name = call.callee.name.removesuffix("()") if type(call.callee) is External else ""
    wrapper = name if is_first and all(map(str.isidentifier, name.split("."))) else ""
    site = call.site
    reason = call.lost_sight.value
    return LostCall(
        path_of(facts, site), site.range, callee_name(call), reason, bool(given), wrapper
    )
