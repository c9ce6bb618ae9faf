"""Translates statements, and leaves out those past a limit."""

import ast
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import libcst as cst

from flake8_jax import limits
from flake8_jax.source import statements
from flake8_jax.source.outline import Outline
from flake8_jax.source.translation import leaves
from flake8_jax.source.translation.making import make
from flake8_jax.source.translation.patterns import Patterns

_Line = cst.SimpleStatementLine | cst.BaseCompoundStatement
# What a table of literals is made of. It holds no mistake, so skipping it needs no notice.
_DATA = (ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.Set, ast.UnaryOp, ast.USub, ast.Load)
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
        open_line = 0  # where the previous statement ends, if it is simple
        for node in body:
            made = self._statement(node)
            is_simple = type(made) not in _COMPOUND
            if is_simple and open_line and self._module.is_one_line(open_line, node.lineno):
                groups[-1].append(made)
            else:
                groups.append([made])
            open_line = (node.end_lineno or 0) if is_simple else 0
        return [g[0] if type(g[0]) in _COMPOUND else make.SimpleStatementLine(g) for g in groups]

    def _statement(self, node: ast.stmt) -> Any:
        try:
            return self.placed(_HANDLERS.get(type(node), Statements._unread)(self, node), node)
        except limits.LimitError as error:
            return self._skip(node, str(error))
        finally:
            self.renew_limits()

    def _skip(self, node: ast.stmt, reason: str) -> cst.BaseSmallStatement:
        """A statement that gives unknown values to the same names."""
        unknown = self.placed(make.Call(make.Name(leaves.UNREAD)), node)
        names = [self.placed(make.Name(name), node) for name in statements.names_bound_within(node)]
        made: cst.BaseSmallStatement
        if names:
            made = make.Assign([make.AssignTarget(name) for name in names], unknown)
        else:
            made = make.Return(unknown) if type(node) is ast.Return else make.Expr(unknown)
        value = getattr(node, "value", None)
        if not value or not all(isinstance(part, _DATA) for part in ast.walk(value)):
            self.skipped.append(Skipped(made, reason))
        return self.placed(made, node)

    def _unread(self, node: ast.stmt) -> cst.Expr:
        return make.Expr(self.placed(self.unread(node), node))

    def _block(self, body: Sequence[ast.stmt]) -> cst.BaseSuite:
        lines = self.lines(body)
        only = lines[0] if len(lines) == 1 else None
        if type(only) is cst.SimpleStatementLine and self._module.follows_code(body[0]):
            return make.SimpleStatementSuite(only.body)
        return make.IndentedBlock(lines)

    def _else(self, body: list[ast.stmt]) -> cst.Else | None:
        return make.Else(self._block(body)) if body else None

    def _assign(self, node: ast.Assign) -> cst.Assign:
        targets = [make.AssignTarget(self.expression(each)) for each in node.targets]
        return make.Assign(targets, self.expression(node.value))

    def _annotated(self, node: ast.AnnAssign) -> cst.AnnAssign:
        annotation = make.Annotation(self.expression(node.annotation))
        return make.AnnAssign(self.expression(node.target), annotation, self.optional(node.value))

    def _augmented(self, node: ast.AugAssign) -> cst.AugAssign:
        operator = leaves.AUGMENTED[type(node.op)]
        return make.AugAssign(self.expression(node.target), operator, self.expression(node.value))

    def _delete(self, node: ast.Delete) -> cst.Del:
        first, *others = node.targets
        return make.Del(
            make.Tuple(self.elements(node.targets)) if others else self.expression(first)
        )

    def _raise(self, node: ast.Raise) -> cst.Raise:
        cause = make.From(self.expression(node.cause)) if node.cause else None
        return make.Raise(self.optional(node.exc), cause)

    def _import_from(self, node: ast.ImportFrom) -> cst.ImportFrom:
        names = make.ImportStar() if node.names[0].name == "*" else self._aliases(node)
        module = leaves.dotted(node.module) if node.module else None
        return make.ImportFrom(module, names, [make.Dot()] * node.level)

    def _aliases(self, node: ast.Import | ast.ImportFrom) -> list[cst.ImportAlias]:
        made = []
        for alias in node.names:
            renaming = make.AsName(make.Name(alias.asname)) if alias.asname else None
            made.append(self.placed(make.ImportAlias(leaves.dotted(alias.name), renaming), alias))
        return made

    def _if(self, node: ast.If) -> cst.If:
        rest = node.orelse
        if rest and len(statements.elif_chain(node)) > limits.MAX_DEPTH:
            raise limits.LimitError(limits.TOO_DEEP)
        if rest and self._is_elif(rest[0]):
            made = self._statement(rest[0])
            orelse = made if type(made) is cst.If else make.Else(make.SimpleStatementSuite([made]))
            return make.If(self.expression(node.test), self._block(node.body), orelse)
        return make.If(self.expression(node.test), self._block(node.body), self._else(rest))

    def _is_elif(self, node: ast.stmt) -> bool:
        line = self._module.line(node.lineno)
        return type(node) is ast.If and line.startswith("elif", node.col_offset)

    def _for(self, node: ast.For | ast.AsyncFor) -> cst.For:
        target, iterable = self.expression(node.target), self.expression(node.iter)
        body, orelse = self._block(node.body), self._else(node.orelse)
        return make.For(target, iterable, body, orelse, _asynchronous(node))

    def _while(self, node: ast.While) -> cst.While:
        return make.While(
            self.expression(node.test), self._block(node.body), self._else(node.orelse)
        )

    def _with(self, node: ast.With | ast.AsyncWith) -> cst.With:
        items = [
            make.WithItem(
                self.expression(item.context_expr),
                make.AsName(self.expression(item.optional_vars)) if item.optional_vars else None,
            )
            for item in node.items
        ]
        return make.With(items, self._block(node.body), _asynchronous(node))

    def _try(self, node: ast.Try | ast.TryStar) -> cst.Try | cst.TryStar:
        is_star = type(node) is ast.TryStar
        handlers = [self._handler(each, is_star) for each in node.handlers]
        final = make.Finally(self._block(node.finalbody)) if node.finalbody else None
        kind = make.TryStar if is_star else make.Try
        return kind(self._block(node.body), handlers, self._else(node.orelse), final)

    def _handler(self, node: ast.ExceptHandler, is_star: bool) -> Any:
        name = make.AsName(self.placed(make.Name(node.name), node)) if node.name else None
        kind = make.ExceptStarHandler if is_star else make.ExceptHandler
        return kind(self._block(node.body), self.optional(node.type), name)

    def _match(self, node: ast.Match) -> cst.Match:
        cases = [
            make.MatchCase(self.pattern(c.pattern), self._block(c.body), self.optional(c.guard))
            for c in node.cases
        ]
        return make.Match(self.expression(node.subject), cases)

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> cst.FunctionDef:
        return make.FunctionDef(
            make.Name(node.name),
            self.parameters(node.args),
            self._block(node.body),
            self._decorators(node.decorator_list),
            self.annotation(node.returns),
            _asynchronous(node),
        )

    def _class(self, node: ast.ClassDef) -> cst.ClassDef:
        return make.ClassDef(
            make.Name(node.name),
            self._block([] if self._has_members else node.body),
            [self.argument(each) for each in node.bases],
            [self.argument(each) for each in node.keywords],
            self._decorators(node.decorator_list),
        )

    def _decorators(self, written: list[ast.expr]) -> list[cst.Decorator]:
        return [make.Decorator(self.expression(each)) for each in written]


def _asynchronous(node: ast.stmt) -> cst.Asynchronous | None:
    return make.Asynchronous() if isinstance(node, _ASYNC) else None


def _name_items(node: ast.Global | ast.Nonlocal) -> list[cst.NameItem]:
    return [make.NameItem(make.Name(name)) for name in node.names]


_COMPOUND = frozenset(cst.BaseCompoundStatement.__subclasses__())
_HANDLERS: dict[type, Callable[[Statements, Any], cst.CSTNode]] = {
    ast.Expr: lambda self, node: make.Expr(self.expression(node.value)),
    ast.Return: lambda self, node: make.Return(self.optional(node.value)),
    ast.Assert: lambda self, node: make.Assert(self.expression(node.test), self.optional(node.msg)),
    ast.Pass: lambda self, node: make.Pass(),
    ast.Break: lambda self, node: make.Break(),
    ast.Continue: lambda self, node: make.Continue(),
    ast.Global: lambda self, node: make.Global(_name_items(node)),
    ast.Nonlocal: lambda self, node: make.Nonlocal(_name_items(node)),
    ast.Import: lambda self, node: make.Import(self._aliases(node)),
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
