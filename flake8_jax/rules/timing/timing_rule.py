"""What the two timing rules share: finding the spans at each kind of node."""

import libcst as cst

from flake8_jax.library.timing import CLOCKS, DECORATORS, LOOP_TIMER, TIMING_CALLS
from flake8_jax.model.frames import Call, Step
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.timing.regions import Region, Regions
from flake8_jax.rules.base import Rule

_TIMERS = CLOCKS | TIMING_CALLS | DECORATORS | {LOOP_TIMER}


class TimingRule(Rule):
    checks_test_files = True

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        # The methods of a `with` statement's manager are run only when a rule asks about them.
        has_blocks = any(frame.blocks for frame in facts.frames)
        return has_blocks or not facts.program.library_calls.isdisjoint(_TIMERS)

    def check(self, span: Region) -> None:
        raise NotImplementedError

    def visit_BinaryOperation(self, node: cst.BinaryOperation) -> None:
        for span in self.facts[Regions].of_duration(self.frame, node):
            self._offer(span)

    def visit_With(self, node: cst.With) -> None:
        for block in self.frame.blocks[node]:
            self._offer(self.facts[Regions].of_block(block))

    def visit_While(self, node: cst.While) -> None:
        self._offer(self.facts[Regions].of_loop(self.frame.loops[node]))

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        if call.name in TIMING_CALLS:
            self._offer(self.facts[Regions].of_call(call))

    def visit_Decorator(self, node: cst.Decorator) -> None:
        regions, call = self.facts[Regions], self.call(node)
        for span in (regions.of_call(call), *regions.of_decorator(call)):
            self._offer(span)

    def is_another_files_mistake(self, work: Step) -> bool:
        """An imported timing helper concerns this file only if it times what it was handed."""
        if work.frame.unit.module is self.facts.module:
            return False
        return type(work) is not Call or work.callee not in work.frame.parameters.values()

    def _offer(self, span: Region | None) -> None:
        if span and span.closing.context.tracing is None:
            self.check(span)
