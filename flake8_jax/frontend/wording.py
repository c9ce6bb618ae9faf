"""An explanation in sentences, the same for the command and for a hover."""

from collections.abc import Callable
from pathlib import Path

from flake8_jax.explanation import Binding, Explanation, LostCall, TracedRun
from flake8_jax.finding import Range

# How a sentence refers to a place. A path of None is the explained file.
Cite = Callable[[Path | None, Range], str]

_MOST_TRACES = 4  # a common helper has dozens, all alike
_HEADINGS = {Binding.TRACER: "tracers", Binding.STATIC: "static", Binding.UNKNOWN: "unknown"}


def verdict(explanation: Explanation) -> str:
    return "traced" if explanation.traces else "not seen to be traced"


def details(explanation: Explanation, cite: Cite) -> list[str]:
    lines = [_trace(each, cite) for each in explanation.traces[:_MOST_TRACES]]
    if more := len(explanation.traces[_MOST_TRACES:]):
        lines.append(f"And in {more} more way{'s' * (more > 1)}.")
    return lines + [_gap(explanation, each, cite) for each in explanation.gaps]


def setting_for(explanation: Explanation, gap: LostCall | None = None) -> tuple[str, str]:
    """The setting that would bring a function or a gap into sight, and its value if it is known."""
    if gap and gap.wrapper:
        return "jax-jit-wrappers", gap.wrapper
    is_about_a_callee = gap is not None and not gap.is_given_the_function
    return "jax-traced", "" if is_about_a_callee else explanation.name


def _trace(trace: TracedRun, cite: Cite) -> str:
    parts = [f"Under {trace.transform}, from {cite(trace.path, trace.range)}"]
    for binding, heading in _HEADINGS.items():
        if names := [f"`{name}`" for name, each in trace.parameters if each is binding]:
            parts.append(f"{heading}: {', '.join(names)}")
    return "; ".join(parts) + "."


def _gap(explanation: Explanation, gap: LostCall, cite: Cite) -> str:
    call = f"`{gap.callee}` ({cite(gap.path, gap.range)})"
    setting, value = setting_for(explanation, gap)
    if not gap.is_given_the_function:
        return f"{call} was not followed, because {gap.reason}. Name what it runs in `{setting}`."
    condition = "acts like jit" if gap.wrapper else "traces it"
    return (
        f"It is given to {call}, which was not followed, because {gap.reason}. "
        f"If that {condition}, set `{setting} = {value}`."
    )
