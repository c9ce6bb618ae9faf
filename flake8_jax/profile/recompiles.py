"""Functions that compile again and again at one line, and why."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from flake8_jax import limits
from flake8_jax.profile import internals
from flake8_jax.profile.entry import Entry, Line
from flake8_jax.profile.snapshots import Aspect, Snapshot, SnapshotChange, changes
from flake8_jax.profile.user_code import UserCode

_ADVICE = {
    Aspect.FUNCTION: (
        "jit the function once, outside the loop, and pass what changes as an argument",
        ("JAX106",),
    ),
    Aspect.OBJECT: (
        "make it once and reuse it, or give its class `__eq__` and `__hash__` by value",
        ("JAX104", "JAX101", "JAX106"),
    ),
    Aspect.VALUE: (
        "pass what changes as an array, in an argument or field that is not static",
        ("JAX105",),
    ),
    Aspect.SHAPE: ("pad to one size, or to a few, and mask the padding", ("JAX111",)),
    Aspect.STRUCTURE: ("keep one structure, with arrays of a fixed size in it", ("JAX111",)),
    Aspect.DTYPE: ("convert it to one dtype before the call", ("JAX112",)),
    Aspect.WEAK_TYPE: ("give the first value a dtype, as in `jnp.float32(0)`", ("JAX112",)),
    Aspect.UNKNOWN: (
        "run with JAX_EXPLAIN_CACHE_MISSES=1, and look for a cleared cache or a new sharding",
        ("JAX106",),
    ),
}
# These cost nothing when another change needs the compile anyway, as in a sweep over widths.
_AVOIDABLE = {Aspect.FUNCTION, Aspect.OBJECT, Aspect.WEAK_TYPE}
_NEW_SELF = "reuse one object, or register its class as a pytree so that `self` is not static"
_NEW_CALLABLE = "make that function once, outside the loop, and pass what it captures as arrays"
_JIT_AROUND = "put this call inside a function that is jitted once, outside the loop"
_FIXED_SIZES = "keep the sizes fixed and mask the rest, or do this step in NumPy"


@dataclass
class _Series:
    """The compiles of one function at one line."""

    name: str
    definition: Line | None  # if the function is the user's
    is_control_flow: bool
    count: int = 0
    seconds: float = 0.0
    stacks: set[tuple[Line, ...]] = field(default_factory=set)
    arguments: Snapshot = field(default_factory=dict)
    inputs: Snapshot = field(default_factory=dict)
    # How many recompiles each aspect had a part in, and how many it is to blame for.
    aspects: Counter[Aspect] = field(default_factory=Counter)
    blamed: Counter[Aspect] = field(default_factory=Counter)
    # How often each path changed, and how at first.
    paths: Counter[tuple[str, Aspect]] = field(default_factory=Counter)
    examples: dict[tuple[str, Aspect], SnapshotChange] = field(default_factory=dict)


class Recompiles:
    def __init__(self, code: UserCode) -> None:
        self._code = code
        self._series: dict[tuple[Line, str, Any], _Series] = {}

    def add(
        self,
        stack: tuple[Line, ...],
        seconds: float,
        call: internals.CompilingCall,
        arguments: Snapshot,
        inputs: Snapshot,
    ) -> None:
        place = call.code and Line(call.code.co_filename, call.code.co_firstlineno)
        definition = place if place and self._code.owns(place.filename) else None
        fresh = _Series(call.name, definition, call.is_control_flow)
        series = self._series.setdefault((stack[0], call.name, place), fresh)
        if series.count:
            # The jaxpr's inputs have no names, but show what an eager vmap or grad hides.
            found = changes(series.arguments, arguments) or changes(series.inputs, inputs)
            found = found or [SnapshotChange("", Aspect.UNKNOWN, "", "")]
            aspects = {change.aspect for change in found}
            series.aspects.update(aspects)
            series.blamed.update(aspects - _AVOIDABLE or aspects)
            for change in found:
                series.paths[change.path, change.aspect] += 1
                series.examples.setdefault((change.path, change.aspect), change)
        series.count += 1
        series.seconds += seconds
        series.stacks.add(stack)
        series.arguments, series.inputs = arguments, inputs

    def entries(self) -> Iterator[Entry]:
        """One entry a line, with the cause of its dearest function."""
        by_line: dict[Line, list[Entry]] = {}
        for (line, _, _), series in self._series.items():
            if aspects := self._repeated_aspects(series):
                by_line.setdefault(line, []).append(_entry(line, series, aspects))
        for entries in by_line.values():
            first = max(entries, key=lambda entry: entry.seconds)
            first.count = sum(entry.count for entry in entries)
            first.seconds = sum(entry.seconds for entry in entries)
            if len(entries) > 1:
                first.cause += f" ({len(entries)} functions recompile on this line)"
            yield first

    def _repeated_aspects(self, series: _Series) -> list[Aspect]:
        """The aspects that changed often enough to report, the most frequent first."""
        needed = dict(limits.MIN_COMPILES)
        if not series.definition:
            # A library compiles each operation for each size that it meets, as in a model's
            # `init`. That is a repeat only in a loop, and a static size is a shape like any other.
            if not any(map(self._code.loops, series.stacks)):
                return []
            for aspect in (Aspect.VALUE, Aspect.DTYPE, Aspect.WEAK_TYPE):
                needed[aspect] = needed[Aspect.SHAPE]
        if all(series.blamed[each] + 1 < needed[each] for each in Aspect):
            return []
        often = [each for each in Aspect if series.aspects[each] + 1 >= needed[each]]
        return sorted(often, key=lambda aspect: -series.aspects[aspect])


def _entry(line: Line, series: _Series, aspects: list[Aspect]) -> Entry:
    found = [series.examples[key] for key, _ in series.paths.most_common() if key[1] in aspects]
    found.sort(key=lambda change: (change.path != "self", aspects.index(change.aspect)))
    shown = [_describe(change) for change in found[: limits.MAX_CHANGES_SHOWN]]
    if len(found) > len(shown):
        shown.append(f"and {len(found) - len(shown)} more")
    first = found[0]
    remedy, rules = _ADVICE[first.aspect]
    if first.aspect is Aspect.OBJECT:
        if first.path == "self":
            remedy, rules = _NEW_SELF, ("JAX101", "JAX104", "JAX106")
        elif series.is_control_flow:
            remedy, rules = _JIT_AROUND, ("JAX106",)
        elif first.new.startswith("function"):
            remedy = _NEW_CALLABLE
    elif first.aspect is Aspect.FUNCTION and not series.definition:
        remedy += "; if a library makes it, jit the call around it or reuse the library's object"
    elif first.aspect is Aspect.VALUE and (series.is_control_flow or not series.definition):
        remedy, rules = _FIXED_SIZES, ("JAX111", "JAX105")
    related = {each for stack in series.stacks for each in stack}
    related.update([series.definition] if series.definition else [])
    cause = f"`{series.name}` compiles again: {'; '.join(shown)}"
    return Entry("recompile", line, series.count, series.seconds, cause, remedy, rules, related)


def _describe(change: SnapshotChange) -> str:
    path, aspect, old, new = change
    match aspect:
        case Aspect.FUNCTION:
            return f"it is a new {new} each time"
        case Aspect.OBJECT if path == "self":
            return f"it has a new `self` each time, another {new}"
        case Aspect.OBJECT:
            return f"`{path}` is a new {new} each time"
        case Aspect.VALUE:
            return f"static `{path}` changed from {old} to {new}"
        case Aspect.UNKNOWN:
            return "no change could be seen in its arguments"
        case _:
            return f"`{path}` changed {aspect} from {old} to {new}"
