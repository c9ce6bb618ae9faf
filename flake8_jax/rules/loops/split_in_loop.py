"""JAX201: a Python loop in compiled code splits a key on each pass."""

from functools import partial

import libcst as cst

from flake8_jax.fixes.loops import rolling
from flake8_jax.library.randomness import SPLIT
from flake8_jax.queries.loops import unrolling
from flake8_jax.queries.loops.unrolling import Loops
from flake8_jax.rules.base import Calls, Rule, callee_name


class SplitInLoop(Rule):
    code = "JAX201"
    needs_tracing = True
    calls = Calls.TRACED

    def visit_Call(self, node: cst.Call) -> None:
        loop, call = self.context.loop, self.call(node)
        if (
            loop is None
            or not self.context.compiled
            or self.facts[Loops].first_split(loop) is not call
        ):
            return
        what = f"`{callee_name(call)}`" + ("" if call.name == SPLIT else ", which splits a key,")
        remedy = "Move the whole loop body into lax.fori_loop or lax.scan"
        if unrolling.only_collects_keys(loop):
            remedy = "Make all the keys with one split(key, n)"
        elif (
            type(loop.node) is cst.For
            and unrolling.passes(loop) is None
            and not unrolling.is_counted(loop)
        ):
            remedy = "Split once before the loop, and use lax.scan or vmap if the passes are alike"
        self.report(
            node,
            f"{what} is in a Python loop under {self.transform}, so every pass is compiled "
            f"separately and compiling is slow. {remedy}",
            partial(rolling.roll, self.facts, self.frame, loop),
        )
