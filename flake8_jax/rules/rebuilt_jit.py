"""JAX106: jit or control flow is given a new function each time, so its cache never hits."""

from functools import partial

import libcst as cst

from flake8_jax.analysis import hashing
from flake8_jax.analysis.frames import Call, Step, Store
from flake8_jax.analysis.hashing import Part
from flake8_jax.analysis.repetition import Runs, is_sweep, sets_up
from flake8_jax.analysis.values import Birth, Const, Function, Transformed, is_jax, unwrap
from flake8_jax.fixes import hoisting
from flake8_jax.rules.base import Calls, Rule
from flake8_jax.source import syntax

# A function with more calls than this is a job that runs once, or is itself jitted by its users.
_SHORT = 12


class RebuiltJit(Rule):
    code = "JAX106"
    calls = Calls.TRANSFORMING

    def visit_Call(self, node: cst.Call) -> None:
        call = self.call(node)
        if not (call.crossings or call.control_flow) or call.is_ahead_of_time:
            return
        if not self.facts.repetition.minds_recompiles(self.frame):
            return
        if compilers := call.compilers():
            self._check_jit(compilers[0].transformed)
        elif call.control_flow:
            self._check_control_flow(call)

    def _check_jit(self, jit: Transformed) -> None:
        fresh = hashing.fresh_function(jit)
        if not fresh or not self._is_used_once(jit):
            return
        runs = self._rebuilds(fresh)
        if runs > Runs.UNKNOWN or (runs is Runs.UNKNOWN and self._could_be_made_once(fresh)):
            is_ours = jit.site.unit.module is self.facts.module
            is_new = fresh.value is not jit
            cause = (
                f"is given {hashing.describe(fresh.value)}, made anew" if is_new else "is applied"
            )
            self.report(
                jit.site if is_ours or not jit.birth else self.site(jit.birth.node),
                f"{jit.transform.label} {cause} {self._each()} and used once, so it compiles "
                f"every time. Apply {jit.transform.label} once and keep the result",
                partial(hoisting.jit, self.facts, self.frame, jit),
            )

    def _check_control_flow(self, call: Call) -> None:
        """Library code is usually jitted by its callers, so this needs a caller on the host."""
        if call.control_flow is None or not self.facts.repetition.is_on_host(self.frame):
            return
        row, functions = call.control_flow
        parts = list(filter(None, map(hashing.as_cache_key, functions)))
        if row.always_recompiles:
            parts = [Part(functions[0], Birth(self.frame, self.context.loop, call.node))]
        for fresh in parts:
            if self._rebuilds(fresh) > Runs.UNKNOWN:
                cause = f"is given {hashing.describe(fresh.value)}, made anew"
                self.report(
                    call.node,
                    f"{row.label} {'runs' if row.always_recompiles else cause} {self._each()} "
                    "outside jit, so it compiles every time. Jit the function that calls it",
                )
                return

    def _each(self) -> str:
        return "on each pass" if self.context.loop else "on each call"

    def _rebuilds(self, fresh: Part) -> Runs:
        birth, loop = fresh.birth, self.context.loop
        if birth is None:
            return Runs.ONCE
        if birth.frame is not self.frame:
            calls = [c for c in self.frame.callers if c.frame is birth.frame]
            is_per_call = birth.loop and any(c.context.loop is birth.loop for c in calls)
            return (
                Runs.MANY if is_per_call and not loop and not self._is_swept(fresh) else Runs.ONCE
            )
        if birth.loop is not loop or self._is_swept(fresh):
            return Runs.ONCE
        return self.facts.repetition.runs_in(self.frame, loop)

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
        function, birth = self.frame.function, fresh.birth
        if function is None or birth is None or self.facts.spans.in_flow(self.frame):
            return False
        if len(self.frame.calls) > _SHORT or sets_up(function) or function.closure.function:
            return False
        if type(birth.node) is cst.Attribute and birth.node.attr.value == "init":
            return False
        used = syntax.free_names(birth.node)
        if type(inner := unwrap(fresh.value)) is Function and inner.closure is self.frame:
            used |= syntax.free_names(inner.node) - {inner.name}
        local = [self.frame.variables[n] for n in used - {"self"} if n in self.frame.variables]
        return all(type(value) is Const or value is inner for value in local)

    def _is_used_once(self, jit: Transformed) -> bool:
        birth = jit.birth
        if birth is None or birth.frame is not self.frame or birth.loop is not self.context.loop:
            return False
        made = self.frame.calls.get(birth.node)
        steps = self.frame.steps[made.index + 1 :][:4] if made else []
        stores = [s for s in steps if type(s) is Store and _holds(s, jit)]
        if not stores:
            return True
        name = stores[0].node
        if len(stores) > 1 or type(name) is not cst.Name or name.value in self.frame.outer_names:
            return False
        scope = birth.loop.node if birth.loop else self.frame.function and self.frame.function.node
        mentions = [each for each in syntax.variables(scope or name) if each.value == name.value]
        rebindings = made is not None and name.value in syntax.names_in(made.node)
        return len(mentions) == 2 + 2 * rebindings or len(mentions) == 2


def _holds(store: Store, jit: Transformed) -> bool:
    return type(store.value) is Transformed and store.value.site.node is jit.site.node


def _results(steps: list[Step]) -> set[str]:
    """Variables that hold arrays computed in the loop."""
    return {syntax.dotted(s.node) or "" for s in steps if type(s) is Store and is_jax(s.value)}
