"""Evaluates statements."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import libcst as cst

from flake8_jax.evaluation.expressions import ExpressionEvaluator
from flake8_jax.evaluation.state import Arm
from flake8_jax.library.names import last_part, words
from flake8_jax.library.objects import REGISTRAR_NAMES
from flake8_jax.library.transforms import EAGER_BLOCKS
from flake8_jax.model.classes import Class, Definition
from flake8_jax.model.frames import Block, Context, Loop, Read, Return, Step, Steps
from flake8_jax.model.lattice import join_all, widen
from flake8_jax.model.signatures import given
from flake8_jax.model.values import (
    NONE,
    UNKNOWN,
    Container,
    External,
    Function,
    Instance,
    Value,
    unwrap,
)
from flake8_jax.semantics import iteration
from flake8_jax.source import syntax
from flake8_jax.source.outline import Kind
from flake8_jax.source.piece import piece_of
from flake8_jax.source.statements import Import, plain_import

# A handler for one of these shows that the author expects what JAX raises.
_JAX_ERRORS = words("Exception BaseException TypeError ValueError RuntimeError IndexError")


class StatementEvaluator(ExpressionEvaluator):
    def run_function(self, node: cst.FunctionDef | cst.Lambda) -> None:
        if isinstance(node, cst.Lambda):
            self._return_value(node.body)
        else:
            self.block(node.body)
        self.finish()

    def run(self, statements: Iterable[syntax.Statement]) -> None:
        for statement in statements:
            if not self.tails:
                return
            if handler := _HANDLERS.get(type(statement)):
                handler(self, statement)

    def finish(self) -> None:
        if self.tails:
            self.returned.append(NONE)
            self.frame.exits += self.tails
        generator = Container("generator", element=join_all(self.yielded), depth=self.context.depth)
        self.frame.result = generator if self.frame.is_generator else join_all(self.returned)

    def block(self, block: cst.BaseSuite) -> None:
        self.run(syntax.statements(block))

    def _clause_after(self, clause: cst.If | cst.Else | cst.Finally | None) -> None:
        if type(clause) is cst.If:
            self._if(clause)
        elif clause is not None:
            self.block(clause.body)

    def _read(self, node: cst.BaseExpression) -> Value:
        self.add(Read(node, self.frame, self.context))
        return self.evaluate(node)

    def _expression(self, node: cst.Expr) -> None:
        if type(node.value) is cst.SimpleString:
            return  # a docstring
        self._read(node.value)
        if call := self.frame.calls.get(node.value):
            call.is_statement = True
            self.reach(node)

    def _assign(self, node: cst.Assign) -> None:
        value = self._read(node.value)
        for target in node.targets:
            self.assign(target.target, value, node.value)
        if self.frame.outer_names or not _binds_one_name(node):
            self.reach(node)

    def _annotated(self, node: cst.AnnAssign) -> None:
        self.frame.annotated.append(node)
        if node.value:
            self.assign(node.target, self._read(node.value), node.value)
            self.reach(node)

    def _augmented(self, node: cst.AugAssign) -> None:
        before, change = self._read(node.target), self._read(node.value)
        value = self.operate(node, syntax.operator_of(node), before, change)
        self.assign(node.target, value, whole=node)
        self.frame.values[node.target] = before
        self.reach(node)

    def _return(self, node: cst.Return) -> None:
        if node.value:
            self._return_value(node.value)
        else:
            self.returned.append(NONE)
            self.frame.exits += self.tails
            self.tails = ()

    def _return_value(self, node: cst.BaseExpression) -> None:
        self.returned.append(self._read(node))
        self.frame.exits.append(self.step(Return, node))
        self.tails = ()

    def _raise(self, node: cst.Raise) -> None:
        self.tails = ()

    def _break(self, node: cst.Break) -> None:
        self.breaks += self.tails
        self.tails = ()

    def _continue(self, node: cst.Continue) -> None:
        self.continues += self.tails
        self.tails = ()

    def _assert(self, node: cst.Assert) -> None:
        self.step(Read, node.test)
        self.reach(node)
        self.test(node.test)

    def _delete(self, node: cst.Del) -> None:
        for target in syntax.targets(node.target):
            if type(target) is cst.Name:
                self.assign(target, UNKNOWN)
            elif type(target) is cst.Subscript:
                owner = self.evaluate(target.value)
                self.indices(target)
                self.store(target, UNKNOWN).owner = owner
                self.refill(target.value, owner, UNKNOWN)

    def _declare(self, node: cst.Global | cst.Nonlocal) -> None:
        self.frame.outer_names.update(item.name.value for item in node.names)

    def _if(self, node: cst.If) -> None:
        self.step(Read, node.test)
        self.reach(node)
        decided = self.test(node.test)
        then, other = partial(self.block, node.body), partial(self._clause_after, node.orelse)
        if decided is None:
            self.branch(node, [(node.test, then), (node.test, other)])
        else:
            (then if decided else other)()

    def _match(self, node: cst.Match) -> None:
        self._read(node.subject)
        if type(node.subject) is cst.Name:
            self.bind(node.subject.value, UNKNOWN)

        def run_case(case: cst.MatchCase) -> None:
            for part in syntax.walk(case.pattern):
                captured = getattr(part, "name", None) or getattr(part, "rest", None)
                if type(captured) is cst.Name:
                    self.assign(captured, UNKNOWN)
            if case.guard:
                self.test(case.guard)
            self.block(case.body)

        arms: list[Arm] = [(node.subject, partial(run_case, case)) for case in node.cases]
        last = node.cases[-1]
        if last.guard or not isinstance(last.pattern, cst.MatchAs) or last.pattern.pattern:
            arms.append((node.subject, partial(self._clause_after, None)))
        self.branch(node, arms)

    def _assigned_names(self, node: cst.CSTNode) -> set[str]:
        return piece_of(self.frame.unit).assigned_names(node)

    def _for(self, node: cst.For) -> None:
        iterable = self._read(node.iter)
        loop = self.new_loop(node, self._assigned_names(node))
        loop.header, loop.iterable, loop.length = node.iter, iterable, iteration.length_of(iterable)

        def one_pass() -> None:
            self.assign(node.target, iteration.any_item(iterable, self.context), whole=loop)
            self.block(node.body)

        self._leave_loop(node, loop, self.loop(loop, one_pass))

    def _while(self, node: cst.While) -> None:
        loop = self.new_loop(node, self._assigned_names(node))

        def one_pass() -> None:
            self.step(Read, node.test)
            self.test(node.test)
            self.block(node.body)
            if self.tails and self.context.tracing:
                self.evaluate(node.test)  # the body may have made it traced

        endless = syntax.dotted(node.test) == "True"
        self._leave_loop(node, loop, self.loop(loop, one_pass, endless=endless))

    def _leave_loop(self, node: cst.For | cst.While, loop: Loop, breaks: Steps) -> None:
        self.reach(node)
        self._clause_after(node.orelse)
        if breaks:
            loop.has_break = True
            self.merge(loop.head, self.tails + breaks)

    def _try(self, node: cst.Try | cst.TryStar) -> None:
        start = self.tails

        def attempt() -> None:
            expected = any(map(_catches_jax_errors, node.handlers)) or self.context.expects_error
            with self.changed(self.context._replace(expects_error=expected)):
                self.block(node.body)
            self._clause_after(node.orelse)

        def recover(handler: cst.ExceptHandler | cst.ExceptStarHandler) -> None:
            for name in sorted(self._assigned_names(node.body)):
                if name in self.variables:
                    self.bind(name, widen(self.variables[name]))
            if handler.name:
                self.assign(handler.name.name, UNKNOWN)
            if not _is_import_fallback(handler):
                self.block(handler.body)

        if node.handlers:
            recoveries: list[Arm] = [(None, partial(recover, each)) for each in node.handlers]
            self.branch(node, [(None, attempt), *recoveries])
        else:
            attempt()
        if node.finalbody:
            has_exited = not self.tails
            self.tails = self.tails or tuple(self.frame.exits[-1:]) or start
            self._clause_after(node.finalbody)
            if has_exited:
                self.tails = ()

    def _with(self, node: cst.With) -> None:
        context, managers = self.context, []
        for item in node.items:
            manager = self._read(item.item)
            managers.append(manager)
            if _expects_error(item.item):
                context = context._replace(expects_error=True)
            if type(manager) is External and manager.name.removesuffix("()") in EAGER_BLOCKS:
                context = context._replace(tracing=None)
            if item.asname:
                self.assign(item.asname.name, _entered(manager), whole=item.item)
        start = opening = self.step(Step, node)
        with self.changed(context):
            self.block(node.body)
        if not self.tails and context.expects_error:
            self.tails = (start,)
        if self.tails:
            closing = self.step(Step, node)
            pairs = zip(node.items, managers, strict=True)
            self.frame.blocks[node] = [
                Block(i.item, manager, opening, closing) for i, manager in pairs
            ]
            self.reach(node)

    def _import(self, node: cst.Import) -> None:
        for alias in node.names:
            self._bind_import(plain_import(alias.evaluated_name, alias.evaluated_alias))

    def _import_from(self, node: cst.ImportFrom) -> None:
        if not isinstance(node.names, cst.ImportStar):
            module = syntax.dotted(node.module) or ""
            for alias in node.names:
                name = alias.evaluated_name
                self._bind_import(
                    Import(alias.evaluated_alias or name, module, len(node.relative), name)
                )

    def _bind_import(self, imported: Import) -> None:
        self.bind(imported.name, self.names.resolve(self.frame.unit.module, imported))

    def _function(self, node: cst.FunctionDef) -> None:
        value = self.runner.define(Function(node, self.frame, self.birth(node)))
        for decorator in reversed(node.decorators):
            callee = self.evaluate(decorator.decorator)
            value = self.call(decorator, callee, given(value)).result
        self.assign(node.name, value, whole=node.decorators[0] if node.decorators else node)

    def _class(self, node: cst.ClassDef) -> None:
        bases = [self.evaluate(_unsubscripted(base.value)) for base in node.bases]
        bases += [UNKNOWN for each in node.keywords if not _is_abstract_base(each)]
        cls = Class(node, self.frame, bases)
        cls.decorators = [self.evaluate(each.decorator) for each in node.decorators]
        unit = self.frame.unit
        if unit.kind is Kind.CLASS:
            for position, member in enumerate(unit.members):
                evaluate = partial(self.runner.run_unit, member, cls, position)
                cls.add(Definition(member, position, member.binds, evaluate))
        else:
            for position, statement in enumerate(syntax.statements(node.body)):
                evaluate = partial(self.runner.run_member, statement, cls, position)
                cls.add(Definition(unit, position, sorted(_member_names(statement)), evaluate))
        self.runner.define_class(cls)
        for decorator, callee in zip(node.decorators, list(cls.decorators), strict=True):
            if type(callee) is Function:  # it may put the class in a registry
                call = self.runner.imagined_call(self.frame, decorator)
                self.calls.invoke(call, callee, given(cls), self.context)
        self._run_registering_hook(cls)
        self.assign(node.name, cls, whole=node)
        self.reach(node)

    def _run_registering_hook(self, cls: Class) -> None:
        """A base's `__init_subclass__` may make every subclass a pytree."""
        hook = unwrap(cls.lookup("__init_subclass__", after=cls) or UNKNOWN)
        if type(hook) is Function and hook.closure.unit.words & REGISTRAR_NAMES:
            self.runner.afresh(self.runner.enter, hook, given(cls), Context())


def _binds_one_name(node: cst.Assign) -> bool:
    """Binding a local variable is the commonest statement, and no rule objects to it."""
    return len(node.targets) == 1 and type(node.targets[0].target) is cst.Name


def _member_names(statement: syntax.Statement) -> set[str]:
    if isinstance(statement, cst.FunctionDef | cst.ClassDef):
        return {statement.name.value}
    return syntax.assigned_names(statement)


def _unsubscripted(node: cst.BaseExpression) -> cst.BaseExpression:
    return node.value if type(node) is cst.Subscript else node


def _is_abstract_base(keyword: cst.Arg) -> bool:
    is_metaclass = syntax.dotted(keyword.keyword) == "metaclass"
    return not is_metaclass or _last_name(keyword.value) == "ABCMeta"


def _caught(handler: cst.ExceptHandler | cst.ExceptStarHandler) -> Sequence[str]:
    if handler.type is None:
        return ["BaseException"]
    return [_last_name(each) for each in syntax.targets(handler.type)]


def _is_raised_by_jax(name: str) -> bool:
    prefixes = ("Tracer", "Concretization", "NonConcrete", "UnexpectedTracer", "KeyReuse")
    return name in _JAX_ERRORS or name.startswith(prefixes)


def _catches_jax_errors(handler: cst.ExceptHandler | cst.ExceptStarHandler) -> bool:
    return any(map(_is_raised_by_jax, _caught(handler)))


def _expects_error(manager: cst.BaseExpression) -> bool:
    """Whether it is like `pytest.raises(...)`, or `suppress(...)` of what JAX raises."""
    if type(manager) is not cst.Call:
        return False
    if _last_name(manager.func) == "suppress":
        return any(_is_raised_by_jax(_last_name(each.value)) for each in manager.args)
    return "raises" in _last_name(manager.func).lower()


def _last_name(node: cst.BaseExpression) -> str:
    return last_part(syntax.dotted(node) or "")


def _entered(manager: Value) -> Value:
    """What `with manager as x` gives: most objects give themselves, a generator what it yields."""
    if type(manager) is Container and manager.kind == "generator":
        return manager.element
    return manager if isinstance(manager, Instance | External) else UNKNOWN


def _is_import_fallback(handler: cst.ExceptHandler | cst.ExceptStarHandler) -> bool:
    """What stands in for a missing library must not hide the library."""
    return set(_caught(handler)) <= {"ImportError", "ModuleNotFoundError"}


_HANDLERS: dict[type, Callable[[StatementEvaluator, Any], None]] = {
    cst.Expr: StatementEvaluator._expression,
    cst.Assign: StatementEvaluator._assign,
    cst.AnnAssign: StatementEvaluator._annotated,
    cst.AugAssign: StatementEvaluator._augmented,
    cst.Return: StatementEvaluator._return,
    cst.Raise: StatementEvaluator._raise,
    cst.Break: StatementEvaluator._break,
    cst.Continue: StatementEvaluator._continue,
    cst.Assert: StatementEvaluator._assert,
    cst.Del: StatementEvaluator._delete,
    cst.Global: StatementEvaluator._declare,
    cst.Nonlocal: StatementEvaluator._declare,
    cst.If: StatementEvaluator._if,
    cst.Match: StatementEvaluator._match,
    cst.For: StatementEvaluator._for,
    cst.While: StatementEvaluator._while,
    cst.Try: StatementEvaluator._try,
    cst.TryStar: StatementEvaluator._try,
    cst.With: StatementEvaluator._with,
    cst.Import: StatementEvaluator._import,
    cst.ImportFrom: StatementEvaluator._import_from,
    cst.FunctionDef: StatementEvaluator._function,
    cst.ClassDef: StatementEvaluator._class,
}
