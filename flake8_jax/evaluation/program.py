"""One file's evaluation: running functions and module code, and remembering the frames."""

from collections import deque
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import libcst as cst

from flake8_jax.evaluation.annotations import Annotations
from flake8_jax.evaluation.instances import Instances
from flake8_jax.evaluation.names import Names
from flake8_jax.evaluation.statements import Statements
from flake8_jax.library.index import MATTERS_ELSEWHERE
from flake8_jax.model.classes import Class
from flake8_jax.model.frames import Call, Context, Frame
from flake8_jax.model.lattice import overridable, reborn, widen
from flake8_jax.model.signatures import Arguments, declared_signature, given, named_parameters
from flake8_jax.model.values import (
    ANY_OR_DEFAULT,
    UNKNOWN,
    Argument,
    Const,
    Function,
    Instance,
    Transformed,
    Tree,
    Value,
    unwrap,
)
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source import syntax
from flake8_jax.source.outline import Outline, Unit
from flake8_jax.source.piece import piece_of

# These bound the work for each function, which keeps the whole linear in the size of the code.
MAX_CALL_DEPTH = 24
MAX_IMPORTED_DEPTH = 3
_EXACT_RUNS = 6
_MAX_RUNS = 20
_IMPLICIT_CLASS_METHODS = ("__new__", "__init_subclass__", "__class_getitem__")
_Given = ParamSpec("_Given")
_Made = TypeVar("_Made")


def _without_numbers(value: Value) -> Value:
    """Flags and names choose branches, so they stay; forgetting them would open dead ones."""
    return value if type(value) is Const and value.kind not in (int, float) else widen(value)


def _find(
    runs: list[Frame], closure: Frame, context: Context, parameters: dict[str, Value]
) -> Frame | None:
    """Runs are few, and comparing values stops at the first difference, which hashing cannot."""
    for run in runs:
        if run.parent is closure and run.context == context and run.parameters == parameters:
            return run
    return None


class Program:
    def __init__(self, module: Outline, settings: Settings, project: Project) -> None:
        self.project = project
        self.module = module
        self.settings = settings
        self.names = Names(self)
        self.instances = Instances(self)
        self.annotations = Annotations(self)
        self.frames: list[Frame] = []
        self.runs: dict[cst.CSTNode, list[Frame]] = {}  # of each function
        self.traces: dict[cst.CSTNode, list[Frame]] = {}  # begun by each use of a transform
        self.classes: list[Class] = []
        self.functions: deque[Function] = deque()
        self.transformed: list[tuple[Transformed, Frame]] = []
        self.donates = False
        self.library_calls: set[str] = set()  # the name of each function called
        self._all_classes: list[Class] = []
        self._statement_frames: dict[object, Frame] = {}
        self._defaults: dict[tuple[cst.CSTNode, Frame], Value] = {}
        self._budgets: dict[tuple[cst.CSTNode, bool], list[Frame]] = {}  # traced runs count apart
        self._assigned: dict[cst.CSTNode, set[str]] = {}
        self._running: set[cst.CSTNode] = set()
        self._running_units: list[Frame] = []
        self._depth = self._imported_depth = self._nesting = 0

    def define(self, function: Function) -> Value:
        function.closure.functions.append(function)
        if function.closure.unit.module is self.module:
            self.functions.append(function)
        return function

    def define_class(self, cls: Class) -> None:
        self._all_classes.append(cls)
        if cls.frame.unit.module is self.module:
            self.classes.append(cls)

    def define_transformed(self, transformed: Transformed, frame: Frame) -> None:
        self.transformed.append((transformed, frame))

    def note_trace(self, transformed: Transformed, frames: list[Frame]) -> None:
        known = self.traces.setdefault(transformed.site.node, [])
        known += [frame for frame in frames if frame not in known]

    def traced_by(self, transformed: Transformed) -> list[Frame]:
        """Every frame that a use of a transform is seen to trace, through any calls."""
        tops = self.traces.get(transformed.site.node, ())
        return list(dict.fromkeys(frame for top in tops for frame in top.reachable()))

    def assigned_names(self, node: cst.CSTNode) -> set[str]:
        if node not in self._assigned:
            self._assigned[node] = syntax.assigned_names(node)
        return self._assigned[node]

    def imagined_call(self, frame: Frame, node: cst.CSTNode) -> Call:
        """A call that is not in the code, standing for callers that cannot be seen."""
        return Call(node, frame, Context(), UNKNOWN, given())

    def afresh(
        self, work: Callable[_Given, _Made], *args: _Given.args, **kwargs: _Given.kwargs
    ) -> _Made:
        """Work whose result is shared must not depend on how deep its first user was."""
        outer = self._depth, self._imported_depth
        self._depth = self._imported_depth = 0
        self._nesting += 1
        result = work(*args, **kwargs)
        self._nesting -= 1
        self._depth, self._imported_depth = outer
        return result

    def recover(self) -> None:
        """Carry on after an exception has cut an evaluation short."""
        self._running.clear()
        self._running_units.clear()
        self._depth = self._imported_depth = self._nesting = 0

    def running_unit(self, module: Outline) -> Frame | None:
        return next((f for f in reversed(self._running_units) if f.unit.module is module), None)

    def run_unit(self, unit: Unit, owner: Class | None = None) -> Frame:
        """Module code, or a member of a top-level class. It runs once, when first needed."""
        frame = self._statement_frames.get((unit, owner))
        if frame is None:
            frame = Frame(unit, Context(), owner=owner, parent=owner.frame if owner else None)
            if self._nesting > MAX_CALL_DEPTH:
                frame.is_unread = True
                return frame
            self._statement_frames[unit, owner] = frame
            piece = piece_of(unit)
            frame.is_unread = piece.is_unread
            self._running_units += [frame] if owner is None else []
            self._run_statements(frame, piece.statements)
            if owner is None:
                self._running_units.pop()
        return frame

    def run_member(self, statement: syntax.Statement, owner: Class) -> Frame:
        """A member of a nested class."""
        if (statement, owner) not in self._statement_frames:
            frame = Frame(owner.frame.unit, Context(), owner=owner, parent=owner.frame)
            self._statement_frames[statement, owner] = frame
            self._run_statements(frame, [statement])
        return self._statement_frames[statement, owner]

    def _run_statements(self, frame: Frame, statements: list[syntax.Statement]) -> None:
        self.frames.append(frame)
        evaluator = Statements(self, frame)
        self.afresh(evaluator.run, statements)
        evaluator.finish()

    def run_generic(self, function: Function, receiver: Instance | None = None) -> Frame | None:
        """Run a function knowing nothing of its caller."""
        this: Value | None = None
        if (owner := function.closure.owner) and type(function.node) is cst.FunctionDef:
            decorators = syntax.decorator_names(function.node)
            if "classmethod" in decorators or function.name in _IMPLICIT_CLASS_METHODS:
                this = owner
            elif "staticmethod" not in decorators:
                instance = receiver or self.instances.generic(owner)
                self.instances.attributes(instance.object)
                this = instance
        if self._nesting > MAX_CALL_DEPTH:
            return None
        arguments = Arguments([Argument(this)] if this else [], {}, is_open=True)
        entered = self.afresh(self.enter, function, arguments, Context(), is_essential=True)
        return entered[0] if entered else None

    def enter(
        self, function: Function, arguments: Arguments, context: Context, is_essential: bool = False
    ) -> tuple[Frame, dict[str, Argument]] | None:
        """The frame for a call, made now or remembered; None if a limit stops it."""
        node, closure = function.node, function.closure
        is_imported = closure.unit.module is not self.module
        if node in self._running or self._depth >= MAX_CALL_DEPTH:
            return None
        if (
            is_imported
            and self._imported_depth
            and not self._is_worth_following(function, arguments)
        ):
            return None
        bound = declared_signature(node).bind(arguments)
        parameters = self._parameters(function, bound, arguments.is_open)
        earlier = self._budgets.setdefault((node, context.tracing is None), [])
        context = Context(context.tracing, context.expects_error)
        frame = _find(earlier, closure, context, parameters)
        if frame is None and len(earlier) >= _EXACT_RUNS:
            parameters = {name: _without_numbers(value) for name, value in parameters.items()}
            frame = _find(earlier, closure, context, parameters)
        if frame is None:
            if len(earlier) >= _MAX_RUNS * (1 + is_essential):
                return None
            frame = Frame(closure.unit, context, function)
            frame.parameters, frame.variables = parameters, dict(parameters)
            earlier.append(frame)
            self.runs.setdefault(node, []).append(frame)
            self._run_function(frame, node, is_imported)
        return frame, bound

    def _is_worth_following(self, function: Function, arguments: Arguments) -> bool:
        """Past the first call into another module, only what can bear on this file is followed."""
        if self._imported_depth >= MAX_IMPORTED_DEPTH:
            return False
        if any(map(self._is_ours, arguments.values())):
            return True
        if self.module.is_test:
            return False  # running it shows what the code under test raises
        closure = function.closure
        return bool(closure.function) or not MATTERS_ELSEWHERE.isdisjoint(closure.unit.words)

    def _is_ours(self, value: Value) -> bool:
        value = unwrap(value)
        if type(value) is Instance:
            return value.cls.frame.unit.module is self.module
        return type(value) is Function and value.closure.unit.module is self.module

    def release(self) -> None:
        """Break the reference cycles, so that syntax trees go now and not in a collection."""
        for frame in self.frames:
            for loop in frame.loops.values():
                loop.steps[0].before = ()
                loop.steps.clear()
            vars(frame).clear()
        for holder in (*self._all_classes, self.names, self.instances, self.annotations, self):
            vars(holder).clear()

    def _run_function(
        self, frame: Frame, node: cst.FunctionDef | cst.Lambda, is_imported: bool
    ) -> None:
        self.frames.append(frame)
        self._running.add(node)
        self._depth += 1
        self._imported_depth += is_imported
        Statements(self, frame).run_function(node)
        self._imported_depth -= is_imported
        self._depth -= 1
        self._running.discard(node)

    def _parameters(
        self, function: Function, bound: dict[str, Argument], is_open: bool
    ) -> dict[str, Value]:
        found = {}
        for parameter in named_parameters(function.node):
            name, default = parameter.name.value, parameter.default
            if name in bound and bound[name].value is not ANY_OR_DEFAULT:
                value = bound[name].value
            elif default:
                value = self._default(default, function.closure)
                value = overridable(value) if is_open or name in bound else value
            else:
                value = UNKNOWN
            is_vague = value is UNKNOWN or type(value) is Tree
            if is_vague and parameter.annotation and syntax.dotted(default) != "None":
                annotation = parameter.annotation.annotation
                value = self.annotations.refine(value, annotation, function.closure)
            found[name] = value
        return found | {name: each.value for name, each in bound.items() if name not in found}

    def _default(self, node: cst.BaseExpression, closure: Frame) -> Value:
        if (node, closure) not in self._defaults:
            self._defaults[node, closure] = UNKNOWN
            scratch = Frame(closure.unit, Context(), parent=closure)
            self._defaults[node, closure] = reborn(Statements(self, scratch).evaluate(node), None)
        return self._defaults[node, closure]
