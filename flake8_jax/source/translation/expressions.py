"""Translates expressions."""

import ast
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, TypeVar

import libcst as cst

from flake8_jax.source.layout import Span
from flake8_jax.source.translation import nodes

_Node = TypeVar("_Node", bound=cst.CSTNode)
span_of: Callable[[ast.AST], Span] = attrgetter(
    "lineno", "col_offset", "end_lineno", "end_col_offset"
)


class Expressions:
    def __init__(self) -> None:
        self.spans: dict[cst.CSTNode, Span] = {}

    def placed(self, made: _Node, node: ast.AST) -> _Node:
        self.spans[made] = span_of(node)
        return made

    def expression(self, node: ast.expr) -> Any:
        """Untyped, since which kinds may stand where is for Python's grammar to say."""
        made = _HANDLERS.get(type(node), Expressions.unread)(self, node)
        self.spans[made] = span_of(node)
        return made

    def optional(self, node: ast.expr | None) -> Any:
        return self.expression(node) if node else None

    def annotation(self, node: ast.expr | None) -> cst.Annotation | None:
        return nodes.Annotation(self.expression(node)) if node else None

    def unread(self, node: ast.AST) -> cst.Call:
        """Syntax that means nothing to the analysis: an unknown call that mentions its parts."""
        parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        return nodes.Call(cst.Name(nodes.UNREAD), [nodes.Arg(self.expression(p)) for p in parts])

    def _attribute(self, node: ast.Attribute) -> cst.Attribute:
        return nodes.Attribute(self.expression(node.value), cst.Name(node.attr))

    def _call(self, node: ast.Call) -> cst.Call:
        written = [*node.args, *node.keywords]
        if node.args and type(node.args[-1]) is ast.Starred:
            written.sort(key=span_of)  # it may follow a keyword
        return nodes.Call(self.expression(node.func), [self.argument(each) for each in written])

    def argument(self, node: Any) -> cst.Arg:
        if type(node) is ast.Starred:
            return self.placed(nodes.Arg(self.expression(node.value), star="*"), node)
        if type(node) is ast.keyword:
            value, name = self.expression(node.value), nodes.optional_name(node.arg)
            return self.placed(
                nodes.Arg(value, name) if name else nodes.Arg(value, star="**"), node
            )
        return nodes.Arg(self.expression(node))

    def _subscript(self, node: ast.Subscript) -> cst.Subscript:
        parts = node.slice.elts if type(node.slice) is ast.Tuple else []
        if len(parts) < 2 and not any(type(part) is ast.Slice for part in parts):
            parts = [node.slice]
        elements = [cst.SubscriptElement(self._index(part)) for part in parts]
        return nodes.Subscript(self.expression(node.value), elements)

    def _index(self, node: ast.expr) -> cst.BaseSlice:
        if type(node) is not ast.Slice:
            return cst.Index(self.expression(node))
        lower, upper, step = [self.optional(each) for each in (node.lower, node.upper, node.step)]
        return self.placed(nodes.Slice(lower, upper, step), node)

    def _binary(self, node: ast.BinOp) -> cst.BinaryOperation:
        left, right = self.expression(node.left), self.expression(node.right)
        return cst.BinaryOperation(left, nodes.BINARY[type(node.op)], right)

    def _unary(self, node: ast.UnaryOp) -> cst.UnaryOperation:
        return cst.UnaryOperation(nodes.UNARY[type(node.op)], self.expression(node.operand))

    def _boolean(self, node: ast.BoolOp) -> cst.BaseExpression:
        made: cst.BaseExpression = self.expression(node.values[0])
        for right in node.values[1:]:
            made = cst.BooleanOperation(made, nodes.BOOLEAN[type(node.op)], self.expression(right))
        return made

    def _comparison(self, node: ast.Compare) -> cst.Comparison:
        links = [
            cst.ComparisonTarget(nodes.COMPARING[type(operator)], self.expression(comparator))
            for operator, comparator in zip(node.ops, node.comparators, strict=True)
        ]
        return cst.Comparison(self.expression(node.left), links)

    def _conditional(self, node: ast.IfExp) -> cst.IfExp:
        return cst.IfExp(*[self.expression(each) for each in (node.test, node.body, node.orelse)])

    def elements(self, parts: Sequence[ast.expr]) -> list[cst.BaseElement]:
        made = [self.expression(part) for part in parts]
        return [each if type(each) is cst.StarredElement else cst.Element(each) for each in made]

    def _dict(self, node: ast.Dict) -> cst.Dict:
        return cst.Dict(
            [
                nodes.DictElement(self.expression(key), self.expression(value))
                if key
                else cst.StarredDictElement(self.expression(value))
                for key, value in zip(node.keys, node.values, strict=True)
            ]
        )

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> cst.CSTNode:
        return _COMPREHENSIONS[type(node)](
            self.expression(node.elt), self._clauses(node.generators)
        )

    def _dict_comprehension(self, node: ast.DictComp) -> cst.DictComp:
        key, value = self.expression(node.key), self.expression(node.value)
        return cst.DictComp(key, value, self._clauses(node.generators))

    def _clauses(self, clauses: list[ast.comprehension]) -> cst.CompFor:
        clause = clauses[0]
        return cst.CompFor(
            self.expression(clause.target),
            self.expression(clause.iter),
            [cst.CompIf(self.expression(test)) for test in clause.ifs],
            self._clauses(clauses[1:]) if clauses[1:] else None,
            cst.Asynchronous() if clause.is_async else None,
        )

    def _formatted_parts(self, node: ast.JoinedStr) -> list[cst.BaseFormattedStringContent]:
        return [
            self._formatted_value(part)
            if type(part) is ast.FormattedValue
            else cst.FormattedStringText(getattr(part, "value", ""))
            for part in node.values
        ]

    def _formatted_value(self, node: ast.FormattedValue) -> cst.FormattedStringExpression:
        spec = node.format_spec
        return cst.FormattedStringExpression(
            self.expression(node.value),
            chr(node.conversion) if node.conversion >= 0 else None,
            self._formatted_parts(spec) if type(spec) is ast.JoinedStr else None,
        )

    def _lambda(self, node: ast.Lambda) -> cst.Lambda:
        return cst.Lambda(self.parameters(node.args), self.expression(node.body))

    def parameters(self, node: ast.arguments) -> cst.Parameters:
        positional = [*node.posonlyargs, *node.args]
        defaults = [*[None] * (len(positional) - len(node.defaults)), *node.defaults]
        made = list(map(self._parameter, positional, defaults))
        return cst.Parameters(
            posonly_params=made[: len(node.posonlyargs)],
            params=made[len(node.posonlyargs) :],
            star_arg=self._parameter(node.vararg) if node.vararg else cst.MaybeSentinel.DEFAULT,
            kwonly_params=list(map(self._parameter, node.kwonlyargs, node.kw_defaults)),
            star_kwarg=self._parameter(node.kwarg) if node.kwarg else None,
        )

    def _parameter(self, node: ast.arg, default: ast.expr | None = None) -> cst.Param:
        name, annotation = cst.Name(node.arg), self.annotation(node.annotation)
        return nodes.Param(name, annotation, default=self.optional(default))

    def _named(self, node: ast.NamedExpr) -> cst.NamedExpr:
        return cst.NamedExpr(self.expression(node.target), self.expression(node.value))


_COMPREHENSIONS: dict[type, Callable[[Any, cst.CompFor], cst.CSTNode]] = {
    ast.ListComp: cst.ListComp,
    ast.SetComp: cst.SetComp,
    ast.GeneratorExp: cst.GeneratorExp,
}
_HANDLERS: dict[type, Callable[[Expressions, Any], cst.CSTNode]] = {
    ast.Name: lambda self, node: cst.Name(node.id),
    ast.Constant: lambda self, node: nodes.constant(node.value),
    ast.JoinedStr: lambda self, node: cst.FormattedString(self._formatted_parts(node)),
    ast.Tuple: lambda self, node: nodes.Tuple(self.elements(node.elts)),
    ast.List: lambda self, node: nodes.List(self.elements(node.elts)),
    ast.Set: lambda self, node: cst.Set(self.elements(node.elts)),
    ast.Starred: lambda self, node: cst.StarredElement(self.expression(node.value)),
    ast.Await: lambda self, node: cst.Await(self.expression(node.value)),
    ast.Yield: lambda self, node: cst.Yield(self.optional(node.value)),
    ast.YieldFrom: lambda self, node: cst.Yield(cst.From(self.expression(node.value))),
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
