"""Every rule, and the one pass that shows them the code."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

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
from flake8_jax.rules.base import Rule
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
_Visits = dict[str, list[tuple[Rule, Callable[[Any], object]]]]


def run(facts: Facts) -> tuple[list[Rule], list[tuple[str, Unit, Exception]]]:
    """Returns the rules with their reports, and each failure with its rule's code."""
    rules = [kind(facts) for kind in RULES]
    ours, imported = _visits(rules), _visits([rule for rule in rules if rule.follows_imports])
    failures = []
    for frame in facts.frames:
        visits = ours if frame.unit.module is facts.module else imported
        for node, context in frame.reached:
            for rule, visit in visits.get(type(node).__name__, ()):
                rule.frame, rule.context = frame, context
                try:
                    visit(node)
                except Exception as error:
                    failures.append((rule.code, frame.unit, error))
    return rules, failures


def _visits(rules: list[Rule]) -> _Visits:
    found: _Visits = defaultdict(list)
    for rule in rules:
        kinds = type(rule).__mro__
        for name in {name for kind in kinds[: kinds.index(Rule)] for name in vars(kind)}:
            if name.startswith("visit_"):
                found[name.removeprefix("visit_")].append((rule, getattr(rule, name)))
    return found
