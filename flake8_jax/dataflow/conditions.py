"""Which tests hold at a step.

    def calibrate(self, x):
        done = self.offset is not None
        if done or x.ndim == 0:
            return
        self.offset = measure(x)    # path: IS_NONE (self.offset) holds; EQUAL (x.ndim, 0) does not

A step's **path condition** has the tests that hold on every path to it, so early exits count. A
test is taken apart through variables, `not`, `and`, `or` and helpers, down to relations of nodes.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from flake8_jax.dataflow import calls, effects, origins
from flake8_jax.dataflow.building import node_of
from flake8_jax.dataflow.memo import memoised
from flake8_jax.dataflow.nodes import Node, Op, Slot, Variable, is_from_outside
from flake8_jax.limits import MAX_CALLERS_TRIED
from flake8_jax.model.frames import Call, Frame, Guard, Loop, Step
from flake8_jax.model.values import NONE, Const, Container, Value


class Relation(enum.Enum):
    TRUE = enum.auto()
    IS_NONE = enum.auto()
    EQUAL = enum.auto()
    LESS = enum.auto()
    IN = enum.auto()  # the item, then the container
    HAS_ATTRIBUTE = enum.auto()  # the object, then the name
    OTHER = enum.auto()  # a `case`, an `except` or a comprehension's filter


class Condition(NamedTuple):
    relation: Relation
    operands: tuple[Node, ...]  # resolved
    holds: bool
    guard: Guard  # the arm that it comes from


class _Passed(NamedTuple):
    """An arm that every path has entered, and those entered before it."""

    guard: Guard
    earlier: _Passed | None
    depth: int


# For each comparison: its relation, whether that then holds, and whether the operands are swapped.
_COMPARISONS: dict[type, tuple[Relation, bool, bool]] = {
    cst.Is: (Relation.EQUAL, True, False),
    cst.Equal: (Relation.EQUAL, True, False),
    cst.IsNot: (Relation.EQUAL, False, False),
    cst.NotEqual: (Relation.EQUAL, False, False),
    cst.LessThan: (Relation.LESS, True, False),
    cst.GreaterThanEqual: (Relation.LESS, False, False),
    cst.GreaterThan: (Relation.LESS, True, True),
    cst.LessThanEqual: (Relation.LESS, False, True),
    cst.In: (Relation.IN, True, False),
    cst.NotIn: (Relation.IN, False, False),
}


def guards(step: Step) -> list[Guard]:
    """The arms that every path to a step has entered, latest first, though it may have left them.

    An arm is left out if the others only raise, or if it is the body of a `try`.
    """
    found, passed = [], None if step.index < 0 else _passed(step.frame.steps[0].frame)[step.index]
    while passed:
        found.append(passed.guard)
        passed = passed.earlier
    return found


@memoised()
def _passed(frame: Frame) -> list[_Passed | None]:
    found: list[_Passed | None] = []
    for step in frame.steps:
        paths = [found[each.index] for each in step.before if each.index < step.index]
        passed = paths[0] if paths else None
        for other in paths[1:]:
            passed = _shared(passed, other)
        if type(step) is Guard and not step.is_check and (step.test or step.arm):
            passed = _Passed(step, passed, passed.depth + 1 if passed else 1)
        found.append(passed)
    return found


def _shared(one: _Passed | None, other: _Passed | None) -> _Passed | None:
    while one and other and one is not other:
        one, other = (one.earlier, other) if one.depth > other.depth else (one, other.earlier)
    return one if other else None


def path(step: Step) -> list[Condition]:
    """A step's path condition, latest test first."""
    return [condition for guard in guards(step) for condition in of_guard(guard)]


@memoised(meanwhile=())
def of_guard(guard: Guard) -> tuple[Condition, ...]:
    """What entering an arm shows."""
    test, branch = node_of(guard.frame, guard.test), guard.branch
    if test is None or not isinstance(branch, cst.If | cst.IfExp | cst.BooleanOperation):
        return (Condition(Relation.OTHER, (test,) if test else (), True, guard),)
    is_or = type(branch) is cst.BooleanOperation and type(branch.operator) is cst.Or
    return tuple(_taken_apart(test, (guard.arm == 0) != is_or, guard))


def _taken_apart(test: Node, holds: bool, guard: Guard) -> Iterator[Condition]:
    test = origins.resolve(test)
    if test.detail is cst.Not:
        yield from _taken_apart(test.inputs[0], not holds, guard)
    elif test.detail is (cst.And if holds else cst.Or):
        for each in test.inputs:
            yield from _taken_apart(each, holds, guard)
    else:
        yield relation_of(test, holds, guard)


def relation_of(test: Node, holds: bool, guard: Guard) -> Condition:
    """The condition that one comparison, or any other value, is true or is false."""
    operands = [origins.resolve(each) for label, each in test.labelled() if type(label) is int]
    if test.name == "builtins.hasattr":
        return Condition(Relation.HAS_ATTRIBUTE, tuple(operands), holds, guard)
    row = _COMPARISONS.get(test.detail) if isinstance(test.detail, type) else None
    if row is None or len(operands) != 2:
        return Condition(Relation.TRUE, (test,), holds, guard)
    relation, sense, is_swapped = row
    if is_swapped or (relation is Relation.EQUAL and type(operands[0].value) is Const):
        operands.reverse()
    if relation is Relation.IN and (call := operands[1].call) and call.method_name == "keys":
        operands[1] = origins.resolve(operands[1].input(Slot.RECEIVER) or operands[1])
    if relation is Relation.EQUAL and operands[1].value == NONE:
        relation, operands = Relation.IS_NONE, operands[:1]
    return Condition(relation, tuple(operands), holds == sense, guard)


def inlined(condition: Condition, call: Call) -> Condition:
    """A callee's condition, about the caller's nodes."""
    operands = [origins.resolve(calls.inline(each, call)) for each in condition.operands]
    return condition._replace(operands=tuple(operands))


def path_through(via: tuple[Call, ...], step: Step) -> list[Condition]:
    """All that holds at a step when it is reached through these calls, about the first's frame."""
    found = path(step)
    for call in reversed(via):
        found = [*[inlined(each, call) for each in found], *path(call)]
    return found


def is_false(condition: Condition) -> bool:
    """Whether constants show that a condition cannot be met."""
    values = [each.value.value for each in condition.operands if type(each.value) is Const]
    if len(values) < len(condition.operands):
        return False
    if condition.relation is Relation.TRUE:
        return bool(values[0]) != condition.holds
    if condition.relation is Relation.IS_NONE:
        return (values[0] is None) != condition.holds
    return condition.relation is Relation.EQUAL and (values[0] == values[1]) != condition.holds


def is_ruled_out(step: Step) -> bool:
    """Whether every chain of calls in sight fails a test on the way to a step, by constants."""
    queue = [(step.frame, path(step))]
    for frame, tests in queue:
        if any(map(is_false, tests)):
            continue
        if not tests or not frame.real_callers or len(queue) > MAX_CALLERS_TRIED:
            return False
        for call in frame.real_callers:
            queue.append((call.frame, [*[inlined(each, call) for each in tests], *path(call)]))
    return True


def _is_same_test(one: Condition, other: Condition) -> bool:
    if one.relation is not other.relation or len(one.operands) != len(other.operands):
        return False
    if one.relation is Relation.OTHER:
        return one.guard is other.guard
    return all(map(origins.same, one.operands, other.operands))


def contradicts(one: Condition, other: Condition) -> bool:
    """Whether two conditions cannot both be met, as `mode == "a"` and `mode == "b"` cannot."""
    if _is_same_test(one, other):
        return one.holds != other.holds
    if not one.holds:
        one, other = other, one
    if {one.relation, other.relation} == {Relation.IS_NONE, Relation.TRUE}:
        conflict = other.holds
    elif (ours := _choices(one)) and (theirs := _choices(other)):
        conflict = ours.isdisjoint(theirs) if other.holds else ours <= theirs
    else:
        return False
    return one.holds and conflict and origins.same(one.operands[0], other.operands[0])


def _choices(condition: Condition) -> set[object]:
    """The constants of `x == "a"` or `x in ("a", "b")`. Empty for any other test."""
    values: tuple[Value, ...] = ()
    if condition.relation is Relation.EQUAL:
        values = (condition.operands[1].value,)
    elif condition.relation is Relation.IN:
        listed = condition.operands[1].value
        values = (listed.items or ()) if type(listed) is Container and not listed.keys else ()
    constants = [each.value for each in values if type(each) is Const]
    return set(constants) if len(constants) == len(values) else set()


def excludes(one: list[Condition], other: list[Condition]) -> bool:
    """Whether no run meets both of two path conditions."""
    return any(contradicts(a, b) for a in one for b in other)


def implies(one: list[Condition], other: list[Condition]) -> bool:
    """Whether every run that meets the first path condition meets the second."""
    return all(any(_is_same_test(a, b) and a.holds == b.holds for a in one) for b in other)


def on_every_pass(step: Step, loop: Loop | None) -> bool:
    """Whether no test stands between the start of a loop's pass, or of the frame, and a step."""
    latest = guards(step)[:1]
    return not latest or (loop is not None and latest[0].index < loop.head.index)


def always_runs(step: Step) -> bool:
    """Whether no test, loop or `try` stands between the start of its function and a step."""
    return not (step.context.guard or step.context.loop or guards(step))


def is_fallback(condition: Condition) -> bool:
    """Whether it is `given is None`, for a parameter: callers who pass a value never meet it."""
    is_none = condition.relation is Relation.IS_NONE and condition.holds
    return is_none and condition.operands[0].op is Op.PARAMETER


def first_time_only(step: Step) -> bool:
    """Whether a step runs on one pass of a loop only, or sets up what its test found unset."""
    return any(_is_first_pass(each) or _sets_what_is_unset(each) for each in path(step))


def _is_first_pass(condition: Condition) -> bool:
    if condition.relation is Relation.TRUE and not condition.holds:
        counter = condition.operands[0]
        return counter.op is Op.ITEM and _counts(counter)
    if condition.relation is not Relation.EQUAL or not condition.holds:
        return False
    counter, number = condition.operands
    return _counts(counter) and type(number.value) is Const and number.value.kind is int


def _counts(node: Node) -> bool:
    """Whether a node is a loop's index, or a number that each pass adds to."""
    if node.op is Op.ITEM:
        return not node.inputs or origins.resolve(node.inputs[0]).name == "builtins.range"
    steps = [origins.resolve(each) for each in node.next]
    return bool(steps) and all(each.detail is cst.Add and node in each.inputs for each in steps)


def _sets_what_is_unset(condition: Condition) -> bool:
    is_unset = condition.holds == (condition.relation is Relation.IS_NONE)
    if not is_unset or condition.relation in (Relation.EQUAL, Relation.LESS, Relation.OTHER):
        return False
    guard, subject = condition.guard, condition.operands[0]
    later = [each for each in guard.frame.steps[guard.index :] if guard in guards(each)]
    if condition.relation is Relation.IN:
        filled = origins.containers(condition.operands[1])
        owners = [write.owner for write in effects.writes(later) if write.owner]
        return any(each in filled for owner in owners for each in origins.containers(owner))
    if subject.op is Op.CARRY and subject.loop:
        return subject.loop.head.index < guard.index
    return any(_is_write_to(write, condition) for write in effects.writes(later))


def _is_write_to(write: effects.Write, condition: Condition) -> bool:
    subject = condition.operands[0]
    if condition.relation is Relation.HAS_ATTRIBUTE or subject.name == "builtins.getattr":
        named = condition.operands[-1] if subject.call is None else subject.input(1)
        return named is not None and type(named.value) is Const and named.value.value == write.key
    if isinstance(write.key, Variable):
        return subject.op is Op.OUTER and subject.variable == write.key
    if subject.call and subject.call.method_name == "get":  # `cache.get(name) is None`
        cache = subject.input(Slot.RECEIVER)
        return write.owner is not None and cache in origins.containers(write.owner)
    while subject.op is Op.CHANGED and subject.inputs:
        subject = subject.inputs[0]
    return is_from_outside(subject) and subject.key == write.key
