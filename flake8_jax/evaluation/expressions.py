"""Evaluates expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import libcst as cst

from flake8_jax.evaluation import attributes
from flake8_jax.evaluation.comprehensions import COMPREHENSIONS, Comprehensions
from flake8_jax.evaluation.state import nothing
from flake8_jax.library import arrays, objects
from flake8_jax.model.frames import Call, Duration, Force, Operation, Yield
from flake8_jax.model.lattice import bounded, join_all, reborn, widen
from flake8_jax.model.signatures import Arguments, given
from flake8_jax.model.values import (
    BOOL,
    MAYBE_TRACED,
    NONE,
    UNKNOWN,
    Argument,
    Array,
    Const,
    Container,
    Descriptor,
    External,
    Function,
    Instance,
    Member,
    Method,
    Scalar,
    Transformed,
    Tree,
    Value,
    is_jax,
    is_plain,
    is_text,
    is_unknown,
    made_of,
    truth,
)
from flake8_jax.semantics import containers, iteration, operators
from flake8_jax.source import syntax
from flake8_jax.source.piece import Site

_KINDS: dict[type, str] = {cst.Tuple: "tuple", cst.List: "list", cst.Set: "set"}


class ExpressionEvaluator(Comprehensions):
    handlers: ClassVar[dict[type, Callable[[Any, Any], Value]]]

    def evaluate(self, node: cst.BaseExpression) -> Value:
        if type(node) is cst.Name:  # half of all expressions
            value = self.variables.get(node.value) or self.load(node.value)
        else:
            value = self.handlers[type(node)](self, node)
        self.frame.values[node] = value
        return value

    def test(self, node: cst.BaseExpression) -> bool | None:
        """Evaluate an expression whose truth Python needs."""
        value = self.evaluate(node)
        self.frame.tested[node] = self.frame.steps[-1]
        self._force(node, value)
        decided = truth(value)
        if decided is None:
            self._forget_inspected(node)
        else:
            self.frame.is_pruned = True
        return decided

    def _force(self, node: cst.BaseExpression, value: Value) -> None:
        if self.context.tracing is None and not is_plain(value):
            self.step(Force, node)

    def _forget_inspected(self, test: cst.BaseExpression) -> None:
        """After `if isinstance(x, ...)` or `if is_concrete(x)`, x may be anything."""
        if type(test) is cst.BooleanOperation:
            self._forget_inspected(test.right)
        elif type(test) is cst.UnaryOperation:
            self._forget_inspected(test.expression)
        elif type(test) is cst.Comparison:
            self._forget_inspected(test.left)
        elif type(test) is cst.Name and test.value in self.flags:
            self._forget_inspected(self.flags.pop(test.value))
        elif (call := self.frame.calls.get(test)) and operators.inspects_type(call):
            for name in sorted(syntax.names_in(test)):
                value = self.load(name)
                if isinstance(value, Array | Tree | Container) or value is MAYBE_TRACED:
                    self.bind(name, made_of(value) if operators.asks_structure(call) else UNKNOWN)

    def _number(self, node: cst.Integer | cst.Float) -> Value:
        if len(node.value) > 30:
            return Scalar()
        return Const(int(node.value, 0) if type(node) is cst.Integer else float(node.value))

    def _string(self, node: cst.SimpleString) -> Value:
        is_simple = node.value[0] != "b" and "\\" not in node.value
        return Const(node.value[1:-1]) if is_simple else Scalar(str)

    def _formatted(self, node: cst.FormattedString) -> Value:
        self.reach(node)
        parts: list[Value] = []
        for part in node.parts:
            if type(part) is cst.FormattedStringText:
                parts.append(Const(part.value))
            elif type(part) is cst.FormattedStringExpression:
                value = self.evaluate(part.expression)
                self._force(part.expression, value)
                parts.append(UNKNOWN if part.conversion or part.format_spec else value)
        return operators.concatenated(parts)

    def _attribute(self, node: cst.Attribute) -> Value:
        owner = self.evaluate(node.value)
        if type(owner) is External:
            return self.names.external_attribute(owner, node.attr.value)
        name = node.attr.value
        if type(owner) is Array or type(owner) is Tree:
            is_array_method = name in arrays.ARRAY_METHODS and name not in arrays.SHARED_METHODS
            if is_array_method or name in ("at", "T", "shape", "ndim"):
                self.note_array(node.value)
            return attributes.of_array(owner, name, self.context)
        if owner is MAYBE_TRACED:
            return attributes.of_maybe_traced(name, self.context)
        if type(node.value) is cst.Name:
            stored = self.variables.get(f"{node.value.value}.{name}", UNKNOWN)
            if stored is not UNKNOWN:
                return stored
        value = self.attributes.lookup(owner, name, None if owner is UNKNOWN else self.birth(node))
        if type(value) is Method and type(value.function) is Descriptor:
            getter = value.function.function
            value = self.call(node, getter, given(value.receiver)).result
            is_cached = type(getter) is Function and getter.memoised
            if is_cached and type(owner) is Instance and owner.object.is_building:
                owner.object.attributes[name] = value
        return value

    def _subscript(self, node: cst.Subscript) -> Value:
        owner = self.evaluate(node.value)
        indices = self.indices(node)
        if (index := syntax.sole_index(node)) and (
            method := self._special_method(owner, "getitem")
        ):
            return self._call_on_operands(node, method, node.value, index)
        self.reach(node)
        if (type(owner) is Container or is_plain(owner)) and is_jax(indices[0]):
            self._force(node, indices[0])
        if type(owner) is Container and (name := self.registry_name(node.value, owner)):
            entry = self.registries.get(self.frame.unit.module, name, indices[0])
            return entry if entry is not UNKNOWN else widen(owner.element)
        if len(indices) == 1 and type(part := node.slice[0].slice) is cst.Slice:
            limits = (part.lower, part.upper, part.step)
            bounds = [self.frame.value(each) if each else NONE for each in limits]
            if sliced := operators.sliced(owner, bounds, self.context):
                return sliced
        return operators.subscript(owner, indices, self.context)

    def _call(self, node: cst.Call) -> Value:
        callee = self.evaluate(node.func)
        call = self.call(node, callee, self._arguments(node.args))
        is_mutator = type(callee) is Member and callee.name in objects.CONTAINER_MUTATORS
        if (
            is_mutator
            and call.receiver
            and type(owner := self.frame.value(call.receiver)) is Container
        ):
            added = [NONE, *call.arguments.values()][-1]
            store = self.store(call.receiver, added)
            store.owner, store.in_place = owner, True
            if call.method_name == "extend":
                added = iteration.item_of(added, self.context)
            elif call.method_name not in ("append", "add", "insert"):
                added = UNKNOWN
            self.refill(call.receiver, owner, added)
        return call.result

    def call(self, node: cst.CSTNode, callee: Value, arguments: Arguments) -> Call:
        call = self.frame.calls[node] = Call(node, self.frame, self.context, callee, arguments)
        call.result = self.calls.invoke(call, callee, arguments, self.context)
        if call.is_opaque and self.context.tracing and self.context.tracing.is_ours:
            self.injection.trace(call)
        if type(node) is cst.Call or type(node) is cst.Decorator:
            self.reach(node)
        return self.add(call)

    def _arguments(self, nodes: Sequence[cst.Arg]) -> Arguments:
        positional: list[Argument] = []
        keywords: dict[str, Argument] = {}
        rest: list[Value] = []
        is_open = lost_count = False
        for node in nodes:
            value = self.evaluate(node.value)
            items = value.items if type(value) is Container else None
            if node.keyword:
                keywords[node.keyword.value] = Argument(value, Site(node.value, self.frame.unit))
            elif node.star == "**":
                if type(value) is Container and items is not None and value.keys is not None:
                    for key, item in zip(map(str, value.keys), items, strict=True):
                        keywords[key] = Argument(item, unpacked=(node.value, key))
                else:
                    is_open = True
            elif lost_count or (node.star and items is None):
                if type(value) is Container and node.star and not lost_count:
                    for index, item in enumerate(value.leading):
                        positional.append(Argument(item, unpacked=(node.value, index)))
                is_open = lost_count = True
                rest.append(iteration.item_of(value, self.context) if node.star else value)
            elif node.star:
                for index, item in enumerate(items or ()):
                    positional.append(Argument(item, unpacked=(node.value, index)))
            else:
                positional.append(Argument(value, Site(node.value, self.frame.unit)))
        return Arguments(positional, keywords, is_open, join_all(rest))

    def _binary(self, node: cst.BinaryOperation) -> Value:
        left, right = self.evaluate(node.left), self.evaluate(node.right)
        if type(left) is Instance or type(right) is Instance:
            name = operators.NAMES.get(type(node.operator), "").rstrip("_")
            if method := self._special_method(left, name):
                return self._call_on_operands(node, method, node.left, node.right)
            if not is_unknown(left) and (method := self._special_method(right, f"r{name}")):
                return self._call_on_operands(node, method, node.right, node.left)
        return self.operate(node, type(node.operator), left, right)

    def _special_method(self, owner: Value, name: str) -> Value | None:
        """Such as `__add__` for "add", if the owner's class has one in sight."""
        method = owner.cls.lookup(f"__{name}__") if type(owner) is Instance else None
        return method if isinstance(method, Function | Transformed) else None

    def _call_on_operands(
        self, node: cst.BaseExpression, method: Value, *operands: cst.BaseExpression
    ) -> Value:
        positional = [Argument(self.frame.value(each), self.frame.site(each)) for each in operands]
        return self.call(node, method, Arguments(positional, {})).result

    def operate(
        self, node: cst.BinaryOperation | cst.AugAssign, operator: type, left: Value, right: Value
    ) -> Value:
        result = operators.arithmetic(operator, left, right, self.context)
        operands = (node.left, node.right) if type(node) is cst.BinaryOperation else ()
        if type(result) is Array:
            for operand in operands:
                self.note_array(operand)
        if is_jax(result):
            self.step(Operation, node)
        elif operands and operator is cst.Modulo and is_text(left):
            self._force(operands[1], right)
        elif operands and operators.is_duration(operator, left, right):
            self.reach(node)
            self.frame.durations[node] = self.step(Duration, node)
        return result

    def note_array(self, node: cst.BaseExpression) -> None:
        """A variable that might have been a container has been used as an array."""
        if type(node) is cst.Name and type(tree := self.variables.get(node.value)) is Tree:
            self.bind(node.value, Array(tree.level, active=tree.active))

    def _unary(self, node: cst.UnaryOperation) -> Value:
        if type(node.operator) is cst.Not:
            self.reach(node)
            decided = self.test(node.expression)
            return BOOL if decided is None else Const(not decided)
        return operators.unary(type(node.operator), self.evaluate(node.expression), self.context)

    def _comparison(self, node: cst.Comparison) -> Value:
        left = self.evaluate(node.left)
        rights = [self.evaluate(each.comparator) for each in node.comparisons]
        operator = type(node.comparisons[0].operator)
        if len(rights) > 1 or operator in (cst.In, cst.NotIn):
            self.reach(node)
        if len(rights) > 1:
            return BOOL if is_plain(Container("tuple", (left, *rights))) else UNKNOWN
        # Joins drop None, so only a constant or an argument as it was passed can rule None out.
        is_exact = (
            type(node.left) is cst.Name and self.frame.parameters.get(node.left.value) is left
        )
        return operators.compare(operator, left, rights[0], self.context, is_exact)

    def _boolean(self, node: cst.BooleanOperation) -> Value:
        self.reach(node)
        decided, is_or = self.test(node.left), type(node.operator) is cst.Or
        if decided is not None:
            return self.frame.values[node.left] if decided == is_or else self.evaluate(node.right)
        self.branch(node, [(node.left, lambda: self.evaluate(node.right)), (node.left, nothing)])
        left, right = self.frame.values[node.left], self.frame.values[node.right]
        if left == BOOL and type(right) is Const and truth(right) == is_or:
            return right
        return join_all([left, right])

    def _conditional(self, node: cst.IfExp) -> Value:
        self.reach(node)
        decided = self.test(node.test)
        if decided is not None:
            return self.evaluate(node.body if decided else node.orelse)
        arms = [lambda: self.evaluate(node.body), lambda: self.evaluate(node.orelse)]
        self.branch(node, [(node.test, arm) for arm in arms])
        return join_all([self.frame.values[node.body], self.frame.values[node.orelse]])

    def _sequence(self, node: cst.Tuple | cst.List | cst.Set) -> Value:
        items = tuple([self.evaluate(element.value) for element in node.elements])
        kind = _KINDS[type(node)]
        depth = None if kind == "tuple" else self.context.depth
        if all(type(element) is cst.Element for element in node.elements):
            return containers.container(kind, items, depth)
        parts = [
            item if type(element) is cst.Element else iteration.item_of(item, self.context)
            for element, item in zip(node.elements, items, strict=True)
        ]
        return Container(kind, element=bounded(widen(join_all(parts))), depth=depth)

    def _dict(self, node: cst.Dict) -> Value:
        keys, items = [], []
        for element in node.elements:
            keys.append(self.evaluate(element.key) if type(element) is cst.DictElement else UNKNOWN)
            items.append(self.evaluate(element.value))
        constants = tuple([key.value for key in keys if type(key) is Const])
        if len(constants) < len(keys):
            return Container("dict", depth=self.context.depth)
        return containers.container("dict", tuple(items), self.context.depth, constants)

    def _lambda(self, node: cst.Lambda) -> Value:
        return self.runner.define(Function(node, self.frame, self.birth(node)))

    def _named(self, node: cst.NamedExpr) -> Value:
        value = self.evaluate(node.value)
        self.assign(node.target, value, node.value)
        return value

    def _yield(self, node: cst.Yield) -> Value:
        self.frame.is_generator = True
        if isinstance(node.value, cst.From):
            item = iteration.item_of(self.evaluate(node.value.item), self.context)
        else:
            item = self.evaluate(node.value) if node.value else NONE
        self.yielded.append(reborn(widen(item), None))
        self.step(Yield, node)
        return UNKNOWN

    def _await(self, node: cst.Await) -> Value:
        self.evaluate(node.expression)
        return UNKNOWN


ExpressionEvaluator.handlers = {
    cst.StarredElement: lambda self, node: UNKNOWN,
    cst.Integer: ExpressionEvaluator._number,
    cst.Float: ExpressionEvaluator._number,
    cst.Imaginary: lambda self, node: Scalar(complex),
    cst.Ellipsis: lambda self, node: operators.ELLIPSIS,
    cst.SimpleString: ExpressionEvaluator._string,
    cst.FormattedString: ExpressionEvaluator._formatted,
    cst.Attribute: ExpressionEvaluator._attribute,
    cst.Subscript: ExpressionEvaluator._subscript,
    cst.Call: ExpressionEvaluator._call,
    cst.BinaryOperation: ExpressionEvaluator._binary,
    cst.UnaryOperation: ExpressionEvaluator._unary,
    cst.Comparison: ExpressionEvaluator._comparison,
    cst.BooleanOperation: ExpressionEvaluator._boolean,
    cst.IfExp: ExpressionEvaluator._conditional,
    cst.Dict: ExpressionEvaluator._dict,
    cst.Lambda: ExpressionEvaluator._lambda,
    cst.NamedExpr: ExpressionEvaluator._named,
    cst.Yield: ExpressionEvaluator._yield,
    cst.Await: ExpressionEvaluator._await,
    **dict.fromkeys((cst.Tuple, cst.List, cst.Set), ExpressionEvaluator._sequence),
    **dict.fromkeys(COMPREHENSIONS, ExpressionEvaluator.comprehension),
}
