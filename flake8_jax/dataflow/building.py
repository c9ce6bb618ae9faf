"""Builds a frame's value graph by replaying what the evaluator recorded.

The evaluator leaves the steps, and the expressions in the order in which it evaluated them. Most
frames are never asked about, so a graph is built only when it is first needed. By then all that a
loop's body and its callees assign is known, which a single walk could not know at the loop's head.
"""

from __future__ import annotations

import bisect
from functools import partial

import libcst as cst

from flake8_jax.dataflow import records
from flake8_jax.dataflow.expressions import ExpressionNodes
from flake8_jax.dataflow.graph import Assignment, Graph, Version, built_graph, ends_of_pass
from flake8_jax.dataflow.nodes import Key, Label, Node, Op, Slot, Variable
from flake8_jax.dataflow.variables import (
    AllFields,
    AnyField,
    Location,
    assigned_by,
    assigned_expression,
    changed_unseen,
    field_key,
)
from flake8_jax.model.frames import Call, Frame, Guard, Loop, Merge, Return, Step, Store, Yield
from flake8_jax.model.lattice import widen
from flake8_jax.model.values import UNKNOWN, Argument, External, Module, Value
from flake8_jax.source import syntax
from flake8_jax.source.syntax import named_parameters

_ADDING = ("append", "appendleft", "add", "insert", "setdefault")


def graph_of(frame: Frame) -> Graph:
    """The frame's graph. The statements of a script share one."""
    graph: Graph | None = frame.memo.get(Graph)
    if graph is None:
        graph = Graph(frame.script or [frame])
        for each in graph.frames:
            each.memo[Graph] = graph
        _Builder(graph).build()
    return graph


def node_of(frame: Frame, expression: cst.CSTNode | None) -> Node | None:
    """An expression's node, or what a target is given. None if the frame did not evaluate it."""
    return graph_of(frame).expressions.get(expression) if expression and frame.steps else None


def written_as(operand: Node | None, user: Node) -> cst.BaseExpression | None:
    """The expression by which a node names one of its inputs, such as a variable."""
    while user.original and operand:
        operand, user = user.original.inputs[user.inputs.index(operand)], user.original
    expressions = graph_of(user.frame).expressions
    parts = syntax.children(user.syntax)
    for part in parts:  # the nearest first
        if operand and expressions.get(part) is operand and isinstance(part, cst.BaseExpression):
            return part
        if part not in expressions or (user.call and type(part) is cst.Attribute):
            parts += syntax.children(part)
    return None


def call_node(call: Call) -> Node | None:
    """The node of a call's result. None for a call that is not in the code."""
    return None if call.is_imagined else graph_of(call.frame).calls.get(call)


def argument_node(call: Call, argument: Argument | None) -> Node | None:
    """The node of one of a call's arguments. None if it is written in another frame."""
    if argument is None or call.is_imagined:
        return None
    graph = graph_of(call.frame)
    if argument.site:
        return graph.expressions.get(argument.site.node)
    whole = graph.expressions.get(argument.unpacked[0]) if argument.unpacked else None
    if whole is None or argument.unpacked is None:
        return None
    starred, key = argument.unpacked
    return graph.field(whole, key, call.index - 1, (call.frame, starred, argument.value))


class _Builder(ExpressionNodes):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        # Each change of a location, in order, with the index of its step.
        self._changes: list[tuple[int, Location]] = []
        self._items: dict[Loop, Node] = {}
        self._attempts: dict[cst.CSTNode, Guard] = {}  # the first arm of each `try`

    def build(self) -> None:
        if function := self.frame.function:
            self._parameters(function.node)
        pending: list[cst.CSTNode] = list(self.frame.values)
        done = 0
        for step in self.graph.steps:
            is_next_statement = step.frame is not self.frame
            for expression in pending[done : None if is_next_statement else step.evaluated]:
                self.of(expression)
            if is_next_statement:
                self.frame, pending = step.frame, list(step.frame.values)
            self.step, done = step, step.evaluated
            self._take(step)
        for expression in pending[done:]:
            self.of(expression)

    def _take(self, step: Step) -> None:
        if type(step) is Call:
            self._call(step)
        elif type(step) is Store:
            self._store(step)
        elif type(step) is Merge:
            self._merge(step)
        elif type(step) is Guard and type(step.node) in (cst.Try, cst.TryStar):
            if self._attempts.setdefault(step.node, step) is not step:
                self._recover(step)
        elif type(step) is Return:
            self.graph.returns[step] = self.of(step.node)
        elif type(step) is Yield:
            if given := getattr(step.node, "value", None):
                self.graph.yields[step] = self.of(getattr(given, "item", given))
        elif (loop := step.context.loop) and step is loop.head:
            self._loop_head(loop)

    def _parameters(self, function: cst.FunctionDef | cst.Lambda) -> None:
        starred = (function.params.star_arg, function.params.star_kwarg)
        for each in (*named_parameters(function), *starred):
            if type(each) is cst.Param:
                variable = Variable(self.frame, each.name.value)
                node = self.make(Op.PARAMETER, each.name, (), variable)
                node.value = self.frame.parameters.get(variable.name, node.value)
                self.graph.parameters[variable.name] = node
                self.graph.define(variable, Version(self.step, node))

    def _define(
        self, location: Location, node: Node | None = None, owner: Node | None = None
    ) -> None:
        self.graph.define(location, Version(self.step, node, owner))
        self._changes.append((self.step.index, location))

    def _earlier(self, variable: Variable, at: int, name: cst.Name | None = None) -> Node | None:
        """What a variable holds at an earlier step; None if it is the frame's own, and unbound."""
        scope = self.frame.unit.module if self.frame.script else self.frame
        if variable.scope is scope:
            return self.graph.bound(variable, at) or self.graph.outer.get(variable)
        return self.graph.variable(variable, at, self.spelling(name or self.step.node))

    def _call(self, call: Call) -> None:
        node = self.labelled(Op.CALL, call.node, self._call_inputs(call))
        node.detail, node.value = call, call.result
        self.graph.calls[call] = self.graph.expressions[call.node] = node
        for location in dict.fromkeys(assigned_by([call])):
            if type(location) is Variable:
                self._change(location)
            else:
                self._define(location)
        for owner in map(self.of, changed_unseen(call)):
            self._define(AllFields(owner), owner=owner)

    def _change(self, variable: Variable) -> None:
        """The present step may have given the variable a new value."""
        before = self._earlier(variable, self.step.index)
        changed = self.make(Op.CHANGED, self.step.node, filter(None, [before]), self.step)
        changed.value = widen(before.value) if before else UNKNOWN
        self._define(variable, changed)

    def _recover(self, clause: Guard) -> None:
        """An `except` clause starts, after any part of its `try` has run."""
        attempt = self._attempts[clause.node]
        tried = self.graph.steps[attempt.index : attempt.index + attempt.size + 1]
        for location in dict.fromkeys(assigned_by(tried)):
            if type(location) is Variable and self._earlier(location, clause.index):
                self._change(location)

    def _call_inputs(self, call: Call) -> list[tuple[Label, Node]]:
        node = call.node
        if type(node) is cst.Attribute:  # a property
            return [(Slot.RECEIVER, self.of(node.value))]
        if type(node) is cst.Decorator:
            return [(0, self._definition_under(node)), (Slot.CALLEE, self.of(node.decorator))]
        if type(node) is not cst.Call:  # an overloaded operator or index
            operands = [each.site.node for each in call.arguments.positional if each.site]
            return list(enumerate(map(self.of, operands)))
        inputs: list[tuple[Label, Node]] = []
        placed = set()
        for label, argument in call.arguments.items():
            given = argument_node(call, argument) or self._unseen(node, argument.value)
            written = argument.site.node if argument.site else None
            placed.add(argument.unpacked[0] if argument.unpacked else written)
            inputs.append((label, given))
        inputs += [(Slot.ANY, self.of(a.value)) for a in node.args if a.value not in placed]
        inputs.append((Slot.CALLEE, self.of(node.func)))
        holder = self.frame.value(call.receiver)
        is_namespace = type(holder) is Module or (
            type(holder) is External and "()" not in holder.name
        )
        if call.receiver and not is_namespace:
            inputs.append((Slot.RECEIVER, self.of(call.receiver)))
        return inputs

    def _unseen(self, syntax: cst.CSTNode, value: Value) -> Node:
        node = self.make(Op.UNKNOWN, syntax)
        node.value = value
        return node

    def _definition_under(self, decorator: cst.Decorator) -> Node:
        """The function, as the decorators below this one have left it."""
        function = self.frame.site(decorator).parent
        assert type(function) is cst.FunctionDef
        below = function.decorators[list(function.decorators).index(decorator) + 1 :]
        return self.of(below[0] if below else function)

    def _store(self, store: Store) -> None:
        value, target = self._stored_value(store), assigned_expression(store)
        self.graph.expressions.setdefault(store.node, value)
        if store.in_place or target is not store.node:
            container = store.node if store.in_place else getattr(store.node, "value", target)
            self.graph.assignments[store] = Assignment(store, self.of(container), Slot.ANY, value)
            indices = [] if store.in_place else self.indices(store.node)
            parts = [(Slot.BASE, self.of(target)), *[(Slot.ANY, n) for n in (*indices, value)]]
            self._assign(target, self.labelled(Op.UPDATE, target, parts))
        elif assignment := self._assign(target, value):
            self.graph.assignments[store] = Assignment(store, *assignment, value)

    def _assign(
        self, target: cst.CSTNode, value: Node
    ) -> tuple[Node | None, Key | Variable] | None:
        """Define a variable or a field, and return its object, if any, and its key."""
        if type(target) is cst.Name:
            variable = self.variable(target.value)
            self._define(variable, value)
            return None, variable
        key = field_key(self.frame, target)
        if key is None or not isinstance(target, cst.Attribute | cst.Subscript):
            return None
        owner = self.of(target.value)
        key = records.canonical_key(owner, key)
        self._define(AnyField(key), value, owner)
        return owner, key

    def _stored_value(self, store: Store) -> Node:
        whole, target = store.whole, store.node
        if store.in_place:
            return self._added(store)
        if type(whole) is Loop:
            node = self._item(whole, target)
        elif type(whole) is cst.AugAssign:
            operands = (self.of(whole.target), self.of(whole.value))
            node = self.make(Op.OPERATOR, whole, operands, syntax.operator_of(whole))
            node.value = store.value
            self.graph.expressions[whole] = node
        elif isinstance(whole, cst.CSTNode):
            node = self.of(whole)
        else:
            node = self._unseen(target, store.value)
        for depth, key in enumerate(store.path, start=1):
            value = store.value if depth == len(store.path) else UNKNOWN
            if isinstance(key, slice):
                node = self.make(Op.INDEX, target, (node,), key)
                node.value = value
            else:
                field = records.canonical_key(node, key)
                node = self.graph.field(node, field, store.index - 1, (self.frame, target, value))
        if node.op in (Op.ITEM, Op.DEFINITION) and node.value is UNKNOWN:
            node.value = store.value
        return node

    def _added(self, store: Store) -> Node:
        """The item that a method such as `append` puts in; for the others, the call."""
        call = store.mutator
        assert call is not None
        node = self.graph.calls[call]
        given = [each for label, each in node.labelled() if type(label) is int]
        if given and call.method_name in _ADDING:
            return given[-1]
        return self.item(given[0], None, call.node) if given else node

    def _item(self, loop: Loop, target: cst.CSTNode) -> Node:
        if loop not in self._items:
            assert loop.header
            self._items[loop] = self.item(self.of(loop.header), loop, target)
        return self._items[loop]

    def _loop_head(self, loop: Loop) -> None:
        site = (self.frame, loop.node)
        for location in dict.fromkeys(assigned_by(loop.steps)):
            if type(location) is not Variable:
                self._define(location)
            elif not _is_private_to(loop, location):
                first = self._earlier(location, self.step.index - 1)
                carry = self.graph.carry(self.step, first, site)
                carry.fed_back = partial(_variable_fed_back, self.step, location)
                self._define(location, carry)
        for given in (each for step in loop.steps for each in changed_unseen(step)):
            if owner := self._held_by(given):
                self._define(AllFields(owner), owner=owner)

    def _held_by(self, chain: cst.CSTNode) -> Node | None:
        """What a variable, or a chain of its attributes, holds now."""
        if type(chain) is cst.Name:
            return self._earlier(self.variable(chain.value), self.step.index, chain)
        if type(chain) is cst.Attribute and (owner := self._held_by(chain.value)):
            return self.field(owner, chain.attr.value, chain)
        return None

    def _merge(self, merge: Merge) -> None:
        first = bisect.bisect_left(self._changes, merge.start.index, key=lambda each: each[0])
        loop = merge.start.context.loop
        loop = loop if loop and loop.head is merge.start else None
        for location in dict.fromkeys([each for _, each in self._changes[first:]]):
            if type(location) is not Variable:
                self._define(location)
            elif loop and _is_private_to(loop, location):
                self._define(location, self.graph.bound(location, merge.start.index - 1))
            else:
                found = {end: self._earlier(location, end.index) for end in merge.before}
                paths = {end: node for end, node in found.items() if node}
                site = (self.frame, merge.node)
                self._define(location, self.graph.phi(merge, paths, site) if paths else None)


def _is_private_to(loop: Loop, variable: Variable) -> bool:
    """Whether it is a comprehension's own variable."""
    return isinstance(loop.node, cst.BaseComp) and variable.name in loop.assigned


def _variable_fed_back(head: Step, variable: Variable) -> tuple[Node, ...]:
    graph = built_graph(head.frame)
    return tuple(filter(None, [graph.bound(variable, end.index) for end in ends_of_pass(head)]))
