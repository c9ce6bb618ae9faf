"""JAX201: a Python loop in compiled code splits a key on each pass."""

from functools import partial

import libcst as cst

from flake8_jax.fixes.loops import rolling
from flake8_jax.library.randomness import SPLIT
from flake8_jax.model.frames import Loop
from flake8_jax.model.values import FEW, integer
from flake8_jax.queries.loops import unrolling
from flake8_jax.queries.loops.unrolling import Loops
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule, callee_name


class SplitInLoop(Rule):
    code = "JAX201"
    spares_tests = True
    needs_tracing = True
    calls = Calls.TRACED

    def visit_Call(self, node: cst.Call) -> None:
        loop, call = self.context.loop, self.call(node)
        if loop is None or not self.context.compiled:
            return
        if self.facts[Loops].first_split(loop) is not call:
            return
        what = f"`{callee_name(call)}`" + ("" if call.name == SPLIT else ", which splits a key,")
        has_layers, count = unrolling.is_over_layers(loop), integer(loop.length)
        must_stay = has_layers or unrolling.cannot_be_rolled(loop)
        # A few passes are worth a change only where the loop itself chains the key.
        is_own = call.name == SPLIT and not self.is_imported and not must_stay
        is_short = count is not None and count <= (1 if is_own else FEW)
        is_meant = unrolling.hands_out_keys(loop, call) or self.facts[Loops].is_for_eager_use(loop)
        self.report(
            node,
            f"{what} is in a Python loop under {self.transform}, so every pass is compiled "
            f"separately and compiling is slow. {_remedy(loop, must_stay)}",
            partial(rolling.roll, self.facts, loop),
            related=[Stop(self.facts[Loops].split_in(call).site, "the key is split here")],
            strict=has_layers or is_short or is_meant,
        )


def _remedy(loop: Loop, must_stay: bool) -> str:
    if must_stay or unrolling.only_collects_keys(loop):
        return "Make all the keys with one split(key, n)"
    if type(loop.node) is cst.While or unrolling.is_counted(loop):
        return "Move the whole loop body into lax.fori_loop or lax.scan"
    return "Split once before the loop, and use lax.scan or vmap if the passes are alike"
