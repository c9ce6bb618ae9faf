"""A new key for each pass of a loop, each step of a scan, and each leaf of tree.map."""

import itertools
import re
from collections.abc import Sequence

import libcst as cst

from flake8_jax.dataflow import origins
from flake8_jax.dataflow.building import argument_node, graph_of
from flake8_jax.dataflow.nodes import Op, Variable
from flake8_jax.finding import NoFixError, Position, Range
from flake8_jax.fixes.edit import naming
from flake8_jax.fixes.keys.splitting import Splitter, can_rebind
from flake8_jax.library.randomness import FOLD_IN, SPLIT
from flake8_jax.model.frames import Call, Frame, Loop
from flake8_jax.model.values import NONE, Array
from flake8_jax.queries.keys.forks import Handover
from flake8_jax.queries.keys.key_uses import KeyUses
from flake8_jax.queries.keys.repeats import label_of
from flake8_jax.source import syntax
from flake8_jax.source.piece import piece_of
from flake8_jax.source.scopes import units_with


def prefers_folding(use: Handover, loops: Sequence[Loop]) -> bool:
    """A comprehension has no room for a split, and a chain of them compiles slowly."""
    if any(type(loop.node) is cst.While for loop in loops):
        return False
    is_comprehension = isinstance(loops[0].node, cst.BaseComp)
    return is_comprehension or use.step.context.compiled or not can_rebind(use)


class Repeats:
    def __init__(self, splitter: Splitter, count: int) -> None:
        """`count` is how many uses of the key it will be asked to mend."""
        self._splitter = splitter
        self._editor = splitter.editor
        self._counters: dict[Loop, str] = {}
        self._numbers = map(str, range(count if count > 1 else 0))

    def fold_loops(self, use: Handover, loops: Sequence[Loop]) -> None:
        self._splitter.at(use.step)
        self._fold(use, [self._counter(loop) for loop in reversed(loops)])

    def _fold(self, use: Handover, counters: list[str]) -> None:
        editor, key = self._splitter.at(use.step), self._splitter.written(use)
        fold, text = naming.spelling(editor, FOLD_IN, key), editor.text(key)
        # Two uses in one loop must not fold their way to the same key.
        for data in [*itertools.islice(self._numbers, 1), *counters]:
            text = f"{fold}({text}, {data})"
        editor.replace(key, text)

    def _counter(self, loop: Loop) -> str:
        """A variable that counts the passes of a loop. It is added if there is none."""
        if loop not in self._counters:
            self._counters[loop] = self._add_counter(loop)
        return self._counters[loop]

    def _add_counter(self, loop: Loop) -> str:
        editor, clause = self._editor, getattr(loop.node, "for_in", loop.node)
        if not isinstance(clause, cst.For | cst.CompFor) or clause.asynchronous:
            raise NoFixError("the loop has no counter to fold into the key")
        if getattr(clause, "inner_for_in", None):
            raise NoFixError("the comprehension has several loops")
        call = editor.frame.calls.get(clause.iter)
        target: cst.BaseExpression = clause.target
        is_counting = call is not None and call.name == "builtins.range" and _starts_at_zero(call)
        if call and call.name == "builtins.enumerate" and type(target) is cst.Tuple:
            is_counting, target = True, target.elements[0].value
        stores = [s for s in loop.steps if getattr(s, "name", None) == syntax.dotted(target)]
        if is_counting and type(target) is cst.Name and target.value != "_" and len(stores) == 1:
            return target.value
        name = naming.fresh(editor, "i", "j", "index")
        if is_counting and type(target) is cst.Name and len(_mentions(loop, target.value)) == 1:
            editor.replace(target, name)
        elif naming.is_builtin(editor, "enumerate", clause.iter):
            editor.replace(clause.target, f"{name}, {editor.operand(clause.target)}")
            editor.wrap(clause.iter, "enumerate")
        else:
            raise NoFixError("`enumerate` means something else here")
        return name

    def vary_steps(self, use: Handover, repeater: Call) -> None:
        """For a key that the body of a scan, or the like, takes from outside."""
        label, function = label_of(repeater), use.step.frame.function
        bound = next((t.bound for t in repeater.targets if t.frame is use.step.frame), None)
        if function is None or not bound or not self._runs_only_in(use.step.frame, repeater):
            raise NoFixError(f"the body of {label} is also called from elsewhere")
        parameters = [each for each in function.node.params.params if each.name.value in bound]
        if label == "tree.map":
            self._map_over_keys(use, repeater, parameters)
        elif not repeater.control_flow:
            raise NoFixError(f"the number of items that {label} gets is not known")
        elif label == "fori_loop" and len(parameters) > 1:
            self._fold(use, [self._parameter_name(use, parameters[-2])])
        elif label in ("scan", "map") and parameters:
            if self._is_also_carried(use, repeater):
                raise NoFixError("the carry has the same key, and a split would repeat its numbers")
            self._scan_over_keys(use, repeater, parameters[-1])
        else:
            raise NoFixError(f"the key would have to join the carry of {label}")

    def _is_also_carried(self, use: Handover, scan: Call) -> bool:
        inside = [
            e for e in self._editor.facts[KeyUses].of(scan.frame) if e.node.via[:1] == (scan,)
        ]
        roots = {each.lineage.root for each in inside if each.node.original is use.consumer.node}
        return any(
            each.lineage.root in roots and any(n.node.op is Op.CARRY for n in each.lineage.chain())
            for each in inside
        )

    def _runs_only_in(self, body: Frame, repeater: Call) -> bool:
        function = body.function
        if function is None or isinstance(function.node, cst.Lambda):
            runs = self._editor.facts.program.runs[function.node] if function else []
            return all(call.node is repeater.node for run in runs for call in run.real_callers)
        units = (
            [body.unit]
            if function.closure.function
            else units_with(body.unit.module, function.name)
        )
        scope = function.closure.function.node if function.closure.function else None
        named = [name for unit in units for name in piece_of(unit).variables.get(function.name, ())]
        own = [n for n in named if scope is None or scope in body.site(n).ancestors()]
        return len([name for name in own if name is not function.node.name]) == 1

    def _parameter_name(self, use: Handover, parameter: cst.Param) -> str:
        editor, name = self._splitter.at(use.step), parameter.name.value
        graph = graph_of(use.step.frame)
        held = graph.bound(Variable(use.step.frame, name), use.step.index)
        is_rebound = held is not graph.parameters[name]
        if name.strip("_") and not is_rebound:
            return name
        if _is_read(use.step.frame, name):
            raise NoFixError(f"the body gives `{name}` another value")
        name = naming.fresh(editor, "step", "i")
        editor.replace(parameter_range(self._splitter, use, parameter), name)
        return name

    def _scan_over_keys(self, use: Handover, scan: Call, item: cst.Param) -> None:
        assert scan.control_flow
        xs = scan.arguments.get(scan.control_flow[0].parameters.index("xs"), "xs")
        node = xs.site.node if xs and xs.site else None
        if items_node := argument_node(scan, xs):
            call = origins.origin(items_node).call
            is_counting = call and call.name.endswith("numpy.arange") and _starts_at_zero(call)
            if call and is_counting and getattr(call.arguments.value(0), "kind", int) is not float:
                return self._fold(use, [self._parameter_name(use, item)])
        key, editor = self._key_at(use, scan), self._splitter.at(scan)
        split, length = naming.spelling(editor, SPLIT, scan.node), scan.arguments.get(3, "length")
        if (xs is None or xs.value == NONE) and length and length.site:
            if _is_read(use.step.frame, item.name.value):
                raise NoFixError("the body reads its item, which is None")
            keys = f"{split}({key}, {editor.text(length.site.node)})"
            if node:
                editor.replace(node, keys)
            else:
                append_argument(self._splitter, scan, f"xs={keys}")
            name = self._rename(use)
            return self._editor.replace(parameter_range(self._splitter, use, item), name)
        if xs is None or node is None or not syntax.dotted(node):
            raise NoFixError("the number of steps is not at hand to split the key by")
        items = first = editor.text(node)
        if type(xs.value) is not Array:
            first = f"{naming.spelling(editor, 'jax.tree.leaves', node)}({items})[0]"
        editor.replace(node, f"({items}, {split}({key}, {first}.shape[0]))")
        return self._unpack_item(use, item)

    def _unpack_item(self, use: Handover, item: cst.Param) -> None:
        editor, function = self._splitter.at(use.step), use.step.frame.function
        body = function.node.body if function else None
        if type(body) is not cst.IndentedBlock:
            raise NoFixError("the key is used in a lambda, which has no room for a split")
        lines = [line for line in body.body if not _is_docstring(line)]
        pair, name = (
            naming.fresh(editor, "inputs", "pair"),
            self._rename(use),
        )
        editor.replace(parameter_range(self._splitter, use, item), pair)
        editor.insert_before(lines[0], f"{item.name.value}, {name} = {pair}")

    def _map_over_keys(self, use: Handover, call: Call, parameters: list[cst.Param]) -> None:
        trees, function = call.arguments.positional[1:], use.step.frame.function
        tree = trees[0].site.node if trees and trees[0].site else None
        is_plain = function is not None and len(syntax.children(function.node.params)) == len(trees)
        if not tree or not syntax.dotted(tree) or call.arguments.keywords or not is_plain:
            raise NoFixError("the leaves are not at hand to split the key by")
        key, line = self._key_at(use, call), self._splitter.line_of(call, tree)
        editor = self._editor
        flatten, split = (
            naming.spelling(editor, each, tree) for each in ("jax.tree.flatten", SPLIT)
        )
        leaves, treedef, keys = (
            naming.fresh(editor, each) for each in ("leaves", "treedef", "keys")
        )
        editor.insert_before(
            line,
            f"{leaves}, {treedef} = {flatten}({editor.text(tree)})",
            f"{keys} = {treedef}.unflatten({split}({key}, len({leaves})))",
        )
        append_argument(self._splitter, call, keys)
        name = self._rename(use)
        editor.insert(parameter_range(self._splitter, use, parameters[-1]).end, f", {name}")

    def _rename(self, use: Handover) -> str:
        """Give the use a new name in place of its key, and return that name."""
        key = self._splitter.written(use)
        name = self._splitter.new_name(use.step, key)
        self._editor.replace(key, name)
        return name

    def _key_at(self, use: Handover, repeater: Call) -> str:
        """The key, as the code that calls the repeater can write it."""
        body = use.step.frame
        is_visible = body.parent is not None and body.parent.steps is repeater.frame.steps
        if not is_visible and body.parent and body.parent.function:
            raise NoFixError("the key is not visible where the loop is started")
        own = {*body.variables, *(() if is_visible else repeater.frame.variables)}
        if not syntax.names_in(self._splitter.written(use)).isdisjoint(own):
            raise NoFixError("the key is not visible where the loop is started")
        return self._splitter.at(use.step).text(self._splitter.written(use))


def parameter_range(splitter: Splitter, use: Handover, parameter: cst.Param) -> Range:
    """Where the body's parameter is named. Parameters carry no position of their own."""
    editor, function = splitter.at(use.step), use.step.frame.function
    assert function
    start, end = editor.site(function.node).range.start, editor.range(function.node.body).start
    header = editor.text(Range(start, end))
    found = list(re.finditer(rf"(?<=[\s(,]){parameter.name.value}(?=\s*[,):])", header))
    if len(found) != 1 or parameter.annotation or editor.comments_in(Range(start, end)):
        raise NoFixError("the body's parameters are not plain names")
    *above, before = header[: found[0].start()].split("\n")
    at = Position(start.line + len(above), len(before) + (0 if above else start.column))
    return Range(at, at._replace(column=at.column + len(found[0][0])))


def append_argument(splitter: Splitter, call: Call, text: str) -> None:
    editor = splitter.at(call)
    last = cst.ensure_type(call.node, cst.Call).args[-1].value
    editor.insert(editor.range(last).end, f", {text}")


def _starts_at_zero(call: Call) -> bool:
    return len(call.arguments.all()) == 1


def _mentions(loop: Loop, name: str) -> list[cst.Name]:
    return [each for each in syntax.variables(loop.node) if each.value == name]


def _is_read(frame: Frame, name: str) -> bool:
    return frame.function is not None and name in syntax.names_in(frame.function.node.body)


def _is_docstring(line: cst.CSTNode) -> bool:
    first = line.body[0] if type(line) is cst.SimpleStatementLine else None
    return type(first) is cst.Expr and type(first.value) is cst.SimpleString
