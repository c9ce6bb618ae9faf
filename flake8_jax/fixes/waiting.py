"""The fix for JAX301: wait for the timed work.

It is safe when the value is fresh (see `waitable`) and JAX is imported already. It waits on the
spot, or once after the timed loop if the last result is sure to be there, unchanged.
"""

import ast

import libcst as cst

from flake8_jax.dataflow.building import graph_of, node_of
from flake8_jax.dataflow.nodes import Op
from flake8_jax.dataflow.variables import variable_of
from flake8_jax.finding import Fix, NoFixError
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor, as_written, packed
from flake8_jax.fixes.preconditions import importing, waitable
from flake8_jax.library import timing
from flake8_jax.model.frames import Call, Loop, Step, stores_to
from flake8_jax.model.values import Array, Callable, Value, is_jax
from flake8_jax.queries.facts import Facts
from flake8_jax.queries.loops import counting
from flake8_jax.queries.timing.regions import Region
from flake8_jax.source import parsing, scopes, syntax

_NO_ARRAYS = "the timed code does not return its arrays"
_MAY_RAISE = "whether it runs, as waiting raises for a donated array or a dict with mixed keys"
_MAY_BE_EMPTY = "whether it runs if the loop has no passes, as it then waits for the first value"
_MAY_IMPORT = "when JAX is imported, and so which settings it starts with"


def wait(facts: Facts, region: Region, works: list[Step]) -> Fix:
    editor = Editor(facts, works[0].frame)
    for work in works:
        editor.frame = work.frame
        if not importing.has_imported_jax(editor, work.node):
            editor.admit(_MAY_IMPORT)
        if region.timeit:
            _in_timer(editor, region.timeit)
        else:
            _Waiter(editor, region, work).run()
    return editor.fix("Wait for the timed work")


def _check(value: Value) -> None:
    if not waitable.may_hold_arrays(value):
        raise NoFixError(_NO_ARRAYS)
    if waitable.has_mixed_keys(value):
        raise NoFixError("the result holds a dict whose keys JAX cannot sort")


def _in_timer(editor: Editor, call: Call) -> None:
    timed = call.arguments.get(0, "stmt")
    if timed is None or timed.site is None or timed.site.unit is not call.frame.unit:
        raise NoFixError("the timed function is given to the timer elsewhere")
    if not call.crossings:
        for target in call.targets:
            _check(target.frame.result)
        if not waitable.returns_fresh(call):
            editor.admit(_MAY_RAISE)
    node = timed.site.node
    if type(node) is cst.Lambda:
        editor.wrap(node.body, naming.spelling(editor, timing.WAIT, node.body))
    elif type(node) is cst.SimpleString:
        _in_timed_text(editor, call, node)
    else:
        _around_function(editor, call, node)


def _around_function(editor: Editor, call: Call, node: cst.CSTNode) -> None:
    """Time a lambda that calls the function and waits."""
    if call.name in timing.TIMER_METHODS:
        raise NoFixError("the Timer runs later, when the function's name may mean something else")
    if call.frame.owner:
        raise NoFixError("a lambda cannot see the names of a class body")
    function = naming.spelling(editor, timing.WAIT, node)
    if syntax.dotted(node):
        # pytest-benchmark hands its other arguments on.
        rest = "" if call.name in timing.TIMEIT_CALLS else "*args, **kwargs"
        if syntax.names_in(node) & {"args", "kwargs"} and rest:
            raise NoFixError("a lambda's parameters would hide the timed function")
        waiting = f"{function}({editor.text(node)}({rest}))"
        editor.replace(node, f"{f'lambda {rest}'.strip()}: {waiting}")
    elif call.name == timing.FIXTURE and not call.arguments.keywords:
        editor.insert(editor.range(node).start, f"lambda timed, *args: {function}(timed(*args)), ")
    else:
        raise NoFixError("the timed function has no name that a lambda could call it by")


def _in_timed_text(editor: Editor, call: Call, node: cst.SimpleString) -> None:
    """`timeit("f(x)", globals=globals())`. An import for it alone would look unused."""
    scope, literal = call.arguments.get(None, "globals"), as_written(editor.site(node))
    if literal is None or not _is_one_call(text := literal.raw_value.strip()):
        raise NoFixError("the timed text is not one call")
    setup = call.arguments.get(1, "setup")
    sees_globals = scope and scope.site and scope.site.text == "globals()"
    function = naming.existing_spelling(editor, timing.WAIT, node)
    may_be_hidden = setup is not None and not isinstance(setup.value, Callable)
    if not sees_globals or not function or call.frame.function or may_be_hidden:
        raise NoFixError("the timed text may not see the name `jax`")
    waiting = f"{literal.prefix}{literal.quote}{function}({text}){literal.quote}"
    editor.replace(editor.site(node).range, waiting)


def _is_one_call(text: str) -> bool:
    try:
        (statement,) = parsing.parse(text).body
    except parsing.REFUSALS:
        return False
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return is_call and text.endswith(")") and "#" not in text


class _Waiter:
    """Waits once after the timed loops, so that their passes still overlap, or else on the spot."""

    def __init__(self, editor: Editor, region: Region, work: Step) -> None:
        self._editor = editor
        self._frame = editor.frame
        self._region = region
        self._work = work
        ends = (region.opening.context, region.closing.context)
        chain = work.context.loop.chain() if work.context.loop else ()
        self._loops = [loop for loop in chain if not any(end.within(loop) for end in ends)]

    def run(self) -> None:
        editor, node = self._editor, self._work.node
        made = node_of(self._frame, node)
        if made and not waitable.may_hold_arrays(made.value) and type(self._work) is Call:
            self._for_what_is_kept(self._work)
            return
        if made:
            _check(made.value)
        if made is None or not waitable.is_fresh(made):
            editor.admit(_MAY_RAISE)
        node = self._widened(node)
        names, line = self._names(node), editor.line_holding(node)
        if line and self._loops and self._after_loop(self._loops[-1], line, names):
            return
        if names and line and not (self._region.magic and isinstance(node, cst.BaseExpression)):
            self._wait_after(line, names)
        elif isinstance(node, cst.BaseExpression):
            editor.wrap(node, naming.spelling(editor, timing.WAIT, node))
        elif type(node) is cst.AugAssign and syntax.dotted(node.target) and line:
            self._wait_after(line, [editor.text(node.target)])
            editor.admit(_MAY_RAISE)
        else:
            raise NoFixError("the result has no name to wait for on a line of its own")

    def _for_what_is_kept(self, call: Call) -> None:
        """Wait for the attribute that a method sets, or the module that NNX writes back into."""
        line, expressions = self._editor.line_holding(call.node), graph_of(call.frame).expressions
        given = [each.site.node for _, each in call.arguments.items() if each.site]
        holder, attribute = None, ""
        if call.crossings and call.crossings[0].transformed.transform.lifts_modules:
            holder = next(iter(given), None)
        elif not call.crossings and (kept := waitable.kept_by(call)):
            written = filter(None, [call.receiver, *given])
            holder = next((each for each in written if expressions.get(each) is kept[0]), None)
            attribute = f".{kept[1]}"
        name = syntax.dotted(holder)
        if name is None or line is None or not isinstance(call.site.parent, cst.Expr | cst.Assign):
            raise NoFixError(_NO_ARRAYS)
        root = name.partition(".")[0]
        if root in syntax.assigned_names(line):
            raise NoFixError(_NO_ARRAYS)
        loop = self._loops[-1] if self._loops else None
        is_later = loop and root not in loop.assigned and self._can_follow(loop)
        self._wait_after(loop.node if loop and is_later else line, [name + attribute])
        self._editor.admit(f"whether it runs, if `{name}{attribute}` is unset or was donated")

    def _widened(self, node: cst.CSTNode) -> cst.CSTNode:
        """`f(x)[0]` or `[f(x) for x in xs]` for `f(x)`: waiting for either waits for the call."""
        last = inner = node
        for parent in self._editor.site(node).ancestors():
            if type(parent) is cst.ListComp and self._loops and self._loops[0].node is parent:
                steps = self._loops[0].steps
                if parent.elt is not last or waitable.frees(steps):
                    break
                if waitable.may_change_an_object(steps):
                    break
                self._loops = [loop for loop in self._loops if loop.node is not parent]
                return parent
            is_part = isinstance(parent, cst.Attribute | cst.Subscript) and parent.value is inner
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
        targets = scopes.targets_of(statement)
        names = [each for each in targets if type(each) is cst.Name and each.value != "_"]
        if len(names) < len(targets):
            # The outputs of one compiled call are ready together, so any array among them will do.
            is_one_call = type(self._work) is Call and bool(self._work.compilers())
            names = [n for n in names if is_one_call and type(self._frame.value(n)) is Array]
        return [each.value for each in names]

    def _wait_after(self, statement: cst.CSTNode, names: list[str]) -> None:
        line = f"{naming.spelling(self._editor, timing.WAIT, statement)}({packed(names)})"
        # A notebook would show the value of an expression that ends the cell.
        self._editor.insert_after(statement, line + ";" * (self._region.magic == "time"))

    def _can_follow(self, loop: Loop) -> bool:
        """Whether a line after the loop runs just after its last pass."""
        loops = [each.node for each in self._loops]
        is_plain = all(isinstance(each, cst.For | cst.While) and not each.orelse for each in loops)
        return is_plain and self._editor.line_holding(loop.node) is not None

    def _after_loop(self, loop: Loop, line: cst.CSTNode, names: list[str]) -> bool:
        """False, with nothing edited, unless the last result lasts until the loop ends."""
        others = [step for step in loop.steps if step is not self._work]
        if not self._can_follow(loop) or self._frame.owner or waitable.frees(others):
            return False
        lasting = [name for name in names if self._lasts(name, loop, line)]
        is_regular = self._work.context.guard is loop.guard and not scopes.has_jumps(loop.node)
        is_sure = is_regular and all(map(counting.surely_has_a_pass, self._loops))
        if not is_sure:
            site = self._editor.site(loop.node)
            lasting = [name for name in lasting if scopes.is_bound_before(site, name)]
            lasting = [] if self._region.magic == "timeit" else lasting  # its variables are local
            sure = [name for name in lasting if self._starts_as_an_array(name, loop)]
            # A wait on each pass would slow a training loop, so its state is worth a risk.
            fed_back = [name for name in lasting if len(scopes.mentions(line, name)) > 1]
            lasting, is_sure = sure or fed_back, bool(sure)
        is_one_program = type(self._work) is Call and waitable.is_one_program(self._work)
        if not lasting or (lasting != names and not is_one_program):
            return False
        if not is_sure:
            self._editor.admit(_MAY_BE_EMPTY)
        self._wait_after(loop.node, lasting)
        return True

    def _lasts(self, name: str, loop: Loop, line: cst.CSTNode) -> bool:
        """Whether the rest of the loop leaves a variable, and all that it holds, as they are."""
        stores = stores_to(name, loop.steps)
        if len(stores) > 1 or any(type(each) is cst.Del for each in syntax.walk(loop.node)):
            return False
        if type(stores[0].value) is Array:
            return True
        is_private = scopes.mentions(loop.node, name) == scopes.mentions(line, name)
        calls = [step for step in loop.steps if type(step) is Call and step.targets]
        is_aliased = sum(type(each) is cst.AssignTarget for each in syntax.walk(line)) > 1
        return is_private and not is_aliased and not waitable.may_change_an_object([*calls])

    def _starts_as_an_array(self, name: str, loop: Loop) -> bool:
        """Whether a variable holds an array before the loop, which nothing else can have freed."""
        first = graph_of(self._frame).bound(variable_of(self._frame, name), loop.head.index - 1)
        if first is None or first.op is Op.PHI or type(first.value) is not Array:
            return False
        since = self._frame.steps[first.step.index + 1 : loop.head.index]
        is_made_here = waitable.is_fresh(first) or first.name == timing.WAIT
        return is_made_here and not loop.outer and not waitable.frees(since)
