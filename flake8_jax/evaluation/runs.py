"""Which calls of a function share one run. Sharing keeps the work linear."""

from collections import Counter
from dataclasses import replace

import libcst as cst

from flake8_jax import limits
from flake8_jax.model.frames import Context, Frame
from flake8_jax.model.lattice import widen
from flake8_jax.model.values import (
    Array,
    Const,
    Container,
    DType,
    Function,
    Instance,
    Value,
    options_of,
    unwrap,
)

Parameters = dict[str, Value]


class Runs:
    def __init__(self) -> None:
        self._runs: dict[tuple[cst.CSTNode, Frame, bool], list[Frame]] = {}
        self._counts: Counter[tuple[cst.CSTNode, bool]] = Counter()
        self.imported_expressions = 0  # evaluated so far

    def frame_for(
        self, function: Function, context: Context, parameters: Parameters, *, is_imported: bool
    ) -> tuple[Frame | None, bool]:
        """A frame, unless a limit is reached, and whether it has yet to be run."""
        node, is_traced = function.node, context.tracing is not None
        earlier = self._runs.setdefault((node, function.closure, is_traced), [])
        stages = (
            (0, None),
            (limits.RUNS_WITH_NUMBERS, _numberless),
            (limits.RUNS_WITH_CONSTANTS, _vague),
        )
        for least, forget in stages:
            if len(earlier) < least:
                break
            if forget:
                parameters = {name: forget(value) for name, value in parameters.items()}
            # Runs are few, and comparing stops at the first difference, which hashing cannot.
            for run in earlier:
                if run.context == context and run.parameters == parameters:
                    return run, False
        if self._counts[node, is_traced] >= limits.MAX_RUNS:
            return None, False
        if is_imported and self.imported_expressions > limits.MAX_IMPORTED_EXPRESSIONS:
            code = _code_in(parameters)
            if any(_code_in(run.parameters) == code for run in earlier):
                return None, False
        self._counts[node, is_traced] += 1
        frame = Frame(function.closure.unit, context, function)
        frame.parameters, frame.variables = parameters, dict(parameters)
        earlier.append(frame)
        return frame, True


def _code_in(parameters: Parameters) -> set[object]:
    """The functions and the classes of callable objects that a run is given."""
    given = [unwrap(option) for value in parameters.values() for option in options_of(value)]
    functions = {each.node for each in given if type(each) is Function}
    classes = {each.cls for each in given if type(each) is Instance}
    return {*functions, *[cls for cls in classes if cls.defines("__call__")]}


def _numberless(value: Value) -> Value:
    """Flags and names choose branches, so they stay; forgetting them would open dead ones."""
    if type(value) is Array:
        kind = value.dtype.kind if value.dtype.kind != "float" else None
        return Array(value.level, value.library, DType(kind), active=value.active)
    if type(value) is Container and value.kind == "tuple" and value.items:
        return replace(value, items=tuple(map(_numberless, value.items)))
    return value if type(value) is Const and value.kind not in (int, float) else widen(value)


def _vague(value: Value) -> Value:
    """Flags still stay, since they have so few values."""
    if type(value) is Const and (value.kind is bool or value.value is None):
        return value
    if type(value) is Instance:
        return replace(value, object=value.cls.generic, birth=None)
    return widen(value)
