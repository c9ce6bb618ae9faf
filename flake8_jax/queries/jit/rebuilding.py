"""Whether a call compiles a function that is made anew each time, and then dropped."""

import libcst as cst

from flake8_jax.model.frames import Call, Step, Store, stores_in
from flake8_jax.model.values import Birth, Const, Function, Transformed, is_jax, unwrap
from flake8_jax.queries.frequency import Frequency, Runs, is_sweep, sets_up
from flake8_jax.queries.jit import hashing
from flake8_jax.queries.jit.hashing import Part
from flake8_jax.queries.timing.regions import Regions
from flake8_jax.source import syntax

# A function with more calls than this is a job that runs once, or is itself jitted by its users.
_SHORT = 12


class Rebuilding:
    def __init__(self, call: Call, frequency: Frequency, spans: Regions) -> None:
        self._call = call
        self._frame = call.frame
        self._context = call.context
        self._frequency = frequency
        self._spans = spans

    def under_jit(self, jit: Transformed) -> Part | None:
        fresh = hashing.fresh_function(jit)
        # `inline` says that it is written for use inside another trace.
        if not fresh or jit.option("inline") or not self._is_used_once(jit):
            return None
        runs = self._rebuilds(fresh)
        is_repeated = runs > Runs.UNKNOWN or (
            runs is Runs.UNKNOWN and self._could_be_made_once(fresh)
        )
        return fresh if is_repeated else None

    def in_control_flow(self) -> Part | None:
        """Library code is usually jitted by its callers, so this needs a caller on the host."""
        if self._call.control_flow is None or not self._frequency.is_on_host(self._frame):
            return None
        row, functions = self._call.control_flow
        parts = list(filter(None, map(hashing.as_cache_key, functions)))
        if row.always_recompiles:
            parts = [Part(functions[0], Birth(self._frame, self._context.loop, self._call.node))]
        return next((part for part in parts if self._rebuilds(part) > Runs.UNKNOWN), None)

    def _rebuilds(self, fresh: Part) -> Runs:
        birth, loop = fresh.birth, self._context.loop
        if birth is None:
            return Runs.ONCE
        if birth.frame is not self._frame:
            calls = [c for c in self._frame.callers if c.frame is birth.frame]
            is_per_call = birth.loop and any(c.context.loop is birth.loop for c in calls)
            return (
                Runs.MANY if is_per_call and not loop and not self._is_swept(fresh) else Runs.ONCE
            )
        if birth.loop is not loop or self._is_swept(fresh):
            return Runs.ONCE
        return self._frequency.runs_in(self._frame, loop)

    def _is_swept(self, fresh: Part) -> bool:
        """Whether each pass builds a different program, from one of a few listed settings."""
        birth, function = fresh.birth, unwrap(fresh.value)
        if birth is None or birth.loop is None or not is_sweep(birth.loop):
            return False
        used = syntax.names_in(birth.node)
        used |= syntax.names_in(function.node) if type(function) is Function else set()
        return bool(used & birth.loop.assigned - _results(birth.loop.steps))

    def _could_be_made_once(self, fresh: Part) -> bool:
        """With no caller in sight, the evidence is that nothing in it belongs to this call."""
        function, birth = self._frame.function, fresh.birth
        if function is None or birth is None or self._spans.in_flow(self._frame):
            return False
        if len(self._frame.calls) > _SHORT or sets_up(function) or function.closure.function:
            return False
        if type(birth.node) is cst.Attribute and birth.node.attr.value == "init":
            return False
        used = syntax.free_names(birth.node)
        if type(inner := unwrap(fresh.value)) is Function and inner.closure is self._frame:
            used |= syntax.free_names(inner.node) - {inner.name}
        local = [self._frame.variables[n] for n in used - {"self"} if n in self._frame.variables]
        return all(type(value) is Const or value is inner for value in local)

    def _is_used_once(self, jit: Transformed) -> bool:
        birth = jit.birth
        if birth is None or birth.frame is not self._frame or birth.loop is not self._context.loop:
            return False
        made = self._frame.calls.get(birth.node)
        steps = self._frame.steps[made.index + 1 :][:4] if made else []
        stores = [store for store in stores_in(steps) if _holds(store, jit)]
        if not stores:
            return True
        name = stores[0].node
        if len(stores) > 1 or type(name) is not cst.Name or name.value in self._frame.outer_names:
            return False
        scope = (
            birth.loop.node if birth.loop else self._frame.function and self._frame.function.node
        )
        mentions = [each for each in syntax.variables(scope or name) if each.value == name.value]
        rebindings = made is not None and name.value in syntax.names_in(made.node)
        # Its binding and its call, and two more for `f = partial(...); f = jit(f)`.
        return len(mentions) in (2, 2 + 2 * rebindings)


def _holds(store: Store, jit: Transformed) -> bool:
    return type(store.value) is Transformed and store.value.site.node is jit.site.node


def _results(steps: list[Step]) -> set[str]:
    """Variables that hold arrays computed in the loop."""
    return {store.name or "" for store in stores_in(steps) if is_jax(store.value)}
