"""JAX201: a Python loop in compiled code splits a key on each pass."""

from functools import partial

import libcst as cst

from flake8_jax.dataflow import conditions
from flake8_jax.finding import Severity
from flake8_jax.fixes.loops import rolling
from flake8_jax.library.randomness import SPLIT
from flake8_jax.limits import MOST_SPLITS_OF_A_NOTE
from flake8_jax.model.frames import Loop
from flake8_jax.model.values import FEW
from flake8_jax.queries.loops import counting, unrolling
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule, callee_name


class SplitInLoop(Rule):
    code = "JAX201"
    spares_tests = True
    needs_tracing = True
    calls = Calls.TRACED

    def visit_Call(self, node: cst.Call) -> None:
        loop, call = self.context.loop, self.call(node)
        if loop is None or not self.context.compiled or unrolling.first_split(loop) is not call:
            return
        split = unrolling.split_by(call)
        if split is None or conditions.is_ruled_out(call):
            return
        count, has_layers = counting.runs_of_body(loop), unrolling.is_over_layers(loop)
        must_stay = has_layers or unrolling.has_unlike_passes(loop)
        # A few passes are worth a change only where lax can take the place of the loop's own split.
        fewest = 1 if call.name == SPLIT and not must_stay else FEW
        if count is None:
            is_worth_it = counting.is_counted(loop) or unrolling.chains_its_key(loop, split)
        else:
            is_worth_it = count > fewest
        what = f"`{callee_name(call)}`" + ("" if call.name == SPLIT else ", which splits a key,")
        passes = "every pass" if count in (None, 0, 1) else f"each of its {count} passes"
        self.report(
            node,
            f"{what} is in a Python loop under {self.transform}, so {passes} is compiled "
            f"separately and compiling is slow. {_remedy(loop, must_stay)}",
            partial(rolling.roll, self.facts, loop),
            related=[Stop(split.site, "the key is split here")],
            level=Severity.NOTE if count is not None and count <= MOST_SPLITS_OF_A_NOTE else None,
            strict=has_layers or not is_worth_it,
        )


def _remedy(loop: Loop, must_stay: bool) -> str:
    if must_stay or unrolling.only_collects_keys(loop):
        return "Make all the keys with one split(key, n)"
    if type(loop.node) is cst.While or counting.is_counted(loop):
        return "Move the whole loop body into lax.fori_loop or lax.scan"
    return "Split once before the loop, and use lax.scan or vmap if the passes are alike"
