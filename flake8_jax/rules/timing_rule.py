"""What the two timing rules share: finding the spans at each kind of node."""

import libcst as cst

from flake8_jax.analysis.spans import Span
from flake8_jax.library.timing import TIMING_CALLS
from flake8_jax.rules.base import Rule


class TimingRule(Rule):
    def check(self, span: Span) -> None:
        raise NotImplementedError

    def visit_BinaryOperation(self, node: cst.BinaryOperation) -> None:
        for span in self.facts.spans.of_duration(self.frame, node):
            self._offer(span)

    def visit_With(self, node: cst.With) -> None:
        for block in self.frame.blocks[node]:
            self._offer(self.facts.spans.of_block(block))

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        if call.name in TIMING_CALLS:
            self._offer(self.facts.spans.of_call(call))

    def _offer(self, span: Span | None) -> None:
        if span and span.closing.context.tracing is None:
            self.check(span)
