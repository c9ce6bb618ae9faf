"""Translates expressions."""

import ast
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, TypeVar

import libcst as cst

from flake8_jax.limits import MAX_DEPTH, MAX_STATEMENT_NODES, TOO_DEEP, TOO_LARGE, LimitError
from flake8_jax.source.layout import Span, span_of
from flake8_jax.source.translation import leaves
from flake8_jax.source.translation.making import make

_Node = TypeVar("_Node", bound=cst.CSTNode)
_start_of = attrgetter("lineno", "col_offset")


class Expressions:
    def __init__(self) -> None:
        # Lists, since few nodes are ever looked up, and libcst's nodes are slow to hash.
        self.made: list[cst.CSTNode] = []
        self.spans: list[Span] = []  # where each is written, so that Python's tree can go
        self.renew_limits()

    def renew_limits(self) -> None:
        self._depth = 0
        self._most_made = len(self.made) + MAX_STATEMENT_NODES

    def placed(self, made: _Node, node: ast.AST) -> _Node:
        self.made.append(made)
        self.spans.append(span_of(node))
        return made

    def expression(self, node: ast.expr) -> Any:
        """Untyped, since which kinds may stand where is for Python's grammar to say."""
        if type(node) is ast.Name:
            made: cst.CSTNode = make.Name(node.id)
        else:
            # Python keeps `a or b or c` flat, but libcst nests it.
            levels = len(node.values) if type(node) is ast.BoolOp else 1
            self._depth += levels
            if self._depth > MAX_DEPTH:
                raise LimitError(TOO_DEEP)
            made = _HANDLERS.get(type(node), Expressions.unread)(self, node)
            self._depth -= levels
        if len(self.made) > self._most_made:
            raise LimitError(TOO_LARGE)
        self.made.append(made)
        self.spans.append(span_of(node))
        return made

    def optional(self, node: ast.expr | None) -> Any:
        return self.expression(node) if node else None

    def annotation(self, node: ast.expr | None) -> cst.Annotation | None:
        return make.Annotation(self.expression(node)) if node else None

    def unread(self, node: ast.AST) -> cst.Call:
        """Syntax that means nothing to the analysis: an unknown call that mentions its parts."""
        parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        return make.Call(make.Name(leaves.UNREAD), [make.Arg(self.expression(p)) for p in parts])

    def _attribute(self, node: ast.Attribute) -> cst.Attribute:
        return make.Attribute(self.expression(node.value), make.Name(node.attr))

    def _call(self, node: ast.Call) -> cst.Call:
        written = [*node.args, *node.keywords]
        if node.args and type(node.args[-1]) is ast.Starred:
            written.sort(key=_start_of)  # it may follow a keyword
        return make.Call(self.expression(node.func), [self.argument(each) for each in written])

    def argument(self, node: Any) -> cst.Arg:
        if type(node) is ast.Starred:
            return self.placed(make.Arg(self.expression(node.value), star="*"), node)
        if type(node) is ast.keyword:
            value, name = self.expression(node.value), leaves.optional_name(node.arg)
            return self.placed(make.Arg(value, name) if name else make.Arg(value, star="**"), node)
        return make.Arg(self.expression(node))

    def _subscript(self, node: ast.Subscript) -> cst.Subscript:
        parts = node.slice.elts if type(node.slice) is ast.Tuple else []
        if len(parts) < 2 and not any(type(part) is ast.Slice for part in parts):
            parts = [node.slice]
        elements = [make.SubscriptElement(self._index(part)) for part in parts]
        return make.Subscript(self.expression(node.value), elements)

    def _index(self, node: ast.expr) -> cst.BaseSlice:
        if type(node) is not ast.Slice:
            return make.Index(self.expression(node))
        lower, upper, step = [self.optional(each) for each in (node.lower, node.upper, node.step)]
        return self.placed(make.Slice(lower, upper, step), node)

    def _binary(self, node: ast.BinOp) -> cst.BinaryOperation:
        left, right = self.expression(node.left), self.expression(node.right)
        return make.BinaryOperation(left, leaves.BINARY[type(node.op)], right)

    def _unary(self, node: ast.UnaryOp) -> cst.UnaryOperation:
        return make.UnaryOperation(leaves.UNARY[type(node.op)], self.expression(node.operand))

    def _boolean(self, node: ast.BoolOp) -> cst.BaseExpression:
        made: cst.BaseExpression = self.expression(node.values[0])
        for right in node.values[1:]:
            made = make.BooleanOperation(
                made, leaves.BOOLEAN[type(node.op)], self.expression(right)
            )
        return made

    def _comparison(self, node: ast.Compare) -> cst.Comparison:
        links = [
            make.ComparisonTarget(leaves.COMPARING[type(operator)], self.expression(comparator))
            for operator, comparator in zip(node.ops, node.comparators, strict=True)
        ]
        return make.Comparison(self.expression(node.left), links)

    def _conditional(self, node: ast.IfExp) -> cst.IfExp:
        return make.IfExp(*[self.expression(each) for each in (node.test, node.body, node.orelse)])

    def elements(self, parts: Sequence[ast.expr]) -> list[cst.BaseElement]:
        made = [self.expression(part) for part in parts]
        return [each if type(each) is cst.StarredElement else make.Element(each) for each in made]

    def _dict(self, node: ast.Dict) -> cst.Dict:
        return make.Dict(
            [
                make.DictElement(self.expression(key), self.expression(value))
                if key
                else make.StarredDictElement(self.expression(value))
                for key, value in zip(node.keys, node.values, strict=True)
            ]
        )

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> cst.CSTNode:
        return _COMPREHENSIONS[type(node)](
            self.expression(node.elt), self._clauses(node.generators)
        )

    def _dict_comprehension(self, node: ast.DictComp) -> cst.DictComp:
        key, value = self.expression(node.key), self.expression(node.value)
        return make.DictComp(key, value, self._clauses(node.generators))

    def _clauses(self, clauses: list[ast.comprehension]) -> cst.CompFor:
        clause = clauses[0]
        return make.CompFor(
            self.expression(clause.target),
            self.expression(clause.iter),
            [make.CompIf(self.expression(test)) for test in clause.ifs],
            self._clauses(clauses[1:]) if clauses[1:] else None,
            make.Asynchronous() if clause.is_async else None,
        )

    def _formatted_parts(self, node: ast.JoinedStr) -> list[cst.BaseFormattedStringContent]:
        return [
            self._formatted_value(part)
            if type(part) is ast.FormattedValue
            else make.FormattedStringText(getattr(part, "value", ""))
            for part in node.values
        ]

    def _formatted_value(self, node: ast.FormattedValue) -> cst.FormattedStringExpression:
        spec = node.format_spec
        return make.FormattedStringExpression(
            self.expression(node.value),
            chr(node.conversion) if node.conversion >= 0 else None,
            self._formatted_parts(spec) if type(spec) is ast.JoinedStr else None,
        )

    def _lambda(self, node: ast.Lambda) -> cst.Lambda:
        return make.Lambda(self.parameters(node.args), self.expression(node.body))

    def parameters(self, node: ast.arguments) -> cst.Parameters:
        required = len(node.posonlyargs) + len(node.args) - len(node.defaults)
        defaults = iter([None] * required + [*node.defaults])
        return make.Parameters(
            posonly_params=list(map(self._parameter, node.posonlyargs, defaults)),
            params=list(map(self._parameter, node.args, defaults)),
            star_arg=self._parameter(node.vararg) if node.vararg else cst.MaybeSentinel.DEFAULT,
            kwonly_params=list(map(self._parameter, node.kwonlyargs, node.kw_defaults)),
            star_kwarg=self._parameter(node.kwarg) if node.kwarg else None,
        )

    def _parameter(self, node: ast.arg, default: ast.expr | None = None) -> cst.Param:
        name, annotation = make.Name(node.arg), self.annotation(node.annotation)
        line, column = node.lineno, node.col_offset
        self.made.append(name)
        self.spans.append((line, column, line, column + len(node.arg.encode())))
        return make.Param(name, annotation, default=self.optional(default))

    def _named(self, node: ast.NamedExpr) -> cst.NamedExpr:
        return make.NamedExpr(self.expression(node.target), self.expression(node.value))


_COMPREHENSIONS: dict[type, Callable[[Any, cst.CompFor], cst.CSTNode]] = {
    ast.ListComp: make.ListComp,
    ast.SetComp: make.SetComp,
    ast.GeneratorExp: make.GeneratorExp,
}
_HANDLERS: dict[type, Callable[[Expressions, Any], cst.CSTNode]] = {
    ast.Constant: lambda self, node: leaves.constant(node.value),
    ast.JoinedStr: lambda self, node: make.FormattedString(self._formatted_parts(node)),
    ast.Tuple: lambda self, node: make.Tuple(self.elements(node.elts)),
    ast.List: lambda self, node: make.List(self.elements(node.elts)),
    ast.Set: lambda self, node: make.Set(self.elements(node.elts)),
    ast.Starred: lambda self, node: make.StarredElement(self.expression(node.value)),
    ast.Await: lambda self, node: make.Await(self.expression(node.value)),
    ast.Yield: lambda self, node: make.Yield(self.optional(node.value)),
    ast.YieldFrom: lambda self, node: make.Yield(make.From(self.expression(node.value))),
    ast.Attribute: Expressions._attribute,
    ast.Call: Expressions._call,
    ast.Subscript: Expressions._subscript,
    ast.BinOp: Expressions._binary,
    ast.UnaryOp: Expressions._unary,
    ast.BoolOp: Expressions._boolean,
    ast.Compare: Expressions._comparison,
    ast.IfExp: Expressions._conditional,
    ast.Dict: Expressions._dict,
    ast.DictComp: Expressions._dict_comprehension,
    ast.Lambda: Expressions._lambda,
    ast.NamedExpr: Expressions._named,
    **dict.fromkeys(_COMPREHENSIONS, Expressions._comprehension),
}
