"""JAX105: a static argument takes a new value on each pass of a loop."""

import functools

import libcst as cst

from flake8_jax.dataflow import origins, variation
from flake8_jax.dataflow.nodes import Key, Node, Op
from flake8_jax.library.transforms import Traces
from flake8_jax.model.values import FEW
from flake8_jax.queries import frequency
from flake8_jax.queries.frequency import Repeat
from flake8_jax.queries.jit import counters, hashing
from flake8_jax.queries.jit.arguments import JitArgument, cache_keys, picks_a_python_item
from flake8_jax.queries.trails import Stop
from flake8_jax.rules.base import Calls, Rule


class VaryingStatic(Rule):
    code = "JAX105"
    calls = Calls.TRANSFORMING
    no_fix = "the function may need the value as a shape or in a branch"

    def visit_Call(self, node: cst.Call) -> None:
        for static, part in cache_keys(self.facts, self.call(node)):
            is_repeated = not hashing.is_new_each_time(part) and frequency.repeats(static.call)
            if is_repeated and (given := static.node):
                self._check(static, given, part.path)

    def _check(self, static: JitArgument, given: Node, path: tuple[Key, ...]) -> None:
        for repeat in frequency.repeats(static.call):
            if (variation.passes(repeat.loop) or FEW + 1) <= FEW:
                continue
            hashed = functools.reduce(origins.field_of, path, repeat.seen_from_loop(given))
            counter = counters.counter_in(hashed, repeat.loop)
            # filter_jit traces a value that turns out to be an array.
            filters = static.transform.traces is Traces.ARRAYS
            if counter and (not filters or counters.is_python_number(hashed)):
                field = next((key for key in reversed(path) if type(key) is str), "")
                self._report(static._replace(field=field), repeat, counter)

    def _report(self, static: JitArgument, repeat: Repeat, counter: Node) -> None:
        remedy = "Let it be traced; if it is a size, pad to a few fixed ones"
        if static.transform.traces is Traces.ARRAYS:
            remedy = f"Make it an array, which {static.transform.label} traces"
        count = frequency.exact_count(repeat._replace(loops=(repeat.loop,)), static.call)
        effect = f"it compiles {count:,} times" if count else "each pass compiles again"
        change = Stop(counter.site, "it changes here")
        if counter.op is Op.ITEM:
            change = Stop(repeat.head, "this loop changes it")
        self.report(
            static.site,
            f"{static.label} takes a new value on each pass, so {effect}. {remedy}",
            related=[change],
            # An inner loop uses each program again, as in a sweep over sizes.
            strict=len(repeat.loops) > 1 or picks_a_python_item(static),
        )
