"""JAX505: a draw, a clock, a print or `next` runs while tracing, and not when the code runs."""

from functools import partial

import libcst as cst

from flake8_jax.dataflow.building import graph_of
from flake8_jax.fixes import printing
from flake8_jax.library import randomness, timing
from flake8_jax.library.transforms import MODULE_CALL
from flake8_jax.model.frames import Call, Tracing
from flake8_jax.model.values import Const
from flake8_jax.queries.tracing import host_effects
from flake8_jax.queries.tracing.branches import is_surely_traced
from flake8_jax.rules.base import Calls, Rule, callee_name

_PRINTS = {"builtins.print", "jax.debug.print"}
_WATCHED = timing.CLOCKS | randomness.HOST_DRAWS | randomness.GENERATOR_DRAWS | {"builtins.next"}


class TraceTimeEffect(Rule):
    code = "JAX505"
    no_fix = "the value has to become an argument, which changes every caller"
    needs_tracing = True
    calls = Calls.TRACED
    callees = frozenset({*_PRINTS, *_WATCHED})

    def visit_Call(self, node: cst.Call) -> None:
        call, tracing = self.call(node), self.context.tracing
        if tracing and call.name in _PRINTS:
            if not all(type(each) is Const for each in call.arguments.values()):
                self._check_print(node, call)
        elif tracing and (effect := _effect(call, tracing)):
            is_a_label = host_effects.only_reaches_text(graph_of(self.frame).expressions[node])
            self.report(node, f"{self._once(call)}, so {effect}", strict=is_a_label)

    def _check_print(self, node: cst.Call, call: Call) -> None:
        cause, remedy = f"{self._once(call)}, and", "Use jax.debug.print"
        is_debug_print = call.name != "builtins.print"
        if is_debug_print:
            cause = f"this text is formatted while {self.transform} traces, so it"
            remedy = 'Pass the value as an argument, as in ("{}", x)'
        printed = graph_of(self.frame).expressions[node]
        if traced := host_effects.shown_tracer(printed, only_formatted=is_debug_print):
            self.report(
                node,
                f"{cause} shows a tracer for `{traced.brief}`. {remedy}",
                partial(printing.use_debug_print, self.facts, call),
                strict=self._may_be_eager(node),
                cause=self.frame.function and self.frame.function.node,
            )

    def _may_be_eager(self, node: cst.Call) -> bool:
        """Whether it lies behind a flag, in a module that is only assumed to be traced."""
        return self.transform == MODULE_CALL.label and not is_surely_traced(self.frame, node)

    def _once(self, call: Call) -> str:
        return f"`{callee_name(call)}` runs once, while {self.transform} traces"


def _effect(call: Call, tracing: Tracing) -> str | None:
    if call.name == "builtins.next":
        is_frozen = tracing.compiled and host_effects.advances_outer_iterator(call)
        return "every run reuses that item. Pass it as an argument" if is_frozen else None
    if call.name in timing.CLOCKS:
        return "later calls reuse that reading. Read it outside" if tracing.compiled else None
    # grad alone runs the Python code on every call, and so draws afresh.
    if (tracing.compiled or tracing.label == "vmap") and host_effects.draws(call):
        users = "every call" if tracing.compiled else "the whole batch"
        return f"{users} reuses that draw. Use jax.random with a key"
    return None
