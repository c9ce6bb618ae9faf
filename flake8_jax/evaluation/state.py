"""The bookkeeping of one evaluation: variables, branches, loops and the control-flow graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, TypeVar

import libcst as cst

from flake8_jax.evaluation.attributes import Attributes
from flake8_jax.evaluation.calls import Calls
from flake8_jax.evaluation.indirection import Injection, Registries
from flake8_jax.evaluation.names import Names
from flake8_jax.evaluation.runner import Runner
from flake8_jax.model.frames import Context, Frame, Guard, Loop, Step, Steps, Store
from flake8_jax.model.lattice import join, join_all, widen
from flake8_jax.model.values import UNKNOWN, Birth, Const, Container, Scalar, Value, Variation
from flake8_jax.source import syntax

_Step = TypeVar("_Step", bound=Step)
Arm = tuple[cst.BaseExpression | None, Callable[[], object]]


class Parts(NamedTuple):
    """What the evaluation of every frame works with."""

    runner: Runner
    names: Names
    attributes: Attributes
    calls: Calls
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
        self.flags: dict[str, cst.BaseExpression] = {}  # tests kept in variables
        self.breaks: Steps = ()
        self.continues: Steps = ()
        # For each open branch, what the variables it has set held before. Copying all variables
        # instead would make long functions quadratic.
        self._undo: list[dict[str, Value | None]] = []
        self.step(Step, frame.function.node if frame.function else _START)

    def evaluate(self, node: cst.BaseExpression) -> Value:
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
        steps.append(step)
        loop = self.context.loop
        while loop:
            loop.steps.append(step)
            loop = loop.outer
        return step

    def load(self, name: str) -> Value:
        value = self.variables.get(name) or self.settled.get(name)
        return value or self.names.outer(self.frame, name)

    def bind(self, name: str, value: Value) -> None:
        if self._undo and name not in self._undo[-1]:
            self._undo[-1][name] = self.variables.get(name)
        self.variables[name] = value

    def store(
        self, target: cst.BaseExpression, value: Value, source: cst.BaseExpression | None = None
    ) -> Store:
        store = self.add(Store(target, self.frame, self.context))
        store.value, store.source = value, source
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
        for index, (test, run) in enumerate(arms):
            self.tails = start
            guard = Guard(node, index, test, outer.guard)
            self.context = Context(outer.tracing, outer.expects_error, outer.loop, guard)
            self._undo.append({})
            run()
            outcome = self._roll_back()
            if self.tails:
                tails += self.tails
                outcomes.append(outcome)
            else:
                self.frame.abandoned.update(outcome)
        self.context, self.tails = outer, tails
        if len(tails) > 1:
            self.step(Step, node)
        for name in dict.fromkeys([name for outcome in outcomes for name in outcome]):
            before = self.variables.get(name) or self._earlier(name)
            candidates = [outcome.get(name, before) for outcome in outcomes]
            self.bind(name, join_all([each for each in candidates if each is not None]))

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
                self.bind(name, Scalar(before.kind, Variation(loop, name)))
            elif type(before) is Container and before.keys and before.items:
                self.bind(name, replace(before, items=tuple(map(widen, before.items))))
            elif before is not None:
                self.bind(name, widen(before))
        jumps, self.breaks, self.continues = (self.breaks, self.continues), (), ()
        entry = {name: self.variables.get(name) for name in loop.assigned}
        with self.changed(self.context._replace(loop=loop)):
            head = self.step(Step, loop.node)
            body()
        ends = self.tails + self.continues
        head.before += ends
        for name in sorted(loop.assigned):
            if (after := self.variables.get(name)) is not None:
                before, loop.exit[name] = entry[name], after
                self.bind(name, widen(after if ends or not before else join(before, after)))
        breaks, (self.breaks, self.continues) = self.breaks, jumps
        self.tails = () if endless else ends or (head,)
        return breaks


_START = cst.Pass()
