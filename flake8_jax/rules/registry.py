"""Every rule, and the one pass that shows them the code."""

from collections.abc import Callable
from functools import cache
from typing import Any

import libcst as cst

from flake8_jax.analysis.facts import Facts
from flake8_jax.rules import (
    array_mutation,
    bad_static_spec,
    concretized_tracer,
    discarded_update,
    fresh_static,
    jit_on_method,
    key_reuse,
    leaked_tracer,
    rebuilt_jit,
    split_in_loop,
    stale_self,
    static_self,
    timed_compile,
    trace_time_effect,
    traced_branch,
    unhashable_static,
    unrolled_loop,
    unsynced_timing,
    use_after_donate,
    varying_static,
)
from flake8_jax.rules.base import Calls, Rule
from flake8_jax.source.outline import Unit

RULES: tuple[type[Rule], ...] = (
    static_self.StaticSelf,
    stale_self.StaleSelf,
    unhashable_static.UnhashableStatic,
    fresh_static.FreshStatic,
    varying_static.VaryingStatic,
    rebuilt_jit.RebuiltJit,
    bad_static_spec.BadStaticSpec,
    jit_on_method.JitOnMethod,
    split_in_loop.SplitInLoop,
    unrolled_loop.UnrolledLoop,
    unsynced_timing.UnsyncedTiming,
    timed_compile.TimedCompile,
    key_reuse.KeyReuse,
    traced_branch.TracedBranch,
    concretized_tracer.ConcretizedTracer,
    array_mutation.ArrayMutation,
    discarded_update.DiscardedUpdate,
    trace_time_effect.TraceTimeEffect,
    leaked_tracer.LeakedTracer,
    use_after_donate.UseAfterDonate,
)
_Visits = list[tuple[Rule, Callable[[Any], object]]]
_Key = tuple[type, bool, bool, bool]


def run(facts: Facts) -> tuple[list[Rule], list[tuple[str, Unit, Exception]]]:
    """Returns the rules with their reports, and each failure with its rule's code."""
    rules = [kind(facts) for kind in RULES if kind.applies(facts)]
    visits: dict[_Key, _Visits] = {}
    failures = []
    for frame in (each for each in facts.frames if each.reached):
        is_imported = frame.unit.module is not facts.module
        is_traced = any(each.context.tracing for each in frame.enclosing())
        for node, context in frame.reached:
            call = frame.calls.get(node) if type(node) is cst.Call else None
            key = (type(node), is_imported, is_traced, call is not None and call.is_transforming)
            if key not in visits:
                names = _methods(key)
                visits[key] = [(r, getattr(r, names[type(r)])) for r in rules if type(r) in names]
            for rule, visit in visits[key]:
                rule.frame, rule.context = frame, context
                try:
                    visit(node)
                except Exception as error:
                    failures.append((rule.code, frame.unit, error))
    return rules, failures


@cache
def _methods(key: _Key) -> dict[type[Rule], str]:
    """Which rules visit this kind of node, and by which method."""
    kind, is_imported, is_traced, is_transforming = key
    name, calls = f"visit_{kind.__name__}", Calls.OTHER
    calls |= Calls.TRACED if is_traced else calls
    calls |= Calls.TRANSFORMING if is_transforming else calls
    return {
        rule: name
        for rule in RULES
        if getattr(rule, name) is not getattr(Rule, name)
        and (rule.follows_imports or not is_imported)
        and (kind is not cst.Call or rule.calls & calls)
    }
