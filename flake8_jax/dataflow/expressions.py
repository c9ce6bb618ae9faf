"""Makes the node of an expression, from the nodes of its parts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import libcst as cst

from flake8_jax.dataflow import records
from flake8_jax.dataflow.graph import Graph, Mention, Spelling
from flake8_jax.dataflow.nodes import Key, Label, Node, Op, Slot, Variable
from flake8_jax.dataflow.variables import (
    comprehension_names,
    field_key,
    variable_of,
    variable_outside_comprehensions,
)
from flake8_jax.model.frames import Frame, Loop, Merge, Step
from flake8_jax.model.values import Const, External, Member, Method, Module
from flake8_jax.source import syntax

_KEYWORDS = ("None", "True", "False")
_ZIP, _ENUMERATE = "builtins.zip", "builtins.enumerate"


class ExpressionNodes:
    """`frame` and `step` say how far the building of the graph has got."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.frame: Frame = graph.frames[0]
        self.step: Step = graph.steps[0]
        self._variables: dict[str, Variable] = {}
        self._comprehension_names = comprehension_names(self.frame) if self.frame.function else ()
        self._indexed: dict[tuple[Node, ...], Node] = {}

    def of(self, syntax: cst.CSTNode) -> Node:
        """The node of an expression, made now if it has none yet."""
        node = self.graph.expressions.get(syntax)
        if node is None:
            handler = _HANDLERS.get(type(syntax), ExpressionNodes._literal)
            node = self.graph.expressions[syntax] = handler(self, syntax)
        return node

    def variable(self, name: str) -> Variable:
        if name not in self._variables:
            self._variables[name] = variable_of(self.frame, name)
        return self._variables[name]

    def spelling(self, syntax: cst.CSTNode) -> Spelling:
        return self.frame, syntax, self.frame.value(syntax)

    def make(
        self, op: Op, syntax: cst.CSTNode, inputs: Iterable[Node] = (), detail: object = None
    ) -> Node:
        value = self.frame.value(syntax)
        node = Node(op, (self.frame, syntax), self.step, value, tuple(inputs), detail)
        return self.graph.add(node)

    def labelled(self, op: Op, syntax: cst.CSTNode, parts: Iterable[tuple[Label, Node]]) -> Node:
        parts = list(parts)
        node = self.make(op, syntax, [each for _, each in parts])
        node.labels = tuple([label for label, _ in parts])
        return node

    def field(self, owner: Node, key: Key, syntax: cst.CSTNode) -> Node:
        key = records.canonical_key(owner, key)
        return self.graph.field(owner, key, self.step.index, self.spelling(syntax))

    def item(self, iterable: Node, loop: Loop | None, syntax: cst.CSTNode) -> Node:
        """What iteration gives. For `zip` and `enumerate` that is a record of items."""
        sequences = [each for label, each in iterable.labelled() if type(label) is int]
        if iterable.name.startswith("tqdm.") and iterable.name.endswith(".tqdm") and sequences:
            return self.item(sequences[0], loop, syntax)
        if iterable.name == _ZIP and Slot.ANY not in iterable.labels:
            items = [self.item(each, loop, syntax) for each in sequences]
        elif iterable.name == _ENUMERATE and sequences:
            counter = self.make(Op.ITEM, syntax, (), loop)
            if start := iterable.input(1, "start"):
                counter = self.make(Op.OPERATOR, syntax, (counter, start), cst.Add)
            items = [counter, self.item(sequences[0], loop, syntax)]
        else:
            return self.make(Op.ITEM, syntax, (iterable,), loop)
        return self.labelled(Op.RECORD, syntax, enumerate(items))

    def indices(self, subscript: cst.CSTNode) -> list[Node]:
        """The indices and the bounds of slices between a subscript's brackets."""
        assert type(subscript) is cst.Subscript
        return [self.of(part) for each in subscript.slice for part in syntax.children(each.slice)]

    def _literal(self, syntax: cst.CSTNode) -> Node:
        is_literal = isinstance(syntax, cst.BaseNumber | cst.BaseString | cst.Ellipsis)
        return self.make(Op.CONSTANT if is_literal else Op.UNKNOWN, syntax)

    def _name(self, syntax: cst.Name) -> Node:
        if syntax.value in _KEYWORDS:
            return self.make(Op.CONSTANT, syntax)
        variable = self.variable(syntax.value)
        is_hidden = variable.scope is self.frame and syntax.value in self._comprehension_names
        if is_hidden and not self._is_in_its_comprehension(syntax.value):
            variable = variable_outside_comprehensions(self.frame, syntax.value)
        node = self.graph.variable(variable, self.step.index, self.spelling(syntax))
        self.graph.mentions.append(Mention(node, syntax, self.step, None, variable))
        return node

    def _is_in_its_comprehension(self, name: str) -> bool:
        loops = self.step.context.loop.chain() if self.step.context.loop else ()
        return any(isinstance(each.node, cst.BaseComp) and name in each.assigned for each in loops)

    def _attribute(self, syntax: cst.Attribute) -> Node:
        holder, value = self.frame.value(syntax.value), self.frame.value(syntax)
        if type(holder) is External and "()" not in holder.name and not holder.fields:
            return self.make(Op.CONSTANT, syntax)
        if type(holder) is Module and type(value) is Module:
            return self.make(Op.CONSTANT, syntax)
        if isinstance(value, Method | Member) and not self._is_stored(syntax):
            return self.make(Op.METHOD, syntax, (self.of(syntax.value),), syntax.attr.value)
        return self._field(syntax, syntax.attr.value)

    def _is_stored(self, syntax: cst.Attribute) -> bool:
        """Whether a bound method is kept in an attribute, and not made by reading one."""
        birth = getattr(self.frame.value(syntax), "birth", None)
        return type(self.frame.value(syntax)) is Method and not (birth and birth.node is syntax)

    def _field(self, syntax: cst.Attribute | cst.Subscript, key: Key) -> Node:
        owner = self.of(syntax.value)
        node = self.field(owner, key, syntax)
        self.graph.mentions.append(Mention(node, syntax, self.step, owner, key))
        return node

    def _subscript(self, node: cst.Subscript) -> Node:
        owner, key = self.of(node.value), field_key(self.frame, node)
        if key is not None and owner.op is not Op.METHOD:
            return self._field(node, key)
        indices = self.indices(node)
        if syntax.sole_index(node) is None:
            return self.make(Op.INDEX, node, (owner, *indices), self._constant_slice(node))
        if (owner, *indices) not in self._indexed:
            self._indexed[owner, *indices] = self.make(Op.INDEX, node, (owner, *indices))
        return self._indexed[owner, *indices]

    def _constant_slice(self, node: cst.Subscript) -> slice | None:
        part = node.slice[0].slice
        if len(node.slice) > 1 or type(part) is not cst.Slice:
            return None
        bounds = [b and self.frame.value(b) for b in (part.lower, part.upper, part.step)]
        if any(each and not (type(each) is Const and each.kind is int) for each in bounds):
            return None
        return slice(*[getattr(each, "value", None) for each in bounds])

    def _binary(self, syntax: cst.BinaryOperation) -> Node:
        operands = (self.of(syntax.left), self.of(syntax.right))
        return self.make(Op.OPERATOR, syntax, operands, type(syntax.operator))

    def _unary(self, syntax: cst.UnaryOperation) -> Node:
        if isinstance(syntax.expression, cst.BaseNumber):
            return self.make(Op.CONSTANT, syntax)
        return self.make(Op.OPERATOR, syntax, (self.of(syntax.expression),), type(syntax.operator))

    def _comparison(self, syntax: cst.Comparison) -> Node:
        operands = [syntax.left, *[each.comparator for each in syntax.comparisons]]
        operator = type(syntax.comparisons[0].operator)
        return self.make(Op.OPERATOR, syntax, map(self.of, operands), operator)

    def _formatted(self, syntax: cst.FormattedString) -> Node:
        parts = [p.expression for p in syntax.parts if type(p) is cst.FormattedStringExpression]
        return self.make(Op.OPERATOR, syntax, map(self.of, parts), cst.FormattedString)

    def _boolean(self, syntax: cst.BooleanOperation) -> Node:
        node = self._choice(syntax, syntax.right, syntax.left)
        if node.syntax is syntax:
            node.detail = type(syntax.operator)
        return node

    def _conditional(self, syntax: cst.IfExp) -> Node:
        return self._choice(syntax, syntax.body, syntax.orelse)

    def _choice(self, syntax: cst.CSTNode, *arms: cst.BaseExpression) -> Node:
        """A PHI of the arms, or the one that a constant chose."""
        merge = self.step
        if type(merge) is Merge and merge.node is syntax:
            paths = dict(zip(merge.before, map(self.of, arms), strict=True))
            return self.graph.phi(merge, paths, (self.frame, syntax))
        return self.of(next(arm for arm in arms if arm in self.frame.values))

    def _sequence(self, syntax: cst.Tuple | cst.List | cst.Set) -> Node:
        parts: list[tuple[Label, Node]] = []
        is_placed = type(syntax) is not cst.Set
        for position, element in enumerate(syntax.elements):
            node = self.of(element.value)
            if type(element) is cst.StarredElement:
                is_placed, node = False, self.item(node, None, element.value)
            parts.append((position if is_placed else Slot.ANY, node))
        return self.labelled(Op.RECORD, syntax, parts)

    def _dict(self, syntax: cst.Dict) -> Node:
        parts: list[tuple[Label, Node]] = []
        for element in syntax.elements:
            label: Label = Slot.ANY if parts else Slot.BASE
            if type(element) is cst.DictElement:
                key = self.frame.value(element.key)
                if type(key) is Const and isinstance(key.value, int | str):
                    label = key.value
                else:
                    label = Slot.ANY
                    parts.append((label, self.of(element.key)))
            if label is Slot.ANY:  # it may replace any earlier entry
                parts = [(old if old is Slot.BASE else Slot.ANY, node) for old, node in parts]
            parts.append((label, self.of(element.value)))
        return self.labelled(Op.RECORD, syntax, parts)

    def _comprehension(self, syntax: cst.BaseSimpleComp | cst.DictComp) -> Node:
        items = [syntax.key, syntax.value] if isinstance(syntax, cst.DictComp) else [syntax.elt]
        return self.labelled(Op.RECORD, syntax, [(Slot.ANY, self.of(each)) for each in items])

    def _definition(self, syntax: cst.CSTNode) -> Node:
        node = self.make(Op.DEFINITION, syntax)
        if type(syntax) is cst.FunctionDef:
            node.value = next(f for f in reversed(self.frame.functions) if f.node is syntax)
        return node

    def _named(self, syntax: cst.NamedExpr) -> Node:
        return self.of(syntax.value)

    def _awaited(self, syntax: cst.Await) -> Node:
        return self.make(Op.UNKNOWN, syntax, (self.of(syntax.expression),))


_HANDLERS: dict[type, Callable[[ExpressionNodes, Any], Node]] = {
    cst.Name: ExpressionNodes._name,
    cst.Attribute: ExpressionNodes._attribute,
    cst.Subscript: ExpressionNodes._subscript,
    cst.BinaryOperation: ExpressionNodes._binary,
    cst.UnaryOperation: ExpressionNodes._unary,
    cst.Comparison: ExpressionNodes._comparison,
    cst.FormattedString: ExpressionNodes._formatted,
    cst.BooleanOperation: ExpressionNodes._boolean,
    cst.IfExp: ExpressionNodes._conditional,
    cst.Dict: ExpressionNodes._dict,
    cst.NamedExpr: ExpressionNodes._named,
    cst.Await: ExpressionNodes._awaited,
    **dict.fromkeys((cst.Tuple, cst.List, cst.Set), ExpressionNodes._sequence),
    **dict.fromkeys((cst.Lambda, cst.FunctionDef, cst.ClassDef), ExpressionNodes._definition),
    **dict.fromkeys(
        (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp), ExpressionNodes._comprehension
    ),
}
