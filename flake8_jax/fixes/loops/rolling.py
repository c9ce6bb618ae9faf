"""The fixes for JAX201 and JAX202: turn a Python loop into lax.fori_loop, lax.scan or lax.map."""

import libcst as cst

from flake8_jax.finding import Fix, NoFixError, Position, Range
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.edit.editor import Editor, packed
from flake8_jax.fixes.loops import key_chain
from flake8_jax.fixes.loops.iterating import Iteration, builtin
from flake8_jax.fixes.loops.stacking import STACKERS, Stacks
from flake8_jax.fixes.preconditions import loop_headers, loop_plan
from flake8_jax.fixes.preconditions.loop_headers import Header
from flake8_jax.fixes.preconditions.loop_plan import Output, Plan
from flake8_jax.model.frames import Loop
from flake8_jax.model.values import Const
from flake8_jax.queries.facts import Facts
from flake8_jax.source import syntax


def roll(facts: Facts, loop: Loop) -> Fix:
    node, editor = loop.node, Editor(facts, loop.head.frame)
    if isinstance(node, cst.While):
        raise NoFixError("only a `for` loop is rolled")
    clause = node if isinstance(node, cst.For) else node.for_in
    header, function = loop_headers.read(editor.frame, clause), loop_plan.check_scope(loop)
    if clause.asynchronous or editor.comments_in(clause.target) or editor.comments_in(clause.iter):
        raise NoFixError("the header of the loop cannot be rewritten")
    if not isinstance(node, cst.For):
        found = loop_plan.check_body(loop)
        _map(editor, loop, header, found)
        return _unsafe(editor, "map", found)
    if node.orelse or not editor.line_holding(node):
        raise NoFixError("the loop has an `else`, or shares its line")
    if key_chain.rewrite(editor, loop, node, header):
        return editor.fix("Advance the key with lax.fori_loop")
    if type(node.body) is not cst.IndentedBlock:
        raise NoFixError("the loop's body is on the line of its header")
    found = loop_plan.make(function, loop, node)
    primitive = _Rewriter(editor, function, loop, node, header, found).rewrite()
    return _unsafe(editor, primitive, found)


def _unsafe(editor: Editor, primitive: str, found: Plan) -> Fix:
    risks = (
        "the low bits of results, and whether it runs "
        "if a pass changes a shape or a dtype, or an array is empty"
    )
    if found.runs_unseen_code:
        risks = f"the effects of the code that the loop calls, {risks}"
    return editor.fix(f"Roll the loop into lax.{primitive}", may_change=risks)


def _map(editor: Editor, loop: Loop, header: Header, found: Plan) -> None:
    """`jnp.stack([f(x) for x in xs])`."""
    node = loop.node
    around = editor.site(node).ancestors()[1]
    call = editor.frame.calls.get(around)
    if type(node) is not cst.ListComp or node.for_in.ifs or node.for_in.inner_for_in:
        raise NoFixError("only a list comprehension with one plain `for` is rolled")
    if (
        type(around) is not cst.Call
        or not call
        or call.name not in STACKERS
        or len(around.args) > 1
    ):
        raise NoFixError("the list is not stacked at once, along its first axis")
    if type(node.for_in.target) is not cst.Name or not loop_plan.is_one_array(loop, node.elt):
        raise NoFixError("lax.map needs one variable and one array for each pass")
    if found.index_is_an_operand:
        raise NoFixError("an array of indices is not weakly typed, so a result's dtype may change")
    function = f"lambda {node.for_in.target.value}: {editor.argument(node.elt)}"
    over = Iteration(editor, loop, header).array()
    mapped = f"{naming.spelling(editor, 'jax.lax.map', node)}({function}, {over})"
    editor.replace(editor.site(around).range, mapped)


class _Rewriter:
    """The body stays where it is, comments and all: its header becomes a `def`."""

    def __init__(
        self,
        editor: Editor,
        function: cst.CSTNode,
        loop: Loop,
        node: cst.For,
        header: Header,
        found: Plan,
    ) -> None:
        self._editor = editor
        self._loop = loop
        self._node = node
        self._header = header
        self._plan = found
        self._body = syntax.statements(node.body)
        self._iteration = Iteration(editor, loop, header)
        self._stacks = Stacks(editor, function, node)
        self._opening: list[str] = []  # the new function's first lines

    def rewrite(self) -> str:
        """Gives the name of the primitive."""
        editor, node = self._editor, self._node
        step = naming.fresh(editor, "step", "body", "loop_body")
        is_counted = self._header.is_plain_range and not self._plan.outputs
        header, lines = self._as_fori_loop(step) if is_counted else self._as_scan(step)
        self._replace_header(header)
        editor.insert_after(node, "", *lines)
        return "fori_loop" if is_counted else "scan"

    def _as_fori_loop(self, step: str) -> tuple[str, list[str]]:
        carried = self._plan.carried
        fori_loop = naming.spelling(self._editor, "jax.lax.fori_loop", self._node)
        header = f"def {step}({self._header.counter}, {self._carry_parameter(carried)}):"
        self._append(f"return {', '.join(carried)}")
        bounds = ", ".join(self._iteration.limits())
        return header, [f"{', '.join(carried)} = {fori_loop}({bounds}, {step}, {packed(carried)})"]

    def _as_scan(self, step: str) -> tuple[str, list[str]]:
        editor, index = self._editor, self._header.counter
        scan = naming.spelling(editor, "jax.lax.scan", self._node)
        inside = first = onward = kept = self._plan.carried
        # A carried counter is weakly typed like a Python integer, and an array of indices is not.
        counts = index is not None and self._plan.index_is_an_operand
        if index and counts:
            start, stride = self._iteration.counter()
            inside, first = [index, *inside], [start, *first]
            onward, kept = [f"{index} {stride}", *onward], [naming.discard(editor), *kept]
        carry = self._carry_parameter(inside)
        item, over = self._iteration.scanned(with_index=not counts)
        if not item.isidentifier():
            name = naming.fresh(editor, "item")
            self._opening.append(f"{item} = {name}")
            item = name
        elif item == carry:
            item = naming.fresh(editor, "_item")
        self._return_outputs(packed(onward) or "None")
        closing: list[str] = []
        stacked = [self._finish(output, closing) for output in self._plan.outputs]
        results = ", ".join(packed(each) or naming.discard(editor) for each in (kept, stacked))
        call = f"{results} = {scan}({step}, {packed(first) or 'None'}, {over})"
        return f"def {step}({carry}, {item}):", [call, *closing]

    def _carry_parameter(self, carried: list[str]) -> str:
        if len(carried) == 1:
            return carried[0]
        if not carried:
            is_taken = "_" in syntax.names_in(self._node)
            return naming.fresh(self._editor, "_carry") if is_taken else "_"
        name = naming.fresh(self._editor, "carry", "state")
        self._opening.append(f"{', '.join(carried)} = {name}")
        return name

    def _replace_header(self, header: str) -> None:
        editor, node = self._editor, self._node
        first, (last, column) = editor.range(node).start.line, editor.range(node.iter).end
        before_colon, colon, _ = editor.module.line(last)[column:].partition(":")
        if not colon or before_colon.strip():
            raise NoFixError("the header of the loop does not end with its iterable")
        top = first
        while top - 1 in self._stacks.deleted_lines:
            top -= 1
        span = Range(Position(first, 0), Position(last, column + len(before_colon) + 1))
        editor.replace(span, "\n" * editor.needs_gap_above(top) + editor.indent(node) + header)
        editor.insert_lines(last + 1, editor.indent(self._body[0]), *self._opening)

    def _append(self, line: str) -> None:
        indent = self._editor.indent(self._body[0])
        self._editor.insert(self._editor.whole_lines(self._node).end, f"\n{indent}{line}")

    def _return_outputs(self, state: str) -> None:
        """The statement that makes the last output becomes the `return`, if it ends the body."""
        last, values, ends_the_body = self._body[-1], [], False
        for output in self._plan.outputs:
            if list(output.parts) == [last]:
                values.append(self._editor.standalone(output.parts[last]))
                ends_the_body = True
            else:
                values.append(self._keep(output))
        statement = f"return {state}, {packed(values) or 'None'}"
        if ends_the_body:
            self._editor.replace(last, statement)
        else:
            self._append(statement)

    def _keep(self, output: Output) -> str:
        """Put what one pass adds in a variable."""
        editor = self._editor
        name = naming.fresh(editor, f"{output.name}_{'item' if output.is_a_list else 'term'}")
        is_once = len(output.parts) == 1 and next(iter(output.parts)) in self._body
        if not is_once:
            self._opening.append(f"{name} = {'0.0' if self._starts_as_a_float(output) else '0'}")
        for statement, value in output.parts.items():
            editor.replace(
                statement, f"{name} {'=' if is_once else '+='} {editor.standalone(value)}"
            )
        return name

    def _starts_as_a_float(self, total: Output) -> bool:
        start = self._loop.entry.get(total.name)
        return type(start) is Const and start.kind is float

    def _finish(self, output: Output, closing: list[str]) -> str:
        """Turn what scan stacked into what the loop left. Gives the name for the stack."""
        editor, name = self._editor, output.name
        if not output.is_a_list:
            terms, dtype = naming.fresh(editor, f"{name}_terms"), ""
            if not self._starts_as_a_float(output):
                # `sum` alone would widen small integers, which `+` does not.
                result_type = naming.spelling(editor, "jax.numpy.result_type", self._node)
                dtype = f", dtype={result_type}({name}, {terms})"
            closing.append(f"{name} += {terms}.sum(axis=0{dtype})")
            return terms
        creation = self._stacks.creation(name)
        if creation is None:
            rows = naming.fresh(editor, f"{name}_rows")
            closing.append(f"{name}.extend({rows})")
            return rows
        if not self._stacks.take_over(name, creation):
            closing.append(f"{name} = {builtin(editor, 'list', self._node)}({name})")
        return name
