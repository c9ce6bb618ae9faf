"""The bookkeeping of one evaluation: variables, branches, loops and the control-flow graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, TypeVar

import libcst as cst

from flake8_jax.evaluation.attributes import Attributes
from flake8_jax.evaluation.calls import Invoker
from flake8_jax.evaluation.indirection import Injection, Registries
from flake8_jax.evaluation.names import Names
from flake8_jax.evaluation.runner import Runner
from flake8_jax.model.frames import Context, Frame, Guard, Loop, Merge, Step, Steps, Store
from flake8_jax.model.lattice import join, join_all, widen, widen_entries
from flake8_jax.model.values import (
    ANY_SHAPE,
    UNKNOWN,
    Array,
    Birth,
    Const,
    Scalar,
    Value,
    is_number,
    level_of,
)
from flake8_jax.source import syntax

_Step = TypeVar("_Step", bound=Step)
Arm = tuple[cst.BaseExpression | None, Callable[[], object]]


class Parts(NamedTuple):
    """What the evaluation of every frame works with."""

    runner: Runner
    names: Names
    attributes: Attributes
    calls: Invoker
    registries: Registries
    injection: Injection


class State:
    def __init__(self, parts: Parts, frame: Frame) -> None:
        self.runner, self.names, self.attributes, self.calls, self.registries, self.injection = (
            parts
        )
        self.frame = frame
        self.context = frame.context
        self.variables = frame.variables
        self.settled = self.names.settled(frame)
        self.tails: Steps = ()  # the last step of each live path; empty in dead code
        self.returned: list[Value] = []
        self.yielded: list[Value] = []
        self.flags: dict[str, cst.BaseExpression] = {}  # tests kept in variables
        self.breaks: Steps = ()
        self.continues: Steps = ()
        # For each open branch, what the variables it has set held before. Copying all variables
        # instead would make long functions quadratic.
        self._undo: list[dict[str, Value | None]] = []
        self._is_second_pass = False  # inner loops then run once, which keeps nests quadratic
        self.step(Step, frame.function.node if frame.function else _START)

    def evaluate(self, node: cst.BaseExpression) -> Value:
        raise NotImplementedError

    def test(self, node: cst.BaseExpression) -> bool | None:
        raise NotImplementedError

    def birth(self, node: cst.CSTNode) -> Birth:
        return Birth(self.frame, self.context.loop, node)

    def reach(self, node: cst.CSTNode) -> None:
        self.frame.reached.append((node, self.context))

    def step(self, kind: type[Step], node: cst.CSTNode) -> Step:
        return self.add(kind(node, self.frame, self.context))

    def add(self, step: _Step) -> _Step:
        steps = self.frame.steps
        step.index, step.before, self.tails = len(steps), self.tails, (step,)
        step.evaluated = len(self.frame.values)
        steps.append(step)
        loop = self.context.loop
        while loop:
            loop.steps.append(step)
            loop = loop.outer
        return step

    def merge(self, start: Step, tails: Steps) -> None:
        """Go on from those paths through a branch or loop that have not ended."""
        self.tails = tails
        if tails:
            self.add(Merge(start.node, self.frame, self.context)).start = start

    def load(self, name: str) -> Value:
        value = self.variables.get(name) or self.settled.get(name)
        return value or self.names.outer(self.frame, name)

    def bind(self, name: str, value: Value) -> None:
        if self._undo and name not in self._undo[-1]:
            self._undo[-1][name] = self.variables.get(name)
        self.variables[name] = value

    def store(self, target: cst.BaseExpression, value: Value) -> Store:
        store = self.add(Store(target, self.frame, self.context))
        store.value = value
        return store

    @contextmanager
    def changed(self, context: Context) -> Iterator[None]:
        outer, self.context = self.context, context
        yield
        self.context = outer

    def branch(self, node: cst.CSTNode, arms: Sequence[Arm]) -> None:
        """Run each arm from the present state, and continue from all that do not exit."""
        start, outer = self.tails, self.context
        tails: Steps = ()
        outcomes: list[dict[str, Value]] = []
        guards: list[Guard] = []
        not_raising: list[Guard] = []
        for index, (test, run) in enumerate(arms):
            self.tails, self.context, jumps = start, outer, self._jumps()
            guard = self.add(Guard(node, self.frame, outer))
            guard.arm, guard.test = index, test
            guards.append(guard)
            self.context = Context(outer.tracing, outer.expects_error, outer.loop, guard)
            self._undo.append({})
            run()
            outcome = self._roll_back()
            guard.size = len(self.frame.steps) - 1 - guard.index
            if self.tails or self._jumps() > jumps:
                not_raising.append(guard)
            if self.tails:
                tails += self.tails
                outcomes.append(outcome)
            else:
                self.frame.abandoned.update(outcome)
        if len(not_raising) == 1:
            not_raising[0].is_check = True
        self.context = outer
        self.merge(guards[0], tails)
        for name in dict.fromkeys([name for outcome in outcomes for name in outcome]):
            before = self.variables.get(name) or self._earlier(name)
            candidates = [outcome.get(name, before) for outcome in outcomes]
            self.bind(name, join_all([each for each in candidates if each is not None]))

    def _jumps(self) -> int:
        """How many paths have ended so far, other than by raising."""
        return len(self.frame.exits) + len(self.breaks) + len(self.continues)

    def _roll_back(self) -> dict[str, Value]:
        undo = self._undo.pop()
        outcome = {name: self.variables[name] for name in undo}
        for name, before in undo.items():
            if before is None:
                del self.variables[name]
            else:
                self.variables[name] = before
        return outcome

    def _earlier(self, name: str) -> Value | None:
        """What a variable holds if this frame has not set it."""
        if "." in name:
            return UNKNOWN
        return None if self.frame.function else self.names.earlier(self.frame.unit, name)

    def new_loop(self, node: syntax.Loop, assigned: set[str]) -> Loop:
        loop = Loop(node, self.context.loop, self.context.guard, assigned)
        self.frame.loops[node] = loop
        return loop

    def loop(self, loop: Loop, body: Callable[[], object], *, endless: bool = False) -> Steps:
        """Evaluate one pass, which stands for all, and return the steps that break out.

        What is true of the first pass is true, so only constants need forgetting. The code
        after the loop may assume that there was a pass.
        """
        for name in sorted(loop.assigned):
            before = self.variables.get(name) or self._earlier(name)
            if before is not None:
                loop.entry[name] = before
            if isinstance(before, Const | Scalar) and before.kind in (int, float):
                self.bind(name, Scalar(before.kind))
            elif before is not None:
                self.bind(name, widen_entries(before))
        jumps, self.breaks, self.continues = (self.breaks, self.continues), (), ()
        entry = {name: self.variables.get(name) for name in loop.assigned}
        with self.changed(self.context._replace(loop=loop)):
            head = self.step(Step, loop.node)
            self._passes(loop, body)
        ends = self.tails + self.continues
        head.before += ends
        for name in sorted(loop.assigned):
            if (after := self.variables.get(name)) is not None:
                before, loop.exit[name] = entry[name], after
                if type(before) is Array and type(after) is Array and before.shape != after.shape:
                    after = replace(after, shape=ANY_SHAPE)  # later passes may change it again
                self.bind(name, widen(after if ends or not before else join(before, after)))
        breaks, (self.breaks, self.continues) = self.breaks, jumps
        self.merge(head, () if endless else ends or (head,))
        return breaks

    def _passes(self, loop: Loop, body: Callable[[], object]) -> None:
        """Run the first pass, or in its place the second if the first makes a variable traced."""
        may_rise = self.context.tracing and not self._is_second_pass and loop.length != Const(1)
        concrete = [name for name, v in loop.entry.items() if _is_concrete(v)] if may_rise else []
        if not concrete:
            body()
            return
        mark, tails, returned = self.frame.mark(), self.tails, len(self.returned)
        self._undo.append({})
        body()
        goes_round, outcome = self.tails or self.continues, self._roll_back()
        risen = [name for name in concrete if level_of(outcome.get(name, UNKNOWN))]
        is_repeated = bool(risen and goes_round)
        for name in risen if is_repeated else outcome:
            self.bind(name, outcome[name])
        if is_repeated:
            self.frame.rewind(mark, loop)
            del self.returned[returned:]
            self.tails, self.breaks, self.continues = tails, (), ()
            self._is_second_pass = True
            body()
            self._is_second_pass = False


def nothing() -> None:
    """The arm of a branch that has no code."""


def _is_concrete(value: Value) -> bool:
    return (is_number(value) or type(value) is Array) and not level_of(value)


_START = cst.Pass()
