"""The fix for JAX302: make the timed call once before the clock starts.

The call must mean the same there, find the same compiled function, and show no effect.
"""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor
from flake8_jax.fixes.preconditions import purity, waitable
from flake8_jax.library import timing
from flake8_jax.model.frames import Call, stores_in
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.timing.first_call import ColdCall
from flake8_jax.queries.timing.regions import Region
from flake8_jax.source import syntax

_MADE_ANEW = (cst.Lambda, cst.NamedExpr, cst.StarredElement, cst.Yield, cst.Await)


def warm_up(facts: Facts, region: Region, cold: ColdCall) -> Fix:
    call, opening = cold.step, region.opening
    if region.timeit or region.magic:
        raise NoFixError("there is no line before the timer to put the call on")
    if call is not cold.call:
        raise NoFixError("the compiled function is called further down, among other work")
    _check_repeatable(call)
    changed = {
        name
        for store in stores_in(region.steps)
        if store.index < call.index
        for name in syntax.names_in(store.node)
    }
    if call.context.guard is not opening.context.guard or changed & syntax.names_in(call.node):
        raise NoFixError("the call depends on what happens after the clock starts")
    text, editor = Editor(facts, call.frame).text(call.node), Editor(facts, opening.frame)
    line = editor.line_holding(opening.node)
    if line is None:
        raise NoFixError("the clock does not start on a line of its own")
    editor.insert_before(line, f"{naming.spelling(editor, timing.WAIT, line)}({text})")
    return editor.fix(
        "Call it once before the clock starts",
        may_change="how long the program runs, and any effect of the call that cannot be seen",
    )


def _check_repeatable(call: Call) -> None:
    parts = list(syntax.walk(call.node))
    calls = [call.frame.calls[each] for each in parts if each in call.frame.calls]
    is_built_here = any(each.is_transforming for each in calls if each is not call)
    if is_built_here or any(isinstance(each, _MADE_ANEW) for each in parts):
        raise NoFixError("the function is built in the timed call, so a second call compiles again")
    if waitable.frees([call]) or not waitable.may_hold_arrays(call.result):
        raise NoFixError("the call donates an argument, or returns no arrays to wait for")
    if any(each.transformed.transform.lifts_modules for each in call.crossings):
        raise NoFixError("the call may update the module that it is given")
    if effect := purity.first_effect(calls):
        raise NoFixError(f"`{effect.site.brief}` may have an effect, which would happen twice")
