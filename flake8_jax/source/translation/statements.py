"""Translates statements, and leaves out those past a limit."""

import ast
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import libcst as cst

from flake8_jax.source import limits, statements
from flake8_jax.source.outline import Outline
from flake8_jax.source.translation import nodes
from flake8_jax.source.translation.patterns import Patterns

_Line = cst.SimpleStatementLine | cst.BaseCompoundStatement
_ASYNC = (ast.AsyncFunctionDef, ast.AsyncFor, ast.AsyncWith)


class Skipped(NamedTuple):
    stand_in: cst.CSTNode
    reason: str


class Statements(Patterns):
    def __init__(self, module: Outline, *, has_members: bool) -> None:
        """With `has_members`, a class comes without its body, whose units are translated apart."""
        super().__init__()
        self._module = module
        self._has_members = has_members
        self.skipped: list[Skipped] = []

    def lines(self, body: Sequence[ast.stmt]) -> list[_Line]:
        """Simple statements that share a line are grouped, as libcst has them."""
        groups: list[list[Any]] = []
        previous: ast.stmt | None = None  # if it is simple
        for node in body:
            made = self._statement(node)
            is_simple = type(made) not in _COMPOUND
            if (
                is_simple
                and previous
                and self._module.is_one_line(previous.end_lineno, node.lineno)
            ):
                groups[-1].append(made)
            else:
                groups.append([made])
            previous = node if is_simple else None
        return [g[0] if type(g[0]) in _COMPOUND else nodes.SimpleStatementLine(g) for g in groups]

    def _statement(self, node: ast.stmt) -> Any:
        if reason := limits.exceeded_by(node, self._module.header_size(node)):
            return self._skip(node, reason)
        try:
            return self.placed(_HANDLERS.get(type(node), Statements._unread)(self, node), node)
        except cst.CSTValidationError:
            # Such as a bare `except` before another, which Python refuses only as it compiles.
            return self._skip(node, "libcst does not accept it")

    def _skip(self, node: ast.stmt, reason: str) -> cst.BaseSmallStatement:
        """A statement that gives unknown values to the same names."""
        unknown = self.placed(nodes.Call(cst.Name(nodes.UNREAD)), node)
        names = [self.placed(cst.Name(name), node) for name in statements.bound_names(node)]
        made: cst.BaseSmallStatement
        if names:
            made = cst.Assign([nodes.AssignTarget(name) for name in names], unknown)
        else:
            made = cst.Return(unknown) if type(node) is ast.Return else cst.Expr(unknown)
        self.skipped.append(Skipped(made, reason))
        return self.placed(made, node)

    def _unread(self, node: ast.stmt) -> cst.Expr:
        return cst.Expr(self.placed(self.unread(node), node))

    def _block(self, body: Sequence[ast.stmt]) -> cst.BaseSuite:
        lines = self.lines(body)
        only = lines[0] if len(lines) == 1 else None
        if type(only) is cst.SimpleStatementLine and self._module.follows_code(body[0]):
            return cst.SimpleStatementSuite(only.body)
        return nodes.IndentedBlock(lines)

    def _else(self, body: list[ast.stmt]) -> cst.Else | None:
        return cst.Else(self._block(body)) if body else None

    def _assign(self, node: ast.Assign) -> cst.Assign:
        targets = [nodes.AssignTarget(self.expression(each)) for each in node.targets]
        return cst.Assign(targets, self.expression(node.value))

    def _annotated(self, node: ast.AnnAssign) -> cst.AnnAssign:
        annotation = nodes.Annotation(self.expression(node.annotation))
        return cst.AnnAssign(self.expression(node.target), annotation, self.optional(node.value))

    def _augmented(self, node: ast.AugAssign) -> cst.AugAssign:
        operator = nodes.AUGMENTED[type(node.op)]
        return cst.AugAssign(self.expression(node.target), operator, self.expression(node.value))

    def _delete(self, node: ast.Delete) -> cst.Del:
        first, *others = node.targets
        return cst.Del(
            nodes.Tuple(self.elements(node.targets)) if others else self.expression(first)
        )

    def _raise(self, node: ast.Raise) -> cst.Raise:
        cause = cst.From(self.expression(node.cause)) if node.cause else None
        return cst.Raise(self.optional(node.exc), cause)

    def _import_from(self, node: ast.ImportFrom) -> cst.ImportFrom:
        names = cst.ImportStar() if node.names[0].name == "*" else _aliases(node)
        module = nodes.dotted(node.module) if node.module else None
        return cst.ImportFrom(module, names, [cst.Dot()] * node.level)

    def _if(self, node: ast.If) -> cst.If:
        rest = node.orelse
        if rest and self._is_elif(rest[0]):
            made = self._statement(rest[0])
            orelse = made if type(made) is cst.If else cst.Else(cst.SimpleStatementSuite([made]))
            return nodes.If(self.expression(node.test), self._block(node.body), orelse)
        return nodes.If(self.expression(node.test), self._block(node.body), self._else(rest))

    def _is_elif(self, node: ast.stmt) -> bool:
        line = self._module.line(node.lineno)
        return type(node) is ast.If and line.startswith("elif", node.col_offset)

    def _for(self, node: ast.For | ast.AsyncFor) -> cst.For:
        target, iterable = self.expression(node.target), self.expression(node.iter)
        body, orelse = self._block(node.body), self._else(node.orelse)
        return cst.For(target, iterable, body, orelse, _asynchronous(node))

    def _while(self, node: ast.While) -> cst.While:
        return cst.While(
            self.expression(node.test), self._block(node.body), self._else(node.orelse)
        )

    def _with(self, node: ast.With | ast.AsyncWith) -> cst.With:
        items = [
            cst.WithItem(
                self.expression(item.context_expr),
                cst.AsName(self.expression(item.optional_vars)) if item.optional_vars else None,
            )
            for item in node.items
        ]
        return cst.With(items, self._block(node.body), _asynchronous(node))

    def _try(self, node: ast.Try | ast.TryStar) -> cst.Try | cst.TryStar:
        is_star = type(node) is ast.TryStar
        handlers = [self._handler(each, is_star) for each in node.handlers]
        final = cst.Finally(self._block(node.finalbody)) if node.finalbody else None
        kind = cst.TryStar if is_star else cst.Try
        return kind(self._block(node.body), handlers, self._else(node.orelse), final)

    def _handler(self, node: ast.ExceptHandler, is_star: bool) -> Any:
        name = cst.AsName(self.placed(cst.Name(node.name), node)) if node.name else None
        kind = cst.ExceptStarHandler if is_star else cst.ExceptHandler
        return kind(
            self._block(node.body), self.optional(node.type), name, whitespace_after_except=_SPACE
        )

    def _match(self, node: ast.Match) -> cst.Match:
        cases = [
            cst.MatchCase(self.pattern(c.pattern), self._block(c.body), self.optional(c.guard))
            for c in node.cases
        ]
        return cst.Match(self.expression(node.subject), cases)

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> cst.FunctionDef:
        return nodes.FunctionDef(
            cst.Name(node.name),
            self.parameters(node.args),
            self._block(node.body),
            self._decorators(node.decorator_list),
            self.annotation(node.returns),
            _asynchronous(node),
        )

    def _class(self, node: ast.ClassDef) -> cst.ClassDef:
        return cst.ClassDef(
            cst.Name(node.name),
            self._block([] if self._has_members else node.body),
            [self.argument(each) for each in node.bases],
            [self.argument(each) for each in node.keywords],
            self._decorators(node.decorator_list),
        )

    def _decorators(self, written: list[ast.expr]) -> list[cst.Decorator]:
        return [nodes.Decorator(self.expression(each)) for each in written]


def _asynchronous(node: ast.stmt) -> cst.Asynchronous | None:
    return cst.Asynchronous() if isinstance(node, _ASYNC) else None


def _aliases(node: ast.Import | ast.ImportFrom) -> list[cst.ImportAlias]:
    return [
        cst.ImportAlias(nodes.dotted(a.name), cst.AsName(cst.Name(a.asname)) if a.asname else None)
        for a in node.names
    ]


def _name_items(node: ast.Global | ast.Nonlocal) -> list[cst.NameItem]:
    return [cst.NameItem(cst.Name(name)) for name in node.names]


_SPACE = cst.SimpleWhitespace(" ")
_COMPOUND = frozenset(cst.BaseCompoundStatement.__subclasses__())
_HANDLERS: dict[type, Callable[[Statements, Any], cst.CSTNode]] = {
    ast.Expr: lambda self, node: cst.Expr(self.expression(node.value)),
    ast.Return: lambda self, node: cst.Return(self.optional(node.value)),
    ast.Assert: lambda self, node: cst.Assert(self.expression(node.test), self.optional(node.msg)),
    ast.Pass: lambda self, node: cst.Pass(),
    ast.Break: lambda self, node: cst.Break(),
    ast.Continue: lambda self, node: cst.Continue(),
    ast.Global: lambda self, node: cst.Global(_name_items(node)),
    ast.Nonlocal: lambda self, node: cst.Nonlocal(_name_items(node)),
    ast.Import: lambda self, node: cst.Import(_aliases(node)),
    ast.ClassDef: Statements._class,
    ast.ImportFrom: Statements._import_from,
    ast.Assign: Statements._assign,
    ast.AnnAssign: Statements._annotated,
    ast.AugAssign: Statements._augmented,
    ast.Delete: Statements._delete,
    ast.Raise: Statements._raise,
    ast.If: Statements._if,
    ast.While: Statements._while,
    ast.Match: Statements._match,
    **dict.fromkeys((ast.For, ast.AsyncFor), Statements._for),
    **dict.fromkeys((ast.With, ast.AsyncWith), Statements._with),
    **dict.fromkeys((ast.Try, ast.TryStar), Statements._try),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef), Statements._function),
}
