"""The fix for JAX301: wait for the timed work.

It is safe when the value is shown to be one that can be waited for (see `waitable`), and is waited
for at once, or after a loop that is shown to leave it alone and that cannot leave it unbound.
"""

import ast
import re

import libcst as cst

from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor, as_written, packed
from flake8_jax.library import timing
from flake8_jax.model.frames import Call, Loop, Step, stores_in, stores_to
from flake8_jax.model.values import UNKNOWN, Array, Callable, Const, Container, Member, is_jax
from flake8_jax.queries import liveness
from flake8_jax.queries.definitions import Definitions
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.loops import unrolling
from flake8_jax.queries.timing import waitable
from flake8_jax.queries.timing.regions import Region
from flake8_jax.queries.timing.waitable import Wait
from flake8_jax.source import parsing, syntax

_WAIT = "jax.block_until_ready"
_REFUSALS = {
    Wait.IS_USELESS: "the timed code does not return its arrays",
    Wait.RAISES: "the result holds a dict whose keys JAX cannot sort",
}
_RISK = "whether it runs, as waiting raises for a donated array or a dict with mixed keys"


def wait(facts: Facts, span: Region, works: list[Step]) -> Fix:
    editor, outcomes = Editor(facts, works[0].frame), []
    for work in works:
        if work.frame.unit.module is not facts.module:
            raise NoFixError("the timed work is in another file")
        editor.frame = work.frame
        outcome = (
            _in_timer(editor, span.timeit) if span.timeit else _Waiter(editor, span, work).run()
        )
        outcomes.append(outcome)
    may_change = _RISK if Wait.MAY_RAISE in outcomes else ""
    return editor.fix("Wait for the timed work", may_change=may_change)


def _checked(outcome: Wait) -> Wait:
    if outcome in _REFUSALS:
        raise NoFixError(_REFUSALS[outcome])
    return outcome


def _in_timer(editor: Editor, call: Call) -> Wait:
    timed = call.arguments.get(0, "stmt")
    if timed is None or timed.site is None or timed.site.unit is not call.frame.unit:
        raise NoFixError("the timed function is given to the timer elsewhere")
    outcome, node = _checked(waitable.of_returned(call)), timed.site.node
    if type(node) is cst.Lambda:
        editor.wrap(node.body, naming.spelling(editor, _WAIT, node.body))
    elif type(node) is cst.SimpleString:
        _in_timed_text(editor, call, node)
    elif call.name in timing.TIMER_METHODS:
        raise NoFixError("the Timer runs later, when the function's name may mean something else")
    elif not syntax.dotted(node) and call.name == timing.FIXTURE and not call.arguments.keywords:
        waiting = f"{naming.spelling(editor, _WAIT, node)}(timed(*args))"
        editor.insert(editor.range(node).start, f"lambda timed, *args: {waiting}, ")
    elif not syntax.dotted(node):
        raise NoFixError("the timed function has no name that a lambda could call it by")
    elif call.frame.owner:
        raise NoFixError("a lambda cannot see the names of a class body")
    else:
        # pytest-benchmark hands its other arguments on.
        rest = "" if call.name in timing.TIMEIT_CALLS else "*args, **kwargs"
        if syntax.names_in(node) & {"args", "kwargs"} and rest:
            raise NoFixError("a lambda's parameters would hide the timed function")
        waiting = f"{naming.spelling(editor, _WAIT, node)}({editor.text(node)}({rest}))"
        editor.replace(node, f"{f'lambda {rest}'.strip()}: {waiting}")
    return outcome


def _in_timed_text(editor: Editor, call: Call, node: cst.SimpleString) -> None:
    """`timeit("f(x)", globals=globals())`. An import for it alone would look unused."""
    scope, literal = call.arguments.get(None, "globals"), as_written(editor.site(node))
    if literal is None or not _is_one_call(text := literal.raw_value.strip()):
        raise NoFixError("the timed text is not one call")
    sees_globals = scope and scope.site and scope.site.text == "globals()"
    function = naming.existing_spelling(editor, _WAIT, node)
    if not sees_globals or not function or call.frame.function or _may_hide(call, function):
        raise NoFixError("the timed text may not see the name `jax`")
    waiting = f"{literal.prefix}{literal.quote}{function}({text}){literal.quote}"
    editor.replace(editor.site(node).range, waiting)


def _may_hide(call: Call, function: str) -> bool:
    """Whether the timer's `setup` may give the function's first name another meaning."""
    setup, name = call.arguments.get(1, "setup"), function.partition(".")[0]
    if setup is None or type(setup.value) is not Const:
        return setup is not None and not isinstance(setup.value, Callable)
    # Importing it again, or reading from it, leaves it as it is.
    rest = re.sub(r"\b(import|from) jax\b", "", str(setup.value.value))
    return re.search(rf"\b{name}\b(?!\.)", rest) is not None


def _is_one_call(text: str) -> bool:
    try:
        (statement,) = parsing.parse(text).body
    except parsing.REFUSALS:
        return False
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return is_call and text.endswith(")") and "#" not in text


class _Waiter:
    """Waits once after the timed loops, so that their passes still overlap, or else on the spot."""

    def __init__(self, editor: Editor, span: Region, work: Step) -> None:
        self._editor = editor
        self._frame = editor.frame
        self._span = span
        self._work = work
        chain = work.context.loop.chain() if work.context.loop else ()
        self._loops = [loop for loop in chain if not span.opening.context.within(loop)]
        self._loops = [loop for loop in self._loops if not span.closing.context.within(loop)]

    def run(self) -> Wait:
        node = self._work.node
        outcome = Wait.WORKS if type(node) is cst.AugAssign else self._outcome(node)
        if outcome is Wait.IS_USELESS and type(self._work) is Call:
            return self._for_what_is_kept(self._work)
        _checked(outcome)
        node = self._widened(node)
        names, line = self._names(node), self._editor.line_holding(node)
        if self._loops and self._after_loop(self._loops[-1], node, names):
            return outcome
        if names and line and not (self._span.magic and isinstance(node, cst.BaseExpression)):
            self._wait_after(line, names)
        elif isinstance(node, cst.BaseExpression):
            self._editor.wrap(node, naming.spelling(self._editor, _WAIT, node))
        elif type(node) is cst.AugAssign and syntax.dotted(node.target) and line:
            self._wait_after(line, [self._editor.text(node.target)])
            return Wait.MAY_RAISE
        else:
            raise NoFixError("the result has no name to wait for on a line of its own")
        return outcome

    def _outcome(self, node: cst.CSTNode) -> Wait:
        return waitable.of_result(self._frame, node)

    def _for_what_is_kept(self, call: Call) -> Wait:
        kept, line = waitable.kept_by(call), self._editor.line_holding(call.node)
        if kept is None or line is None or not isinstance(call.site.parent, cst.Expr | cst.Assign):
            raise NoFixError(_REFUSALS[Wait.IS_USELESS])
        name, outcome = kept
        root = name.partition(".")[0]
        if root in syntax.assigned_names(line):
            raise NoFixError(_REFUSALS[Wait.IS_USELESS])
        loop = self._loops[-1] if self._loops else None
        is_last = loop and self._surely_runs(loop) and self._lasts(loop, root, call.node)
        self._wait_after(loop.node if loop and is_last else line, [name])
        return _checked(outcome)

    def _widened(self, node: cst.CSTNode) -> cst.CSTNode:
        """`f(x)[0]` or `[f(x) for x in xs]` for `f(x)`: waiting for either waits for the call."""
        last = inner = node
        for parent in self._editor.site(node).ancestors():
            is_part = isinstance(parent, cst.Attribute | cst.Subscript) and parent.value is inner
            if type(parent) is cst.ListComp and self._loops and self._loops[0].node is parent:
                if parent.elt is not last or any(map(waitable.frees, self._loops[0].steps)):
                    break
                self._loops = [loop for loop in self._loops if loop.node is not parent]
                return parent
            if not is_part and not (type(parent) is cst.Call and parent.func is inner):
                break
            inner = parent
            if type(self._frame.value(parent)) is Array and is_jax(self._frame.value(parent)):
                last = parent
        return last

    def _names(self, node: cst.CSTNode) -> list[str]:
        """Variables that the work's result is put in, and that are enough to wait for."""
        statement = node if type(node) is cst.AugAssign else self._editor.site(node).parent
        if not isinstance(statement, cst.Assign | cst.AnnAssign | cst.AugAssign):
            return []
        targets = liveness.targets_of(statement)
        names = [each for each in targets if type(each) is cst.Name and each.value != "_"]
        if len(names) < len(targets):
            # The outputs of one compiled call are ready together, so any array among them will do.
            call = self._frame.calls.get(node)
            is_one_call = call is not None and bool(call.compilers())
            names = [n for n in names if is_one_call and type(self._frame.value(n)) is Array]
        return [each.value for each in names]

    def _wait_after(self, statement: cst.CSTNode, names: list[str]) -> None:
        line = f"{naming.spelling(self._editor, _WAIT, statement)}({packed(names)})"
        # A notebook would show the value of an expression that ends the cell.
        self._editor.insert_after(statement, line + ";" * (self._span.magic == "time"))

    def _surely_runs(self, loop: Loop) -> bool:
        is_regular = waitable.is_on_every_pass(self._work, loop)
        return is_regular and (unrolling.exact_passes(loop) or 0) > 0

    def _lasts(self, loop: Loop, name: str, node: cst.CSTNode) -> bool:
        """Whether the last result can still be waited for, by this name, after the loop."""
        if not isinstance(loop.node, cst.For | cst.While) or loop.node.orelse or self._frame.owner:
            return False
        if any(type(part) is cst.Del for part in syntax.walk(loop.node)):
            return False
        later = waitable.steps_after(self._work, loop)
        is_intact = waitable.stays_waitable(name, self._frame.value(node), later)
        return is_intact and self._editor.line_holding(loop.node) is not None

    def _after_loop(self, loop: Loop, node: cst.CSTNode, results: list[str]) -> bool:
        """The loop may have no passes, so the names that are waited for need a value before it."""
        is_in_statement = all(isinstance(each.node, cst.For | cst.While) for each in self._loops)
        if not is_in_statement or not self._lasts(loop, "", node):
            return False
        surely_runs = self._surely_runs(loop)
        results = [name for name in results if self._lasts(loop, name, node)]
        names = [name for name in results if surely_runs or self._is_usable_before(loop, name)]
        if not names and (holder := self._appended_to(loop, node)):
            names = [holder]
        if not names:
            is_new = results and self._is_new(loop, results[0])
            name = results[0] if is_new else self._name_result(node)
            if name is None:
                return False
            if not surely_runs:
                self._editor.insert_before(loop.node, f"{name} = None")
            names = [name]
        self._wait_after(loop.node, names)
        return True

    def _is_usable_before(self, loop: Loop, name: str) -> bool:
        """Whether waiting for the variable is harmless even if the loop has no passes."""
        head, node = loop.steps[0], loop.node
        if not liveness.is_bound_before(self._editor.site(node), name):
            return False
        store = self._editor.facts[Definitions].last_store(head, (name,))
        if self._span.magic == "timeit" and not (store and self._span.holds(store)):
            return False  # what the timed code assigns is local to it
        since = self._frame.steps[store.index + 1 if store else 0 : head.index]
        if any(map(waitable.frees, since)) or (
            loop.outer and any(map(waitable.frees, loop.outer.steps))
        ):
            return False
        value = store.value if store else self._frame.parameters.get(name, UNKNOWN)
        if waitable.of_value(value) is Wait.WORKS and waitable.stays_waitable(name, value, since):
            return store is None or not (store.context.guard or store.in_place)
        # What a compiled call is meant to take is a pytree.
        is_taken = type(self._work) is Call and waitable.is_one_program(self._work)
        is_input = is_taken and name in syntax.names_in(self._work.node)
        return is_input and waitable.of_value(value) is not Wait.RAISES

    def _is_new(self, loop: Loop, name: str) -> bool:
        """Whether `name = None` before the loop overwrites nothing, and is read by nothing."""
        frame, module = self._frame, self._editor.module
        if loop.outer or name in frame.outer_names or len(stores_to(name, loop.steps)) > 1:
            return False
        if liveness.is_ever_read(frame, name):
            return False  # with no passes, that read raises or finds another variable
        around = [loop.node, *self._editor.site(loop.node).ancestors()]
        scope = frame.function.node if frame.function else around[-1]
        is_first = liveness.mentions(scope, name)[0] in liveness.mentions(loop.node, name)
        if frame.function:
            return is_first
        is_earlier = any(unit.first < frame.unit.first for unit in module.binders.get(name, ()))
        return is_first and not is_earlier and name not in module.global_names

    def _name_result(self, node: cst.CSTNode) -> str | None:
        """Assign a result that is dropped, or that goes where it cannot be waited for."""
        editor = self._editor
        statement = editor.site(node).parent
        if not isinstance(statement, cst.Expr | cst.Assign):
            return None
        name, targets = naming.fresh(editor, "result", "output"), liveness.targets_of(statement)
        is_dropped = [syntax.dotted(each) for each in targets] == ["_"]
        if is_dropped and not liveness.is_ever_read(editor.frame, "_"):
            editor.replace(editor.site(targets[0]).range, name)
        else:
            editor.insert(editor.range(node).start, f"{name} = ")
        return name

    def _appended_to(self, loop: Loop, node: cst.CSTNode) -> str | None:
        """The `name` of `name.append(node)`, for a list that holds nothing else."""
        call = self._frame.calls.get(self._editor.site(node).ancestors()[1])
        if call is None or call.method_name != "append" or type(call.receiver) is not cst.Name:
            return None
        owner = call.callee.owner if type(call.callee) is Member else None
        name, outermost = call.receiver.value, list(loop.chain())[-1]
        changes = [
            each for each in stores_in(outermost.steps) if each.in_place or each.name == name
        ]
        if type(owner) is not Container or owner.kind != "list" or owner.items != ():
            return None
        # Every pass sees the earlier items, and may give one away or change it.
        others = [step for step in outermost.steps if step not in changes]
        is_intact = waitable.stays_waitable(name, self._frame.value(node), others)
        is_sole = len(stores_to(name, changes)) == 1
        return name if is_intact and is_sole and self._is_usable_before(loop, name) else None
