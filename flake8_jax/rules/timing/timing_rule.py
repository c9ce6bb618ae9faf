"""What the two timing rules share: finding the regions at each kind of node."""

import libcst as cst

from flake8_jax.library.timing import CLOCKS, DECORATORS, LOOP_TIMER, TIMING_CALLS
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.timing.regions import Region, Regions
from flake8_jax.rules.base import Rule

_TIMERS = CLOCKS | TIMING_CALLS | DECORATORS | {LOOP_TIMER}


class TimingRule(Rule):
    checks_test_files = True
    callees = frozenset(TIMING_CALLS)

    @classmethod
    def applies(cls, facts: Facts) -> bool:
        # The methods of a `with` statement's manager are run only when a rule asks about them.
        has_blocks = any(frame.blocks for frame in facts.frames)
        return has_blocks or not facts.program.library_calls.isdisjoint(_TIMERS)

    def check(self, region: Region) -> None:
        raise NotImplementedError

    def visit_BinaryOperation(self, node: cst.BinaryOperation) -> None:
        for region in self.facts[Regions].of_duration(self.frame, node):
            self._offer(region)

    def visit_With(self, node: cst.With) -> None:
        for block in self.frame.blocks[node]:
            self._offer(self.facts[Regions].of_block(block))

    def visit_While(self, node: cst.While) -> None:
        self._offer(self.facts[Regions].of_loop(self.frame.loops[node]))

    def visit_Call(self, node: cst.Call) -> None:
        self._offer(self.facts[Regions].of_call(self.call(node)))

    def visit_Decorator(self, node: cst.Decorator) -> None:
        regions, call = self.facts[Regions], self.call(node)
        for region in (regions.of_call(call), *regions.of_decorator(call)):
            self._offer(region)

    def _offer(self, region: Region | None) -> None:
        if region and region.closing.context.tracing is None:
            self.check(region)
