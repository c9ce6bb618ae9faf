"""One file's evaluation: running functions and module code, and remembering the frames."""

from collections import deque
from collections.abc import Callable, Mapping

import libcst as cst

from flake8_jax.evaluation.annotations import Annotations
from flake8_jax.evaluation.attributes import Attributes
from flake8_jax.evaluation.calls import Invoker
from flake8_jax.evaluation.following import Distance, Following
from flake8_jax.evaluation.indirection import Injection, Registries
from flake8_jax.evaluation.instances import Instances
from flake8_jax.evaluation.names import Names
from flake8_jax.evaluation.runner import Given, Made
from flake8_jax.evaluation.runs import Runs
from flake8_jax.evaluation.state import Parts
from flake8_jax.evaluation.statements import StatementEvaluator
from flake8_jax.library.objects import REGISTRAR_NAMES
from flake8_jax.limits import MAX_CALL_DEPTH
from flake8_jax.model.classes import Class, Object
from flake8_jax.model.frames import Call, Context, Frame, Role
from flake8_jax.model.lattice import overridable, reborn
from flake8_jax.model.sight import LostSight
from flake8_jax.model.signatures import Arguments, declared_signature, given
from flake8_jax.model.values import (
    ANY_OR_DEFAULT,
    MAYBE_TRACED,
    NONE,
    UNKNOWN,
    Argument,
    Birth,
    Function,
    Instance,
    Transformed,
    Tree,
    Value,
    is_unknown,
)
from flake8_jax.project.project import Project
from flake8_jax.semantics import clocks
from flake8_jax.settings import Settings
from flake8_jax.source import syntax
from flake8_jax.source.outline import Kind, Outline, Unit
from flake8_jax.source.piece import Site, piece_of
from flake8_jax.source.syntax import named_parameters

_IMPLICIT_CLASS_METHODS = ("__new__", "__init_subclass__", "__class_getitem__")


class Program:
    """The `Runner` and the `Evaluator` of the parts that it builds, which describe its methods."""

    def __init__(self, module: Outline, settings: Settings, project: Project) -> None:
        self.project = project
        self.module = module
        self.settings = settings
        self.names = Names(self)
        self.annotations = Annotations(self, self.names)
        self.instances = Instances(self, self.annotations)
        attributes = Attributes(module, self.names, self.instances, self.annotations)
        calls = Invoker(self, self.instances)
        self._parts = Parts(self, self.names, attributes, calls, Registries(self), Injection(self))
        self.frames: list[Frame] = []
        self.runs: dict[cst.CSTNode, list[Frame]] = {}  # of each function
        self.traces: dict[cst.CSTNode, list[Frame]] = {}  # begun by each use of a transform
        self.classes: list[Class] = []
        self.functions: deque[Function] = deque()
        self.transformed: list[tuple[Transformed, Frame]] = []
        self.donates = False
        self.options: dict[str, Value] = {}
        self.overloads: dict[Value, list[tuple[Value | None, Value]]] = {}
        self.derivative_rules: dict[cst.CSTNode, list[Value]] = {}
        self.too_deep: Site | None = None  # the first function that was past the limit on calls
        self.library_calls: set[str] = set()
        self._by_unit: dict[Unit, list[Frame]] = {}
        self._all_classes: list[Class] = []
        self._statement_frames: dict[object, Frame] = {}
        self._registering: dict[Outline, list[Unit]] = {}
        self._defaults: dict[tuple[cst.CSTNode, Frame], Value] = {}
        self._shared_runs = Runs()
        self._following = Following(module, strict=settings.strict)
        self._running: set[cst.CSTNode] = set()
        self._running_units: list[Frame] = []
        self._depth = self._nesting = 0
        self._distance = Distance()

    @property
    def is_joining(self) -> bool:
        return self._distance.is_joining

    def define(self, function: Function) -> Value:
        function.closure.functions.append(function)
        if function.closure.unit.module is self.module:
            self.functions.append(function)
        return function

    def define_class(self, cls: Class) -> None:
        self._all_classes.append(cls)
        if cls.frame.unit.module is self.module:
            self.classes.append(cls)

    def call(
        self,
        call: Call,
        callee: Value,
        arguments: Arguments,
        context: Context,
        role: Role | None = None,
    ) -> Value:
        first, name, original = len(call.targets), call.name, call.arguments
        result = self._parts.calls.invoke(call, callee, arguments, context)
        if role:
            call.targets[first:] = [target._replace(role=role) for target in call.targets[first:]]
            call.name, call.arguments = name, original
        return result

    def attribute(self, owner: Value, name: str, birth: Birth | None = None) -> Value:
        return self._parts.attributes.lookup(owner, name, birth)

    def attributes_of(self, made: Object) -> Mapping[str, Value]:
        return self.instances.attributes(made)

    def copy_of(self, original: Instance, changes: Mapping[str, Value], depth: int) -> Object:
        return self.instances.copy_of(original, changes, depth)

    def annotated(self, annotation: cst.BaseExpression, frame: Frame) -> Value:
        return self.annotations.named(annotation, frame)

    def traced_by(self, transformed: Transformed) -> list[Frame]:
        """Every frame that a use of a transform is seen to trace, through any calls."""
        tops = self.traces.get(transformed.site.node, ())
        return list(dict.fromkeys(frame for top in tops for frame in top.reachable()))

    def imagined_call(self, frame: Frame, node: cst.CSTNode) -> Call:
        return Call(node, frame, Context(), UNKNOWN, given())

    def afresh(
        self, work: Callable[Given, Made], *args: Given.args, **kwargs: Given.kwargs
    ) -> Made:
        outer = self._depth, self._distance
        self._depth, self._distance = 0, Distance()
        self._nesting += 1
        result = work(*args, **kwargs)
        self._nesting -= 1
        self._depth, self._distance = outer
        return result

    def recover(self) -> None:
        """Carry on after an exception has cut an evaluation short."""
        self._running.clear()
        self._running_units.clear()
        self._depth = self._nesting = 0
        self._distance = Distance()

    def running_unit(self, module: Outline) -> Frame | None:
        return next((f for f in reversed(self._running_units) if f.unit.module is module), None)

    def run_unit(self, unit: Unit, owner: Class | None = None, position: int = 0) -> Frame:
        frame = self._statement_frames.get((unit, owner))
        if frame is None:
            parent = owner.frame if owner else None
            frame = Frame(unit, Context(), owner=owner, parent=parent, by_unit=self._by_unit)
            frame.position = position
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
            if unit.kind is Kind.CLASS and unit.module is not self.module:
                self._run_registrations(unit)
        return frame

    def _run_registrations(self, definition: Unit) -> None:
        """No name leads to `register_pytree_node(Point, ...)`, so it runs along with its class."""
        module = definition.module
        if module not in self._registering:
            statements = [each for each in module.units if each.kind is Kind.STATEMENT]
            self._registering[module] = [u for u in statements if u.words & REGISTRAR_NAMES]
        for unit in self._registering[module]:
            if not unit.words.isdisjoint(definition.binds):
                self.run_unit(unit)

    def run_member(self, statement: syntax.Statement, owner: Class, position: int) -> Frame:
        if (statement, owner) not in self._statement_frames:
            frame = Frame(owner.frame.unit, Context(), owner=owner, parent=owner.frame)
            frame.position = position
            self._statement_frames[statement, owner] = frame
            self._run_statements(frame, [statement])
        return self._statement_frames[statement, owner]

    def _run_statements(self, frame: Frame, statements: list[syntax.Statement]) -> None:
        self.frames.append(frame)
        evaluator = StatementEvaluator(self._parts, frame)
        self.afresh(evaluator.run, statements)
        evaluator.finish()

    def run_generic(self, function: Function, receiver: Instance | None = None) -> Frame | None:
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
        entered = self.afresh(self.enter, function, arguments, Context())
        return None if isinstance(entered, LostSight) else entered[0]

    def enter(
        self, function: Function, arguments: Arguments, context: Context
    ) -> tuple[Frame, dict[str, Argument]] | LostSight:
        node, values = function.node, arguments.values()
        is_imported = function.closure.unit.module is not self.module
        if node in self._running:
            return LostSight.RECURSION
        if is_imported and not self._following.follows(function, values, context, self._distance):
            return LostSight.UNRELATED_IMPORT
        if self._depth >= MAX_CALL_DEPTH:
            if not is_imported:
                self.too_deep = self.too_deep or function.closure.site(node)
            return LostSight.TOO_DEEP
        bound = declared_signature(node).bind(arguments)
        parameters = self._parameters(function, bound, arguments.is_open, context)
        context = Context(context.tracing, context.expects_error)
        frame, is_new = self._shared_runs.frame_for(
            function, context, parameters, is_imported=is_imported
        )
        if frame and is_new:
            self.runs.setdefault(node, []).append(frame)
            outer = self._distance
            if is_imported:
                self._distance = self._following.into(function, values, outer)
            self._run_function(frame, node)
            self._distance = outer
            self._shared_runs.imported_expressions += len(frame.values) * is_imported
        return (frame, bound) if frame else LostSight.TOO_MANY_RUNS

    def release(self) -> None:
        """Break the reference cycles, so that syntax trees go now and not in a collection."""
        for frame in (frame for frames in self._by_unit.values() for frame in frames):
            for loop in frame.loops.values():
                loop.steps[0].before = ()
                loop.steps.clear()
            vars(frame).clear()
        for holder in (
            *self._all_classes,
            self.instances,
            self.annotations,
            *self._parts[1:],
            self,
        ):
            vars(holder).clear()

    def _run_function(self, frame: Frame, node: cst.FunctionDef | cst.Lambda) -> None:
        self.frames.append(frame)
        self._running.add(node)
        self._depth += 1
        StatementEvaluator(self._parts, frame).run_function(node)
        self._depth -= 1
        self._running.discard(node)

    def _parameters(
        self, function: Function, bound: dict[str, Argument], is_open: bool, context: Context
    ) -> dict[str, Value]:
        found = {}
        for parameter in named_parameters(function.node):
            name, default = parameter.name.value, parameter.default
            if name in bound and bound[name].value is not ANY_OR_DEFAULT:
                value = bound[name].value
            elif default:
                value = self.default(default, function.closure)
                if name in bound and context.tracing and value == NONE:
                    value = MAYBE_TRACED
                elif is_open or name in bound:
                    value = overridable(value)
            else:
                value = clocks.fixture(function, name) or UNKNOWN
            is_vague = is_unknown(value) or type(value) is Tree
            if is_vague and parameter.annotation and syntax.dotted(default) != "None":
                annotation = parameter.annotation.annotation
                value = self.annotations.refine(value, annotation, function.closure)
            found[name] = value
        return found | {name: each.value for name, each in bound.items() if name not in found}

    def run_default(self, node: cst.BaseExpression, closure: Frame) -> Frame:
        """A frame of its own for a default, which Python evaluates along with the definition."""
        frame = Frame(closure.unit, Context(), parent=closure)
        frame.result = StatementEvaluator(self._parts, frame).evaluate(node)
        return frame

    def default(self, node: cst.BaseExpression, closure: Frame) -> Value:
        if (node, closure) not in self._defaults:
            self._defaults[node, closure] = UNKNOWN
            self._defaults[node, closure] = reborn(self.run_default(node, closure).result, None)
        return self._defaults[node, closure]
